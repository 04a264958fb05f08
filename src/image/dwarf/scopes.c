#include "image/dwarf/scopes.h"

#include <dwarf.h>

#include "image/symbols/symbols.h"

enum {
	DEEPEST_NESTING = 1000
};

bool ranges_add(struct numbered_ranges *ranges, Dwarf_Die *die, uint32_t number)
{
	Dwarf_Addr base, start, end;
	// Linkers leave dropped code at 0 or 1, or at the very top.
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start > 1 && start < end &&
		    !vec_push(&ranges->all, (struct numbered_range){ start, end, number }))
			return false;
	return true;
}

bool ranges_flatten(struct numbered_ranges *ranges, struct scope_spans *spans)
{
	AUTO_VEC(struct numbered_range) open = { 0 };
	if (!vec_push(&ranges->all, (struct numbered_range){ UINT64_MAX, UINT64_MAX, 0 }) ||
	    !vec_sort_by_start(&ranges->all))
		return false;
	vec_for_each(range, &ranges->all) {
		while (open.count && vec_last(&open)->end <= range->start) {
			uint64_t end = vec_last(&open)->end;
			while (open.count && vec_last(&open)->end <= end)
				open.count--;
			if (!vec_push(&spans->all,
				      (struct scope_span){ end, open.count ? vec_last(&open)->number
									   : 0 }))
				return false;
		}
		if (!vec_push(&open, *range) ||
		    !vec_push(&spans->all, (struct scope_span){ range->start, range->number }))
			return false;
	}
	return true;
}

struct walk {
	struct scopes *scopes;
	struct numbered_ranges ranges;
	bool is_outline, failed;
};

struct place {
	uint32_t scope; // the innermost one that has code
	unsigned depth;
	bool is_in_function;
};

static bool may_hold_code(Dwarf_Die *die, int tag, struct place place)
{
	switch (tag) {
	case DW_TAG_subprogram:
		return place.is_in_function || !dwarf_hasattr(die, DW_AT_declaration);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		// GCC, which gives siblings, defines methods inside only the classes of a function.
		return place.is_in_function || !dwarf_hasattr(die, DW_AT_sibling);
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_enumeration_type: // Rust's have methods
		return true;
	default:
		return false;
	}
}

static struct place enter(struct walk *walk, Dwarf_Die *die, int tag, struct place place)
{
	place.depth++;
	if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
		return place;
	struct scopes *scopes = walk->scopes;
	struct scope scope = { *die, tag == DW_TAG_inlined_subroutine ? place.scope : 0, NULL };
	size_t before = walk->ranges.all.count;
	place.is_in_function = true;
	place.scope = 0;
	// What was inlined into dropped code has addresses that count from 0.
	if (tag == DW_TAG_inlined_subroutine && !scope.caller)
		return place;
	walk->failed |= !ranges_add(&walk->ranges, die, scopes->all.count + 1);
	if (walk->ranges.all.count > before) {
		walk->failed |= !vec_push(&scopes->all, scope);
		place.scope = scopes->all.count;
	} else {
		place.scope = scope.caller;
	}
	return place;
}

/**
 * Returns the byte that ends the children, or NULL if that is unknown. Going on from there saves
 * libdw from reading them all again to find the next sibling, once for each level.
 */
static const uint8_t *walk_children(struct walk *walk, Dwarf_Die *parent, struct place place)
{
	Dwarf_Die die, next;
	if (place.depth > DEEPEST_NESTING || dwarf_child(parent, &die))
		return NULL;
	for (; !walk->failed; die = next) {
		int tag = dwarf_tag(&die);
		const uint8_t *end = NULL;
		if (walk->is_outline && tag == DW_TAG_subprogram)
			enter(walk, &die, tag, place);
		else if (may_hold_code(&die, tag, place))
			end = walk_children(walk, &die, enter(walk, &die, tag, place));
		if (!end) {
			int status = dwarf_siblingof(&die, &next);
			if (status)
				return status > 0 ? next.addr : NULL;
		} else if (!dwarf_die_addr_die(dwarf_cu_getdwarf(die.cu), (void *)(end + 1),
					       &next) ||
			   next.cu != die.cu) {
			return NULL;
		} else if (!end[1]) {
			return end + 1;
		}
	}
	return NULL;
}

static void destroy(struct scopes *scopes)
{
	if (!scopes)
		return;
	vec_for_each(scope, &scopes->all)
		destroy(scope->inner);
	vec_free(&scopes->all);
	vec_free(&scopes->spans.all);
	free(scopes);
}

/** Looks in the scopes under `root`, which it indexes if `*scopes` is still NULL. */
static uint32_t find_under(Dwarf_Die *root, bool is_outline, struct scopes **scopes,
			   uint64_t link_vaddr)
{
	if (!*scopes && (*scopes = calloc(1, sizeof(**scopes)))) {
		struct walk walk = { .scopes = *scopes, .is_outline = is_outline };
		walk_children(&walk, root,
			      enter(&walk, root, dwarf_tag(root), (struct place){ 0 }));
		if (walk.failed || !ranges_flatten(&walk.ranges, &walk.scopes->spans))
			destroy(take(*scopes));
		vec_free(&walk.ranges.all);
	}
	return *scopes ? spans_find(&(*scopes)->spans, link_vaddr) : 0;
}

uint32_t scopes_find(struct unit_scopes *unit, uint64_t link_vaddr, struct scope **scopes)
{
	uint32_t number = find_under(&unit->die, true, &unit->outline, link_vaddr);
	struct scope *function = number ? &unit->outline->all.items[number - 1] : NULL;
	struct scopes **found = function ? &function->inner : &unit->whole;
	number = find_under(function ? &function->die : &unit->die, false, found, link_vaddr);
	*scopes = number ? (*found)->all.items : NULL;
	return number;
}

void scopes_free(struct unit_scopes *unit)
{
	destroy(take(unit->outline));
	destroy(take(unit->whole));
}
