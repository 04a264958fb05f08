// The machine that a made-up run of records leads to.
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "session/session.h"

#define KERNEL_START 0xffffffff81000000U

enum {
	CPU = 3,
	SWITCH_TRACEPOINT = 300,
};

struct fixture {
	struct buffer file;
	struct session *session;
};

static void add_words(struct buffer *out, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		encode_u64(out, words[i], false);
}

#define WORDS(out, ...)                                                                            \
	add_words(out, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / 8)
#define PAIR(first, second) ((uint64_t)(uint32_t)(second) << 32 | (uint32_t)(first))

static int set_up(void **state)
{
	struct fixture *self = *state = calloc(1, sizeof(*self));
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(attr),
					.config = SWITCH_TRACEPOINT,
					.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						       PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
					.sample_id_all = true };
	attr_to_file(&attr, false);
	WORDS(&self->file, FILE_MAGIC, PIPE_HEADER_SIZE);
	size_t start = encode_record_start(&self->file, RECORD_ATTR, 0, false);
	buffer_add(&self->file, &attr, sizeof(attr));
	encode_record_end(&self->file, start, false);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *self = *state;
	session_close(self->session);
	buffer_free(&self->file);
	free(self);
	return 0;
}

static const struct machine *build(struct fixture *self)
{
	int fd = memfd_create("perf.data", MFD_CLOEXEC);
	assert_int_equal(write(fd, self->file.bytes, self->file.size), self->file.size);
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	assert_ok(session_open(path, &(struct session_options){ 0 }, &self->session));
	close(fd);
	assert_null(self->session->recording->damage);
	return self->session->machine;
}

/** Ends the record at `start` with a name, if it has one, and the trailer. */
static void finish(struct buffer *out, size_t start, const char *name, int32_t tid,
		   uint64_t time_ns)
{
	if (name)
		buffer_add(out, name, strlen(name) + 1);
	encode_padding(out, start);
	WORDS(out, PAIR(tid, tid), time_ns, CPU);
	encode_record_end(out, start, false);
}

#define RECORD(self, type, misc, name, tid, time_ns, ...)                                          \
	do {                                                                                       \
		size_t start_ = encode_record_start(&(self)->file, type, misc, false);             \
		WORDS(&(self)->file, __VA_ARGS__);                                                 \
		finish(&(self)->file, start_, name, tid, time_ns);                                 \
	} while (0)

static void add_mmap(struct fixture *self, uint64_t time_ns, int32_t pid, uint64_t start,
		     const char *path, uint16_t misc)
{
	RECORD(self, PERF_RECORD_MMAP, misc, path, pid, time_ns, PAIR(pid, pid), start, 0x1000, 0);
}

static void add_code(struct fixture *self, uint64_t time_ns, int32_t pid, uint64_t start,
		     const char *path)
{
	add_mmap(self, time_ns, pid, start, path, PERF_RECORD_MISC_USER);
}

static void add_fork(struct fixture *self, uint64_t time_ns, int32_t parent, int32_t pid,
		     int32_t tid)
{
	RECORD(self, PERF_RECORD_FORK, 0, NULL, parent, time_ns, PAIR(pid, parent),
	       PAIR(tid, parent), time_ns);
}

static const char *path_at(const struct machine *machine, int32_t tid, uint64_t time_ns,
			   uint64_t vaddr)
{
	struct context context = machine_context(machine, tid, time_ns);
	const struct mapping *mapping = context_find(&context, vaddr);
	return mapping ? image_path(mapping->image) : "";
}

