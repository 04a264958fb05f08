#include "session/filter.h"

#include <math.h>
#include <stdio.h>

#include "base/words.h"

#define BILLION 1000000000
#define SPACES " \t\r\n"
#define FILE_PREFIX "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->first, ((const struct range *)b)->first);
}

static void sort_and_merge(range_list *ranges)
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

/** Reads a decimal number with at most `places` decimals, times ten to that power. */
static bool parse_fixed(struct word word, int places, uint64_t *value)
{
	struct word whole = word, decimals = { "", 0 };
	uint64_t fraction = 0;
	word_split(word, '.', &whole, &decimals);
	if (!word_number(whole, value) || decimals.size > places ||
	    (decimals.size && !word_number(decimals, &fraction)))
		return false;
	for (int i = 0; i < places; i++) {
		if (__builtin_mul_overflow(*value, 10, value))
			return false;
		if (i >= decimals.size)
			fraction *= 10;
	}
	return !__builtin_add_overflow(*value, fraction, value);
}

static bool parse_share(struct word word, uint64_t *billionths)
{
	struct word number, rest;
	return word_split(word, '%', &number, &rest) && !rest.size &&
	       parse_fixed(number, 7, billionths) && *billionths <= BILLION;
}

static bool parse_share_range(struct word word, struct range *range)
{
	struct word left = word, right = word_of("1");
	if (word_split(word, '-', &left, &right))
		return parse_share(left, &range->first) && parse_share(right, &range->last) &&
		       range->first <= range->last;
	word_split(word, '/', &left, &right);
	uint64_t size, slice;
	if (!parse_share(left, &size) || !word_number(right, &slice) || !slice || slice > BILLION)
		return false;
	*range = (struct range){ size * (slice - 1), size * slice };
	return range->last <= BILLION;
}

static struct unspool_error *add_shares(range_list *shares, const char *text)
{
	for (struct word word; word_next(&text, ",", &word);) {
		struct range range;
		if (!word.size)
			continue;
		if (!parse_share_range(word, &range))
			return error_usage("'%.*s' is not a part of the recording, such as 10%%/2 "
					   "for its second tenth, or 0%%-10%%",
					   word.size, word.text);
		if (!vec_push(shares, range))
			return error_no_memory();
	}
	return NULL;
}

static struct unspool_error *add_time_range(range_list *times, struct word start, struct word end)
{
	struct range range = { 0, 0 };
	if ((start.size && !parse_fixed(start, 9, &range.first)) ||
	    (end.size && !parse_fixed(end, 9, &range.last)))
		return error_usage("'%.*s,%.*s' is not START,END in seconds, with up to 9 decimals",
				   start.size, start.text, end.size, end.text);
	if (!range.last) // as in perf, 0 leaves the end open too
		range.last = UINT64_MAX;
	if (range.first > range.last)
		return error_usage("%.*s,%.*s ends before it starts", start.size, start.text,
				   end.size, end.text);
	return vec_push(times, range) ? NULL : error_no_memory();
}

/** Between two commas stand the end of one range and the start of the next. */
static struct unspool_error *add_time_ranges(range_list *times, const char *text)
{
	const char *rest = text;
	struct word start, piece;
	word_next(&rest, ",", &start);
	if (!rest)
		return error_usage("'%s' has no comma: give START,END, of which one may be empty",
				   text);
	while (word_next(&rest, ",", &piece)) {
		struct word end = piece, next_start = { "", 0 };
		if (rest) {
			end.size = strcspn(piece.text, SPACES ",");
			int gap = end.size + strspn(piece.text + end.size, SPACES);
			if (gap >= piece.size)
				return error_usage("'%s' needs a space between its ranges", text);
			next_start = (struct word){ piece.text + gap, piece.size - gap };
		}
		struct unspool_error *err = add_time_range(times, start, end);
		if (err)
			return err;
		start = next_start;
	}
	sort_and_merge(times);
	return NULL;
}

struct unspool_error *filter_add_times(struct filter *filter, const char *text)
{
	struct unspool_error *err = strchr(text, '%') ? add_shares(&filter->time_shares, text)
						      : add_time_ranges(&filter->times_ns, text);
	if (!err && filter->time_shares.count && filter->times_ns.count)
		return error_usage("give either seconds or percentages, not both");
	return err;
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
	sort_and_merge(ids);
	return NULL;
}

static bool add_comm(struct filter *filter, struct word name)
{
	if (!name.size)
		return true;
	char *copy = vec_reserve(&filter->comms, 1) ? strndup(name.text, name.size) : NULL;
	return copy && vec_push(&filter->comms, copy);
}

static void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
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

static void widen_to_records(struct range *span, const struct record *records, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (records[i].time_ns && records[i].time_ns != UINT64_MAX) {
			span->first = MIN(span->first, records[i].time_ns);
			span->last = MAX(span->last, records[i].time_ns);
		}
	}
}

struct range recorded_span(const struct recording *recording, bool with_sideband)
{
	struct range span = { UINT64_MAX, 0 };
	widen_to_records(&span, recording->samples.items, recording->samples.count);
	if (recording->aux.buffers.count || with_sideband)
		widen_to_records(&span, recording->sideband.items, recording->sideband.count);
	return span.first <= span.last ? span : (struct range){ 0, 0 };
}

void filter_resolve_shares(struct filter *copy, struct range span, struct range *times)
{
	double ns_per_share = (double)(span.last - span.first) / BILLION;
	size_t count = copy->time_shares.count;
	for (size_t i = 0; i < count; i++) {
		struct range share = copy->time_shares.items[i];
		// Slices that meet share no instant, and together they leave nothing out.
		uint64_t first = span.first + (uint64_t)round(share.first * ns_per_share);
		uint64_t end = span.first + (uint64_t)round(share.last * ns_per_share);
		times[i].first = share.first ? first : 0;
		times[i].last = share.last == BILLION ? UINT64_MAX : end - (end > first);
	}
	copy->times_ns = (range_list){ times, count, count };
	sort_and_merge(&copy->times_ns);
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
	vec_free(&filter->pids);
	vec_free(&filter->tids);
	vec_free(&filter->cpus);
	vec_for_each(comm, &filter->comms)
		free(*comm);
	vec_free(&filter->comms);
}
