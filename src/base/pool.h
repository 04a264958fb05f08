// Running work on several threads. The calling thread is worker 0.
#pragma once

#include "base/error.h"

/**
 * Runs work(arg, worker) on up to `workers` threads and waits for them. Where the system refuses a
 * thread fewer run, so workers must take their tasks from a common supply.
 */
void pool_run(unsigned workers, void (*work)(void *arg, unsigned worker), void *arg);

typedef struct unspool_error *pool_step(void *arg, size_t item, unsigned worker);

/**
 * Calls produce for items 0 to count - 1 in parallel. If consume is given, the same worker then
 * calls it for that item, one item at a time and in order. The first error ends the work.
 */
struct unspool_error *pool_for_each(unsigned workers, size_t count, pool_step *produce,
				    pool_step *consume, void *arg);
