// A Perfetto file that is being written, in order: its names, its tracks and its packets.
#pragma once

#include "machine/machine.h"
#include "output/file.h"

/** Set `file` and `has_several_events`, and zero the rest. */
struct perfetto_file {
	struct output_file *file;
	bool has_several_events;
	struct unspool_error *error; // the first; nothing is written after it
	uint64_t too_deep;	     // how many slices were left out for that
	struct buffer out, text;
};

/** Who runs on a track. It is described again when the thread gets a new name. */
struct perfetto_track {
	uint64_t uuid;
	const struct thread *thread;
	const char *command, *event;
	int32_t idle_cpu; // -1 for other threads
};

/** Comes first. `weight_name` is that of each slice's argument. */
void perfetto_start(struct perfetto_file *self, const char *weight_name);

void perfetto_add_name(struct perfetto_file *self, uint64_t id, const char *name);
void perfetto_describe_track(struct perfetto_file *self, const struct perfetto_track *track,
			     bool is_first_time);
void perfetto_add_begin(struct perfetto_file *self, uint64_t uuid, uint64_t time, uint64_t name_id,
			uint32_t frame_flags);
void perfetto_add_end(struct perfetto_file *self, uint64_t uuid, uint64_t time, uint64_t weight);
void perfetto_add_gap(struct perfetto_file *self, uint64_t uuid, uint64_t time);

/** Takes whole packets that are encoded already. */
void perfetto_add_packets(struct perfetto_file *self, const void *bytes, size_t size);

/** Writes the rest unless the run failed with `err`, and frees all. Gives the first error. */
struct unspool_error *perfetto_finish(struct perfetto_file *self, struct unspool_error *err);
