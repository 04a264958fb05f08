#include "fuzz.h"

#include <stdio.h>

#include "output/info/info.h"
#include "output/inject/inject.h"
#include "output/script/script.h"
#include "pipeline/pipeline.h"
#include "profile/profile.h"

static void require(struct unspool_error *err)
{
	if (err) {
		fprintf(stderr, "%s\n", err->message);
		abort();
	}
}

struct session_options fuzz_options(const char *symfs, uint8_t choice)
{
	static const char *const specs[] = { "bxwpIe", "i997igl", "i1usgGL", "cre" };
	struct session_options options = {
		.search = { .symfs = symfs, .buildid_dir = symfs, .kallsyms = "/dev/null" },
		.jobs = 1,
		.chunk_bytes = choice & 1,
		.has_itrace = choice >> 3 & 3, // the first command weighs every instruction
	};
	if (options.has_itrace)
		require(itrace_parse(specs[choice >> 1 & 3], &options.itrace));
	return options;
}

static void run_profile(struct session *session)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	error_free(pipeline_profile(session, &profile));
}

void fuzz_run(struct session *session, uint8_t choice)
{
	struct output_file *file;
	require(output_file_open("/dev/null", 0, &file));
	CLEANUP(buffer_free) struct buffer text = { 0 };
	switch (choice >> 3 & 3) {
	case 0:
		run_profile(session);
		break;
	case 1:
		error_free(script_write(session, &(struct script_options){ 0 }, file));
		break;
	case 2:
		error_free(
			inject_write(session, &(struct inject_options){ .is_pipe = true }, file));
		break;
	default:
		info_describe(session, &text);
		run_profile(session);
	}
	output_file_close(file);
}

void fuzz_trace(struct fuzz_fixture *fixtures, size_t count, const uint8_t *data, size_t size)
{
	if (size < 3)
		return;
	struct fuzz_fixture *fixture = &fixtures[data[0] % count];
	struct session **session = &fixture->sessions[data[1] % FUZZ_CHOICES];
	if (!*session) {
		struct session_options options = fuzz_options(fixture->symfs, data[1]);
		require(session_open(fixture->path, &options, session));
	}
	struct recording *recording = (*session)->recording;
	struct aux_buffer *buffer = recording->aux.buffers.items;
	buffer->bytes = data + 2;
	buffer->size = size - 2;
	recording->aux.buffers.count = 1;
	if (recording->aux.spans.count) {
		recording->aux.spans.items->aux_offset = buffer->aux_offset;
		recording->aux.spans.items->size = buffer->size;
		recording->aux.spans.count = 1;
	}
	fuzz_run(*session, data[1]);
	notices_free(&(*session)->notices);
	(*session)->notices = NOTICES_INIT;
}
