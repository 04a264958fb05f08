#include "cli/signals.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/util.h"

static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU };

// A signal handler can reach nothing but static storage.
static const char *_Atomic partial_path;
static atomic_bool line_in_use;

static void clean_up_and_end(int number)
{
	static const char erase_line[] = "\r\033[K";
	const char *path = partial_path;
	if (path)
		unlink(path);
	if (line_in_use)
		(void)!write(STDERR_FILENO, erase_line, sizeof(erase_line) - 1);
	signal(number, SIG_DFL);
	raise(number);
}

static void install_handlers(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++) {
		// What was set aside, as by nohup, stays so. Output to nobody never goes on.
		struct sigaction action;
		sigaction(ending_signals[i], NULL, &action);
		if (action.sa_handler == SIG_IGN && ending_signals[i] != SIGPIPE)
			continue;
		action = (struct sigaction){ .sa_handler = clean_up_and_end };
		sigaction(ending_signals[i], &action, NULL);
	}
	signal(SIGXFSZ, SIG_IGN); // a file size limit then fails the write, with a message
}

sigset_t signals_hold(void)
{
	sigset_t held, usual;
	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
		sigaddset(&held, ending_signals[i]);
	pthread_sigmask(SIG_BLOCK, &held, &usual);
	return usual;
}

void signals_release(const sigset_t *usual)
{
	pthread_sigmask(SIG_SETMASK, usual, NULL);
}

void signals_guard_output(const char *temporary_path)
{
	partial_path = temporary_path;
	install_handlers();
}

void signals_guard_line(bool erase)
{
	line_in_use = erase;
	install_handlers();
}
