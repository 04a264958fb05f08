#include "profile/name_search.h"

#include <ctype.h>
#include <errno.h>

#include "profile/function_name.h"

enum {
	MOST_LISTED = 6,       // of the names that fit an unclear pattern
	MOST_NEAREST = 3,      // that are suggested for an unknown one
	LONGEST_COMPARED = 64, // bytes of a pattern that count toward what is near
};

bool name_pattern_is_regex(const char *pattern)
{
	size_t size = strlen(pattern);
	return size > 2 && pattern[0] == '/' && pattern[size - 1] == '/';
}

struct unspool_error *name_search_start(struct name_search *search, const char *pattern,
					const char *noun)
{
	*search = (struct name_search){ .pattern = pattern, .noun = noun };
	if (!name_pattern_is_regex(pattern))
		return NULL;
	AUTO_FREE char *expression = strndup(pattern + 1, strlen(pattern) - 2);
	int code = expression ? regcomp(&search->regex, expression, REG_EXTENDED | REG_NOSUB)
			      : REG_ESPACE;
	search->is_regex = !code;
	if (!code || code == REG_ESPACE)
		return code ? error_no_memory() : NULL;
	char cause[128];
	regerror(code, &search->regex, cause, sizeof(cause));
	return error_usage("%s is not a regular expression: %s", pattern, cause);
}

bool name_search_offer(struct name_search *search, const char *name)
{
	return vec_push(&search->names, name);
}

static bool is_own_name(const char *pattern, const char *name)
{
	for (struct word own = name_qualified(name); own.size; own = name_without_outer_scope(own))
		if (!strncmp(own.text, pattern, own.size) && !pattern[own.size])
			return true;
	return false;
}

/** A name may be pasted as a report shortened it. `brief` is room to work in. */
static bool is_shortened(const char *pattern, const char *name, struct buffer *brief)
{
	const char *ellipsis = strstr(pattern, "…") ? "…" : strstr(pattern, "...") ? "..." : NULL;
	if (!ellipsis)
		return false;
	brief->size = 0;
	name_add_without_templates(brief, name, ellipsis);
	return strcasestr(buffer_string(brief), pattern);
}

static enum name_fit match_of(const struct name_search *search, const char *name,
			      struct buffer *brief)
{
	if (search->is_regex) {
		errno = 0; // glibc reports a lack of memory as no match
		int code = regexec(&search->regex, name, 0, NULL, 0);
		brief->failed |= code && errno == ENOMEM;
		return code ? FIT_NONE : FIT_EXACT;
	}
	if (!strcasestr(name, search->pattern))
		return is_shortened(search->pattern, name, brief) ? FIT_PART : FIT_NONE;
	if (!strcmp(name, search->pattern))
		return FIT_EXACT;
	return is_own_name(search->pattern, name) ? FIT_OWN_NAME : FIT_PART;
}

enum name_fit name_search_fit(const struct name_search *search, const char *name)
{
	CLEANUP(buffer_free) struct buffer brief = { 0 };
	enum name_fit fit = match_of(search, name, &brief);
	return brief.failed ? FIT_FAILED : fit;
}

/** The fewest edits that make the pattern a part of the name. */
static size_t edit_distance(const char *pattern, const char *name)
{
	size_t size = MIN(strlen(pattern), LONGEST_COMPARED), edits[LONGEST_COMPARED + 1];
	for (size_t i = 0; i <= size; i++)
		edits[i] = i;
	size_t least = size;
	for (; *name; name++) {
		for (size_t i = 1, diagonal = 0; i <= size; i++) {
			bool differs = tolower((unsigned char)pattern[i - 1]) !=
				       tolower((unsigned char)*name);
			size_t replaced = diagonal + differs;
			diagonal = edits[i];
			edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
		}
		least = MIN(least, edits[size]);
	}
	return least;
}

struct neighbour {
	const char *name;
	size_t distance;
};

static int nearest_first(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;
	return COMPARE(a->distance, b->distance) ?: COMPARE(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name);
}

static struct unspool_error *refuse_unknown(const struct name_search *search)
{
	if (search->is_regex)
		return error_format("no %s on any stack matches %s", search->noun, search->pattern);
	AUTO_VEC(struct neighbour) neighbours = { 0 };
	vec_for_each(name, &search->names)
		if (!vec_push(&neighbours,
			      (struct neighbour){ *name, edit_distance(search->pattern, *name) }))
			return error_no_memory();
	vec_sort(&neighbours, nearest_first);
	CLEANUP(buffer_free) struct buffer list = { 0 };
	for (size_t i = 0; i < MIN(neighbours.count, MOST_NEAREST); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "; nearest: ", neighbours.items[i].name);
	const char *nearest = buffer_string(&list);
	return list.failed ? error_no_memory()
			   : error_format("no %s named like '%s' is on any stack%s", search->noun,
					  search->pattern, nearest);
}

static struct unspool_error *refuse_unclear(const struct name_search *search)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	for (size_t i = 0; i < MIN(search->found_count, MOST_LISTED); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", search->names.items[i]);
	if (list.failed)
		return error_no_memory();
	return error_usage("%zu %ss are named like '%s': %s%s", search->found_count, search->noun,
			   search->pattern, buffer_string(&list),
			   search->found_count > MOST_LISTED ? ", ..." : "");
}

static int in_byte_order(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_distinct(struct name_search *search)
{
	vec_sort(&search->names, in_byte_order);
	size_t count = 0;
	vec_for_each(name, &search->names)
		if (!count || strcmp(*name, search->names.items[count - 1]) != 0)
			search->names.items[count++] = *name;
	search->names.count = count;
}

struct unspool_error *name_search_conclude(struct name_search *search, bool may_be_empty)
{
	sort_distinct(search);
	CLEANUP(buffer_free) struct buffer brief = { 0 };
	enum name_fit best = FIT_PART;
	// The best matches gather at the front, still in order.
	vec_for_each(name, &search->names) {
		enum name_fit match = match_of(search, *name, &brief);
		if (match > best)
			search->found_count = 0;
		best = MAX(best, match);
		if (match == best)
			search->names.items[search->found_count++] = *name;
	}
	if (brief.failed)
		return error_no_memory();
	if (!search->found_count)
		return search->is_regex && may_be_empty ? NULL : refuse_unknown(search);
	search->found = search->names.items[0];
	return search->is_regex || search->found_count == 1 ? NULL : refuse_unclear(search);
}

bool name_search_means(const struct name_search *search, const char *name)
{
	return search->found_count && bsearch(&name, search->names.items, search->found_count,
					      sizeof(name), in_byte_order);
}

void name_search_free(struct name_search *search)
{
	if (search->is_regex)
		regfree(&search->regex);
	vec_free(&search->names);
	*search = (struct name_search){ 0 };
}
