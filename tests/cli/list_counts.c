// Prints all of a trace's exact counts, for test_counts.py:
//     list_counts PERF.DATA SYMFS [--jobs|--chunk|--time|--pid|--tid|--cpu VALUE]...
#include <inttypes.h>
#include <stdio.h>

#include "code/counts.h"
#include "pipeline/open.h"
#include "pipeline/pipeline.h"
#include "session/time_filter.h"

static struct unspool_error *set_option(struct session_options *options, const char *name,
					const char *value)
{
	struct filter *filter = &options->filter;
	if (!strcmp(name, "--time"))
		return filter_add_times(filter, value);
	if (!strcmp(name, "--jobs"))
		options->jobs = strtoul(value, NULL, 10);
	else if (!strcmp(name, "--chunk"))
		options->chunk_bytes = strtoul(value, NULL, 10);
	else
		return filter_add_ids(!strcmp(name, "--pid")   ? &filter->pids
				      : !strcmp(name, "--tid") ? &filter->tids
							       : &filter->cpus,
				      value);
	return NULL;
}

static void print_image(const struct image_counts *counts)
{
	const char *path = image_path(counts->image);
	vec_for_each(instruction, &counts->instructions)
		printf("instruction\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%u\n", path,
		       instruction->offset, instruction->runs, instruction->taken,
		       instruction->kind);
	vec_for_each(branch, &counts->branches)
		printf("branch\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n", path,
		       branch->from, branch->times, branch->to,
		       branch->to_image ? image_path(branch->to_image) : "");
}

int main(int argc, char **argv)
{
	struct session_options options = { .search.symfs = argv[2], .jobs = 1 };
	struct unspool_error *err = NULL;
	for (int i = 3; !err && i + 1 < argc; i += 2)
		err = set_option(&options, argv[i], argv[i + 1]);
	struct session *session = NULL;
	struct code_counts counts = { 0 };
	err = err ?: pipeline_open(argv[1], &options, &session) ?: pipeline_counts(session, NULL, &counts);
	vec_for_each(image, &counts.images)
		print_image(image);
	code_counts_free(&counts);
	if (err)
		fprintf(stderr, "%s\n", err->message);
	error_free(err);
	session_close(session);
	filter_free(&options.filter);
	return err != NULL;
}
