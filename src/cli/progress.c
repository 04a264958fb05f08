#include "cli/progress.h"

#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli/signals.h"

#define TICK_NS 100000000
#define QUIET_TICKS 3 // short work shows no bar
#define BAR_COLUMNS 30

struct progress {
	const struct session *session;
	pthread_t thread;
	sem_t stop;
};

static double seconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/** False once the bar is to stop. */
static bool wait_for_tick(struct progress *progress)
{
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + TICK_NS) / NS_PER_SECOND;
	until.tv_nsec = (until.tv_nsec + TICK_NS) % NS_PER_SECOND;
	return sem_timedwait(&progress->stop, &until) != 0;
}

static void draw(double share, double megabytes, double seconds)
{
	char bar[BAR_COLUMNS];
	memset(bar, '-', sizeof(bar));
	memset(bar, '#', (size_t)(share * BAR_COLUMNS));
	fprintf(stderr, "\r[%.*s] %3.0f%% of %.1f MB, %.1f MB/s\033[K", BAR_COLUMNS, bar,
		share * 100, megabytes, share * megabytes / seconds);
}

static void *follow(void *arg)
{
	struct progress *progress = arg;
	double start = seconds_now();
	uint64_t last_done = 0;
	bool drawn = false;
	for (unsigned tick = 1; wait_for_tick(progress); tick++) {
		uint64_t done = progress->session->bytes_done;
		uint64_t total = progress->session->bytes_total;
		// Work that stands still is waiting for a pager, whose screen must be left alone.
		if (tick > QUIET_TICKS && total && done != last_done) {
			if (!drawn)
				signals_guard_line(true);
			draw(MIN(1.0, (double)done / total),
			     progress->session->recording->file_size / 1e6, seconds_now() - start);
			drawn = true;
		}
		last_done = done;
	}
	if (drawn) {
		fputs("\r\033[K", stderr);
		signals_guard_line(false);
	}
	return NULL;
}

struct progress *progress_start(const struct session *session)
{
	if (!isatty(STDERR_FILENO))
		return NULL;
	AUTO_FREE struct progress *progress = calloc(1, sizeof(*progress));
	if (!progress)
		return NULL;
	progress->session = session;
	sem_init(&progress->stop, 0, 0);
	sigset_t usual = signals_hold(); // the new thread keeps holding them
	int refused = pthread_create(&progress->thread, NULL, follow, progress);
	signals_release(&usual);
	return refused ? NULL : take(progress);
}

void progress_stop(struct progress *progress)
{
	if (!progress)
		return;
	sem_post(&progress->stop);
	pthread_join(progress->thread, NULL);
	sem_destroy(&progress->stop);
	free(progress);
}
