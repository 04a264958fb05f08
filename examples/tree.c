// Prints a recording's call tree with exact counts, and how far to trust it: tree PERF_DATA [SYMFS]
#include <inttypes.h>
#include <stdio.h>
#include <unspool.h>

static void print_nodes(const struct unspool_node *node, int depth)
{
	for (; node; node = node->next_sibling) {
		const struct unspool_frame *frame = node->frame;
		printf("%12" PRIu64 " %12" PRIu64 " %8" PRIu64 " %*s%s%s\n", node->total,
		       node->self, node->count, depth * 2, "",
		       frame ? frame->function : node->command,
		       frame && frame->flags & UNSPOOL_FRAME_INFERRED ? " [inferred]" : "");
		print_nodes(node->first_child, depth + 1);
	}
}

static void print_profile(const struct unspool_profile *profile)
{
	printf("# %s: %" PRIu64 " exact, %" PRIu64 " inferred, %" PRIu64 " truncated, %" PRIu64
	       " lost\n",
	       profile->event, profile->exact, profile->inferred, profile->truncated,
	       profile->lost);
	for (size_t i = 0; i < profile->doubt_count; i++) {
		const struct unspool_doubt *doubt = profile->doubts[i];
		printf("# %" PRIu64 " in %s: %s\n", doubt->weight, doubt->function, doubt->cause);
	}
	printf("#%11s %12s %8s\n", "total", "self", "count");
	print_nodes(profile->first_root, 0);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: tree PERF_DATA [SYMFS]\n");
		return 2;
	}
	struct unspool_options options = { .size = sizeof(options), .symfs = argv[2] };
	struct unspool_reader *reader;
	const struct unspool_profile *profile;
	struct unspool_error *error = unspool_reader_open(argv[1], &options, &reader);
	while (!error && !(error = unspool_reader_next_profile(reader, &profile)) && profile)
		print_profile(profile);
	if (error)
		fprintf(stderr, "%s\n", unspool_error_message(error));
	int status = error ? 1 : 0;
	unspool_error_free(error);
	unspool_reader_close(reader);
	return status;
}
