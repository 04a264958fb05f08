// libunspool.so through its public header alone.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "unit.h"
#include "unspool.h"

#define FIXTURE(name) TESTS_DIR "/fixtures/" name

// The ABI baseline cannot see these, since the structs hold them as plain integers.
_Static_assert(UNSPOOL_NO_DEMANGLE == 1 && UNSPOOL_NO_INLINE == 2 && UNSPOOL_INLINE == 4 &&
		       UNSPOOL_STITCH_LBR == 8 && UNSPOOL_COLLAPSE_RECURSION == 16 &&
		       UNSPOOL_BY_INSTRUCTION == 32,
	       "part of the ABI");
_Static_assert(UNSPOOL_WEIGHT_INSTRUCTIONS == 0 && UNSPOOL_WEIGHT_TIME == 1 &&
		       UNSPOOL_WEIGHT_CYCLES == 2 && UNSPOOL_WEIGHT_WALL == 3 &&
		       UNSPOOL_WEIGHT_OFF_CPU == 4,
	       "part of the ABI");
_Static_assert(UNSPOOL_ERROR_DATA == 0 && UNSPOOL_ERROR_IO == 1 && UNSPOOL_ERROR_USAGE == 2 &&
		       UNSPOOL_ERROR_NO_MEMORY == 3,
	       "part of the ABI");
_Static_assert(UNSPOOL_FRAME_KERNEL == 1 && UNSPOOL_FRAME_INLINED == 2 &&
		       UNSPOOL_FRAME_INFERRED == 4 && UNSPOOL_FRAME_TRUNCATED == 8 &&
		       UNSPOOL_FRAME_LOST == 16,
	       "part of the ABI");
_Static_assert(UNSPOOL_CALL_ENTER == 0 && UNSPOOL_CALL_LEAVE == 1 && UNSPOOL_CALL_GAP == 2,
	       "part of the ABI");

static struct unspool_reader *open_with(const char *folder, struct unspool_options options)
{
	char path[4096], symfs[4096];
	snprintf(path, sizeof(path), "%s/perf.data", folder);
	snprintf(symfs, sizeof(symfs), "%s/symfs", folder);
	options.size = sizeof(options);
	options.symfs = symfs;
	struct unspool_reader *reader;
	assert_ok(unspool_reader_open(path, &options, &reader));
	return reader;
}

