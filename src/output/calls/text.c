#include <inttypes.h>
#include <math.h>

#include "base/words.h"
#include "output/calls/figures.h"
#include "output/escape.h"
#include "output/text_table.h"

enum {
	BAR_WIDTH = 40,
	NAME_WIDTH = 60,
	MOST_DIFFERENCES = 24,
};

struct writer {
	const struct calls_page *page;
	bool by_instructions;
	struct text_table table;
};

static void add_value(const struct writer *self, struct buffer *out, double value)
{
	if (self->by_instructions)
		text_add_grouped(out, llround(value));
	else
		text_add_duration(out, llround(value));
}

static void add_name(struct buffer *out, const char *name, size_t width)
{
	CLEANUP(buffer_free) struct buffer escaped = { 0 };
	escape_text(&escaped, name);
	text_add_fitted_function(out, buffer_string(&escaped), width, "...");
	out->failed |= escaped.failed;
}

/** Numbers all but the last, which is text. */
static void add_headings(struct writer *self, const char *headings)
{
	for (struct word word; word_next(&headings, ",", &word);) {
		buffer_add(&self->table.cells, word.text, word.size);
		if (headings)
			text_table_end_number(&self->table);
	}
	text_table_end_text(&self->table);
	text_table_end_row(&self->table);
}

static void cell_value(struct writer *self, double value)
{
	add_value(self, &self->table.cells, value);
	text_table_end_number(&self->table);
}

static void cell_count(struct writer *self, uint64_t count)
{
	text_add_grouped(&self->table.cells, count);
	text_table_end_number(&self->table);
}

static void cell_duration(struct writer *self, uint64_t ns)
{
	text_add_duration(&self->table.cells, ns);
	text_table_end_number(&self->table);
}

static void end_row(struct writer *self)
{
	text_table_end_text(&self->table);
	text_table_end_row(&self->table);
}

static void print_table(struct writer *self)
{
	text_table_print(&self->table, "  ", self->page->out);
}

static void add_percentiles(struct writer *self, const struct durations *durations)
{
	static const double shares[] = { 0, 0.5, 0.9, 0.99, 1 };
	buffer_add_char(self->page->out, '\n');
	add_headings(self, "Min,Median,90%,99%,Max,Mean,Total,");
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		cell_value(self, durations_at(durations, shares[i])->value);
	cell_value(self, (double)durations->total / durations->count);
	cell_value(self, durations->total);
	buffer_add_string(&self->table.cells, self->by_instructions ? "instructions" : "");
	end_row(self);
	print_table(self);
}

static void add_histogram(struct writer *self, const struct durations *durations)
{
	struct histogram_row rows[HISTOGRAM_ROWS];
	size_t count = calls_histogram(durations, rows);
	uint64_t most = 1;
	for (size_t i = 0; i < count; i++)
		most = MAX(most, rows[i].count);
	buffer_add_char(self->page->out, '\n');
	add_headings(self, "From,To,Calls,");
	for (size_t i = 0; i < count; i++) {
		cell_value(self, rows[i].least);
		cell_value(self, rows[i].most);
		cell_count(self, rows[i].count);
		buffer_add_repeated(&self->table.cells, '#',
				    ceil((double)BAR_WIDTH * rows[i].count / most));
		end_row(self);
	}
	print_table(self);
}

static void add_slowest(struct writer *self, const struct function_calls *calls)
{
	const struct calls_page *page = self->page;
	struct buffer *cells = &self->table.cells;
	bool has_times = calls->kept.items[0].start_ns;
	buffer_add_string(page->out, "\nSlowest calls\n");
	add_headings(self, !has_times	 ? "Instructions,Thread,Caller"
			   : page->waits ? "Duration,Off CPU,Start,Instructions,Thread,Caller"
					 : "Duration,Start,Instructions,Thread,Caller");
	vec_for_each(call, &calls->kept) {
		if (has_times) {
			cell_duration(self, call->duration_ns);
			if (page->waits)
				cell_duration(self, call_off_cpu_ns(page, call));
			buffer_printf(cells, "%" PRIu64 ".%09" PRIu64,
				      call->start_ns / NS_PER_SECOND,
				      call->start_ns % NS_PER_SECOND);
			text_table_end_number(&self->table);
		}
		cell_count(self, call->instructions);
		buffer_printf(cells, "%" PRId32, call->thread->tid);
		text_table_end_number(&self->table);
		add_name(cells, calls_function_name(page, call->caller, UNKNOWN_NAME), NAME_WIDTH);
		buffer_add_string(cells, call->is_caller_inferred ? " [inferred]" : "");
		end_row(self);
	}
	print_table(self);
}

static void add_group(const struct writer *self, const struct band *group, const char *noun)
{
	struct buffer *out = self->page->out;
	text_add_amount(out, group->calls, noun);
	buffer_add_string(out, " (");
	add_value(self, out, group->least);
	if (group->most > group->least) {
		buffer_add_string(out, " to ");
		add_value(self, out, group->most);
	}
	buffer_add_char(out, ')');
}

