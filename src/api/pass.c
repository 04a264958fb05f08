#include "api/pass.h"

#include <signal.h>

struct pass {
	struct session *session;
	pass_source *source;
	pthread_t thread;
	const struct named_event *next, *end; // the caller's place in the batch that it holds

	pthread_mutex_t mutex; // for the rest
	pthread_cond_t changed;
	const struct named_event *offer, *offer_end; // NULL again once the caller is done with it
	bool is_over;
	struct unspool_error *error;
};

/** Lends the batch to the caller, and waits to get it back. */
static struct unspool_error *offer(void *arg, const struct named_event *first,
				   const struct named_event *end)
{
	struct pass *pass = arg;
	LOCK_SCOPE(&pass->mutex);
	pass->offer = first;
	pass->offer_end = end;
	pthread_cond_broadcast(&pass->changed);
	while (pass->offer && !pass->session->cancelled)
		pthread_cond_wait(&pass->changed, &pass->mutex);
	return pass->session->cancelled ? error_cancelled() : NULL;
}

static void *run(void *arg)
{
	struct pass *pass = arg;
	struct unspool_error *err =
		session_check(pass->session, pass->source(pass->session, offer, pass));
	LOCK_SCOPE(&pass->mutex);
	pass->error = err;
	pass->is_over = true;
	pthread_cond_broadcast(&pass->changed);
	return NULL;
}

struct unspool_error *pass_start(struct session *session, pass_source *source, struct pass **pass)
{
	AUTO_FREE struct pass *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct pass){ .session = session,
			       .source = source,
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

/** Gives back the batch that the caller holds, and waits for another. False at the end. */
static bool swap_batch(struct pass *pass)
{
	LOCK_SCOPE(&pass->mutex);
	if (pass->end)
		pass->offer = NULL;
	pthread_cond_broadcast(&pass->changed);
	while (!pass->offer && !pass->is_over)
		pthread_cond_wait(&pass->changed, &pass->mutex);
	pass->next = pass->offer;
	pass->end = pass->offer ? pass->offer_end : NULL;
	return pass->offer;
}

struct unspool_error *pass_next(struct pass *pass, const struct named_event **event)
{
	*event = NULL;
	while (pass->next == pass->end)
		if (!swap_batch(pass))
			return take(pass->error);
	*event = pass->next;
	pass->next = named_next(pass->next);
	return NULL;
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
