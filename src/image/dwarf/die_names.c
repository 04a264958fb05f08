#include "image/dwarf/die_names.h"

#include <inttypes.h>

#include "image/symbols/demangle.h"
#include "model/sample.h"

enum {
	// Damaged references can form a circle.
	MOST_ORIGINS = 16,
	DEEPEST_SCOPE = 64,
};

/** A namespace, a class or a function: what gives a scope to the names inside it. */
struct container {
	const uint8_t *start;
	const uint8_t *end; // no DIE that it holds is at or after this
	uint32_t parent;    // from 1; 0 for none
	uint32_t depth;
};

struct declaration {
	struct die die; // the last origin, which stands where the source declares it
	const char *name, *linkage_name;
};

static struct declaration find_declaration(const struct die *die)
{
	struct declaration found = { .die = *die };
	for (int i = 0; i < MOST_ORIGINS; i++) {
		found.name = found.name ?: die_string(&found.die, AT_NAME);
		found.linkage_name = die_string(&found.die, AT_LINKAGE_NAME);
		struct die origin = found.die;
		if (found.linkage_name || !die_follow_origin(&origin))
			break;
		found.die = origin;
	}
	return found;
}

const char *die_symbol(const struct die *function)
{
	struct declaration declaration = find_declaration(function);
	return declaration.linkage_name ?: declaration.name;
}

static void read_containers(struct dwarf_unit *unit)
{
	struct die_walk walk = die_walk_start(unit);
	uint32_t open = 0;
	for (struct die die; die_walk_next(&walk, &die);) {
		for (struct container *all = unit->containers.items;
		     open && all[open - 1].depth >= walk.ended_depth; open = all[open - 1].parent)
			all[open - 1].end = die.start;
		if (!die.has_children || die.tag == DW_TAG_inlined_subroutine ||
		    die.tag == DW_TAG_call_site || die.tag == DW_TAG_GNU_call_site)
			continue;
		struct container container = { die.start, unit->end, open, walk.depth };
		if (!dwarf_allocated(unit->file, vec_push(&unit->containers, container)))
			return;
		open = unit->containers.count;
	}
}

static bool find_container(const struct die *die, struct die *found)
{
	struct dwarf_unit *unit = die->unit;
	if (once_begin(&unit->has_containers, &unit->mutex)) {
		read_containers(unit);
		once_end(&unit->has_containers, &unit->mutex);
	}
	const struct container *all = unit->containers.items;
	size_t number = count_up_to(all, unit->containers.count, start, die->start - 1);
	while (number && all[number - 1].end <= die->start)
		number = all[number - 1].parent;
	return number && die_read(unit, all[number - 1].start, found);
}

/** `member` is the name of what it holds, on the way to the function. */
static void add_unnamed(struct buffer *out, const struct die *die, const char *member)
{
	if (die->tag == DW_TAG_namespace)
		return buffer_add_string(out, "(anonymous namespace)");
	if (!member)
		return buffer_add_string(out, UNKNOWN_NAME);
	buffer_add_string(out, starts_with(member, "operator()") ? "{lambda" : "{unnamed type");
	if (die_has(die, AT_DECL_LINE))
		buffer_printf(out, " at %" PRIu64, die_number(die, AT_DECL_LINE));
	if (die_has(die, AT_DECL_LINE) && die_has(die, AT_DECL_COLUMN))
		buffer_printf(out, ":%" PRIu64, die_number(die, AT_DECL_COLUMN));
	buffer_add_char(out, '}');
}

static void add_scoped(struct buffer *out, const struct die *die, const char *member, int levels)
{
	struct declaration declaration = find_declaration(die);
	if (declaration.linkage_name && (!member || die->tag == DW_TAG_subprogram))
		return demangle_symbol(out, declaration.linkage_name);
	struct die container;
	if (levels && find_container(&declaration.die, &container)) {
		add_scoped(out, &container, declaration.name ?: "", levels - 1);
		buffer_add_string(out, "::");
	}
	if (declaration.name)
		buffer_add_string(out, declaration.name);
	else
		add_unnamed(out, &declaration.die, member);
}

void die_add_name(struct buffer *out, const struct die *function, bool has_scopes)
{
	add_scoped(out, function, NULL, has_scopes ? DEEPEST_SCOPE : 0);
}

bool die_language_has_scopes(const struct die *root)
{
	uint64_t language = die_number(root, AT_LANGUAGE);
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == DW_LANG_Rust;
}
