/*
 * Time, and how a poller or a session is driven. Neither starts a thread.
 *
 * From an event loop, call its step function with the current time. That does one bounded piece of
 * work, runs callbacks on the calling thread, and says when to call it next. When work arrives
 * sooner, the wake hook in its options is called, on whichever thread brought the work: it should
 * only make the loop step soon, say by writing to an eventfd. Stepping early does no harm.
 *
 * Or give a thread to its run function, which steps and sleeps by lmk_now until it is stopped.
 *
 * Times are nanoseconds from 0 up, on one clock that never goes back. It need not be lmk_now
 * unless run is used, so a test can supply its own.
 *
 * A NULL poller, listener, session or lease, or a NULL output such as a step's next, gives
 * LMK_INVALID; a call that returns nothing does nothing.
 */
#ifndef LOWMARK_CLOCK_H
#define LOWMARK_CLOCK_H

#include <lowmark/export.h>
#include <stdint.h>

LMK_BEGIN_DECLS

/* As the time of the next step: nothing is due until a wake. */
#define LMK_NEVER INT64_MAX

/* The time on CLOCK_MONOTONIC. */
LMK_API int64_t lmk_now(void);

LMK_END_DECLS
#endif
