/*
 * Lets the threads that share a handle use it one at a time, in order of arrival. With a plain
 * mutex, a thread that calls in a loop could make another miss its deadline.
 */
#ifndef LOWMARK_BACKEND_POSTGRES_TURNS_H
#define LOWMARK_BACKEND_POSTGRES_TURNS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <time.h>

/* A thread's place in the queue, on its own stack. */
struct turn {
    TAILQ_ENTRY(turn) entry;
    pthread_cond_t reached_front;
};

/* The first in the queue has the handle. */
struct turns {
    pthread_mutex_t mutex;
    TAILQ_HEAD(, turn) queue;
};

static inline void turns_init(struct turns *turns)
{
    pthread_mutex_init(&turns->mutex, NULL);
    TAILQ_INIT(&turns->queue);
}

static inline void turns_destroy(struct turns *turns)
{
    pthread_mutex_destroy(&turns->mutex);
}

/* False if the deadline, on CLOCK_MONOTONIC, comes first. Call turns_leave in either case. */
static inline bool turns_wait(struct turns *turns, struct turn *turn, int64_t deadline)
{
    const struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    pthread_cond_init(&turn->reached_front, NULL);
    pthread_mutex_lock(&turns->mutex);
    TAILQ_INSERT_TAIL(&turns->queue, turn, entry);
    for (int failed = 0; TAILQ_FIRST(&turns->queue) != turn && !failed;)
        failed =
            pthread_cond_clockwait(&turn->reached_front, &turns->mutex, CLOCK_MONOTONIC, &until);
    const bool is_first = TAILQ_FIRST(&turns->queue) == turn;
    pthread_mutex_unlock(&turns->mutex);
    return is_first;
}

static inline void turns_leave(struct turns *turns, struct turn *turn)
{
    pthread_mutex_lock(&turns->mutex);
    TAILQ_REMOVE(&turns->queue, turn, entry);
    if (!TAILQ_EMPTY(&turns->queue))
        pthread_cond_signal(&TAILQ_FIRST(&turns->queue)->reached_front);
    pthread_mutex_unlock(&turns->mutex);
    pthread_cond_destroy(&turn->reached_front);
}

#endif
