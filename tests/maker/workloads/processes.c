// Starts threads, and copies of itself in each way that Linux has. A copy has an argument.
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static char *copy[] = { NULL, "copy", NULL };

KEEP static void *worker(void *result)
{
	for (int i = 0; i < 100; i++)
		descend(i % 10);
	return result;
}

KEEP static void case_threads(void)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

KEEP static pid_t fork_below(int depth)
{
	pid_t child = depth ? fork_below(depth - 1) : fork();
	spin(50);
	return child;
}

// The child returns through frames that only its parent was seen to enter.
KEEP static void case_fork(void)
{
	if (!fork_below(3)) {
		worker(NULL);
		_exit(0);
	}
	wait(NULL);
	sink = 0;
}

KEEP static void case_vfork(void)
{
	if (!vfork()) {
		execv(copy[0], copy);
		_exit(1);
	}
	wait(NULL);
	sink = 0;
}

KEEP static void case_spawn(void)
{
	pid_t child;
	posix_spawn(&child, copy[0], NULL, NULL, copy, environ);
	wait(NULL);
}

KEEP static void case_exec(void)
{
	execv("/no/such/program", copy);
	descend(5);
	execv(copy[0], copy);
	sink = 0;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return worker(NULL) != NULL;
	copy[0] = argv[0];
	case_threads();
	case_fork();
	case_vfork();
	case_spawn();
	case_exec();
	return 1;
}
