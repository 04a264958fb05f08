// The CoreSight decoder's events do not depend on how the trace is cut, even where it is damaged.
#include <stdio.h>
#include <unistd.h>

#include "trace/formats.h"
#include "unit.h"

#define DAMAGED_COPIES 150

/** A branch, a time mark or a fault, in a form that compares as bytes. */
struct event {
	uint64_t from, to, function_start, tid;
	uint64_t instructions, kind, flags;
};

struct events {
	VEC(struct event) list;
	size_t chunks, faults;
};

static void add_side_events(const struct flow *flow, size_t *mark, size_t *note, size_t branch,
			    struct events *events)
{
	for (; *note < flow->notes.count && flow->notes.items[*note].branch == branch; ++*note) {
		const struct trace_note *fault = &flow->notes.items[*note];
		assert_true(vec_push(&events->list, (struct event){ fault->ip, fault->payload,
								    .kind = 100 + fault->code }));
		events->faults++;
	}
	for (; *mark < flow->marks.count && flow->marks.items[*mark].branch == branch; ++*mark) {
		const struct time_mark *time = &flow->marks.items[*mark];
		assert_true(vec_push(&events->list,
				     (struct event){ time->time_ns, time->cycles, .kind = 200,
						     .instructions = time->instructions }));
	}
}

static void add_flow(const struct flow *flow, bool runs_on, struct events *events)
{
	size_t slice = 0, mark = 0, note = 0;
	for (size_t i = 0; i < flow->branches.count; i++) {
		while (slice + 1 < flow->slices.count &&
		       flow->slices.items[slice + 1].first_branch <= i)
			slice++;
		add_side_events(flow, &mark, &note, i, events);
		const struct branch *branch = &flow->branches.items[i];
		struct event event = { .from = branch->from,
				       .to = branch->to,
				       .function_start =
					       branch->function ? branch->function->start : 0,
				       .tid = flow->slices.items[slice].context.thread->tid,
				       .instructions = branch->instructions,
				       .kind = branch->kind,
				       .flags = branch->flags };
		if (i == 0 && runs_on)
			assert_int_equal(branch->kind, BRANCH_TRACE_BEGIN);
		else
			assert_true(vec_push(&events->list, event));
	}
	add_side_events(flow, &mark, &note, flow->branches.count, events);
}

static struct events decode(struct session *session, size_t chunk_bytes, bool all_branches)
{
	struct trace_source *source;
	struct trace_request whole = { chunk_bytes, .window_ns.last = UINT64_MAX };
	assert_ok(etm_source_open(session, whole, &source));
	struct tracer tracer = { .detail = { .all_branches = all_branches, .times = true },
				 .machine = session->machine,
				 .code = code_cache_create(session->machine),
				 .timeless = source->timeless };
	struct events events = { .chunks = source->chunks.count };
	struct flow flow = { 0 };
	vec_for_each(chunk, &source->chunks) {
		bool ended_running = flow.ends_running;
		tracer.cpu = source->queues.items[chunk->queue].cpu;
		tracer.tid = source->queues.items[chunk->queue].tid;
		// The second time it comes from the memo, which must change nothing either.
		for (int times = chunk_bytes == 1 ? 2 : 1; times; times--)
			source->decode(source, chunk, 0, &tracer, &flow);
		assert_false(flow.failed);
		add_flow(&flow, ended_running && flow.starts_running, &events);
	}
	flow_free(&flow);
	code_cache_destroy(tracer.code);
	trace_source_close(source);
	return events;
}

/** How many faults the recording has. */
static size_t compare_cuts(const char *path, const char *symfs, bool all_branches)
{
	struct session *session;
	assert_ok(session_open(path, &(struct session_options){ .search.symfs = symfs, .jobs = 1 },
			       &session));
	struct events whole = decode(session, 1 << 30, all_branches);
	struct events cut = decode(session, 1, all_branches);
	assert_true(cut.chunks > whole.chunks);
	assert_true(whole.list.count > 1000);
	assert_int_equal(cut.list.count, whole.list.count);
	assert_true(
		!memcmp(cut.list.items, whole.list.items, whole.list.count * sizeof(struct event)));
	vec_free(&whole.list);
	vec_free(&cut.list);
	session_close(session);
	return whole.faults;
}

/** Copies a recording to `copy`, changing a few bytes of its trace. */
static void damage(const char *path, int copy, uint64_t *seed)
{
	struct notices notices = NOTICES_INIT;
	struct recording *recording;
	assert_ok(recording_open(path, 1, &notices, &recording));
	AUTO_FREE uint8_t *bytes = malloc(recording->file_size);
	FILE *file = fopen(path, "rb");
	assert_int_equal(fread(bytes, 1, recording->file_size, file), recording->file_size);
	fclose(file);
	for (int i = 0; i < 6; i++) {
		const struct aux_buffer *buffer =
			&recording->aux.buffers
				 .items[random_below(seed, recording->aux.buffers.count)];
		bytes[buffer->file_offset + random_below(seed, buffer->size)] =
			random_below(seed, 256);
	}
	assert_int_equal(pwrite(copy, bytes, recording->file_size, 0), recording->file_size);
	recording_close(recording);
	notices_free(&notices);
}

static void check_fixture(const char *path, const char *symfs)
{
	assert_int_equal(compare_cuts(path, symfs, false), 0);
	assert_int_equal(compare_cuts(path, symfs, true), 0);

	char copy_path[] = "/tmp/unspool-test-XXXXXX";
	int copy = mkstemp(copy_path);
	size_t faults = 0;
	for (uint64_t seed = 1, i = 0; i < DAMAGED_COPIES; i++) {
		damage(path, copy, &seed);
		faults += compare_cuts(copy_path, symfs, i % 2);
	}
	assert_true(faults > DAMAGED_COPIES);
	close(copy);
	unlink(copy_path);
}

static void formatted_trace_may_be_cut_anywhere(UNUSED void **state)
{
	check_fixture(TESTS_DIR "/fixtures/etm/perf.data", TESTS_DIR "/fixtures/etm/symfs");
}

static void unformatted_trace_may_be_cut_anywhere(UNUSED void **state)
{
	check_fixture(TESTS_DIR "/fixtures/ete/perf.data", TESTS_DIR "/fixtures/ete/symfs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formatted_trace_may_be_cut_anywhere),
		cmocka_unit_test(unformatted_trace_may_be_cut_anywhere),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
