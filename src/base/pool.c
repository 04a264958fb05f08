#include "base/pool.h"

#include "base/lock.h"

struct worker {
	pthread_t thread;
	void (*work)(void *arg, unsigned worker);
	void *arg;
	unsigned index;
};

static void *start_worker(void *arg)
{
	struct worker *worker = arg;
	worker->work(worker->arg, worker->index);
	return NULL;
}

void pool_run(unsigned workers, void (*work)(void *arg, unsigned worker), void *arg)
{
	AUTO_FREE struct worker *pool = calloc(MAX(workers, 1), sizeof(*pool));
	unsigned started = 1;
	for (; pool && started < workers; started++) {
		pool[started] = (struct worker){ .work = work, .arg = arg, .index = started };
		if (pthread_create(&pool[started].thread, NULL, start_worker, &pool[started]))
			break;
	}
	work(arg, 0);
	while (--started)
		pthread_join(pool[started].thread, NULL);
}

struct loop {
	pool_step *produce, *consume;
	void *arg;
	size_t count;
	pthread_mutex_t mutex;
	pthread_cond_t turn_changed;
	size_t claimed, consumed;
	struct unspool_error *err;
};

static bool claim(struct loop *loop, size_t *item)
{
	LOCK_SCOPE(&loop->mutex);
	*item = loop->claimed++;
	return !loop->err && *item < loop->count;
}

static bool await_turn(struct loop *loop, size_t item)
{
	LOCK_SCOPE(&loop->mutex);
	while (!loop->err && loop->consumed != item)
		pthread_cond_wait(&loop->turn_changed, &loop->mutex);
	return !loop->err;
}

static void finish(struct loop *loop, struct unspool_error *err)
{
	LOCK_SCOPE(&loop->mutex);
	loop->consumed++;
	if (loop->err)
		error_free(err);
	else
		loop->err = err;
	pthread_cond_broadcast(&loop->turn_changed);
}

static void run_loop(void *arg, unsigned worker)
{
	struct loop *loop = arg;
	for (size_t item; claim(loop, &item);) {
		struct unspool_error *err = loop->produce(loop->arg, item, worker);
		if (!err && loop->consume && await_turn(loop, item))
			err = loop->consume(loop->arg, item, worker);
		finish(loop, err);
	}
}

struct unspool_error *pool_for_each(unsigned workers, size_t count, pool_step *produce,
				    pool_step *consume, void *arg)
{
	struct loop loop = { .produce = produce,
			     .consume = consume,
			     .arg = arg,
			     .count = count,
			     .mutex = PTHREAD_MUTEX_INITIALIZER,
			     .turn_changed = PTHREAD_COND_INITIALIZER };
	pool_run(MIN(workers, count), run_loop, &loop);
	return loop.err;
}
