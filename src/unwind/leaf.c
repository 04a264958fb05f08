#include "unwind/leaf.h"

static bool is_in_same_function(struct unwinder *unwinder, const struct abi *abi,
				const struct place *leaf, uint64_t link)
{
	struct place call = unwinder_locate_call(unwinder, abi, &link);
	return call.mapping && call.mapping->image == leaf->mapping->image &&
	       place_function(&call) == place_function(leaf);
}

static struct leaf_caller arm64_caller(struct unwinder *unwinder, const struct abi *abi,
				       const struct chain *chain, const struct place *leaf)
{
	const struct cfi_row *row = leaf->row;
	struct leaf_caller caller = { .next_entry = 1, .link = link_by_row(row) };
	if (!row && unwinder_has_no_frame(unwinder, leaf))
		caller.link = LINK_MISSING;
	uint64_t link = 0, next = chain_entry(chain, 1);
	if (caller.link == LINK_MADE || !sample_register(unwinder->sample, abi, abi->ra, &link) ||
	    !unwinder_locate_call(unwinder, abi, &link).mapping)
		return caller;
	// Code that keeps no frame pointer saves x30 and then makes calls of its own.
	bool is_unchanged =
		row ? row->return_address.kind == CFI_UNCHANGED : caller.link == LINK_MISSING;
	if (!is_unchanged && is_in_same_function(unwinder, abi, leaf, link))
		return caller;
	if (caller.link == LINK_MISSING)
		return (struct leaf_caller){ 1, link, 0, LINK_MADE };
	unwinder_locate_call(unwinder, abi, &next);
	if (link == next)
		return caller;
	return (struct leaf_caller){ 1, link, frame_inferred(DOUBT_LINK_REGISTER), LINK_MADE };
}

/**
 * An LR that points into the sampled function is good after all if that function calls itself
 * there, and is not on its way to reload LR.
 */
static bool ppc64_is_recursing(struct unwinder *unwinder, const struct abi *abi,
			       const struct place *leaf, uint64_t link)
{
	bool big_endian = unwinder->sample->big_endian;
	struct place call = unwinder_locate(unwinder, link - 4);
	const uint8_t *code = place_code(&call, 0, 4);
	const struct function *function = place_function(leaf);
	int64_t distance;
	if (!code || !function || !abi->decode_call(code, big_endian, &distance) ||
	    call.offset + distance - function->start > abi->local_entry)
		return false;
	struct code_window window = place_window(leaf);
	uint32_t word;
	for (int i = 0; window_word(&window, i, big_endian, &word); i++) {
		bool is_mtlr = (word & 0xfc1fffff) == 0x7c0803a6;
		bool is_blr = word == 0x4e800020, is_b_or_bl = word >> 26 == 18;
		bool is_stdu_r1 = (word & 0xffff0003) == 0xf8210001;
		if (is_mtlr || is_blr || is_b_or_bl || is_stdu_r1)
			return !is_mtlr;
	}
	return false;
}

/** The chain is the address, LR, and then the LR save slot of the frame that r1 links to. */
static struct leaf_caller ppc64_caller(struct unwinder *unwinder, const struct abi *abi,
				       const struct chain *chain, const struct place *leaf)
{
	const struct cfi_row *row = leaf->row;
	uint64_t link = chain_entry(chain, 1);
	if (!row) {
		if (unwinder_has_no_frame(unwinder, leaf))
			return (struct leaf_caller){ 2, .return_address = link };
		if (link == chain_entry(chain, 2) ||
		    (place_has_binary(leaf) && is_in_same_function(unwinder, abi, leaf, link)))
			return (struct leaf_caller){ .next_entry = 2 };
		return (struct leaf_caller){ 2, link, frame_inferred(DOUBT_LINK_REGISTER),
					     LINK_MADE };
	}
	enum cfi_kind saved = row->return_address.kind;
	if (row->keeps_frame_pointer && saved == CFI_AT_CFA)
		return (struct leaf_caller){ .next_entry = 2 };

	// With a frame, the slot is the sampled function's own, which it has not filled.
	struct leaf_caller caller = { .next_entry = row->keeps_frame_pointer ? 3 : 2 };
	bool is_missing =
		!unwinder_locate_call(unwinder, abi, &link).mapping ||
		(saved != CFI_UNCHANGED && is_in_same_function(unwinder, abi, leaf, link) &&
		 !ppc64_is_recursing(unwinder, abi, leaf, link));
	caller.link = is_missing ? LINK_MISSING : LINK_MADE;
	caller.return_address = is_missing ? 0 : link;
	return caller;
}

struct leaf_caller find_leaf_caller(struct unwinder *unwinder, const struct abi *abi,
				    const struct chain *chain, const struct place *leaf)
{
	struct leaf_caller caller = { .next_entry = 1 };
	if (!abi || !leaf->mapping)
		return caller;
	if (abi->chain == CHAIN_BACK_CHAIN)
		return ppc64_caller(unwinder, abi, chain, leaf);
	if (abi->chain == CHAIN_FRAME_RECORD)
		return arm64_caller(unwinder, abi, chain, leaf);
	if (abi->chain == CHAIN_FRAME_POINTER)
		caller.link = !leaf->row && unwinder_has_no_frame(unwinder, leaf)
				      ? LINK_MISSING
				      : link_by_row(leaf->row);
	return caller;
}
