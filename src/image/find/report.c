// The warnings about binaries that were needed and could not be used.
#include <inttypes.h>

#include "image/find/remedy.h"

// Past so many of a kind, the rest are only counted.
enum {
	MOST_MISSING_NAMED = 5,
	MOST_WRONG_NAMED = 10
};

static bool is_worth_reporting(struct image *image, bool is_trace)
{
	if (!image->misses && !image->is_tiled && image->identity.kind != IMAGE_JITDUMP)
		return false;
	enum image_state state = image_status(image).state;
	if (state == IMAGE_NAMES_ONLY)
		return is_trace && image->misses;
	// A stray address in a call chain often lands in anonymous memory.
	return state != IMAGE_FOUND && (image->misses || image->identity.kind != IMAGE_ANONYMOUS);
}

static int compare_importance(const void *a, const void *b)
{
	const struct image *first = *(struct image *const *)a, *second = *(struct image *const *)b;
	return COMPARE(second->misses, first->misses) ?: COMPARE(first->index, second->index);
}

static void add_share(struct buffer *text, uint64_t misses, uint64_t samples)
{
	if (misses && samples)
		buffer_printf(text, " (%.1f%% of the samples)",
			      100.0 * MIN(misses, samples) / samples);
	else if (misses)
		buffer_printf(text, " (%" PRIu64 " gap%s in the trace)", misses,
			      misses == 1 ? "" : "s");
}

static void report_image(struct image *image, uint64_t samples)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const struct image_identity *identity = &image->identity;
	struct image_status status = image->status;
	buffer_add_string(&text, identity->path);
	add_share(&text, image->misses, samples);
	if (status.state == IMAGE_WRONG)
		buffer_printf(&text, " is not used: %s %s",
			      strcmp(status.file, identity->path) ? status.file : "the file there",
			      status.problem);
	else
		buffer_add_string(&text, status.state == IMAGE_MISSING
						 ? " is missing"
						 : " has names, but its code is missing");
	if (identity->build_id.size)
		buffer_printf(&text, "; the recorded build ID is %s",
			      build_id_text(&identity->build_id).hex);
	notices_add(image->set->notices, "%s; %s", buffer_string(&text),
		    image_remedy(image, !samples && image->misses));
	notices_allocated(image->set->notices, !text.failed);
}

static void report_cut_files(const struct image *image)
{
	const struct image_status *status = &image->status;
	if (status->state == IMAGE_FOUND && status->problem)
		notices_add(image->set->notices,
			    "%s %s, so names, lines or code are missing; copy it again",
			    status->file, status->problem);
	if (image->debug_problem)
		notices_add(image->set->notices,
			    "%s: %s, so it is not used; copy or install it again",
			    image->identity.path, image->debug_problem);
}

void image_set_report(struct image_set *set, uint64_t samples)
{
	AUTO_VEC(struct image *) lacking = { 0 };
	vec_for_each(image, &set->images) {
		report_cut_files(*image);
		if (is_worth_reporting(*image, !samples))
			notices_allocated(set->notices, vec_push(&lacking, *image));
	}
	vec_sort(&lacking, compare_importance);
	size_t named[2] = { 0 }, others = 0;
	uint64_t other_misses = 0;
	vec_for_each(image, &lacking) {
		bool is_wrong = (*image)->status.state == IMAGE_WRONG;
		if (named[is_wrong]++ < (is_wrong ? MOST_WRONG_NAMED : MOST_MISSING_NAMED)) {
			report_image(*image, samples);
		} else {
			others++;
			other_misses += (*image)->misses;
		}
		(*image)->misses = 0; // another run counts its own
	}
	if (!others)
		return;
	CLEANUP(buffer_free) struct buffer share = { 0 };
	add_share(&share, other_misses, samples);
	notices_add(set->notices, "%zu more %s%s could not be used; unspool info lists them all",
		    others, others == 1 ? "binary" : "binaries", buffer_string(&share));
	notices_allocated(set->notices, !share.failed);
}
