#include "cli/browse/selection.h"

static bool start_page(struct report_page *page, const struct profile *profile,
		       const struct report_options *options)
{
	*page = (struct report_page){ .profile = profile,
				      .options = options,
				      .glyphs = report_glyphs(options->is_utf8),
				      .fits_screen = true };
	return row_map_make(&page->map, profile, options);
}

bool selection_start(struct selection *selection, const struct profile *profile,
		     struct report_options options)
{
	*selection = (struct selection){ .whole = profile,
					 .narrowed = *profile,
					 .function_options = options,
					 .thread_options = options };
	selection->thread_options.keys = (struct report_keys){ { KEY_THREAD }, 1 };
	struct profile *narrowed = &selection->narrowed;
	memset(&narrowed->roots, 0, sizeof(narrowed->roots));
	return vec_append(&narrowed->roots, profile->roots.items, profile->roots.count) &&
	       start_page(&selection->functions, narrowed, &selection->function_options) &&
	       start_page(&selection->threads, profile, &selection->thread_options) &&
	       ranking_make(&selection->functions.commands, profile->roots.count, order_commands,
			    profile) &&
	       selection_change(selection, profile_next_event(profile, 0), 0);
}

static bool add_up(struct report_page *page, uint32_t event)
{
	page->event = &page->profile->events.items[event];
	page->map.event = event;
	report_totals_free(&page->totals);
	return report_totals_make(&page->totals, &page->profile->trees, &page->map, NULL,
				  page->options->jobs);
}

bool selection_change(struct selection *selection, uint32_t event, uint32_t thread)
{
	struct report_page *threads = &selection->threads;
	if (threads->map.event != event && !add_up(threads, event))
		return false;
	const struct row_totals *own = &threads->totals.rows[thread];
	selection->thread = own->total || own->count ? thread : 0;
	for (size_t i = 1; i < selection->whole->roots.count; i++) {
		bool is_kept = !selection->thread || threads->map.roots.ranks[i] == thread;
		selection->narrowed.roots.items[i].event =
			is_kept ? selection->whole->roots.items[i].event : 0;
	}
	if (!add_up(&selection->functions, event))
		return false;
	selection->qualities.size = 0;
	page_add_qualities(&selection->functions, &selection->qualities);
	return !selection->qualities.failed;
}

void selection_free(struct selection *selection)
{
	report_page_free(&selection->functions);
	report_page_free(&selection->threads);
	buffer_free(&selection->qualities);
	vec_free(&selection->narrowed.roots);
}

struct report_tree selection_tree(const struct selection *selection, enum tree_direction direction,
				  const bool *focus)
{
	const struct report_page *page = &selection->functions;
	return (struct report_tree){ .totals = &page->totals,
				     .map = &page->map,
				     .command_ranks = page->commands.ranks,
				     .focus = focus,
				     .direction = direction };
}
