// Source lines and inlined functions.
#pragma once

struct sources;

/** Accepts NULL. */
void sources_destroy(struct sources *sources);
