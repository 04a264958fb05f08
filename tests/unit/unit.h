// cmocka, with the headers that it needs before it, and what all unit tests share.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/** Fails the test with the error's message, if there is an error. */
void assert_ok(struct unspool_error *err);

/** Checks that there is an error whose message holds `text`, and frees it. */
void assert_error(struct unspool_error *err, const char *text);

/** A seeded number below `bound`. */
uint64_t random_below(uint64_t *seed, uint64_t bound);
