// A recording from a pipe is read whole, whatever signals the program handles meanwhile.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "base/descriptor.h"
#include "base/text.h"
#include "unit.h"
#include "unspool.h"

#define RECORDING TESTS_DIR "/fixtures/lbr/perf.data"

struct feeder {
	pthread_t reader;
	int pipe;
};

static void do_nothing(UNUSED int number)
{
}

/** The reader waits for each piece, so the signals interrupt it. */
static void *feed_slowly(void *arg)
{
	const struct feeder *feeder = arg;
	AUTO_CLOSE int pipe = feeder->pipe, file = open(RECORDING, O_RDONLY);
	char piece[1024];
	for (ssize_t size; (size = read(file, piece, sizeof(piece))) > 0;) {
		usleep(1000);
		pthread_kill(feeder->reader, SIGUSR1);
		usleep(1000);
		write_all(pipe, piece, size);
	}
	return NULL;
}

static size_t count_samples(const char *path)
{
	struct unspool_reader *reader;
	assert_ok(unspool_reader_open(path, NULL, &reader));
	assert_null(unspool_reader_damage(reader));
	size_t count = 0;
	for (const struct unspool_sample *sample;
	     !unspool_reader_next_sample(reader, &sample) && sample;)
		count++;
	unspool_reader_close(reader);
	return count;
}

static void a_handled_signal_does_not_end_the_read(UNUSED void **state)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing }, NULL); // no SA_RESTART
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	struct feeder feeder = { pthread_self(), ends[1] };
	pthread_t thread;
	assert_int_equal(pthread_create(&thread, NULL, feed_slowly, &feeder), 0);
	AUTO_FREE char *path = text_format("/dev/fd/%d", ends[0]);
	size_t count = count_samples(path);
	pthread_join(thread, NULL);
	close(ends[0]);
	assert_true(count > 10);
	assert_int_equal(count, count_samples(RECORDING));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_handled_signal_does_not_end_the_read) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
