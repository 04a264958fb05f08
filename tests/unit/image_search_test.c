// The right binary or none, what is said when there is none, and copying binaries.
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image_fixture.h"

static struct build_id build(const char *path, const char *function)
{
	shell("echo 'int %s(void) { return 1; }' | cc -xc -g -shared -nostdlib -Wl,--build-id=uuid "
	      "- -o made && install -D made %s",
	      function, path);
	return readelf_build_id(path);
}

static void check_status(struct image_fixture *fixture, struct image_identity identity,
			 enum image_state state, const char *problem)
{
	fixture_reopen(fixture);
	struct image *image = fixture_add(fixture, identity);
	struct image_status status = image_status(image);
	assert_int_equal(status.state, state);
	size_t size;
	assert_int_equal(image_code(image, 0, &size) != NULL, state == IMAGE_FOUND);
	if (problem)
		assert_non_null(strstr(status.problem, problem));
}

static void without_a_build_id_the_inode_and_the_time_decide(void **state)
{
	struct image_fixture *fixture = *state;
	build("root/program", "f");
	AUTO_FREE char *path = realpath("root/program", NULL);
	struct stat status;
	assert_int_equal(stat(path, &status), 0);
	struct image_identity identity = { .path = path, .inode = status.st_ino };
	fixture->origin.finished_at = status.st_mtime + 1;
	check_status(fixture, identity, IMAGE_FOUND, NULL);

	fixture->origin.finished_at = status.st_mtime - 1;
	check_status(fixture, identity, IMAGE_WRONG, "changed after the recording");
	fixture->origin.finished_at = 0;
	identity.inode++;
	check_status(fixture, identity, IMAGE_WRONG, "is inode");
	fixture->origin.hostname = "another-machine";
	identity.inode = 0;
	check_status(fixture, identity, IMAGE_WRONG, "another-machine");

	fixture->origin.finished_at = 1;
	fixture->search.symfs = "root";
	check_status(fixture, (struct image_identity){ .path = "/program (deleted)", .inode = 1 },
		     IMAGE_FOUND, NULL);
}

static void a_reused_inode_is_told_by_its_generation(void **state)
{
	build("program", "f");
	AUTO_FREE char *path = realpath("program", NULL);
	uint32_t generation[2] = { 0 };
	struct stat status;
	int fd = open(path, O_RDONLY);
	bool has_generation =
		!fstat(fd, &status) && !ioctl(fd, FS_IOC_GETVERSION, generation) && generation[0];
	close(fd);
	struct image_identity identity = { .path = path,
					   .inode = status.st_ino,
					   .inode_generation = has_generation ? generation[0] : 7 };
	check_status(*state, identity, IMAGE_FOUND, NULL);
	identity.inode_generation++;
	// Where the file system keeps no generations, the recorded one says nothing against a file.
	check_status(*state, identity, has_generation ? IMAGE_WRONG : IMAGE_FOUND, NULL);
}

static void a_short_build_id_matches_its_padded_form(void **state)
{
	struct image_fixture *fixture = *state;
	struct image_identity identity = { .path = "/program",
					   .build_id = build("root/program", "f") };
	fixture->search.symfs = "root";
	assert_int_equal(identity.build_id.size, 16);
	identity.build_id.size = 20;
	check_status(fixture, identity, IMAGE_FOUND, NULL);
	identity.build_id.bytes[19] = 1;
	check_status(fixture, identity, IMAGE_WRONG, "has build ID");
}

static void a_debug_file_does_not_stand_in_for_its_binary(void **state)
{
	struct image_fixture *fixture = *state;
	struct image_identity identity = { .path = "/program",
					   .build_id = build("root/program", "f") };
	shell("objcopy --only-keep-debug root/program");
	fixture->search.symfs = "root";
	check_status(fixture, identity, IMAGE_WRONG, "only debug information");
}

static void only_regular_files_are_opened(void **state)
{
	struct image_fixture *fixture = *state;
	shell("mkdir -p root/tmp root/folder && mkfifo root/fifo root/tmp/perf-2147483647.map && "
	      "echo text >root/text");
	fixture->search.symfs = "root";
	alarm(30);
	check_status(fixture, (struct image_identity){ .path = "/fifo" }, IMAGE_WRONG,
		     "not a regular file");
	check_status(fixture, (struct image_identity){ .path = "/folder" }, IMAGE_WRONG,
		     "not a regular file");
	check_status(fixture, (struct image_identity){ .path = "/text" }, IMAGE_WRONG,
		     "not an ELF file");
	check_status(fixture, (struct image_identity){ .kind = IMAGE_JITDUMP, .path = "/fifo" },
		     IMAGE_WRONG, "not a regular file");
	check_status(
		fixture,
		(struct image_identity){ .kind = IMAGE_ANONYMOUS,
					 .path = "",
					 .process = &(struct image_process){ .pid = INT32_MAX } },
		IMAGE_WRONG, "not a regular file");
	alarm(0);
}

