// One pass over a session, turned inside out: the pipeline runs on a thread of its own, and the
// caller pulls its samples or calls a batch at a time.
#pragma once

#include "output/named.h"

typedef struct unspool_error *pass_source(void *source_arg, named_consumer *consume, void *arg);

struct pass;

struct unspool_error *pass_start(struct session *session, pass_source *source, void *source_arg,
				 struct pass **pass);

struct batch {
	const void *first, *end;
};

/** Sets *batch, which lasts until the next call. It is empty at the end, and with an error. */
struct unspool_error *pass_next(struct pass *pass, struct batch *batch);

/** Cancels what is left of the run. Accepts NULL. */
void pass_destroy(struct pass *pass);
