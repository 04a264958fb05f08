#include "cli/browse/task.h"

#include <errno.h>
#include <signal.h>

enum {
	MOMENT_NS = 20000000,
	BAR_WIDTH = 40,
};

bool task_note_inputs(struct browser *browser)
{
	size_t count = browser->invocation->inputs.count;
	browser->inputs = calloc(count, sizeof(*browser->inputs));
	for (size_t i = 0; browser->inputs && i < count; i++)
		if (strcmp(browser->invocation->inputs.items[i], "-") != 0)
			stat(browser->invocation->inputs.items[i], &browser->inputs[i]);
	return browser->inputs;
}

struct unspool_error *task_check_inputs(const struct browser *browser)
{
	for (size_t i = 0; i < browser->invocation->inputs.count; i++) {
		const char *path = browser->invocation->inputs.items[i];
		struct stat then = browser->inputs[i], now;
		if (!S_ISREG(then.st_mode) && !S_ISDIR(then.st_mode))
			return error_format(
				"this view reads the input again, which a pipe does not "
				"allow; save it to a file");
		if (stat(path, &now) || now.st_ino != then.st_ino || now.st_size != then.st_size ||
		    memcmp(&now.st_mtim, &then.st_mtim, sizeof(now.st_mtim)) != 0)
			return error_format("%s has changed since it was read; start browse again",
					    path);
	}
	return NULL;
}

static void *run(void *arg)
{
	struct task *task = arg;
	task->err = invocation_finish(&task->invocation, task->work(&task->invocation, task->arg));
	return NULL;
}

/** The signals that ncurses and the terminal's guard handle must not come in the midst of drawing.
 */
static int start_thread(struct task *task)
{
	sigset_t held, usual;
	sigfillset(&held);
	sigdelset(&held, SIGBUS);
	sigdelset(&held, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &held, &usual);
	int refused = pthread_create(&task->thread, NULL, run, task);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return refused;
}

void task_start(struct task *task, const struct invocation *invocation, task_work *work, void *arg)
{
	struct invocation copy = { .command = invocation->command,
				   .options = invocation->options,
				   .inputs = invocation->inputs,
				   .shaping = invocation->shaping,
				   .watch = &task->watch };
	copy.options.search.show_progress = NULL;
	task_free(task);
	*task = (struct task){ .invocation = copy,
			       .watch.mutex = PTHREAD_MUTEX_INITIALIZER,
			       .work = work,
			       .arg = arg };
	errno = start_thread(task);
	if (errno) {
		task->err = error_errno("cannot start a thread");
		return;
	}
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + MOMENT_NS) / NS_PER_SECOND;
	until.tv_nsec = (until.tv_nsec + MOMENT_NS) % NS_PER_SECOND;
	task->is_running = pthread_timedjoin_np(task->thread, NULL, &until);
}

static double share_done(struct task *task)
{
	struct invocation_watch *watch = &task->watch;
	LOCK_SCOPE(&watch->mutex);
	uint64_t total = watch->session ? watch->session->bytes_total : 0;
	if (total)
		task->share_done = MIN(1.0, (double)watch->session->bytes_done / (double)total);
	return task->share_done;
}

bool task_show_progress(struct task *task, struct browser *browser, struct area area,
			const char *what)
{
	task->is_running = task->is_running && pthread_tryjoin_np(task->thread, NULL);
	if (!task->is_running)
		return false;
	struct screen *screen = &browser->screen;
	int percent = (int)(100 * share_done(task));
	int width = MIN(BAR_WIDTH, screen->width * 2 / 3), y = area.top + area.height / 3;
	screen_line(screen, y, LOOK_PLAIN);
	screen->x = MAX(screen->width - (int)strlen(what), 0) / 2;
	screen_text(screen, LOOK_PLAIN, what);
	screen_line(screen, y + 1, LOOK_PLAIN);
	screen->x = (screen->width - width) / 2;
	for (int i = 0; i < width; i++) {
		bool is_done = i < percent * width / 100;
		screen_text(screen, is_done ? LOOK_KEY : LOOK_FAINT,
			    is_done ? screen_glyph(screen, "━", "#")
				    : screen_glyph(screen, "─", "-"));
	}
	screen_printf(screen, LOOK_PLAIN, " %d%%", percent);
	browser->is_waiting = true;
	return true;
}

static void cancel(struct invocation_watch *watch)
{
	LOCK_SCOPE(&watch->mutex);
	watch->is_cancelled = true;
	if (watch->session)
		watch->session->cancelled = true;
}

void task_free(struct task *task)
{
	if (task->is_running) {
		cancel(&task->watch);
		pthread_join(task->thread, NULL);
	}
	error_free(task->err);
	intern_free(&task->invocation.warnings);
	vec_free(&task->invocation.sessions);
	*task = (struct task){ 0 };
}
