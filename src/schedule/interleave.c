#include "schedule/interleave.h"

void encoded_free(struct encoded *list)
{
	while (list) {
		struct encoded *next = list->next;
		buffer_free(&list->bytes);
		vec_free(&list->runs);
		free(list);
		list = next;
	}
}

static void recycle(struct interleaver *interleaver, struct encoded *encoded)
{
	encoded->bytes.size = encoded->runs.count = encoded->runs_written = 0;
	encoded->next = interleaver->spare;
	interleaver->spare = encoded;
}

/** Writes the first waiting slice's runs for as long as they come before all else. */
static struct unspool_error *write_first(struct interleaver *interleaver, struct heap_entry limit)
{
	struct heap_entry first = heap_pop(&interleaver->waiting);
	if (interleaver->waiting.count && heap_before(interleaver->waiting.items, &limit))
		limit = interleaver->waiting.items[0];
	struct encoded *encoded = first.item;
	const struct encoded_run *runs = encoded->runs.items;
	size_t start = runs[encoded->runs_written].start, end = encoded->bytes.size;
	while (++encoded->runs_written < encoded->runs.count) {
		first.key = runs[encoded->runs_written].time_ns;
		if (!heap_before(&first, &limit)) {
			end = runs[encoded->runs_written].start;
			break;
		}
	}
	struct unspool_error *err = NULL;
	if (end > start)
		err = interleaver->consumer->write(interleaver->consumer,
						   encoded->bytes.bytes + start, end - start);
	if (encoded->runs_written < encoded->runs.count)
		heap_push(&interleaver->waiting, first);
	else
		recycle(interleaver, encoded);
	return err;
}

static struct unspool_error *write_before(struct interleaver *interleaver, struct heap_entry limit)
{
	struct unspool_error *err = NULL;
	while (!err && interleaver->waiting.count &&
	       heap_before(interleaver->waiting.items, &limit))
		err = write_first(interleaver, limit);
	return err;
}

struct unspool_error *interleaver_add(struct interleaver *interleaver, struct encoded *encoded,
				      uint64_t start_ns, uint32_t queue)
{
	uint64_t tie = (uint64_t)queue << 32 | interleaver->sequence++;
	if (!encoded->bytes.size) {
		recycle(interleaver, encoded);
	} else if (!heap_push(
			   &interleaver->waiting,
			   (struct heap_entry){ encoded->runs.items[0].time_ns, tie, encoded })) {
		recycle(interleaver, encoded);
		return error_no_memory();
	}
	if (interleaver->has_one_queue)
		return interleaver_finish(interleaver);
	return write_before(interleaver, (struct heap_entry){ .key = start_ns, .tie = tie + 1 });
}

struct unspool_error *interleaver_finish(struct interleaver *interleaver)
{
	return write_before(interleaver,
			    (struct heap_entry){ .key = UINT64_MAX, .tie = UINT64_MAX });
}

void interleaver_free(struct interleaver *interleaver)
{
	vec_for_each(entry, &interleaver->waiting)
		recycle(interleaver, entry->item);
	vec_free(&interleaver->waiting);
	encoded_free(interleaver->spare);
}