static void many_missing_binaries_make_a_short_report(void **state)
{
	struct image_fixture *fixture = *state;
	fixture_add(fixture, (struct image_identity){ .path = "/absent/never-needed" });
	for (unsigned i = 1; i <= 40; i++) {
		char path[32];
		snprintf(path, sizeof(path), "/absent/lib%u.so", i);
		struct image *image = fixture_add(fixture, (struct image_identity){ .path = path });
		for (unsigned miss = 0; miss < i; miss++)
			image_count_miss(image);
	}
	image_set_report(fixture->set, 1000);
	assert_int_equal(notices_count(&fixture->notices), 6);
	assert_int_equal(
		fixture_notices(fixture, "/absent/lib40.so (4.0% of the samples) is missing"), 1);
	assert_int_equal(fixture_notices(fixture, "35 more binaries (63.0% of the samples)"), 1);
}

static void two_builds_of_one_path_are_both_copied(void **state)
{
	struct image_fixture *fixture = *state;
	struct image_identity old = { .path = "/bin/program", .build_id = build("old", "before") };
	struct image_identity new = { .path = "/bin/program", .build_id = build("new", "after") };
	shell("mkdir root && for f in old new; do id=$(readelf -n $f | awk '/Build ID/ { print $NF "
	      "}' | sed 's|..|&/|'); "
	      "install -Ds $f cache/.build-id/$id/elf && cp $f cache/.build-id/$id/debug; done");
	fixture->search.symfs = "root";
	fixture_add(fixture, old);
	fixture_add(fixture, new);
	fixture_add(fixture, (struct image_identity){ .path = "/absent" });
	size_t copied;
	assert_ok(image_set_copy(fixture->set, "copy", &copied));
	assert_int_equal(copied, 2);

	shell("rm -r cache");
	fixture->search.symfs = "copy";
	fixture_reopen(fixture);
	struct image *first = fixture_add(fixture, old), *second = fixture_add(fixture, new);
	assert_string_equal(name_at(first, offset_of(first, "old", "before")), "before");
	const struct source_frame *frames;
	assert_int_equal(image_source(second, offset_of(second, "new", "after"), true, &frames), 1);
	assert_int_equal(frames->line, 1);
}

static void copying_writes_nothing_outside_its_directory(void **state)
{
	struct image_fixture *fixture = *state;
	struct image_identity climbing = { .path = "/../program",
					   .build_id = build("program", "f") };
	shell("mkdir -p root/lib out/copy out/elsewhere && cp program root/lib && cp program "
	      "root/link && cp program root/fifo && "
	      "echo kept >out/victim && ln -s ../victim out/copy/link && mkfifo out/copy/fifo && "
	      "ln -s ../elsewhere out/copy/lib");
	fixture->search.symfs = "root";
	fixture_add(fixture, climbing);
	fixture_add(fixture, (struct image_identity){ .path = "/link" });
	fixture_add(fixture, (struct image_identity){ .path = "/fifo" });
	size_t copied;
	assert_ok(image_set_copy(fixture->set, "out/copy", &copied));
	assert_int_equal(copied, 3);
	fixture_add(fixture, (struct image_identity){ .path = "/lib/program" });
	assert_error(image_set_copy(fixture->set, "out/copy", &copied), "out/copy/lib/program");
	shell("test \"$(cat out/victim)\" = kept && test ! -e out/program && rmdir out/elsewhere "
	      "&& cmp program out/copy/link");

	fixture->search.symfs = "out/copy";
	check_status(fixture, climbing, IMAGE_FOUND, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		image_test(without_a_build_id_the_inode_and_the_time_decide),
		image_test(a_reused_inode_is_told_by_its_generation),
		image_test(a_short_build_id_matches_its_padded_form),
		image_test(a_debug_file_does_not_stand_in_for_its_binary),
		image_test(only_regular_files_are_opened),
		image_test(many_missing_binaries_make_a_short_report),
		image_test(two_builds_of_one_path_are_both_copied),
		image_test(copying_writes_nothing_outside_its_directory),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
