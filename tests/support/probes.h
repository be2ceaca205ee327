/* Counting the library's probes, and parking a thread at one. */
#ifndef LOWMARK_TESTS_PROBES_H
#define LOWMARK_TESTS_PROBES_H

#include "base/probe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroes the calling thread's counts. */
void probes_reset(void);

/* How often the calling thread has passed the point since then. */
uint64_t probes_passed(probe point);

/*
 * Calls the listener at each point that the calling thread passes, until the next probes_reset. It
 * does not hear of the points that its own calls pass.
 */
void probes_listen(void (*listener)(void *context, probe point), void *context);

/* A thread that can be stopped inside a library call. */
typedef struct actor {
    pthread_t thread;
    void (*script)(void *argument);
    void *argument;
    probe stop_at;
    uint32_t passes_left;
    _Atomic bool parked, finished;
} actor;

/*
 * Runs the script on a new thread, until it reaches the point after passing it `passes` times.
 * Returns once it has parked there (true) or finished (false). PROBE_COUNT is never reached.
 */
bool actor_start(actor *self, void (*script)(void *argument), void *argument, probe point,
                 uint32_t passes);

/* Runs the script on a new thread that never parks, and returns at once. */
void actor_launch(actor *self, void (*script)(void *argument), void *argument);

/* Lets a parked actor go on to another point, in the same way. */
bool actor_continue(actor *self, probe point, uint32_t passes);

/* Lets it go on for good, without waiting for it. */
void actor_release(actor *self);

/* Releases it, and waits for its end. */
void actor_join(actor *self);

#endif
