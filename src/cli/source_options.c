#include "cli/source_options.h"

struct unspool_error *option_source_map(void *field, const char *text)
{
	return source_maps_add(field, text);
}

struct source_finder source_finder_of(const struct invocation *invocation, const source_maps *maps,
				      struct notices *notices)
{
	const struct image_search *search = &invocation->options.search;
	return (struct source_finder){
		maps, search->symfs, { .notices = notices, .show_progress = search->show_progress }
	};
}