static void fork_copies_threads_share_and_exec_clears(void **state)
{
	struct fixture *self = *state;
	add_code(self, 40, 1, 0x2000, "/late");
	RECORD(self, PERF_RECORD_COMM, 0, "shell", 1, 5, PAIR(1, 1));
	add_code(self, 10, 1, 0x1000, "/shell");
	add_fork(self, 20, 1, 2, 2);
	add_fork(self, 30, 1, 1, 3);
	RECORD(self, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, "tool", 2, 50, PAIR(2, 2));
	const struct machine *machine = build(self);

	assert_string_equal(path_at(machine, 1, 9, 0x1000), "");
	assert_string_equal(path_at(machine, 2, 49, 0x1000), "/shell");
	assert_string_equal(path_at(machine, 2, 49, 0x2000), "");
	assert_string_equal(path_at(machine, 3, 40, 0x2000), "/late");
	assert_string_equal(path_at(machine, 2, 50, 0x1000), "");
	assert_string_equal(machine_context(machine, 2, 49).comm, "shell");
	assert_string_equal(machine_context(machine, 2, UINT64_MAX).comm, "tool");
	struct context parent = machine_context(machine, 1, 25);
	assert_int_equal(parent.valid_from_ns, 20);
	assert_int_equal(parent.valid_until_ns, 30);
	assert_ptr_equal(machine_context(machine, 3, 30).thread->parent, parent.thread);
	assert_int_equal(machine_context(machine, 99, 30).thread->tid, -1);

	assert_false(machine_look_ahead(machine, &parent, 0x5000));
	assert_true(machine_look_ahead(machine, &parent, 0x2000));
	assert_int_equal(parent.valid_from_ns, 40);
}

static void an_id_used_again_is_another_thread(void **state)
{
	struct fixture *self = *state;
	add_fork(self, 10, 1, 2, 2);
	add_code(self, 20, 2, 0x1000, "/first");
	add_fork(self, 30, 1, 2, 2);
	const struct machine *machine = build(self);
	assert_ptr_not_equal(machine_context(machine, 2, 29).thread,
			     machine_context(machine, 2, 30).thread);
	assert_string_equal(path_at(machine, 2, 29, 0x1000), "/first");
	assert_string_equal(path_at(machine, 2, 30, 0x1000), "");
}

static void data_replaces_code_but_not_a_jits(void **state)
{
	struct fixture *self = *state;
	uint16_t data = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA;
	add_code(self, 10, 1, 0x1000, "/library");
	add_code(self, 10, 1, 0x5000, "//anon");
	add_mmap(self, 20, 1, 0x1000, "//anon", data);
	add_mmap(self, 20, 1, 0x5000, "//anon", data);
	const struct machine *machine = build(self);
	assert_string_equal(path_at(machine, 1, 20, 0x1000), "");
	struct context context = machine_context(machine, 1, 20);
	assert_int_equal(mapping_offset(context_find(&context, 0x5010), 0x5010), 0x5010);
}

static void kernel_code_comes_goes_and_changes(void **state)
{
	struct fixture *self = *state;
	uint64_t program = KERNEL_START + 0x100000, kind = PERF_RECORD_KSYMBOL_TYPE_BPF;
	add_mmap(self, 0, -1, KERNEL_START, "[kernel.kallsyms]_text", PERF_RECORD_MISC_KERNEL);
	RECORD(self, PERF_RECORD_KSYMBOL, 0, "bpf_prog", 1, 10, program, PAIR(64, kind));
	RECORD(self, PERF_RECORD_KSYMBOL, 0, "bpf_prog", 1, 20, program, PAIR(64, kind | 1 << 16));
	// Two old bytes and two new ones, then one of each.
	RECORD(self, PERF_RECORD_TEXT_POKE, 0, NULL, 1, 30, KERNEL_START + 1, 0x6261000000020002);
	RECORD(self, PERF_RECORD_TEXT_POKE, 0, NULL, 1, 40, KERNEL_START + 1, 0x636100010001);
	const struct machine *machine = build(self);
	assert_string_equal(path_at(machine, 1, 5, KERNEL_START), "[kernel.kallsyms]");
	assert_string_equal(path_at(machine, 1, 15, program), "bpf_prog");
	assert_string_equal(path_at(machine, 1, 25, program), "");
	assert_true(machine_is_kernel(machine, program));
	assert_false(machine_is_kernel(machine, 0x7fffffffffff));
	static const char *const expected[] = { "....", ".ab.", ".cb." };
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		char code[] = "....";
		machine_patch_text(machine, machine_context(machine, 1, 25 + 10 * i).text_pokes,
				   KERNEL_START, (uint8_t *)code, 4);
		assert_string_equal(code, expected[i]);
	}
}

