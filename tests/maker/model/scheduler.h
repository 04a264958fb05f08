// Shares the CPUs among the threads.
#ifndef MAKER_SCHEDULER_H
#define MAKER_SCHEDULER_H

#include "machine.h"

// Replays the whole log.
void scheduler_run(struct machine *machine);

#endif
