// A row of CFI that is cut down to what finds the caller, if it is of the usual kind: the CFA is
// the stack pointer or the frame pointer plus a number, and the rest is saved below that.
#pragma once

#include "image/dwarf/cfi.h"

struct plain_row {
	const struct cfi_row *row; // NULL if there is no CFI
	const struct abi *abi;	   // NULL if the row is not plain
	int32_t cfa_offset;
	// These are distances below the CFA.
	uint32_t return_address;
	uint32_t frame_pointer; // 0 if it is unchanged
	uint32_t depth;		// of the lowest saved register
	bool is_from_frame_pointer;
};

static inline bool is_saved_below_cfa(const struct cfi_rule *rule)
{
	return rule->kind == CFI_AT_CFA && rule->offset <= -8;
}

static inline struct plain_row plain_row_of(const struct cfi_row *row)
{
	const struct plain_row other = { .row = row };
	const struct abi *abi = row ? row->abi : NULL;
	if (!abi || abi->word_size != 8 || abi->cfa_bias || abi->chain == CHAIN_BACK_CHAIN ||
	    row->is_signal_frame || row->needs_check || row->cfa.kind != CFI_IS_REGISTER ||
	    (row->cfa.base != abi->sp && row->cfa.base != abi->fp) ||
	    !is_saved_below_cfa(&row->return_address))
		return other;
	struct plain_row plain = { row, abi, row->cfa.offset,
				   .return_address = -(uint32_t)row->return_address.offset,
				   .is_from_frame_pointer = row->cfa.base == abi->fp };
	plain.depth = plain.return_address;
	for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->rule_count;
	     rule++) {
		if (!is_saved_below_cfa(rule) || rule->slot == abi->sp)
			return other;
		plain.depth = MAX(plain.depth, -(uint32_t)rule->offset);
		if (rule->slot == abi->fp)
			plain.frame_pointer = -(uint32_t)rule->offset;
	}
	return plain;
}
