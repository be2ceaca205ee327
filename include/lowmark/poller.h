/*
 * A poller reads a log and hands each batch to its listeners, each of which is a cursor in its
 * set. Nothing that a listener returns stops it or holds the others back. It can also prune the
 * log. clock.h says how it is driven.
 *
 * Threads: any call may come from any thread, except lmk_poller_destroy. Callbacks run with no
 * lock held.
 */
#ifndef LOWMARK_POLLER_H
#define LOWMARK_POLLER_H

#include <lowmark/clock.h>
#include <lowmark/listener.h>
#include <lowmark/log.h>

LMK_BEGIN_DECLS

/* One reader of one log. */
typedef struct lmk_poller lmk_poller;

/* Zero in any field but size is its default. No time may be negative. */
typedef struct lmk_poller_options {
    size_t size;          /* sizeof(lmk_poller_options) */
    const lmk_pos *start; /* the first row to read; default: the log's head */
    int64_t interval_ns;  /* between polls, unless there is a backlog; default 3 s */
    size_t batch_rows;    /* default 2000; at most LMK_ROWS_MAX */
    /*
     * Prune rows of this age, on the store's clock, that this poller has read. At least ten poll
     * intervals; default: never prune.
     */
    int64_t retention_ns;
    /* Default: a day. The first run falls at random within this or ten minutes, if that is less. */
    int64_t prune_interval_ns;
    size_t prune_rows; /* in one step; default 1000; at most LMK_ROWS_MAX */
    void *context;     /* for the callbacks below, each of which may be NULL */
    /* Asked before each chunk; false ends that run. Lets only a leader prune. */
    bool (*may_prune)(void *context);
    /* Told of each failure: of a read, a prune or a listener. */
    void (*report)(void *context, lmk_status status, const char *message);
    /* The wake hook of clock.h. */
    void (*wake)(void *context);
} lmk_poller_options;

/* How far a poller has come. */
typedef struct lmk_poller_stats {
    size_t size;      /* sizeof(lmk_poller_stats), set by the caller */
    lmk_pos position; /* every healthy listener has had all before it: a start for next time */
    lmk_pos head;     /* the log's, when it was last read */
    /*
     * The time of the last step that read up to the head, or -1. No healthy listener has missed a
     * change committed before it.
     */
    int64_t caught_up_at;
} lmk_poller_stats;

/*
 * Makes a poller on a log that must outlive it. options may be NULL. Without a start it reads the
 * head now, and gives the log's error if that fails. LMK_INVALID, LMK_LIMIT or LMK_NO_MEMORY.
 */
LMK_API lmk_status lmk_poller_create(const lmk_log *log, const lmk_poller_options *options,
                                     lmk_poller **poller, lmk_error *error);

/*
 * Closes every listener, and frees the poller. No other call on it or its listeners may overlap
 * this one, other than from a release callback: stop it and join its thread first.
 */
LMK_API void lmk_poller_destroy(lmk_poller *poller);

/*
 * Adds a healthy listener at the poller's position; it misses a batch that was already fetched.
 * The position moves even with no listener, so add those that need `start` before the first step.
 * *listener is set before any callback. After LMK_INVALID or LMK_NO_MEMORY, nothing is called.
 */
LMK_API lmk_status lmk_poller_listen(lmk_poller *poller, const lmk_listener_options *options,
                                     lmk_listener **listener);

/*
 * Does what is due: at most one batch, one reset for each listener and one chunk of pruning. *next
 * is now while there is a backlog. Failures on the way are reported and retried, and still give
 * LMK_OK. LMK_BUSY during another step or a run; LMK_INVALID for a negative time.
 */
LMK_API lmk_status lmk_poller_step(lmk_poller *poller, int64_t now, int64_t *next);

/* Steps and sleeps until lmk_poller_stop, then gives LMK_OK. LMK_BUSY as for a step. */
LMK_API lmk_status lmk_poller_run(lmk_poller *poller);

/* Makes lmk_poller_run return after its current step, and at once from then on. Does not wait. */
LMK_API void lmk_poller_stop(lmk_poller *poller);

/* Makes a poll due at once: for when the log is known to have grown. Calls the wake hook. */
LMK_API void lmk_poller_wake(lmk_poller *poller);

/* Fills *stats. LMK_INVALID if stats->size is below this first layout's. */
LMK_API lmk_status lmk_poller_get_stats(lmk_poller *poller, lmk_poller_stats *stats);

LMK_END_DECLS
#endif
