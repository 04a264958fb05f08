// One pass over a session, turned inside out: the pipeline runs on a thread of its own, and the
// caller pulls its events one at a time.
#pragma once

#include "pipeline/named.h"

typedef struct unspool_error *pass_source(struct session *session, named_consumer *consume,
					  void *arg);

struct pass;

struct unspool_error *pass_start(struct session *session, pass_source *source, struct pass **pass);

/** Sets *event, which lasts until the next call; to NULL at the end, and with an error. */
struct unspool_error *pass_next(struct pass *pass, const struct named_event **event);

/** Cancels what is left of the run. Accepts NULL. */
void pass_destroy(struct pass *pass);
