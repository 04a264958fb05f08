// The identity of a binary.
#pragma once

#include "base/util.h"

struct build_id {
	uint8_t bytes[20];
	uint8_t size; // 0: there is none
};
