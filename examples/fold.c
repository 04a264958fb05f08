// Prints each sample of a recording as a folded stack: fold PERF_DATA [SYMFS]
#include <inttypes.h>
#include <stdio.h>
#include <unspool.h>

static struct unspool_error *print_samples(struct unspool_reader *reader)
{
	const struct unspool_sample *sample;
	struct unspool_error *error;
	while (!(error = unspool_reader_next_sample(reader, &sample)) && sample) {
		printf("%s", sample->command);
		for (uint32_t i = sample->frame_count; i--;)
			printf(";%s", sample->frames[i]->function);
		printf(" %" PRIu64 "\n", sample->period);
	}
	return error;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: fold PERF_DATA [SYMFS]\n");
		return 2;
	}
	struct unspool_options options = { .size = sizeof(options), .symfs = argv[2] };
	struct unspool_reader *reader;
	struct unspool_error *error = unspool_reader_open(argv[1], &options, &reader);
	if (!error)
		error = print_samples(reader);

	int status = 0;
	const char *warning;
	for (size_t i = 0; reader && (warning = unspool_reader_warning(reader, i)); i++)
		fprintf(stderr, "warning: %s\n", warning);
	if (error) {
		fprintf(stderr, "%s\n", unspool_error_message(error));
		status = 1;
	} else if (unspool_reader_damage(reader)) {
		fprintf(stderr, "damaged: %s\n", unspool_reader_damage(reader));
		status = 3;
	}
	unspool_error_free(error);
	unspool_reader_close(reader);
	return status;
}
