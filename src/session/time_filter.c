#include "session/time_filter.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/words.h"

#define BILLION 1000000000
#define SPACES " \t\r\n"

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

/** Seconds, unless a unit follows. Decimals are exact, as a double's would not be. */
static bool parse_time(struct word word, uint64_t *ns)
{
	struct word number = { word.text, 0 };
	while (number.size < word.size && strchr("0123456789.", word.text[number.size]))
		number.size++;
	struct word unit = { word.text + number.size, word.size - number.size };
	for (; unit.size && isspace((unsigned char)*unit.text); unit.size--)
		unit.text++;
	int places = unit.size ? word_time_unit(unit) : 9;
	return places >= 0 && parse_fixed(number, places, ns);
}

static bool parse_offset(struct word word, struct time_offset *offset)
{
	if (!word.size)
		return true;
	if (*word.text == '+' || *word.text == '-') {
		offset->from = *word.text++ == '+' ? FROM_START : FROM_END;
		word.size--;
	}
	return parse_time(word, &offset->ns);
}

static struct unspool_error *add_time_range(struct filter *filter, struct word start,
					    struct word end)
{
	struct offset_range range = { 0 };
	if (!parse_offset(start, &range.first) || !parse_offset(end, &range.last))
		return error_usage(
			"'%.*s,%.*s' is not START,END in seconds, with up to 9 decimals, "
			"or with units as in +1.5ms,+2ms",
			start.size, start.text, end.size, end.text);
	if (!range.last.from && !range.last.ns) // as in perf, 0 leaves the end open too
		range.last.ns = UINT64_MAX;
	// After a time on the clock, +TIME can only be meant as a length.
	if (!range.first.from && range.first.ns && range.last.from == FROM_START)
		range.last =
			(struct time_offset){ FROM_ZERO, range.first.ns + MIN(range.last.ns,
									      ~range.first.ns) };
	if (range.first.from == range.last.from &&
	    (range.first.from == FROM_END ? range.first.ns < range.last.ns
					  : range.first.ns > range.last.ns))
		return error_usage("%.*s,%.*s ends before it starts", start.size, start.text,
				   end.size, end.text);
	bool fits = range.first.from || range.last.from
			    ? vec_push(&filter->time_offsets, range)
			    : vec_push(&filter->times_ns,
				       (struct range){ range.first.ns, range.last.ns });
	return fits ? NULL : error_no_memory();
}

static bool skip_word(const char **text, const char *word)
{
	const char *at = *text + strspn(*text, SPACES);
	if (strncasecmp(at, word, strlen(word)) != 0)
		return false;
	*text = at + strlen(word) + strspn(at + strlen(word), SPACES ":=");
	return true;
}

/** `length` is what follows "first" or "last". */
static struct unspool_error *add_end(struct filter *filter, const char *length, bool is_last)
{
	uint64_t ns;
	if (!parse_time(word_of(length), &ns))
		return error_usage("'%s' is not a length of time, such as 10us or 1.5ms", length);
	struct offset_range first = { .last = { FROM_START, ns } };
	struct offset_range last = { { FROM_END, ns }, { FROM_ZERO, UINT64_MAX } };
	return vec_push(&filter->time_offsets, is_last ? last : first) ? NULL : error_no_memory();
}

/** Between two commas stand the end of one range and the start of the next. */
static struct unspool_error *add_time_ranges(struct filter *filter, const char *text)
{
	const char *rest = text;
	struct word start, piece;
	word_next(&rest, ",", &start);
	if (!rest)
		return error_usage(
			"'%s' has no comma: give START,END, of which one may be empty, or "
			"a length as in 'last 10us'",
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
		struct unspool_error *err = add_time_range(filter, start, end);
		if (err)
			return err;
		start = next_start;
	}
	ranges_sort_and_merge(&filter->times_ns);
	return NULL;
}

struct unspool_error *filter_add_times(struct filter *filter, const char *text)
{
	const char *rest = text;
	skip_word(&rest, "the ");
	bool is_last = skip_word(&rest, "last");
	struct unspool_error *err = is_last || skip_word(&rest, "first")
					    ? add_end(filter, rest, is_last)
				    : strchr(text, '%') ? add_shares(&filter->time_shares, text)
							: add_time_ranges(filter, text);
	if (!err && filter->time_shares.count &&
	    (filter->times_ns.count || filter->time_offsets.count))
		return error_usage("give either seconds or percentages, not both");
	return err;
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

static struct range resolve_share(struct range share, struct range span)
{
	double ns_per_share = (double)(span.last - span.first) / BILLION;
	// Slices that meet share no instant, and together they leave nothing out.
	uint64_t first = span.first + (uint64_t)round(share.first * ns_per_share);
	uint64_t end = span.first + (uint64_t)round(share.last * ns_per_share);
	return (struct range){ share.first ? first : 0,
			       share.last == BILLION ? UINT64_MAX : end - (end > first) };
}

static uint64_t resolve_offset(struct time_offset offset, struct range span)
{
	if (offset.from == FROM_END)
		return span.last - MIN(offset.ns, span.last);
	return offset.from == FROM_START ? span.first + MIN(offset.ns, ~span.first) : offset.ns;
}

struct unspool_error *filter_resolve_times(const struct filter *filter, struct range span,
					   range_list *times)
{
	if (!vec_append(times, filter->times_ns.items, filter->times_ns.count) ||
	    !vec_reserve(times, filter->time_shares.count + filter->time_offsets.count))
		return error_no_memory();
	vec_for_each(share, &filter->time_shares)
		times->items[times->count++] = resolve_share(*share, span);
	vec_for_each(offsets, &filter->time_offsets) {
		struct range range = { resolve_offset(offsets->first, span),
				       resolve_offset(offsets->last, span) };
		if (!span.last)
			return error_format("it has no times, which --time needs");
		if (range.first > range.last)
			return error_format("it lasts %" PRIu64 " ns, so the range of --time ends "
					    "before it starts",
					    span.last - span.first);
		times->items[times->count++] = range;
	}
	ranges_sort_and_merge(times);
	return NULL;
}
