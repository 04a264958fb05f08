#include "cli/signals.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>

#include "base/descriptor.h"

static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU };
static const int crash_signals[] = { SIGBUS, SIGSEGV, SIGABRT };

// A signal handler can reach nothing but static storage.
static const char *_Atomic partial_path;
static const struct usual_terminal *_Atomic usual_terminal;
static atomic_bool line_in_use, is_failing;
static struct sigaction usual_crash_actions[ARRAY_SIZE(crash_signals)]; // such as a sanitizer's

static void say(const char *text)
{
	write_all(STDERR_FILENO, text, strlen(text));
}

static void give_terminal_back(void)
{
	const struct usual_terminal *usual = atomic_exchange(&usual_terminal, NULL);
	// A job in the background gave it back when it was suspended.
	pid_t foreground = usual ? tcgetpgrp(STDOUT_FILENO) : 0;
	if (!usual || (foreground > 0 && foreground != getpgrp()))
		return;
	write_all(STDOUT_FILENO, usual->controls, strlen(usual->controls));
	tcsetattr(STDOUT_FILENO, TCSANOW, &usual->modes);
}

static void clean_up(void)
{
	give_terminal_back();
	const char *path = partial_path;
	if (path)
		unlink(path);
	if (line_in_use)
		say("\r\033[K");
}

static void clean_up_and_end(int number)
{
	clean_up();
	signal(number, SIG_DFL);
	raise(number);
}

/** The next line, cut to fit, with control characters as '?'. A handler may not use stdio. */
static bool read_line(int fd, char *line, size_t capacity)
{
	size_t size = 0;
	for (char c; read(fd, &c, 1) == 1 && c != '\n';)
		if (size + 1 < capacity)
			line[size++] = (unsigned char)c < ' ' ? '?' : c;
	line[size] = '\0';
	return size;
}

/** The path of the file that is mapped at an address, in `line`; or NULL. */
static const char *find_mapped_file(uintptr_t address, char *line, size_t capacity)
{
	AUTO_CLOSE int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	while (read_line(fd, line, capacity)) {
		char *rest;
		if (strtoull(line, &rest, 16) <= address && address < strtoull(rest + 1, NULL, 16))
			return strchr(rest, '/');
	}
	return NULL;
}

/** Reading a mapping past the end of its file raises SIGBUS. */
static void fail_on_shrunken_file(uintptr_t address)
{
	if (atomic_exchange(&is_failing, true))
		for (;;)
			pause(); // another thread is about to end the program
	char line[PATH_MAX + 128];
	say("unspool: ");
	say(find_mapped_file(address, line, sizeof(line)) ?: "a recording or binary");
	say(" was changed while it was being read, or its disk failed\n");
	_exit(EXIT_FAILURE);
}

static void clean_up_after_crash(int number, siginfo_t *info, UNUSED void *context)
{
	clean_up();
	if (number == SIGBUS && info->si_code == BUS_ADRERR)
		fail_on_shrunken_file((uintptr_t)info->si_addr);
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &usual_crash_actions[i], NULL);
	if (info->si_code <= 0) // it was sent; a fault happens again by itself
		raise(number);
}

void signals_guard_crashes(void)
{
	struct sigaction action = { .sa_sigaction = clean_up_after_crash, .sa_flags = SA_SIGINFO };
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &action, &usual_crash_actions[i]);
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

void signals_guard_screen(const struct usual_terminal *usual)
{
	usual_terminal = usual;
	install_handlers();
}

void signals_guard_line(bool erase)
{
	line_in_use = erase;
	install_handlers();
}