static struct unspool_reader *open_fixture(const char *folder, const char *itrace, uint32_t jobs)
{
	char spec[32]; // gone before the pass starts, so the reader must have copied it
	snprintf(spec, sizeof(spec), "%s", itrace);
	return open_with(folder, (struct unspool_options){ .itrace = spec, .jobs = jobs });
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

/** Of the stacks in pt-demo's truth that hold this text. */
static uint64_t true_instructions(const char *text)
{
	FILE *file = fopen(FIXTURE("pt-demo/truth/folded.txt"), "r");
	assert_non_null(file);
	uint64_t total = 0;
	for (char line[4096]; fgets(line, sizeof(line), file);)
		total += strstr(line, text) ? strtoull(strrchr(line, ' '), NULL, 10) : 0;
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
	assert_int_equal(instructions, true_instructions(""));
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

/** The weight of a whole pass, and that of its stacks with an inferred frame and no marker. */
struct sums {
	uint64_t total, inferred;
};

static void add_stack(struct sums *sums, uint32_t all_flags, uint64_t weight)
{
	uint32_t marks = UNSPOOL_FRAME_INFERRED | UNSPOOL_FRAME_TRUNCATED | UNSPOOL_FRAME_LOST;
	sums->total += weight;
	sums->inferred += (all_flags & marks) == UNSPOOL_FRAME_INFERRED ? weight : 0;
}

static void add_nodes(struct sums *sums, const struct unspool_node *node, uint32_t outer_flags)
{
	for (; node; node = node->next_sibling) {
		uint32_t flags = outer_flags | (node->frame ? node->frame->flags : 0);
		uint64_t before = sums->total;
		add_stack(sums, flags, node->self);
		add_nodes(sums, node->first_child, flags);
		assert_int_equal(node->total, sums->total - before);
		assert_true(!node->first_child || node->first_child->parent == node);
	}
}

/** Of the recording's one profile, whose summary must agree with its tree. */
static struct sums sum_profile(const char *folder, struct unspool_options options)
{
	struct unspool_reader *reader = open_with(folder, options);
	const struct unspool_profile *profile;
	assert_ok(unspool_reader_next_profile(reader, &profile));
	assert_non_null(profile);
	struct sums sums = { 0 };
	add_nodes(&sums, profile->first_root, 0);
	assert_int_equal(profile->total, sums.total);
	assert_int_equal(profile->inferred, sums.inferred);
	assert_int_equal(profile->exact + profile->inferred + profile->truncated + profile->lost,
			 sums.total);
	uint64_t explained = 0;
	for (size_t i = 0; i < profile->doubt_count; i++)
		explained += profile->doubts[i]->weight;
	assert_int_equal(explained, sums.inferred);
	assert_ok(unspool_reader_next_profile(reader, &profile));
	assert_null(profile);
	unspool_reader_close(reader);
	return sums;
}

static struct sums sum_samples(const char *folder, struct unspool_options options)
{
	struct unspool_reader *reader = open_with(folder, options);
	struct sums sums = { 0 };
	for (const struct unspool_sample *sample;;) {
		assert_ok(unspool_reader_next_sample(reader, &sample));
		if (!sample)
			break;
		uint32_t flags = 0;
		for (uint32_t i = 0; i < sample->frame_count; i++)
			flags |= sample->frames[i]->flags;
		add_stack(&sums, flags, sample->period);
	}
	unspool_reader_close(reader);
	return sums;
}

/** The options must leave one thread. */
static struct sums sum_calls(const char *folder, struct unspool_options options)
{
	struct unspool_reader *reader = open_with(folder, options);
	struct sums sums = { 0 };
	uint32_t flags[256] = { 0 }, depth = 0; // of all the calls that are open, by their number
	uint64_t instructions = 0;
	for (const struct unspool_call *call;;) {
		assert_ok(unspool_reader_next_call(reader, &call));
		if (!call)
			break;
		add_stack(&sums, flags[depth], depth ? call->instructions - instructions : 0);
		instructions = call->instructions;
		depth = call->depth + (call->kind == UNSPOOL_CALL_ENTER);
		assert_in_range(depth, 0, ARRAY_SIZE(flags) - 1);
		if (call->kind == UNSPOOL_CALL_ENTER)
			flags[depth] = flags[depth - 1] | call->frame->flags;
	}
	unspool_reader_close(reader);
	return sums;
}

static void a_filter_applies_to_every_kind_of_pass(UNUSED void **state)
{
	const char *folder = FIXTURE("pt-percpu");
	// The figures are from the fixture's truth/summary.tsv.
	struct unspool_options one_thread = { .tid = "4102" };
	assert_int_equal(sum_profile(folder, one_thread).total, 98314);
	assert_int_equal(sum_calls(folder, one_thread).total, 98314);
	one_thread.itrace = "i1i";
	assert_int_equal(sum_samples(folder, one_thread).total, 98314);
	assert_int_equal(sum_profile(folder, (struct unspool_options){ .pid = "4101" }).total,
			 106924);

	const struct unspool_options halves[][2] = {
		{ { .cpu = "1" }, { .cpu = "0,2" } },
		{ { .time = "50%/1" }, { .time = "50%/2" } },
		{ { .comms = "sorter" }, { .comms = "child,climber,crowd,dispatcher" } },
	};
	for (size_t i = 0; i < ARRAY_SIZE(halves); i++) {
		uint64_t part = sum_profile(folder, halves[i][0]).total;
		assert_in_range(part, 1, 380175 - 1);
		assert_int_equal(part + sum_profile(folder, halves[i][1]).total, 380175);
	}
}

static void every_kind_of_pass_has_the_same_inferred_weight(UNUSED void **state)
{
	const char *folder = FIXTURE("pt-doubts");
	struct sums wanted = sum_profile(folder, (struct unspool_options){ 0 });
	assert_in_range(wanted.inferred, 1, wanted.total - 1);
	assert_int_equal(sum_calls(folder, (struct unspool_options){ 0 }).inferred,
			 wanted.inferred);
	assert_int_equal(sum_samples(folder, (struct unspool_options){ .itrace = "i1i" }).inferred,
			 wanted.inferred);
}

static const struct unspool_node *child_named(const struct unspool_node *node, const char *name)
{
	for (node = node->first_child; strcmp(node->frame->function, name) != 0;)
		assert_non_null(node = node->next_sibling);
	return node;
}

static void a_profile_can_be_shaped(UNUSED void **state)
{
	const char *folder = FIXTURE("pt-demo");
	uint64_t sorting = true_instructions(";merge_sort"), all = true_instructions("");
	assert_int_equal(
		sum_profile(folder, (struct unspool_options){ .focus = "merge_sort" }).total,
		sorting);
	assert_int_equal(
		sum_profile(folder, (struct unspool_options){ .ignore = "/_sort$/" }).total,
		all - sorting);
	assert_int_equal(sum_profile(folder, (struct unspool_options){ .dsos = "search" }).total,
			 all);

	struct unspool_reader *reader =
		open_with(folder, (struct unspool_options){ .hide = "/^(_start|main|build_index)$/",
							    .flags = UNSPOOL_COLLAPSE_RECURSION });
	const struct unspool_profile *profile;
	assert_ok(unspool_reader_next_profile(reader, &profile));
	const struct unspool_node *node =
		child_named(child_named(profile->first_root, "sort_dictionary"), "merge_sort");
	assert_int_equal(node->total, true_instructions("sort_dictionary;merge_sort"));
	assert_int_equal(node->self + child_named(node, "merge")->total, node->total);
	unspool_reader_close(reader);
}

static void a_trace_counts_each_instruction(UNUSED void **state)
{
	struct unspool_reader *reader = open_with(
		FIXTURE("pt-demo"),
		(struct unspool_options){ .flags = UNSPOOL_BY_INSTRUCTION, .focus = "bare_exit" });
	const struct unspool_profile *profile;
	assert_ok(unspool_reader_next_profile(reader, &profile));
	// It is a mov of five bytes and a syscall.
	const struct unspool_node *first =
		child_named(child_named(profile->first_root, "_start"), "bare_exit");
	const struct unspool_node *second = first->next_sibling;
	assert_int_equal(profile->total, 2);
	assert_int_equal(first->self, 1);
	assert_int_equal(second->self, 1);
	assert_int_equal(second->frame->file_offset, first->frame->file_offset + 5);
	assert_non_null(strstr(first->frame->file, "bare-x86_64.S"));
	assert_int_not_equal(first->frame->line, 0);
	unspool_reader_close(reader);
}

static void a_trace_can_be_weighed_by_time(UNUSED void **state)
{
	struct unspool_reader *reader = open_fixture(FIXTURE("pt-demo"), "i", 1);
	uint64_t start_ns = 0, duration_ns = 0;
	for (const struct unspool_call *call; !duration_ns;) {
		assert_ok(unspool_reader_next_call(reader, &call));
		if (strcmp(call->frame->function, "build_index") != 0)
			continue;
		if (call->kind == UNSPOOL_CALL_ENTER)
			start_ns = call->time_ns;
		else
			duration_ns = call->time_ns - start_ns;
	}
	unspool_reader_close(reader);

	reader = open_with(FIXTURE("pt-demo"),
			   (struct unspool_options){ .weight = UNSPOOL_WEIGHT_TIME });
	const struct unspool_profile *profile;
	assert_ok(unspool_reader_next_profile(reader, &profile));
	assert_string_equal(profile->unit, "nanoseconds");
	const struct unspool_node *node = child_named(profile->first_root, "_start");
	node = child_named(child_named(node, "main"), "build_index");
	assert_in_range(node->total, duration_ns * 9 / 10, duration_ns * 101 / 100);
	unspool_reader_close(reader);
}

static void waits_are_weighed_on_the_stack_that_blocked(UNUSED void **state)
{
	struct unspool_reader *reader = open_with(
		FIXTURE("pt-percpu"),
		(struct unspool_options){ .weight = UNSPOOL_WEIGHT_OFF_CPU, .comms = "crowd" });
	const struct unspool_profile *profile;
	assert_ok(unspool_reader_next_profile(reader, &profile));
	assert_string_equal(profile->event, "off-cpu");
	const struct unspool_node *node =
		child_named(child_named(profile->first_root, "_start"), "main");
	node = child_named(node, "bare_wait_while");
	assert_int_equal(node->self, 0);
	assert_true(child_named(node, "[blocked]")->self > 0);
	unspool_reader_close(reader);
}

static void assert_kind(struct unspool_error *error, enum unspool_error_kind kind, const char *text)
{
	assert_non_null(error);
	assert_int_equal(unspool_error_get_kind(error), kind);
	assert_error(error, text);
}

static void errors_have_kinds(UNUSED void **state)
{
	struct unspool_reader *reader;
	assert_kind(unspool_reader_open(FIXTURE("absent"), NULL, &reader), UNSPOOL_ERROR_IO,
		    FIXTURE("absent"));
	assert_kind(unspool_reader_open(FIXTURE("lbr/truth/folded.txt"), NULL, &reader),
		    UNSPOOL_ERROR_DATA, "folded.txt");

	reader = open_with(FIXTURE("pt-demo"),
			   (struct unspool_options){ .weight = UNSPOOL_WEIGHT_TIME });
	const struct unspool_sample *sample;
	assert_kind(unspool_reader_next_sample(reader, &sample), UNSPOOL_ERROR_USAGE, "weight");
	unspool_reader_close(reader);
}

static void assert_refused(const struct unspool_options *options, const char *text)
{
	struct unspool_reader *reader;
	assert_kind(unspool_reader_open(FIXTURE("lbr/perf.data"), options, &reader),
		    UNSPOOL_ERROR_USAGE, text);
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
	assert_refused(&(struct unspool_options){ .size = size, .weight = 99 }, "options.weight");
	assert_refused(&(struct unspool_options){ .size = size, .time = "x" }, "options.time");
	assert_refused(&(struct unspool_options){ .size = size, .cpu = "1-" }, "options.cpu");
	assert_refused(&(struct unspool_options){ .size = size, .hide = "/(/" }, "options.hide");

	// A program built with the first header has other things where the later members are.
	struct unspool_options first = { .size = offsetof(struct unspool_options, weight),
					 .weight = 99,
					 .time = "x" };
	struct unspool_reader *reader;
	assert_ok(unspool_reader_open(FIXTURE("lbr/perf.data"), &first, &reader));
	unspool_reader_close(reader);

	struct {
		struct unspool_options known;
		uint64_t newer;
	} later = { .known.size = sizeof(later) };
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
		cmocka_unit_test(a_filter_applies_to_every_kind_of_pass),
		cmocka_unit_test(every_kind_of_pass_has_the_same_inferred_weight),
		cmocka_unit_test(a_profile_can_be_shaped),
		cmocka_unit_test(a_trace_counts_each_instruction),
		cmocka_unit_test(a_trace_can_be_weighed_by_time),
		cmocka_unit_test(waits_are_weighed_on_the_stack_that_blocked),
		cmocka_unit_test(errors_have_kinds),
		cmocka_unit_test(options_are_checked_and_can_grow),
		cmocka_unit_test(an_error_names_the_file),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
