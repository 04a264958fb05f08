// Loading an image takes its lock, and workers tend to need the same image at the same moment. So
// they first share out the images that a sparse look at the samples shows to be in use.
#pragma once

#include "session/session.h"

#define PRELOAD_PROBES 256

struct preload {
	struct probe {
		struct image *image;
		uint64_t offset;
	} probes[PRELOAD_PROBES];
	size_t probe_count;
	struct image *images[PRELOAD_PROBES]; // each once
	size_t image_count;
	size_t task_count;
};

/** Plans no tasks for a single worker, or where there are few samples. */
void preload_plan(const struct session *session, struct preload *preload);

void preload_run(const struct preload *preload, size_t task);
