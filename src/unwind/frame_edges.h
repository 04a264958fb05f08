// CFI is exact at calls, but not always within a prologue or an epilogue: Clang describes few of
// those outside x86, and no compiler says when an arm64 frame record joins the chain.
#pragma once

#include "unwind/unwinder.h"

/**
 * The row for a place where a sample or a signal stopped the program, corrected by the code
 * around it. It lasts until the next call. NULL if the place has no row.
 */
const struct cfi_row *row_at_stop(struct unwinder *unwinder, const struct place *place);