static void add_slow_path(const struct writer *self, const struct function_calls *calls)
{
	struct buffer *out = self->page->out;
	const struct explanation *explanation = &calls->explanation;
	size_t length = slow_path_length(explanation);
	if (!length) {
		buffer_add_string(out, "\nNo one callee takes half of the difference.\n");
		return;
	}
	buffer_add_string(out, "\nSlow path: ");
	add_name(out, calls->name, NAME_WIDTH);
	for (size_t i = 0; i < length; i++) {
		const struct function *function = explanation->differences.items[i].function;
		if (i && function == explanation->differences.items[i - 1].function)
			continue;
		buffer_add_string(out, " -> ");
		add_name(out, calls_function_name(self->page, function, marker_name(FRAME_LOST)),
			 NAME_WIDTH);
	}
	buffer_add_char(out, '\n');
}

static void add_explanation(struct writer *self, const struct function_calls *calls)
{
	const struct explanation *explanation = &calls->explanation;
	struct buffer *out = self->page->out, *cells = &self->table.cells;
	if (!explanation->slow.calls) {
		buffer_add_string(out, "\nNo call is much slower than the median.\n");
		return;
	}
	buffer_add_char(out, '\n');
	add_group(self, &explanation->slow, "slow call");
	buffer_add_string(out, " against ");
	add_group(self, &explanation->median, "median call");
	buffer_printf(out, ", on average%s\n",
		      calls->nested ? " and without those nested in another" : "");
	add_headings(self, "Extra,Slow,Median,Calls in slow,in median,Function");
	struct difference whole = {
		.slow = { (double)explanation->slow.weight / explanation->slow.calls, 1 },
		.median = { (double)explanation->median.weight / explanation->median.calls, 1 },
	};
	for (size_t i = 0; i <= MIN(explanation->differences.count, MOST_DIFFERENCES); i++) {
		const struct difference *row = i ? &explanation->differences.items[i - 1] : &whole;
		cell_value(self, difference_extra(row));
		cell_value(self, row->slow.weight);
		cell_value(self, row->median.weight);
		const double counts[] = { row->slow.calls, row->median.calls };
		for (size_t j = 0; j < ARRAY_SIZE(counts); j++) {
			buffer_printf(cells, "%.*f",
				      counts[j] < 100 && llround(100 * counts[j]) % 100 ? 2 : 0,
				      counts[j]);
			text_table_end_number(&self->table);
		}
		buffer_add_repeated(cells, ' ', i ? 2 * (row->depth + 1) : 0);
		add_name(cells,
			 i ? calls_function_name(self->page, row->function, marker_name(FRAME_LOST))
			   : calls->name,
			 NAME_WIDTH);
		end_row(self);
	}
	print_table(self);
	add_slow_path(self, calls);
}

void calls_add_text(const struct calls_page *page, const struct function_calls *calls)
{
	struct writer self = { .page = page, .by_instructions = calls->by_instructions };
	escape_text(page->out, page->title);
	buffer_add_string(page->out, ": ");
	text_add_amount(page->out, calls->durations.count, "call");
	buffer_add_string(page->out, " of ");
	escape_text(page->out, calls->name);
	if (calls->partial) {
		buffer_add_string(page->out, ", not counting ");
		text_add_grouped(page->out, calls->partial);
		buffer_add_string(page->out, " whose start or end is not in the trace");
	}
	buffer_add_char(page->out, '\n');
	if (!calls->durations.count)
		return;
	add_percentiles(&self, &calls->durations);
	if (calls->durations.values.count > 1)
		add_histogram(&self, &calls->durations);
	add_slowest(&self, calls);
	if (calls->durations.count > 1)
		add_explanation(&self, calls);
}

void calls_add_ranking_text(const struct calls_page *page, const struct latency_ranking *ranking)
{
	struct writer self = { .page = page, .by_instructions = ranking->by_instructions };
	struct buffer *out = page->out;
	escape_text(out, page->title);
	buffer_add_string(out, ": ");
	text_add_amount(out, ranking->calls, "call");
	if (!ranking->functions.count) {
		buffer_add_string(out, ", and none takes twice the median of its function\n");
		return;
	}
	buffer_printf(out, "; the %s lost in those that take over twice their median\n\n",
		      ranking->by_instructions ? "instructions" : "time");
	add_headings(&self, "Lost,Slow calls,Calls,Median,Max,Function");
	size_t count = MIN(ranking->functions.count, page->most_rows);
	for (size_t i = 0; i < count; i++) {
		const struct function_latency *function = &ranking->functions.items[i];
		cell_value(&self, function->lost);
		cell_count(&self, function->slow_calls);
		cell_count(&self, function->calls);
		cell_value(&self, function->median);
		cell_value(&self, function->max);
		add_name(&self.table.cells, function->name, NAME_WIDTH);
		end_row(&self);
	}
	print_table(&self);
	if (count < ranking->functions.count)
		buffer_printf(out, "  and %zu more\n", ranking->functions.count - count);
	buffer_add_string(out, "\n`unspool calls FUNCTION` says why.\n");
}
