// Maps the code of jitdump files, each piece from the time at which it was loaded.
#include <fnmatch.h>
#include <time.h>

#include "machine/history.h"

/** In the recording's clock. Where the dump has another, all its code counts from the start. */
static uint64_t load_time_ns(const struct builder *builder, const struct jit_replay *replay)
{
	if (!replay->left)
		return UINT64_MAX;
	if (!replay->has_times)
		return 0;
	uint64_t time = replay->next->time;
	if (!replay->counts_cycles)
		return MIN(time, UINT64_MAX - 1);
	const struct time_conversion *clock = &builder->recording->time_conversion;
	uint64_t whole = time >> clock->shift, rest = time - (whole << clock->shift);
	return MIN(clock->zero + whole * clock->multiplier +
			   (rest * clock->multiplier >> clock->shift),
		   UINT64_MAX - 1);
}

static bool shares_clock(const struct recording *recording, bool counts_cycles)
{
	const struct perf_event_attr *attr = &recording->events.items[0].attr;
	if (counts_cycles)
		return !attr->use_clockid && recording->time_conversion.multiplier &&
		       recording->time_conversion.shift < 64;
	return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
	       attr->sample_type & PERF_SAMPLE_TIME;
}

bool builder_add_jitdump(struct builder *builder, struct space_history *process,
			 const struct sideband_mmap *mmap)
{
	// A compiler announces its dump by mapping it.
	const char *name = strrchr(mmap->path, '/');
	if (!name || fnmatch("/jit-[0-9]*.dump", name, 0))
		return false;
	struct jit_replay replay = { .process = process };
	replay.image =
		image_set_add(builder->images, &(struct image_identity){ .kind = IMAGE_JITDUMP,
									 .path = mmap->path,
									 .pid = mmap->pid });
	builder->out_of_memory |= !replay.image;
	if (!replay.image || process->jitdump == replay.image)
		return true;
	replay.left = image_jit_loads(replay.image, &replay.next, &replay.counts_cycles);
	if (!replay.left)
		return true;
	replay.has_times = shares_clock(builder->recording, replay.counts_cycles);
	if (!replay.has_times)
		notices_add(builder->notices,
			    "%s has another clock than the recording, so an address that was used "
			    "twice gets its latest name; record with %s",
			    mmap->path,
			    replay.counts_cycles ? "perf's default clock" : "perf record -k mono");
	process->jitdump = replay.image;
	builder->out_of_memory |= !vec_push(&builder->jit_replays, replay);
	builder->jit_due_ns = 0;
	return true;
}

static void map_in(struct builder *builder, struct space_history *process, struct mapping mapping)
{
	builder->mapping_count++;
	builder_set_space(
		builder, process,
		space_map(&builder->machine->spaces, space_history_last(process).space, &mapping));
}

void builder_replay_jitdumps(struct builder *builder, uint64_t until_ns)
{
	if (until_ns < builder->jit_due_ns)
		return;
	uint64_t present_ns = builder->time_ns;
	builder->jit_due_ns = UINT64_MAX;
	vec_for_each(replay, &builder->jit_replays) {
		for (; replay->left && load_time_ns(builder, replay) <= until_ns &&
		       builder->mapping_count <= MAPPING_LIMIT;
		     replay->left--) {
			builder->time_ns = MAX(load_time_ns(builder, replay),
					       space_history_last(replay->process).time_ns);
			const struct jit_load *load = replay->next++;
			map_in(builder, replay->process,
			       (struct mapping){ .start = load->vaddr,
						 .end = load->vaddr + load->size,
						 .offset = load->offset,
						 .image = replay->image });
		}
		builder->jit_due_ns = MIN(builder->jit_due_ns, load_time_ns(builder, replay));
	}
	builder->time_ns = present_ns;
}

void builder_map_under_jit_code(struct builder *builder, struct space_history *process,
				struct mapping anonymous)
{
	struct mapping part = anonymous;
	for (; part.start < anonymous.end; part.start = part.offset = part.end) {
		const struct mapping *old = space_find_overlap(space_history_last(process).space,
							       part.start, anonymous.end - 1);
		bool is_free = !old || old->start > part.start;
		part.end = !old	     ? anonymous.end
			   : is_free ? old->start
				     : MIN(old->end, anonymous.end);
		if (is_free || (old->image != process->jitdump && old->image != anonymous.image))
			map_in(builder, process, part);
	}
}
