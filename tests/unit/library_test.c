// libunspool.so through its public header alone.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "unit.h"
#include "unspool.h"

#define FIXTURE(name) TESTS_DIR "/fixtures/" name

// The ABI baseline cannot see these, since the structs hold them as plain integers.
_Static_assert(UNSPOOL_NO_DEMANGLE == 1 && UNSPOOL_NO_INLINE == 2, "part of the ABI");
_Static_assert(UNSPOOL_FRAME_KERNEL == 1 && UNSPOOL_FRAME_INLINED == 2 &&
		       UNSPOOL_FRAME_INFERRED == 4 && UNSPOOL_FRAME_TRUNCATED == 8 &&
		       UNSPOOL_FRAME_LOST == 16,
	       "part of the ABI");
_Static_assert(UNSPOOL_CALL_ENTER == 0 && UNSPOOL_CALL_LEAVE == 1 && UNSPOOL_CALL_GAP == 2,
	       "part of the ABI");

static struct unspool_reader *open_fixture(const char *folder, const char *itrace, uint32_t jobs)
{
	char path[4096], symfs[4096], spec[32];
	snprintf(path, sizeof(path), "%s/perf.data", folder);
	snprintf(symfs, sizeof(symfs), "%s/symfs", folder);
	snprintf(spec, sizeof(spec), "%s", itrace);
	struct unspool_options options = {
		.size = sizeof(options), .symfs = symfs, .itrace = spec, .jobs = jobs
	};
	struct unspool_reader *reader;
	assert_ok(unspool_reader_open(path, &options, &reader));
	return reader;
}

/** A pass over samples, as a hash of all that it gave. */
struct digest {
	struct unspool_reader *reader;
	struct unspool_error *error;
	uint64_t hash, samples;
};

static bool digest_one(struct digest *digest)
{
	const struct unspool_sample *sample;
	digest->error = unspool_reader_next_sample(digest->reader, &sample);
	if (!sample)
		return false;
	digest->samples++;
	digest->hash += sample->time_ns + sample->period + sample->tid;
	for (uint32_t i = 0; i < sample->frame_count; i++) {
		const struct unspool_frame *frame = sample->frames[i];
		digest->hash = XXH64(frame->function, strlen(frame->function),
				     digest->hash + frame->address + frame->flags);
	}
	return true;
}

static void *digest_all(void *digest)
{
	while (digest_one(digest))
		;
	return NULL;
}

static void open_two(struct digest digests[2], uint32_t jobs)
{
	digests[0] = (struct digest){ .reader = open_fixture(FIXTURE("pt-demo"), "i100ig", jobs) };
	digests[1] = (struct digest){ .reader = open_fixture(FIXTURE("etm"), "i10ig", jobs) };
}

static void two_readers_do_not_disturb_each_other(UNUSED void **state)
{
	struct digest alone[2], in_turns[2], at_once[2];
	open_two(alone, 1);
	for (size_t i = 0; i < 2; i++) {
		digest_all(&alone[i]);
		assert_ok(alone[i].error);
		assert_true(alone[i].samples > 1000);
		unspool_reader_close(alone[i].reader);
	}

	open_two(in_turns, 2);
	for (bool more = true; more;) {
		more = digest_one(&in_turns[0]);
		more |= digest_one(&in_turns[1]);
	}

	open_two(at_once, 3);
	pthread_t thread;
	assert_int_equal(pthread_create(&thread, NULL, digest_all, &at_once[0]), 0);
	digest_all(&at_once[1]);
	pthread_join(thread, NULL);

	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(in_turns[i].hash, alone[i].hash);
		assert_int_equal(at_once[i].hash, alone[i].hash);
		unspool_reader_close(in_turns[i].reader);
		unspool_reader_close(at_once[i].reader);
	}
}

static uint64_t true_instructions(const char *folded_path)
{
	FILE *file = fopen(folded_path, "r");
	assert_non_null(file);
	uint64_t total = 0;
	for (char line[4096]; fgets(line, sizeof(line), file);)
		total += strtoull(strrchr(line, ' '), NULL, 10);
	fclose(file);
	return total;
}

