// CPU quotas, from made-up copies of what the kernel shows in /proc and /sys/fs/cgroup.
#include "base/cpu_count.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "unit.h"

static void shell(char *command)
{
	assert_non_null(command);
	assert_int_equal(system(command), 0);
	free(command);
}

static void put(const char *path, const char *text)
{
	shell(text_format("mkdir -p $(dirname %s) && printf -- '%s\\n' > %s", path, text, path));
}

static int enter_scratch(void **state)
{
	*state = text_format("/tmp/unspool-test-XXXXXX");
	return !mkdtemp(*state) || chdir(*state);
}

static int remove_scratch(void **state)
{
	shell(text_format("rm -r %s", (char *)*state));
	free(*state);
	return chdir("/");
}

static unsigned quota(void)
{
	return cpu_quota("cgroup", "mountinfo");
}

static void version_2_takes_the_tightest_ancestor(UNUSED void **state)
{
	assert_int_equal(quota(), UINT_MAX);
	put("cgroup", "0::/slurm/job/step");
	put("mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
			 "30 22 0:26 / v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
	put("v2/slurm/job/step/cpu.max", "max 100000");
	assert_int_equal(quota(), UINT_MAX);
	put("v2/slurm/job/cpu.max", "800000 100000");
	put("v2/slurm/other/cpu.max", "100000 100000");
	assert_int_equal(quota(), 8);
	put("v2/slurm/cpu.max", "125000 50000");
	assert_int_equal(quota(), 3);
	put("v2/cpu.max", "1000 100000"); // the top of a cgroup namespace
	assert_int_equal(quota(), 1);
}

static void version_1_in_a_container_beside_version_2(UNUSED void **state)
{
	put("cgroup", "5:cpuset:/else\n4:cpu,cpuacct:/docker/abc/inner\n0::/docker/abc");
	put("mountinfo", "30 22 0:26 / v2 rw - cgroup2 cgroup2 rw\n"
			 "31 22 0:27 / set rw - cgroup cgroup rw,cpuset\n"
			 "32 22 0:28 /docker/ab set rw - cgroup cgroup rw,cpu,cpuacct\n"
			 "33 22 0:28 /docker/abc v1 ro master:9 - cgroup cgroup rw,cpuacct,cpu");
	put("v2/cpu.max", "100000 100000");
	put("set/cpu.cfs_quota_us", "100000");
	put("set/cpu.cfs_period_us", "100000");
	put("v1/inner/cpu.cfs_quota_us", "-1");
	put("v1/inner/cpu.cfs_period_us", "10000");
	assert_int_equal(quota(), UINT_MAX);
	put("v1/cpu.cfs_quota_us", "400000");
	put("v1/cpu.cfs_period_us", "100000");
	assert_int_equal(quota(), 4);
	put("v1/inner/cpu.cfs_quota_us", "20000");
	assert_int_equal(quota(), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_ancestor,
						enter_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(version_1_in_a_container_beside_version_2,
						enter_scratch, remove_scratch),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
