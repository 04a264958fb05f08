// Scope-bound locking.
#pragma once

#include <pthread.h>

#include "base/util.h"

static inline void unlock_pointee(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/** Holds the mutex until the end of the enclosing scope. */
#define LOCK_SCOPE(mutex)                                                                          \
	UNUSED CLEANUP(unlock_pointee)                                                             \
	pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))
