#include "image/dwarf/scopes.h"

#include "image/symbols/symbols.h"

/** A function whose children are being read. */
struct open_function {
	size_t depth;
	uint32_t scope; // the innermost one that has code; 0 if this is abstract or was discarded
};

struct scope_reader {
	struct scopes *scopes;
	struct numbered_ranges ranges;
	VEC(struct open_function) open;
};

static bool add_function(struct scope_reader *reader, const struct die *die, size_t depth)
{
	struct scopes *scopes = reader->scopes;
	bool is_inlined = die->tag == DW_TAG_inlined_subroutine;
	struct scope scope = {
		.die = die->start,
		.caller = is_inlined && reader->open.count ? vec_last(&reader->open)->scope : 0,
		.call_file =
			die_has(die, AT_CALL_FILE) ? die_number(die, AT_CALL_FILE) : UINT32_MAX,
		.call_line = die_number(die, AT_CALL_LINE)
	};
	uint32_t number = scope.caller;
	scope.depth = number ? scopes->all.items[number - 1].depth + 1 : 0;
	if (!vec_reserve(&scopes->all, 1))
		return false;
	// What was inlined into discarded code has addresses that count from 0, and may look live.
	if ((!is_inlined || scope.caller) &&
	    ranges_add(&reader->ranges, die, scopes->all.count + 1)) {
		scopes->all.items[scopes->all.count++] = scope;
		number = scopes->all.count;
	}
	return !die->has_children ||
	       vec_push(&reader->open, (struct open_function){ depth, number });
}

static bool is_class(const struct die *die)
{
	return die->tag == DW_TAG_structure_type || die->tag == DW_TAG_class_type ||
	       die->tag == DW_TAG_union_type;
}

void scopes_read(struct dwarf_unit *unit, struct scopes *scopes)
{
	struct scope_reader reader = { .scopes = scopes };
	struct die_walk walk = die_walk_start(unit);
	bool fits = true;
	for (struct die die; fits && die_walk_next(&walk, &die);) {
		while (reader.open.count && vec_last(&reader.open)->depth >= walk.ended_depth)
			reader.open.count--;
		if (die.tag == DW_TAG_subprogram || die.tag == DW_TAG_inlined_subroutine)
			fits = add_function(&reader, &die, walk.depth);
		// GCC, which gives siblings, defines methods inside only the classes of a function.
		else if (is_class(&die) && !reader.open.count)
			die_walk_skip_children(&walk, &die);
	}
	vec_free(&reader.open);
	dwarf_allocated(unit->file, ranges_flatten(&reader.ranges, &scopes->spans) && fits);
}

void scopes_free(struct scopes *scopes)
{
	vec_free(&scopes->all);
	vec_free(&scopes->spans.all);
}

void call_sites_read(struct dwarf_unit *unit, struct call_sites *sites)
{
	struct die_walk walk = die_walk_start(unit);
	bool fits = true;
	for (struct die die; fits && die_walk_next(&walk, &die);) {
		if ((die.tag != DW_TAG_call_site && die.tag != DW_TAG_GNU_call_site) ||
		    !die_has(&die, AT_ORIGIN))
			continue;
		uint64_t vaddr = die_address(&die, AT_RETURN_PC) ?: die_address(&die, AT_LOW_PC);
		fits = vec_push(&sites->all, (struct call_site){ vaddr, die.start });
	}
	if (!dwarf_allocated(unit->file, fits && vec_sort_by_start(&sites->all)))
		sites->all.count = 0;
}
