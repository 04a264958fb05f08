#include "output/coverage/scope.h"

#include "image/find/files.h"
#include "image/source.h"
#include "pipeline/pipeline.h"
#include "profile/name_search.h"

struct binary {
	const struct image_counts *counts;
	bool is_wanted;
	struct line_spans spans;
	uint32_t *files; // as coverage_add() takes them
	size_t found_files;
};

struct scope_maker {
	struct session *session;
	struct source_finder *finder;
	struct coverage *coverage;
	VEC(struct binary) binaries;
};

static struct unspool_error *want_named(struct scope_maker *self, const char *pattern)
{
	CLEANUP(name_search_free) struct name_search search = { 0 };
	bool by_path = !name_pattern_is_regex(pattern) && strchr(pattern, '/');
	struct unspool_error *err = name_search_start(&search, pattern, "module");
	vec_for_each(binary, &self->binaries) {
		const char *path = image_path(binary->counts->image);
		if (!err && !name_search_offer(&search, by_path ? path : path_basename(path)))
			err = error_no_memory();
	}
	err = err ?: name_search_conclude(&search, false);
	vec_for_each(binary, &self->binaries) {
		const char *path = image_path(binary->counts->image);
		binary->is_wanted |=
			!err && name_search_means(&search, by_path ? path : path_basename(path));
	}
	return err;
}

static bool enter_file(struct scope_maker *self, struct binary *binary, uint32_t file,
		       const char *path)
{
	return (binary->files[file] = intern_bytes(&self->coverage->files, path, strlen(path)));
}

static void check_file(struct scope_maker *self, struct image *image, const struct line_span *span,
		       const char *path, const char *found)
{
	struct source_file known = { path, .md5 = image_source_md5(image, span->offset, path),
				     .binary = image_status(image).file };
	source_check(self->finder, &known, found);
}

/** A library's headers may be here while its sources are not, so a function has to start in one. */
static bool find_files(struct scope_maker *self, struct binary *binary)
{
	struct image *image = binary->counts->image;
	size_t count = binary->spans.files.entries.count;
	char found[PATH_MAX];
	AUTO_FREE bool *is_here = calloc(count + 1, sizeof(*is_here));
	if (!is_here || !(binary->files = calloc(count + 1, sizeof(*binary->files))))
		return false;
	for (uint32_t file = 1; file <= count; file++)
		is_here[file] = source_locate(self->finder,
					      intern_get(&binary->spans.files, file)->bytes, found);
	bool has_function = false;
	for (size_t i = 0; !has_function && i < binary->spans.all.count; i++) {
		const struct line_span *span = &binary->spans.all.items[i];
		const struct function *function =
			is_here[span->file] && (!i || span[-1].offset != span->offset)
				? image_function(image, span->offset)
				: NULL;
		has_function =
			function && function->start == span->offset && function->parent == function;
	}
	for (size_t i = 0; has_function && i < binary->spans.all.count; i++) {
		const struct line_span *span = &binary->spans.all.items[i];
		const char *path = intern_get(&binary->spans.files, span->file)->bytes;
		if (!is_here[span->file] || binary->files[span->file] ||
		    !source_locate(self->finder, path, found))
			continue;
		// Units in different directories reach one header by different ways.
		char plain[PATH_MAX];
		bool is_roundabout =
			(strstr(found, "/../") || strstr(found, "/./")) && realpath(found, plain);
		if (!enter_file(self, binary, span->file, is_roundabout ? plain : found))
			return false;
		binary->found_files++;
		check_file(self, image, span, path, found);
	}
	return true;
}

static bool add_binary(struct scope_maker *self, struct binary *binary, bool has_sources)
{
	const struct intern_set *files = &binary->spans.files;
	const char *missing = NULL;
	for (uint32_t file = 1; file <= files->entries.count; file++) {
		if (binary->files[file])
			continue;
		missing = missing ?: intern_get(files, file)->bytes;
		if (!has_sources && !enter_file(self, binary, file, intern_get(files, file)->bytes))
			return false;
	}
	if (missing)
		notices_add(
			&self->session->notices,
			"%s: cannot find %zu of its %zu source files, such as %s, so "
			"%s; " SOURCE_REMEDY,
			image_path(binary->counts->image),
			files->entries.count - binary->found_files, files->entries.count, missing,
			has_sources ? "those are left out" : "they keep the paths of the build");
	return (has_sources && !binary->found_files) ||
	       coverage_add(self->coverage, binary->counts, &binary->spans, binary->files);
}

/** It names the one of which most code ran, which is most likely the program. */
static void warn_of_binaries_without_lines(const struct scope_maker *self)
{
	const struct image_counts *largest = NULL;
	vec_for_each(binary, &self->binaries)
		if (binary->is_wanted && !binary->spans.all.count &&
		    (!largest || binary->counts->instructions.count > largest->instructions.count))
			largest = binary->counts;
	if (largest)
		notices_add(&self->session->notices,
			    "binaries without source lines are left out, such as %s; " LINES_REMEDY,
			    image_path(largest->image));
}

static struct unspool_error *add_binaries(struct scope_maker *self)
{
	bool has_sources = false;
	vec_for_each(binary, &self->binaries) {
		if (binary->is_wanted && (!line_spans_read(binary->counts->image, &binary->spans) ||
					  !find_files(self, binary)))
			return error_no_memory();
		has_sources |= binary->found_files;
	}
	vec_for_each(binary, &self->binaries)
		if (binary->spans.all.count && !add_binary(self, binary, has_sources))
			return error_no_memory();
	if (self->coverage->lines.count) {
		warn_of_binaries_without_lines(self);
		return NULL;
	}
	return error_format("%s: none of the code that ran has source lines; " LINES_REMEDY,
			    self->session->recording->path);
}

static void warn_of_gaps(struct session *session)
{
	for (enum trace_fault fault = 0; fault < FAULT_LIMIT; fault++)
		if (session->summary.faults[fault])
			notices_add(&session->notices,
				    "the trace has gaps, and what ran in those alone counts as "
				    "never run; unspool report says why");
}

struct unspool_error *coverage_measure(struct session *session, const name_patterns *modules,
				       struct source_finder *finder, struct coverage *coverage)
{
	if (!session_has_trace(session))
		return error_format(
			"%s: coverage needs a trace, since samples miss most of what runs; "
			"record with unspool record --stacks trace",
			session->recording->path);
	CLEANUP(code_counts_free) struct code_counts counts = { 0 };
	struct scope_maker self = { session, finder, .coverage = coverage };
	struct unspool_error *err = pipeline_counts(session, NULL, &counts);
	vec_for_each(image, &counts.images)
		if (!err && !vec_push(&self.binaries,
				      (struct binary){ image, .is_wanted = !modules->count }))
			err = error_no_memory();
	vec_for_each(pattern, modules)
		err = err ?: want_named(&self, *pattern);
	err = err ?: add_binaries(&self);
	warn_of_gaps(session);
	vec_for_each(binary, &self.binaries) {
		line_spans_free(&binary->spans);
		free(binary->files);
	}
	vec_free(&self.binaries);
	return err;
}
