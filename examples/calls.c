// Prints the calls of a hardware trace as they nest: calls PERF_DATA [SYMFS]
#include <inttypes.h>
#include <stdio.h>
#include <unspool.h>

static struct unspool_error *print_calls(struct unspool_reader *reader)
{
	const struct unspool_call *call;
	struct unspool_error *error;
	while (!(error = unspool_reader_next_call(reader, &call)) && call) {
		if (call->kind == UNSPOOL_CALL_ENTER)
			printf("%" PRId32 " %10" PRIu64 " %*s%s\n", call->tid, call->instructions,
			       (int)call->depth * 2, "", call->frame->function);
		else if (call->kind == UNSPOOL_CALL_GAP)
			printf("%" PRId32 " %10" PRIu64 " [gap]\n", call->tid, call->instructions);
	}
	return error;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: calls PERF_DATA [SYMFS]\n");
		return 2;
	}
	struct unspool_options options = { .size = sizeof(options), .symfs = argv[2] };
	struct unspool_reader *reader;
	struct unspool_error *error = unspool_reader_open(argv[1], &options, &reader);
	if (!error)
		error = print_calls(reader);
	if (error)
		fprintf(stderr, "%s\n", unspool_error_message(error));
	int status = error ? 1 : 0;
	unspool_error_free(error);
	unspool_reader_close(reader);
	return status;
}
