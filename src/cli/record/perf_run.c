#include "cli/record/perf_run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/words.h"
#include "cli/command.h"
#include "cli/record/keeper.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

/** Waits for perf, and passes on the signals that were sent to this process alone. */
static int await_perf(pid_t perf, const sigset_t *signals, struct keeper *keeper)
{
	if (keeper)
		keeper_watch(keeper, perf);
	int status = 0;
	while (!waitpid(perf, &status, WNOHANG)) {
		siginfo_t info;
		struct timespec pause = keeper ? keeper_poll(keeper) : (struct timespec){ 0 };
		if (sigtimedwait(signals, &info, keeper ? &pause : NULL) > 0 &&
		    info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
			kill(perf, info.si_signo == SIGHUP ? SIGTERM : info.si_signo);
	}
	return status;
}

static struct unspool_error *run_perf(const struct record_plan *plan, struct keeper *keeper,
				      int *status)
{
	// They stay blocked, so that a second Ctrl-C cannot hide how the recording ended.
	static const int awaited[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR2 };
	sigset_t signals, none;
	sigemptyset(&signals);
	sigemptyset(&none);
	for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
		sigaddset(&signals, awaited[i]);
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &none);
	pid_t perf;
	int failure = posix_spawnp(&perf, "perf", NULL, &attributes,
				   (char *const *)plan->arguments.items, environ);
	posix_spawnattr_destroy(&attributes);
	errno = failure;
	if (failure)
		return error_errno("cannot run perf");
	*status = await_perf(perf, &signals, keeper);
	return NULL;
}

static bool has_changed(const char *path, const struct stat *before, struct stat *now)
{
	return !stat(path, now) &&
	       (now->st_ino != before->st_ino || now->st_mtim.tv_sec != before->st_mtim.tv_sec ||
		now->st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}

/** perf fills in the size of the data last, so a header without one is from a failed run. */
static bool is_finished(const char *path)
{
	const off_t data_size_offset = 48;
	uint64_t data_size = 0;
	int file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return false;
	bool is_read = pread(file, &data_size, sizeof(data_size), data_size_offset) > 0;
	close(file);
	return is_read && data_size;
}

static struct unspool_error *explain_failure(const struct record_request *request, int status)
{
	char level[32] = "unknown";
	read_setting(PARANOID_PATH, level, sizeof(level));
	bool is_wide = request->all_cpus || request->cpus || request->traces_kernel;
	return error_format(
		"perf record failed with status %d and recorded nothing. If its message above says "
		"that the kernel refused: kernel.perf_event_paranoid is %s, so run `sudo sysctl "
		"kernel.perf_event_paranoid=%d`; in a container, also grant CAP_PERFMON",
		WEXITSTATUS(status), level, is_wide ? -1 : 1);
}

/** A pipe or a device cannot be read back, so nothing can be kept under its name. */
static bool is_stream(const char *path)
{
	struct stat status;
	return !strcmp(path, "-") ||
	       (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/** perf exits as the command did, so only the file tells whose failure it was. */
static struct unspool_error *judge(const struct record_request *request, const struct stat *before,
				   int status)
{
	const char *path = request->output;
	if (!status)
		return NULL;
	struct stat now;
	bool is_new = strcmp(path, "-") != 0 && has_changed(path, before, &now);
	if (is_new && (S_ISDIR(now.st_mode) || is_finished(path))) {
		if (WIFEXITED(status))
			print_message("the command exited with status %d; %s holds its run",
				      WEXITSTATUS(status), path);
		return NULL;
	}
	if (request->passes_status && is_stream(path))
		return NULL;
	if (WIFSIGNALED(status) && is_new)
		return error_format("perf was ended by signal %d; what it wrote to %s is readable",
				    WTERMSIG(status), path);
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGINT && !strcmp(path, "-")
			       ? NULL
			       : error_format("perf was ended by signal %d", WTERMSIG(status));
	if (is_new && S_ISREG(now.st_mode))
		unlink(path);
	return explain_failure(request, status);
}

static void watch_listed(struct keeper *keeper, const char *list)
{
	uint64_t id;
	for (struct word word; list && word_next(&list, ",", &word);)
		if (word_number(word, &id) && id <= INT32_MAX)
			keeper_watch(keeper, id);
}

struct unspool_error *perf_run(const struct record_request *request, const struct record_plan *plan,
			       int *command_status)
{
	struct keeper *keeper = NULL;
	if (!is_stream(request->output)) {
		if (!(keeper = keeper_create(request->all_cpus || request->cpus)))
			return error_no_memory();
		watch_listed(keeper, request->pids ?: request->tids);
	}
	struct stat before = { 0 };
	stat(request->output, &before);
	int status = 0;
	struct unspool_error *err =
		run_perf(plan, keeper, &status) ?: judge(request, &before, status);
	struct unspool_error *loss = !err && keeper ? keeper_finish(keeper, request->output) : NULL;
	if (loss)
		print_message("warning: %s, so deleted files, those of containers and the vDSO may "
			      "be missing later",
			      loss->message);
	error_free(loss);
	keeper_destroy(keeper);
	*command_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return err;
}
