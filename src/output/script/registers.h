// The uregs field of `script`.
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "perfdata/sample_record.h"

void script_add_user_registers(struct buffer *out, const struct arch *arch,
			       const struct perf_sample *sample);
