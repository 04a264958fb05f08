#include "output/flame/notes.h"

#include "output/escape.h"
#include "output/report/page.h"

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/** Workers warn in no fixed order. */
static void add_warnings(const struct intern_set *warnings, struct buffer *out)
{
	AUTO_VEC(const char *) sorted = { 0 };
	vec_for_each(entry, &warnings->entries)
		out->failed |= !vec_push(&sorted, entry->bytes);
	vec_sort(&sorted, by_text);
	vec_for_each(warning, &sorted) {
		escape_text(out, *warning);
		buffer_add_char(out, '\0');
	}
}

/** The report's own lines, with each remedy on the line of its cause. */
static void add_causes(const struct summary *summary, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer causes = { 0 };
	report_add_causes(summary, &causes);
	for (const char *at = buffer_string(&causes); *at;) {
		at += strspn(at, " ");
		size_t size = strcspn(at, "\n");
		buffer_add(out, at, size);
		at += size + !!at[size];
		buffer_add_char(out, at[strspn(at, " ")] == '(' ? ' ' : '\0');
	}
	out->failed |= causes.failed;
}

void flame_add_notes(const struct profile *profile, const struct flame_options *options,
		     struct buffer *out)
{
	if (*options->filters) {
		buffer_add_string(out, "made with ");
		escape_text(out, options->filters);
		buffer_add_char(out, '\0');
	}
	add_causes(&profile->summary, out);
	add_warnings(options->warnings, out);
	if (options->sources)
		add_warnings(&options->sources->servers.notices->texts, out);
}
