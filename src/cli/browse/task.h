// Work in the background, for the views that have to read the inputs again.
#pragma once

#include "cli/browse/browser.h"

/** It runs in a thread of its own, with a copy of the invocation that prints nothing. */
typedef struct unspool_error *task_work(struct invocation *invocation, void *arg);

/** A zeroed one is idle. */
struct task {
	bool is_running; // meanwhile `arg`, `err` and `invocation` are the other thread's
	struct unspool_error *err;
	struct invocation invocation; // with the warnings of the work

	struct invocation_watch watch;
	double share_done;
	task_work *work;
	void *arg;
	pthread_t thread;
};

/** Notes what the inputs are now, in the browser. False when out of memory. */
bool task_note_inputs(struct browser *browser);

/** An error if reading the inputs again would not give the same profile. */
struct unspool_error *task_check_inputs(const struct browser *browser);

/** Starts an idle task, and gives it a moment, in which short work ends. */
void task_start(struct task *task, const struct invocation *invocation, task_work *work, void *arg);

/** Whether it is still running. If so, it shows how far it has come with `what`. */
bool task_show_progress(struct task *task, struct browser *browser, struct area area,
			const char *what);

/** Cancels the work, waits for its end, and leaves the task idle. */
void task_free(struct task *task);
