// With PERF_SAMPLE_READ a sample carries running totals, of its own event or of a whole group. As
// in perf, each total that has moved becomes a sample of that event, with the growth as its period.
#include "perfdata/reader.h"

struct split {
	struct recording *recording;
	struct table total_by_counter; // to its index + 1
	VEC(uint64_t) totals;
	VEC(struct record) samples;
	VEC(struct reading) readings;
};

static void split_free(struct split *self)
{
	table_free(&self->total_by_counter);
	vec_free(&self->totals);
	vec_free(&self->samples);
	vec_free(&self->readings);
}

static bool add_sample(struct split *self, const struct record *record,
		       const struct perf_event *event, struct reading reading)
{
	self->recording->events.items[event->index].sample_count++;
	return vec_push(&self->samples, *record) && vec_push(&self->readings, reading);
}

static bool add_counter(struct split *self, const struct perf_sample *sample, uint64_t id,
			uint64_t total)
{
	const struct perf_event *event = recording_event_by_id(self->recording, id);
	if (!event)
		return true;
	// An inherited counter has one ID, but a total for each thread.
	uint32_t tid = event->attr.inherit ? sample->tid : 0;
	uint32_t number = table_get(&self->total_by_counter, id, tid);
	if (!number) {
		number = self->totals.count + 1;
		if (!vec_push(&self->totals, 0) ||
		    !table_set(&self->total_by_counter, id, tid, number))
			return false;
	}
	uint64_t *last = &self->totals.items[number - 1];
	// A total that falls is that of a new thread with a used ID.
	uint64_t period = total >= *last ? total - *last : total;
	*last = total;
	return !period || add_sample(self, sample->record, event, (struct reading){ period, id });
}

static bool split_sample(struct split *self, const struct record *record)
{
	struct perf_sample sample;
	bool is_whole = sample_decode(self->recording, record, &sample) == SAMPLE_WHOLE;
	uint64_t format = sample.layout->read_format;
	if (!is_whole || !sample.counters || !(format & PERF_FORMAT_ID))
		return add_sample(self, record, sample.event,
				  (struct reading){ sample.period, sample.id });
	struct cursor in = { sample.counters, record->bytes + sample.callchain_span.start,
			     sample.big_endian, false };
	bool is_group = format & PERF_FORMAT_GROUP;
	uint64_t first = cursor_u64(&in); // the size of a group, or else the total
	cursor_take(&in, 8 * !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				 8 * !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
	for (uint64_t left = is_group ? first : 1; left; left--) {
		uint64_t total = is_group ? cursor_u64(&in) : first;
		if (!add_counter(self, &sample, cursor_u64(&in), total))
			return false;
		cursor_take(&in, 8 * !!(format & PERF_FORMAT_LOST));
	}
	return true;
}

struct unspool_error *samples_split_readings(struct reader *reader)
{
	struct recording *recording = &reader->recording;
	bool is_needed = false;
	vec_for_each(event, &recording->events)
		is_needed |= event->sample_count && event->attr.sample_type & PERF_SAMPLE_READ;
	if (!is_needed)
		return NULL;
	vec_for_each(event, &recording->events)
		event->sample_count = 0;
	CLEANUP(split_free) struct split self = { .recording = recording };
	size_t touched = 0;
	vec_for_each(record, &recording->samples) {
		if (!split_sample(&self, record))
			return error_no_memory();
		touched += record_header_at(record->bytes, recording->big_endian).size;
		if (touched > RELEASE_STEP) {
			storage_release(&reader->storage, NULL, SIZE_MAX);
			touched = 0;
		}
	}
	free(recording->samples.items);
	recording->samples.items = take(self.samples.items);
	recording->samples.count = recording->samples.capacity = self.samples.count;
	reader->readings.items = take(self.readings.items);
	reader->readings.count = reader->readings.capacity = self.readings.count;
	return NULL;
}
