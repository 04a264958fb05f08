// The report for scripts, as JSON or CSV. docs/scripting.md has the layout.
#include "output/report/page.h"
#include "profile/doubt.h"

static bool shows_functions(const struct report_keys *keys)
{
	return report_has_key(keys, KEY_FUNCTION) || report_has_key(keys, KEY_LINE);
}

static bool shows_modules(const struct report_keys *keys)
{
	return shows_functions(keys) || report_has_key(keys, KEY_MODULE);
}

static bool shows_processes(const struct report_keys *keys)
{
	return report_has_key(keys, KEY_PROCESS) || report_has_key(keys, KEY_THREAD);
}

static bool shows_commands(const struct report_keys *keys)
{
	return shows_processes(keys) || report_has_key(keys, KEY_COMMAND);
}

static void list_columns(const struct report_options *options, struct buffer *out)
{
	const struct report_keys *keys = &options->keys;
	const char *const parts[] = {
		options->format == FORMAT_CSV ? "event," : "",
		report_has_key(keys, KEY_TIME) ? "time," : "",
		report_has_key(keys, KEY_CPU) ? "cpu," : "",
		shows_commands(keys) ? "command," : "",
		shows_processes(keys) ? "pid," : "",
		report_has_key(keys, KEY_THREAD) ? "tid," : "",
		shows_functions(keys) ? "function," : "",
		shows_modules(keys) ? "module,path," : "",
		report_has_key(keys, KEY_LINE) ? "file,line," : "",
		"self,total,count",
		options->base_title ? ",base_self,base_total,base_count" : "",
	};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		buffer_add_string(out, parts[i]);
}

static void add_root_cells(struct data_writer *data, const struct report_keys *keys,
			   const struct profile_root *root)
{
	if (report_has_key(keys, KEY_TIME))
		data_integer(data, NULL, root->slot_start_ns);
	if (report_has_key(keys, KEY_CPU))
		data_id(data, NULL, root->cpu);
	if (shows_commands(keys))
		data_text(data, NULL, root->command);
	if (shows_processes(keys))
		data_id(data, NULL, root->pid);
	if (report_has_key(keys, KEY_THREAD))
		data_id(data, NULL, root->tid);
}

static void add_frame_cells(struct data_writer *data, const struct report_keys *keys,
			    const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_function *function = &profile->functions.items[frame->function];
	if (shows_functions(keys))
		data_text(data, NULL, function->name);
	if (shows_modules(keys)) {
		data_text(data, NULL,
			  row_wait_name(profile, keys, frame->function)
				  ?: profile_module_name(profile, function->module));
		data_text(data, NULL,
			  function->module ? profile->modules.items[function->module].path : "");
	}
	if (report_has_key(keys, KEY_LINE)) {
		data_text(data, NULL, frame->line ? frame->file : "");
		data_integer(data, NULL, frame->line);
	}
}

static void add_sums(struct data_writer *data, const struct row_totals *sums)
{
	data_integer(data, NULL, sums->self);
	data_integer(data, NULL, sums->total);
	data_integer(data, NULL, sums->count);
}

static void add_rows(const struct report_page *page, struct data_writer *data)
{
	const struct report_options *options = page->options;
	CLEANUP(buffer_free) struct buffer columns = { 0 };
	AUTO_FREE row_list rows = { 0 };
	list_columns(options, &columns);
	const char *names = buffer_string(&columns);
	if (columns.failed || !page_list_rows(page, SIZE_MAX, &rows)) {
		data->out->failed = true;
		return;
	}
	data_open_table(data, "rows", names, true);
	vec_for_each(number, &rows) {
		struct report_row row = page->map.rows.items[*number];
		if (options->format == FORMAT_CSV)
			data_text(data, NULL, page->event->name);
		if (row.root)
			add_root_cells(data, &options->keys, &page->profile->roots.items[row.root]);
		if (row.frame)
			add_frame_cells(data, &options->keys, page->profile,
					&page->profile->frames.items[row.frame]);
		add_sums(data, &page->totals.rows[*number]);
		if (options->base_title)
			add_sums(data, page_base_row(page, *number));
	}
	data_close_table(data);
}

static void add_qualities(const struct report_page *page, struct data_writer *data)
{
	data_open_object(data, "stacks");
	for (enum quality i = 0; i < QUALITY_COUNT; i++)
		data_integer(data, quality_name(i), page->totals.qualities[i]);
	data_close_object(data);
	CLEANUP(doubt_summary_free) struct doubt_summary doubt = { 0 };
	if (page->totals.qualities[QUALITY_INFERRED])
		data->out->failed |= !doubt_summary_make(&doubt, page->profile, page->map.event);
	data_open_table(data, "inferred", "function,module,cause,weight", false);
	vec_for_each(entry, &doubt.functions) {
		const struct profile_function *function =
			&page->profile->functions.items[entry->function];
		data_text(data, NULL, function->name);
		data_text(data, NULL, profile_module_name(page->profile, function->module));
		data_text(data, NULL, doubt_text(entry->cause));
		data_integer(data, NULL, entry->weight);
	}
	data_close_table(data);
}

void page_add_data(const struct report_page *page, struct data_writer *data)
{
	static const char *const counted[] = {
		[COUNTS_SAMPLES] = "samples", [COUNTS_CALLS] = "calls"
	};
	const struct profile_event *event = page->event;
	data_text(data, "event", event->name);
	data_text(data, "unit", strcmp(event->unit, "count") != 0 ? event->unit : event->name);
	data_integer(data, "total", page->totals.focused_weight);
	if (page->focus)
		data_integer(data, "unfocused_total", page->totals.weight);
	if (page->options->base_title)
		data_integer(data, "base_total", page->base.focused_weight);
	data_text(data, "counts", counted[event->counting]);
	data_integer(data, "count", page->totals.count);
	add_qualities(page, data);
	add_rows(page, data);
}

void report_add_causes_as_data(const struct summary *summary, struct data_writer *data)
{
	data_open_table(data, "short_stacks", "cause,count", false);
	for (enum unwind_stop stop = UNWIND_COMPLETE + 1; stop < UNWIND_STOP_COUNT; stop++) {
		if (!summary->unwind_stops[stop])
			continue;
		data_text(data, NULL, unwind_stop_text(stop));
		data_integer(data, NULL, summary->unwind_stops[stop]);
	}
	data_close_table(data);
	data_open_table(data, "gaps", "cause,count", false);
	for (enum trace_fault fault = 0; fault < FAULT_LIMIT; fault++) {
		if (!summary->faults[fault])
			continue;
		data_text(data, NULL, trace_fault_text(fault));
		data_integer(data, NULL, summary->faults[fault]);
	}
	data_close_table(data);
}
