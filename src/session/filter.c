#include "session/filter.h"

#include <stdio.h>

#include "base/descriptor.h"
#include "base/words.h"

#define FILE_PREFIX "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->first, ((const struct range *)b)->first);
}

void ranges_sort_and_merge(range_list *ranges)
{
	vec_sort(ranges, compare_ranges);
	size_t kept = 0;
	vec_for_each(range, ranges) {
		if (kept && range->first <= ranges->items[kept - 1].last)
			ranges->items[kept - 1].last =
				MAX(ranges->items[kept - 1].last, range->last);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

struct unspool_error *filter_add_ids(range_list *ids, const char *text)
{
	size_t known = ids->count;
	for (struct word word; word_next(&text, ",\n", &word);) {
		struct word first = word, last = word;
		struct range range;
		if (!word.size)
			continue;
		word_split(word, '-', &first, &last);
		if (!word_number(first, &range.first) || !word_number(last, &range.last) ||
		    range.first > range.last || range.last > INT32_MAX)
			return error_usage(
				"'%.*s' is not a number or a range; write a list as 1,3-5",
				word.size, word.text);
		if (!vec_push(ids, range))
			return error_no_memory();
	}
	if (ids->count == known)
		return error_usage("the list is empty");
	ranges_sort_and_merge(ids);
	return NULL;
}

static bool add_comm(struct filter *filter, struct word name)
{
	if (!name.size)
		return true;
	char *copy = vec_reserve(&filter->comms, 1) ? strndup(name.text, name.size) : NULL;
	return copy && vec_push(&filter->comms, copy);
}

static struct unspool_error *add_comms_of_file(struct filter *filter, const char *path)
{
	CLEANUP(close_stream) FILE *stream = fopen(path, "re");
	if (!stream)
		return error_errno("cannot read %s", path);
	AUTO_FREE char *contents = NULL;
	size_t capacity = 0;
	ssize_t size = getdelim(&contents, &capacity, '\0', stream);
	if (size < 0)
		return feof(stream) ? NULL : error_errno("cannot read %s", path);
	if (!contents[size - 1])
		return error_usage("%s is not UTF-8 text: it holds a zero byte", path);
	const char *rest = contents;
	if (starts_with(rest, BYTE_ORDER_MARK))
		rest += strlen(BYTE_ORDER_MARK);
	for (struct word line; word_next(&rest, "\r\n", &line);) {
		if (!add_comm(filter, line))
			return error_no_memory();
	}
	return NULL;
}

struct unspool_error *filter_add_comms(struct filter *filter, const char *text)
{
	size_t known = filter->comms.count;
	const int prefix = strlen(FILE_PREFIX);
	for (struct word word; word_next(&text, ",\n", &word);) {
		if (word.size > prefix && strncmp(word.text, FILE_PREFIX, prefix) == 0) {
			AUTO_FREE char *path = strndup(word.text + prefix, word.size - prefix);
			struct unspool_error *err =
				path ? add_comms_of_file(filter, path) : error_no_memory();
			if (err)
				return err;
		} else if (!add_comm(filter, word)) {
			return error_no_memory();
		}
	}
	return filter->comms.count == known ? error_usage("the list is empty") : NULL;
}

bool ranges_keep(const range_list *ranges, uint64_t value)
{
	size_t before = count_up_to(ranges->items, ranges->count, first, value);
	return !ranges->count || (before && value <= ranges->items[before - 1].last);
}

uint64_t ranges_next(const range_list *ranges, uint64_t value)
{
	size_t before = count_up_to(ranges->items, ranges->count, first, value);
	return ranges_keep(ranges, value) || before == ranges->count ? value
								     : ranges->items[before].first;
}

uint64_t ranges_overlap(const range_list *ranges, uint64_t from, uint64_t until)
{
	if (!ranges->count || until <= from)
		return until - MIN(from, until);
	uint64_t sum = 0;
	size_t before = count_up_to(ranges->items, ranges->count, first, from);
	for (size_t i = before - !!before; i < ranges->count && ranges->items[i].first < until;
	     i++) {
		uint64_t first = MAX(from, ranges->items[i].first);
		uint64_t last = MIN(until - 1, ranges->items[i].last);
		sum += first <= last ? last - first + 1 : 0;
	}
	return sum;
}

static bool keeps_comm(const struct filter *filter, const char *comm)
{
	// The list's names were trimmed, so the thread's must be.
	struct word name = word_of(comm);
	vec_for_each(kept, &filter->comms) {
		if (strncmp(*kept, name.text, name.size) == 0 && !(*kept)[name.size])
			return true;
	}
	return false;
}

bool filter_keeps_context(const struct filter *filter, const struct context *context, int32_t cpu)
{
	return ranges_keep(&filter->pids, context->thread->pid) &&
	       ranges_keep(&filter->tids, context->thread->tid) &&
	       ranges_keep(&filter->cpus, cpu) &&
	       (!filter->comms.count || keeps_comm(filter, context->comm));
}

bool filter_keeps_time(const struct filter *filter, uint64_t time_ns)
{
	return ranges_keep(&filter->times_ns, time_ns);
}

void filter_free(struct filter *filter)
{
	vec_free(&filter->times_ns);
	vec_free(&filter->time_shares);
	vec_free(&filter->time_offsets);
	vec_free(&filter->pids);
	vec_free(&filter->tids);
	vec_free(&filter->cpus);
	vec_for_each(comm, &filter->comms)
		free(*comm);
	vec_free(&filter->comms);
}
