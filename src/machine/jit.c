// Maps the code that processes make: anonymous areas, which a JIT map may name, and over them the
// code of jitdump files, each piece from the time at which it was loaded.
#include "image/find/files.h"
#include "machine/history.h"

/** In the recording's clock. Where the dump has another, all its code counts from the start. */
static uint64_t load_time_ns(const struct builder *builder, const struct jit_replay *replay)
{
	return replay->left ? jit_clock_ns(&replay->clock, builder->recording, replay->next->time)
			    : UINT64_MAX;
}

static struct jit_replay open_replay(const struct builder *builder, struct space_history *process,
				     struct image *dump)
{
	struct jit_log log = image_jit_log(dump);
	struct jit_replay replay = { .image = dump,
				     .process = process,
				     .next = log.loads,
				     .left = log.count,
				     .pid = process->facts.own_pid ?: process->facts.pid,
				     .clock = jit_clock_match(builder->recording, &log,
							      builder->time_ns) };
	// Only the first process to map a dump does so as it is opened.
	vec_for_each(earlier, &builder->jit_replays)
		if (earlier->image == dump)
			replay.clock = earlier->clock;
	return replay;
}

static struct mapping mapping_of(const struct jit_replay *replay, const struct jit_load *load)
{
	return (struct mapping){ .start = load->vaddr,
				 .end = load->vaddr + load->size,
				 .offset = load->offset,
				 .image = replay->image };
}

/** The first code at an address needs no clock: it can be there from the start. Returns whether any
 * address is used again. */
static bool map_first_uses(struct builder *builder, const struct jit_replay *replay)
{
	bool is_reused = false;
	for (size_t i = replay->left; i-- && builder->mapping_count <= MAPPING_LIMIT;) {
		struct mapping code = mapping_of(replay, &replay->next[i]);
		const struct mapping *old = space_find_overlap(
			space_history_last(replay->process).space, code.start, code.end - 1);
		bool is_dumped = old && old->image == replay->image;
		if (replay->next[i].pid != replay->pid ||
		    (old && !is_dumped && old->image != replay->process->jit_map))
			continue;
		is_reused |= is_dumped;
		builder_map(builder, replay->process, code);
	}
	return is_reused;
}

static void start_replay(struct builder *builder, struct jit_replay replay)
{
	builder->out_of_memory |= !vec_push(&builder->jit_replays, replay);
	builder->jit_due_ns = 0;
}

static void warn_of_reuse_in_trace(struct builder *builder, const struct jit_replay *replay)
{
	bool is_estimated = replay->clock.match == JIT_CLOCK_ESTIMATED;
	notices_add(
		builder->notices,
		"%s has another clock than the recording, and code in it replaces other code, %s; "
		"for exact times, record with timestamps and a runtime that heeds "
		"JITDUMP_USE_ARCH_TIMESTAMP=1",
		image_path(replay->image),
		is_estimated ? "so stacks near those moments may be wrong"
			     : "so all but the latest is decoded wrongly");
}

static void settle_times(struct builder *builder, const struct jit_replay *replay)
{
	const struct recording *recording = builder->recording;
	bool is_unmatched = replay->clock.match == JIT_CLOCK_UNMATCHED;
	if (recording->aux.buffers.count) {
		if ((is_unmatched || replay->clock.match == JIT_CLOCK_ESTIMATED) &&
		    map_first_uses(builder, replay))
			warn_of_reuse_in_trace(builder, replay);
	} else if (is_unmatched) {
		notices_add(builder->notices,
			    "%s has another clock than the recording, so an address that was used "
			    "twice gets its latest name; record with %s",
			    image_path(replay->image),
			    image_jit_log(replay->image).counts_cycles ? "perf's default clock"
								       : "perf record -k mono");
	} else if (recording->samples.count &&
		   load_time_ns(builder, replay) > vec_last(&recording->samples)->time_ns) {
		notices_add(builder->notices,
			    "%s holds only code that was loaded after the last sample; a later "
			    "process may have written over it",
			    image_path(replay->image));
	}
}

bool builder_add_jitdump(struct builder *builder, struct space_history *process,
			 const struct sideband_mmap *mmap)
{
	// A compiler announces its dump by mapping it.
	char plain[PATH_MAX];
	if (!strstr(mmap->path, "/jit-") || !path_is_jitdump(path_undeleted(plain, mmap->path)))
		return false;
	struct image *dump = image_set_add(builder->images,
					   &(struct image_identity){ .kind = IMAGE_JITDUMP,
								     .path = plain,
								     .inode = mmap->inode,
								     .pid = mmap->pid,
								     .process = &process->facts });
	builder->out_of_memory |= !dump;
	if (!dump || process->jitdump == dump)
		return true;
	struct jit_replay replay = open_replay(builder, process, dump);
	if (!replay.left)
		return true;
	process->jitdump = dump;
	process->facts.has_jitdump = true;
	process->shares_jitdump = false;
	int32_t own_pid = replay.pid;
	replay.pid = replay.next->pid;
	for (size_t i = 0; i < replay.left; i++)
		process->shares_jitdump |= replay.next[i].pid != replay.pid;
	settle_times(builder, &replay);
	start_replay(builder, replay);
	// It was forked before the recording, and goes on in its parent's dump.
	if (process->shares_jitdump && own_pid != replay.pid)
		start_replay(builder, open_replay(builder, process, dump));
	return true;
}

