// The end of a report: how far its stacks can be trusted, and why not further.
#include "output/escape.h"
#include "output/report/page.h"
#include "profile/doubt.h"

enum {
	MOST_FUNCTIONS = 3, // that are named for a cause, unless all is to be shown
	NAME_WIDTH = 24,
};

static void add_doubted_functions(const struct report_page *page, const struct doubt_summary *doubt,
				  enum doubt cause, struct buffer *out)
{
	size_t count = 0, hidden = 0;
	vec_for_each(entry, &doubt->functions) {
		if (entry->cause != cause)
			continue;
		if (count && (page->fits_screen ? count >= MOST_FUNCTIONS
						: entry->weight < page->least_weight)) {
			hidden++;
			continue;
		}
		buffer_add_string(out, count++ ? ", " : "      in ");
		page_add_function(page, out, entry->function,
				  page->fits_screen ? NAME_WIDTH : SIZE_MAX);
		buffer_add_char(out, ' ');
		text_add_percent(out, entry->weight, doubt->weight);
	}
	if (hidden)
		buffer_printf(out, " and %zu more", hidden);
	buffer_add_char(out, '\n');
}

static void add_doubts(const struct report_page *page, struct buffer *out)
{
	CLEANUP(doubt_summary_free) struct doubt_summary doubt = { 0 };
	out->failed |= !doubt_summary_make(&doubt, page->profile, page->map.event);
	while (!out->failed) {
		enum doubt most = 0;
		for (enum doubt cause = 0; cause < DOUBT_COUNT; cause++)
			most = doubt.causes[cause] > doubt.causes[most] ? cause : most;
		if (!doubt.causes[most])
			return;
		buffer_add_string(out, "  ");
		text_add_percent(out, doubt.causes[most], doubt.weight);
		buffer_printf(out, " inferred: %s\n", doubt_text(most));
		add_doubted_functions(page, &doubt, most, out);
		buffer_printf(out, "      (%s)\n", doubt_remedy(most));
		doubt.causes[most] = 0;
	}
}

void page_add_qualities(const struct report_page *page, struct buffer *out)
{
	const struct report_totals *totals = &page->totals;
	if (!totals->has_callers && page->event->counting == COUNTS_SAMPLES) {
		buffer_add_string(out, "\nStacks: none in these samples; record with "
				       "--call-graph, or add g to --itrace\n");
		return;
	}
	buffer_add_string(out, "\nStacks: ");
	for (enum quality i = 0; i < QUALITY_COUNT; i++) {
		text_add_percent(out, totals->qualities[i], totals->weight);
		buffer_printf(out, " %s%s", quality_name(i), i + 1 < QUALITY_COUNT ? ", " : "\n");
	}
	if (totals->qualities[QUALITY_INFERRED])
		add_doubts(page, out);
}

void report_add_causes(const struct summary *summary, struct buffer *out)
{
	bool is_told[UNWIND_STOP_COUNT] = { [UNWIND_COMPLETE] = true };
	for (;;) {
		enum unwind_stop most = UNWIND_COMPLETE;
		for (enum unwind_stop stop = 0; stop < UNWIND_STOP_COUNT; stop++)
			if (!is_told[stop] &&
			    summary->unwind_stops[stop] > (most ? summary->unwind_stops[most] : 0))
				most = stop;
		if (!most)
			break;
		is_told[most] = true;
		buffer_add_string(out, "  ");
		text_add_amount(out, summary->unwind_stops[most], "stack");
		buffer_printf(out, " stopped short: %s\n      (%s)\n", unwind_stop_text(most),
			      unwind_stop_remedy(most));
	}
	for (enum trace_fault fault = 0; fault < FAULT_LIMIT; fault++) {
		if (!summary->faults[fault])
			continue;
		buffer_add_string(out, "  ");
		text_add_amount(out, summary->faults[fault], "gap");
		buffer_printf(out, " in the trace: %s\n", trace_fault_text(fault));
	}
}