static void kernel_with_hidden_addresses_keeps_its_samples(void **state)
{
	struct fixture *self = *state;
	uint64_t program = KERNEL_START + 0x100000;
	RECORD(self, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, "[kernel.kallsyms]_text", 0, 0,
	       PAIR(-1, 0), 0, 0, 0);
	RECORD(self, PERF_RECORD_KSYMBOL, 0, "bpf_prog", 1, 10, program, PAIR(64, 1));
	size_t start = encode_record_start(&self->file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
					   false);
	WORDS(&self->file, PAIR(1, 1), 5, CPU, 4);
	encode_record_end(&self->file, start, false);
	const struct machine *machine = build(self);
	assert_string_equal(path_at(machine, 1, 5, KERNEL_START), "[kernel.kallsyms]");
	assert_string_equal(path_at(machine, 1, 15, KERNEL_START), "[kernel.kallsyms]");
	assert_string_equal(path_at(machine, 1, 15, program), "bpf_prog");
}

static void add_switch_format(struct buffer *out)
{
	static const char head[] = "\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0"
				   "header_page\0\0\0\0\0\0\0\0\0header_event\0\0\0\0\0\0\0\0\0"
				   "\0\0\0\0\1\0\0\0sched\0\1\0\0";
	static const char format[] = "name: sched_switch\nID: 300\nformat:\n"
				     "\tfield:pid_t next_pid;\toffset:0;\tsize:4;\tsigned:1;\n";
	size_t start = encode_record_start(out, RECORD_FEATURE, 0, false);
	WORDS(out, FEATURE_TRACING_DATA);
	buffer_add(out, head, sizeof(head));
	WORDS(out, strlen(format));
	buffer_add_string(out, format);
	encode_record_end(out, start, false);
}

static void each_kind_of_switch_says_who_runs(void **state)
{
	struct fixture *self = *state;
	uint16_t out = PERF_RECORD_MISC_SWITCH_OUT;
	RECORD(self, PERF_RECORD_ITRACE_START, 0, NULL, 1, 10, PAIR(1, 1));
	finish(&self->file, encode_record_start(&self->file, PERF_RECORD_SWITCH, out, false), NULL,
	       1, 20);
	finish(&self->file, encode_record_start(&self->file, PERF_RECORD_SWITCH, 0, false), NULL, 2,
	       30);
	RECORD(self, PERF_RECORD_SWITCH_CPU_WIDE, out, NULL, 2, 50, PAIR(0, 0));
	add_switch_format(&self->file);
	size_t start = encode_record_start(&self->file, PERF_RECORD_SAMPLE, 0, false);
	WORDS(&self->file, PAIR(2, 2), 40, CPU, PAIR(4, 7));
	encode_record_end(&self->file, start, false);
	const struct machine *machine = build(self);

	static const int32_t expected[] = { -1, 1, 1, 2, 7, 0 };
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(machine_running(machine, CPU, 10 * i), expected[i]);
	assert_int_equal(machine_running(machine, 0, 50), -1);
	assert_int_equal(machine_context(machine, 7, 40).thread->tid, 7);
	assert_string_equal(self->session->recording->events.items->name, "sched:sched_switch");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(fork_copies_threads_share_and_exec_clears),
		TEST(an_id_used_again_is_another_thread),
		TEST(data_replaces_code_but_not_a_jits),
		TEST(kernel_code_comes_goes_and_changes),
		TEST(kernel_with_hidden_addresses_keeps_its_samples),
		TEST(each_kind_of_switch_says_who_runs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