void builder_replay_jitdumps(struct builder *builder, uint64_t until_ns)
{
	if (until_ns < builder->jit_due_ns)
		return;
	uint64_t present_ns = builder->time_ns;
	builder->jit_due_ns = UINT64_MAX;
	vec_for_each(replay, &builder->jit_replays) {
		if (!replay->process->jitdump) // it has run another program since
			replay->left = 0;
		for (; replay->left && load_time_ns(builder, replay) <= until_ns &&
		       builder->mapping_count <= MAPPING_LIMIT;
		     replay->left--) {
			builder->time_ns = MAX(load_time_ns(builder, replay),
					       space_history_last(replay->process).time_ns);
			const struct jit_load *load = replay->next++;
			if (load->pid != replay->pid)
				continue;
			builder_map(builder, replay->process, mapping_of(replay, load));
		}
		builder->jit_due_ns = MIN(builder->jit_due_ns, load_time_ns(builder, replay));
	}
	builder->time_ns = present_ns;
}

/** The image that names the process's anonymous code. NULL when out of memory. */
static struct image *jit_map_of(struct builder *builder, struct space_history *process)
{
	if (process->jit_map)
		return process->jit_map;
	char path[PATH_MAX];
	int32_t pid = process->facts.pid;
	struct image_identity identity = { .kind = IMAGE_ANONYMOUS,
					   .path = path_format(path, "/tmp/perf-%d.map", pid),
					   .pid = pid,
					   .process = &process->facts,
					   .parent = process->inherited_map };
	process->jit_map = image_set_add(builder->images, &identity);
	builder->out_of_memory |= !process->jit_map;
	return process->jit_map;
}

/** The process that had anonymous code under this ID before, if any. `process` takes its place. */
static struct image_process *succeed(struct builder *builder, struct image_process *process,
				     int32_t pid, bool is_own_pid)
{
	uint32_t number = table_get(&builder->jit_writer_numbers, (uint32_t)pid, is_own_pid);
	builder->out_of_memory |= !vec_push(&builder->jit_writers, process) ||
				  !table_set(&builder->jit_writer_numbers, (uint32_t)pid,
					     is_own_pid, builder->jit_writers.count);
	return number ? builder->jit_writers.items[number - 1] : NULL;
}

static void note_area(struct builder *builder, struct image_process *process, uint64_t start,
		      uint64_t end)
{
	if (!process->jit_end) {
		process->jit_start = start;
		struct image_process *earlier = succeed(builder, process, process->pid, false);
		if (earlier)
			earlier->next_with_pid = process;
		earlier =
			process->own_pid ? succeed(builder, process, process->own_pid, true) : NULL;
		if (earlier)
			earlier->next_with_own_pid = process;
	}
	process->jit_start = MIN(process->jit_start, start);
	process->jit_end = MAX(process->jit_end, end);
}

/** Where the mapping or the hole at `start` ends, at most at `end`. `*found` is NULL for a hole. */
static uint64_t next_stretch(const struct space *space, uint64_t start, uint64_t end,
			     const struct mapping **found)
{
	const struct mapping *next = space_find_overlap(space, start, end - 1);
	*found = next && next->start <= start ? next : NULL;
	return *found ? MIN(next->end, end) : next ? next->start : end;
}

static void map_around_dumped_code(struct builder *builder, struct space_history *process,
				   uint64_t start, uint64_t end)
{
	struct mapping part = { .start = start, .image = process->jit_map };
	for (; part.start < end; part.start = part.end) {
		const struct mapping *old = NULL;
		part.offset = part.start;
		part.end = process->jitdump ? next_stretch(space_history_last(process).space,
							   part.start, end, &old)
					    : end;
		if (!old || (!image_is_jitdump(old->image) && old->image != part.image))
			builder_map(builder, process, part);
	}
}

void builder_add_jit_area(struct builder *builder, struct space_history *process, uint64_t start,
			  uint64_t end)
{
	if (start >= end || !jit_map_of(builder, process))
		return;
	note_area(builder, &process->facts, start, end);
	// A heap is reported again and again, so its functions are only stepped over the first
	// time.
	for (uint64_t at = start, next; at < end; at = next) {
		const struct mapping *known;
		next = next_stretch(process->jit_areas, at, end, &known);
		if (!known || known->image != process->jit_map)
			map_around_dumped_code(builder, process, at, next);
	}
	process->jit_areas = space_map(
		&builder->machine->spaces, process->jit_areas,
		&(struct mapping){
			.start = start, .end = end, .offset = start, .image = process->jit_map });
}

bool builder_jit_map_names(struct builder *builder, struct space_history *process, uint64_t start,
			   uint64_t end)
{
	if (!image_set_has_jit_map(builder->images, &process->facts) ||
	    !jit_map_of(builder, process))
		return false;
	note_area(builder, &process->facts, start, end);
	const struct function *first = image_function(process->jit_map, start);
	return first && (first->symbol || first->end < end);
}

void builder_inherit_jit_code(struct builder *builder, struct space_history *child,
			      const struct space_history *parent)
{
	child->program = parent->program;
	child->inherited_map = parent->jit_map ?: parent->inherited_map;
	child->jit_areas = parent->jit_areas;
	child->jitdump = parent->jitdump;
	child->shares_jitdump = parent->shares_jitdump;
	if (child->shares_jitdump)
		start_replay(builder, open_replay(builder, child, child->jitdump));
	// No record tells that it compiles into the memory that it inherits. Only its own map does.
	if (!parent->jit_areas || !image_set_has_jit_map(builder->images, &child->facts))
		return;
	for (const struct mapping *area = space_find_overlap(parent->jit_areas, 0, UINT64_MAX);
	     area; area = space_find_overlap(parent->jit_areas, area->end, UINT64_MAX))
		builder_add_jit_area(builder, child, area->start, area->end);
}

void builder_forget_code(struct space_history *process)
{
	process->program = process->jit_map = process->inherited_map = process->jitdump = NULL;
	process->shares_jitdump = false;
	process->jit_areas = NULL;
}
