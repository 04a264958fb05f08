#include "perfdata/scout.h"

#include "base/pool.h"

enum {
	STRETCH_SIZE = 4 << 20,
	STRETCHES_PER_JOB = 8,
	STRETCH_LIMIT = 128,
};

struct stretch {
	VEC(struct sample_entry) entries;
};

enum sample_check sample_entry_read(const struct recording *recording, const uint8_t *bytes,
				    struct sample_entry *entry)
{
	struct perf_sample sample;
	enum sample_check check = sample_decode(recording, &(struct record){ bytes, 0 }, &sample);
	*entry = (struct sample_entry){
		.bytes = bytes,
		.time_ns = sample.time_ns,
		.thread = { sample.pid, sample.tid },
		.event = sample.event->index,
		.size = record_header_at(bytes, recording->big_endian).size,
		.has_time = sample.layout->sample_type & PERF_SAMPLE_TIME,
		.cpu_mode = sample.misc & PERF_RECORD_MISC_CPUMODE_MASK,
	};
	return check;
}

static struct unspool_error *scout_stretch(void *arg, size_t item, UNUSED unsigned worker)
{
	struct scout *scout = arg;
	struct stretch stretch = scout->stretches.items[item]; // neighbours share cache lines
	struct cursor in = scout->window;
	const uint8_t *start = in.at += item * STRETCH_SIZE;
	const uint8_t *end = start + MIN(STRETCH_SIZE, cursor_left(&in));
	// No record is longer than this, so where none turns up there are no samples.
	size_t passed_over = 0;
	while (end - in.at >= RECORD_HEADER_SIZE && passed_over <= UINT16_MAX) {
		struct record_header header = record_header_at(in.at, in.big_endian);
		struct sample_entry entry;
		if (header.type != PERF_RECORD_SAMPLE || header.size < RECORD_HEADER_SIZE ||
		    header.size > cursor_left(&in) ||
		    sample_entry_read(&scout->reader->recording, in.at, &entry) != SAMPLE_WHOLE) {
			in.at += RECORD_HEADER_SIZE;
			passed_over += RECORD_HEADER_SIZE;
			continue;
		}
		if (!vec_push(&stretch.entries, entry))
			break;
		in.at += header.size;
		passed_over = 0;
		prefetch_records(&in, header.size);
	}
	scout->stretches.items[item] = stretch;
	storage_release(&scout->reader->storage, start, in.at - start);
	return NULL;
}

/** Gives how many bytes it covered. */
static size_t scout_window(struct scout *scout, const struct reader *reader,
			   const struct cursor *in)
{
	size_t count = MIN((size_t)reader->jobs * STRETCHES_PER_JOB, STRETCH_LIMIT);
	while (scout->stretches.count < count && vec_push(&scout->stretches, (struct stretch){ 0 }))
		;
	vec_for_each(stretch, &scout->stretches)
		stretch->entries.count = 0;
	count = MIN(scout->stretches.count, howmany(cursor_left(in), STRETCH_SIZE));
	scout->reader = reader;
	scout->window = *in;
	scout->stretch = scout->entry = 0;
	scout->event_count = reader->recording.events.count;
	scout->id_count = reader->id_count;
	pool_for_each(reader->jobs, count, scout_stretch, NULL, scout);
	return MIN(count * STRETCH_SIZE, cursor_left(in));
}

const struct sample_entry *scout_find(struct scout *scout, const struct reader *reader,
				      const struct cursor *in)
{
	if (!scout->window.end || in->at >= scout->window.end) {
		// Only from a sample on, when a pipe's events are known and a trace has been seen.
		if (reader->jobs < 2 || reader->recording.aux.type ||
		    !reader->recording.samples.count || cursor_left(in) <= STRETCH_SIZE)
			return NULL;
		size_t covered = scout_window(scout, reader, in);
		scout->window.end = in->at + covered;
	}
	if (scout->event_count != reader->recording.events.count ||
	    scout->id_count != reader->id_count)
		return NULL;
	for (; scout->stretch < scout->stretches.count; scout->stretch++, scout->entry = 0) {
		const struct stretch *stretch = &scout->stretches.items[scout->stretch];
		for (; scout->entry < stretch->entries.count; scout->entry++) {
			const struct sample_entry *entry = &stretch->entries.items[scout->entry];
			if (entry->bytes >= in->at)
				return entry->bytes == in->at ? entry : NULL;
		}
	}
	return NULL;
}

void scout_free(struct scout *scout)
{
	vec_for_each(stretch, &scout->stretches)
		vec_free(&stretch->entries);
	vec_free(&scout->stretches);
}
