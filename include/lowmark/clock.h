/*
 * Time, and the rules that pollers and sessions share. Neither starts a thread: you drive each in
 * one of two ways.
 *
 * 1. From an event loop, call its step function with the current time. A step does a bounded piece
 *    of work, runs callbacks on the calling thread, and tells you when to step next. If work
 *    arrives before then, the wake hook in its options is called on the thread that brought the
 *    work. The hook should only make the loop step soon, say by writing to an eventfd. Stepping
 *    early does no harm.
 * 2. Give a thread to its run function, which steps and sleeps by lmk_now until it is stopped.
 *
 * Times are nanoseconds from 0 up, on one clock that never goes back. Unless run is used, that need
 * not be lmk_now, so a test can supply its own.
 *
 * Callbacks have no deadline: a step waits for each as long as it takes. Every callback, and every
 * function of a store or log, must return. Leaving one by longjmp, an exception or pthread_exit is
 * undefined behaviour: catch the error inside it.
 *
 * A thread may be cancelled (in deferred mode) during any call. Cancellation is disabled while a
 * callback or a step is in progress. A run function is a cancellation point between its steps, and
 * leaves the poller or session ready to be run again or destroyed.
 *
 * A NULL poller, listener, session or lease, or a NULL output such as a step's next, gives
 * LMK_INVALID; a call that returns nothing does nothing.
 */
#ifndef LOWMARK_CLOCK_H
#define LOWMARK_CLOCK_H

#include <lowmark/export.h>
#include <stdint.h>

LMK_BEGIN_DECLS

/* As the time of the next step: nothing is due until the wake hook is called. */
#define LMK_NEVER INT64_MAX

/* Returns the time on CLOCK_MONOTONIC, in nanoseconds. Any thread may call it. */
LMK_API int64_t lmk_now(void);

LMK_END_DECLS
#endif
