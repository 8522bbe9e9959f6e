/* A mutex that knows its owner, so that a function can assert that its caller holds it. */
#ifndef LM_BASE_MUTEX_H
#define LM_BASE_MUTEX_H

#include "base/assert.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    pthread_mutex_t mutex;
    _Atomic pthread_t owner; /* 0 while it is free. */
} lm_mutex;

static inline bool lm_holds(const lm_mutex *mutex) {
    return atomic_load_explicit(&mutex->owner, memory_order_relaxed) == pthread_self();
}

#define lm_assert_held(mutex) lm_assert(lm_holds(mutex))
#define lm_assert_not_held(mutex) lm_assert(!lm_holds(mutex))

static inline void lm_mutex_init(lm_mutex *mutex) {
    pthread_mutex_init(&mutex->mutex, NULL);
    atomic_init(&mutex->owner, 0);
}

static inline void lm_mutex_destroy(lm_mutex *mutex) {
    pthread_mutex_destroy(&mutex->mutex);
}

static inline void lm_lock(lm_mutex *mutex) {
    lm_assert_not_held(mutex);
    pthread_mutex_lock(&mutex->mutex);
    atomic_store_explicit(&mutex->owner, pthread_self(), memory_order_relaxed);
}

static inline bool lm_try_lock(lm_mutex *mutex) {
    if (pthread_mutex_trylock(&mutex->mutex) != 0) return false;
    atomic_store_explicit(&mutex->owner, pthread_self(), memory_order_relaxed);
    return true;
}

static inline void lm_unlock(lm_mutex *mutex) {
    lm_assert_held(mutex);
    atomic_store_explicit(&mutex->owner, 0, memory_order_relaxed);
    pthread_mutex_unlock(&mutex->mutex);
}

/* Lets go of the mutex while it waits. */
static inline void lm_wait(pthread_cond_t *condition, lm_mutex *mutex) {
    lm_assert_held(mutex);
    atomic_store_explicit(&mutex->owner, 0, memory_order_relaxed);
    pthread_cond_wait(condition, &mutex->mutex);
    atomic_store_explicit(&mutex->owner, pthread_self(), memory_order_relaxed);
}

/* The same, at most until a time of the monotonic clock, in microseconds. */
static inline void lm_wait_until(pthread_cond_t *condition, lm_mutex *mutex, int64_t deadline) {
    const struct timespec until = {deadline / 1000000, deadline % 1000000 * 1000};
    lm_assert_held(mutex);
    atomic_store_explicit(&mutex->owner, 0, memory_order_relaxed);
    pthread_cond_clockwait(condition, &mutex->mutex, CLOCK_MONOTONIC, &until);
    atomic_store_explicit(&mutex->owner, pthread_self(), memory_order_relaxed);
}

#endif
