// Scope-bound locking, and work that is done once.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

static inline void unlock_pointee(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/** Holds the mutex until the end of the enclosing scope. */
#define LOCK_SCOPE(mutex)                                                                          \
	UNUSED CLEANUP(unlock_pointee)                                                             \
	pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))

static inline pthread_mutex_t *lock_after_spinning(pthread_mutex_t *mutex)
{
	for (int tries = 0; tries < 256; tries++)
		if (!pthread_mutex_trylock(mutex))
			return mutex;
	pthread_mutex_lock(mutex);
	return mutex;
}

/** For a mutex that is taken often, and mostly held for less time than it takes to fall asleep. */
#define BRIEF_LOCK_SCOPE(mutex)                                                                    \
	UNUSED CLEANUP(unlock_pointee)                                                             \
	pthread_mutex_t *held_ = lock_after_spinning(mutex)

/**
 * For data that is loaded on first use and is then immutable. Tells one caller to load it, and
 * makes the others wait. That caller holds the mutex until it calls once_end().
 */
static inline bool once_begin(atomic_bool *done, pthread_mutex_t *mutex)
{
	if (likely(atomic_load_explicit(done, memory_order_acquire)))
		return false;
	pthread_mutex_lock(mutex);
	if (!atomic_load_explicit(done, memory_order_relaxed))
		return true;
	pthread_mutex_unlock(mutex);
	return false;
}

static inline void once_end(atomic_bool *done, pthread_mutex_t *mutex)
{
	atomic_store_explicit(done, true, memory_order_release);
	pthread_mutex_unlock(mutex);
}
