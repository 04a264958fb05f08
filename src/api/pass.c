#include "api/pass.h"

#include <signal.h>

struct pass {
	struct session *session;
	pass_source *source;
	void *source_arg;
	pthread_t thread;
	bool holds_offer; // the caller does

	pthread_mutex_t mutex; // for the rest
	pthread_cond_t changed;
	struct batch offer; // NULL again once the caller is done with it
	bool is_over;
	struct unspool_error *error;
};

/** Lends the batch to the caller, and waits to get it back. */
static struct unspool_error *offer(void *arg, const void *first, const void *end)
{
	struct pass *pass = arg;
	if (first == end)
		return NULL;
	LOCK_SCOPE(&pass->mutex);
	pass->offer = (struct batch){ first, end };
	pthread_cond_broadcast(&pass->changed);
	while (pass->offer.first && !pass->session->cancelled)
		pthread_cond_wait(&pass->changed, &pass->mutex);
	return pass->session->cancelled ? error_cancelled() : NULL;
}

static void *run(void *arg)
{
	struct pass *pass = arg;
	struct unspool_error *err =
		session_check(pass->session, pass->source(pass->source_arg, offer, pass));
	LOCK_SCOPE(&pass->mutex);
	pass->error = err;
	pass->is_over = true;
	pthread_cond_broadcast(&pass->changed);
	return NULL;
}

struct unspool_error *pass_start(struct session *session, pass_source *source, void *source_arg,
				 struct pass **pass)
{
	AUTO_FREE struct pass *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct pass){ .session = session,
			       .source = source,
			       .source_arg = source_arg,
			       .mutex = PTHREAD_MUTEX_INITIALIZER,
			       .changed = PTHREAD_COND_INITIALIZER };
	// The program's signals are for its own threads, but a fault that is blocked would kill it
	// without a call of its handler.
	sigset_t all, usual;
	sigfillset(&all);
	sigdelset(&all, SIGBUS);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	struct unspool_error *err = NULL;
	if (pthread_create(&made->thread, NULL, run, made))
		err = error_create(ERROR_NO_MEMORY,
				   "cannot start a thread: out of memory or threads");
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (!err)
		*pass = take(made);
	return err;
}

struct unspool_error *pass_next(struct pass *pass, struct batch *batch)
{
	LOCK_SCOPE(&pass->mutex);
	if (pass->holds_offer)
		pass->offer = (struct batch){ 0 };
	pthread_cond_broadcast(&pass->changed);
	while (!pass->offer.first && !pass->is_over)
		pthread_cond_wait(&pass->changed, &pass->mutex);
	*batch = pass->offer;
	pass->holds_offer = batch->first;
	return take(pass->error);
}

static void cancel(struct pass *pass)
{
	LOCK_SCOPE(&pass->mutex);
	pass->session->cancelled = true;
	pthread_cond_broadcast(&pass->changed);
}

void pass_destroy(struct pass *pass)
{
	if (!pass)
		return;
	cancel(pass);
	pthread_join(pass->thread, NULL);
	error_free(pass->error);
	free(pass);
}