static void calls_nest_and_count_every_instruction(UNUSED void **state)
{
	struct unspool_reader *reader = open_fixture(FIXTURE("pt-demo"), "i", 0);
	assert_true(unspool_reader_has_trace(reader));
	const char *open[256];
	uint32_t depth = 0;
	uint64_t instructions = 0;
	for (const struct unspool_call *call;;) {
		assert_ok(unspool_reader_next_call(reader, &call));
		if (!call)
			break;
		if (call->kind == UNSPOOL_CALL_ENTER) {
			assert_in_range(call->depth, depth, MIN(depth, ARRAY_SIZE(open) - 1));
			open[depth++] = call->frame->function;
		} else {
			assert_int_equal(call->kind, UNSPOOL_CALL_LEAVE);
			assert_int_equal(call->depth, --depth);
			assert_string_equal(call->frame->function, open[depth]);
		}
		assert_true(call->instructions >= instructions);
		instructions = call->instructions;
	}
	assert_int_equal(depth, 0);
	assert_int_equal(instructions, true_instructions(FIXTURE("pt-demo/truth/folded.txt")));
	assert_null(unspool_reader_warning(reader, 0));
	assert_null(unspool_reader_damage(reader));
	unspool_reader_close(reader);
}

static void a_reader_closes_in_the_middle_of_its_one_pass(UNUSED void **state)
{
	struct unspool_reader *reader = open_fixture(FIXTURE("pt-demo"), "i10ig", 2);
	const struct unspool_sample *sample;
	const struct unspool_call *call;
	assert_ok(unspool_reader_next_sample(reader, &sample));
	assert_string_equal(sample->event, "instructions");
	assert_string_equal(sample->frames[0]->binary, "/opt/demo/bin/search");
	assert_error(unspool_reader_next_call(reader, &call), "not both");
	assert_null(call);
	unspool_reader_close(reader);
}

static void samples_have_no_calls(UNUSED void **state)
{
	struct unspool_reader *reader = open_fixture(FIXTURE("lbr"), "i", 1);
	const struct unspool_sample *sample;
	const struct unspool_call *call;
	assert_false(unspool_reader_has_trace(reader));
	assert_error(unspool_reader_next_call(reader, &call), "has no calls");
	assert_ok(unspool_reader_next_sample(reader, &sample));
	assert_non_null(sample);
	unspool_reader_close(reader);
}

static void a_missing_binary_is_a_warning(UNUSED void **state)
{
	struct digest digest = { 0 };
	assert_ok(unspool_reader_open(FIXTURE("lbr/perf.data"), NULL, &digest.reader));
	digest_all(&digest);
	assert_ok(digest.error);
	bool is_named = false;
	const char *warning;
	for (size_t i = 0; (warning = unspool_reader_warning(digest.reader, i)); i++)
		is_named |= strstr(warning, "/opt/demo/bin/calls") != NULL;
	assert_true(is_named);
	unspool_reader_close(digest.reader);
}

static void assert_refused(const struct unspool_options *options, const char *text)
{
	struct unspool_reader *reader;
	assert_error(unspool_reader_open(FIXTURE("lbr/perf.data"), options, &reader), text);
	assert_null(reader);
}

static void options_are_checked_and_can_grow(UNUSED void **state)
{
	size_t size = sizeof(struct unspool_options);
	assert_refused(&(struct unspool_options){ 0 }, "options.size");
	assert_refused(&(struct unspool_options){ .size = size, .flags = 1 << 9 }, "0x200");
	assert_refused(&(struct unspool_options){ .size = size, .jobs = -1 }, "options.jobs");
	assert_refused(&(struct unspool_options){ .size = size, .itrace = "?" }, "options.itrace");
	assert_refused(&(struct unspool_options){ .size = size, .itrace = "e" }, "no samples");

	struct {
		struct unspool_options known;
		uint64_t newer;
	} later = { .known.size = sizeof(later) };
	struct unspool_reader *reader;
	assert_ok(unspool_reader_open(FIXTURE("lbr/perf.data"), &later.known, &reader));
	unspool_reader_close(reader);
	later.newer = 1;
	assert_refused(&later.known, "does not have");
}

static void an_error_names_the_file(UNUSED void **state)
{
	struct unspool_reader *reader;
	struct unspool_error *error = unspool_reader_open(FIXTURE("absent"), NULL, &reader);
	assert_non_null(strstr(unspool_error_message(error), FIXTURE("absent")));
	unspool_error_free(error);
	assert_string_equal(unspool_version(), UNSPOOL_VERSION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_readers_do_not_disturb_each_other),
		cmocka_unit_test(calls_nest_and_count_every_instruction),
		cmocka_unit_test(a_reader_closes_in_the_middle_of_its_one_pass),
		cmocka_unit_test(samples_have_no_calls),
		cmocka_unit_test(a_missing_binary_is_a_warning),
		cmocka_unit_test(options_are_checked_and_can_grow),
		cmocka_unit_test(an_error_names_the_file),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
