#include <math.h>

#include "output/calls/figures.h"
#include "symbolize/site.h"

#define LAYOUT_VERSION 1

static const char *unit_of(bool by_instructions)
{
	return by_instructions ? "instructions" : "nanoseconds";
}

static void add_percentiles(struct data_writer *data, const struct durations *durations)
{
	static const struct {
		const char *name;
		double share;
	} members[] = {
		{ "min", 0 }, { "median", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "max", 1 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		if (durations->count)
			data_integer(data, members[i].name,
				     durations_at(durations, members[i].share)->value);
		else
			data_text(data, members[i].name, NULL);
	}
	data_integer(data, "total", durations->total);
	struct histogram_row rows[HISTOGRAM_ROWS];
	data_open_table(data, "histogram", "min,max,count", false);
	for (size_t i = 0, count = calls_histogram(durations, rows); i < count; i++) {
		data_integer(data, NULL, rows[i].least);
		data_integer(data, NULL, rows[i].most);
		data_integer(data, NULL, rows[i].count);
	}
	data_close_table(data);
}

static void add_slowest(struct data_writer *data, const struct calls_page *page,
			const struct function_calls *calls)
{
	data_open_table(data, "slowest",
			"pid,tid,start,duration,instructions,off_cpu,caller,caller_inferred", true);
	vec_for_each(call, &calls->kept) {
		data_id(data, NULL, call->thread->pid);
		data_id(data, NULL, call->thread->tid);
		data_integer(data, NULL, call->start_ns);
		data_integer(data, NULL, call->duration_ns);
		data_integer(data, NULL, call->instructions);
		if (page->waits && call->start_ns)
			data_integer(data, NULL, call_off_cpu_ns(page, call));
		else
			data_text(data, NULL, NULL);
		data_text(data, NULL, calls_function_name(page, call->caller, NULL));
		data_boolean(data, NULL, call->is_caller_inferred);
	}
	data_close_table(data);
}

static void add_group(struct data_writer *data, const char *name, const struct band *group)
{
	data_open_object(data, name);
	data_integer(data, "count", group->calls);
	data_integer(data, "min", group->least);
	data_integer(data, "max", group->most);
	data_integer(data, "total", group->weight);
	data_close_object(data);
}

static void add_explanation(struct data_writer *data, const struct calls_page *page,
			    const struct explanation *explanation)
{
	add_group(data, "slow_calls", &explanation->slow);
	add_group(data, "median_calls", &explanation->median);
	data_open_table(data, "differences", "function,depth,slow,median", false);
	vec_for_each(difference, &explanation->differences) {
		data_text(data, NULL,
			  calls_function_name(page, difference->function, marker_name(FRAME_LOST)));
		data_integer(data, NULL, difference->depth + 1);
		data_integer(data, NULL, llround(difference->slow.weight));
		data_integer(data, NULL, llround(difference->median.weight));
	}
	data_close_table(data);
	data_open_list(data, "slow_path");
	for (size_t i = 0, length = slow_path_length(explanation); i < length; i++)
		data_text(data, NULL,
			  calls_function_name(page, explanation->differences.items[i].function,
					      marker_name(FRAME_LOST)));
	data_close_list(data);
}

void calls_add_data(const struct calls_page *page, const struct function_calls *calls,
		    enum data_format format)
{
	struct data_writer data;
	data_open(&data, page->out, format, LAYOUT_VERSION);
	data_text(&data, "function", calls->name);
	data_text(&data, "unit", unit_of(calls->by_instructions));
	data_integer(&data, "count", calls->durations.count);
	data_integer(&data, "partial", calls->partial);
	add_percentiles(&data, &calls->durations);
	add_slowest(&data, page, calls);
	add_explanation(&data, page, &calls->explanation);
	data_close(&data);
}

void calls_add_ranking_data(const struct calls_page *page, const struct latency_ranking *ranking,
			    enum data_format format)
{
	struct data_writer data;
	data_open(&data, page->out, format, LAYOUT_VERSION);
	data_text(&data, "unit", unit_of(ranking->by_instructions));
	data_integer(&data, "count", ranking->calls);
	data_open_table(&data, "rows", "function,path,lost,slow_count,count,median,max", true);
	for (size_t i = 0; i < MIN(ranking->functions.count, page->most_rows); i++) {
		const struct function_latency *function = &ranking->functions.items[i];
		data_text(&data, NULL, function->name);
		data_text(&data, NULL, image_path(function->function->image));
		data_integer(&data, NULL, function->lost);
		data_integer(&data, NULL, function->slow_calls);
		data_integer(&data, NULL, function->calls);
		data_integer(&data, NULL, function->median);
		data_integer(&data, NULL, function->max);
	}
	data_close_table(&data);
	data_close(&data);
}
