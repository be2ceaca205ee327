/*
 * A session is one node's contact with a store. It keeps that node's leases (lease.h), and tells
 * it when contact is lost and regained. clock.h says how it is driven.
 *
 * Events come from the leases' own calls to the store, and from whoever knows better, such as a
 * ZooKeeper watcher. They are handled one at a time: on_event is told, and the leases are brought
 * up to date, before the next begins. Whatever is posted, in whatever order, on_event sees only
 * these two sequences, or the start of one:
 *
 *     CONNECTION_LOST, RECONNECTED
 *     CONNECTION_LOST, LOST, RECONNECTED, REESTABLISHED
 *
 * Threads: any call may come from any thread, except lmk_session_destroy. Callbacks run with no
 * lock held, and may make any call but that one. A slow callback or store delays the others, but
 * never extends a lease. A session is of no use to a forked child.
 */
#ifndef LOWMARK_SESSION_H
#define LOWMARK_SESSION_H

#include <lowmark/clock.h>
#include <lowmark/store.h>

LMK_BEGIN_DECLS

/* One node's contact with a store. */
typedef struct lmk_session lmk_session;

/* What happened to that contact. */
typedef enum lmk_session_event {
    /* The store fails every lease's calls. Held leases are suspect. */
    LMK_SESSION_CONNECTION_LOST = 1,
    /* That has lasted 5/6 of the timeout, or the store ended the session. Held leases are lost. */
    LMK_SESSION_LOST = 2,
    /* The store answers again. Every lease is rechecked. */
    LMK_SESSION_RECONNECTED = 3,
    /* Follows that if the session was lost. Every lease is rechecked. */
    LMK_SESSION_REESTABLISHED = 4,
    /* Only for posting: a lease's record may have changed. Every lease is rechecked. */
    LMK_SESSION_RECORD_CHANGED = 5
} lmk_session_event;

/* Zero in any field but size is its default. */
typedef struct lmk_session_options {
    size_t size; /* sizeof(lmk_session_options) */
    /*
     * How long a lease's record outlives its last renewal: from 1 ms to LMK_TTL_MAX; default 30 s.
     * Every lease is renewed or tried for each 1/15 of it. A failed call is retried after 100 ms,
     * doubling up to that period.
     */
    int64_t timeout_ns;
    void *context; /* for the callbacks below, each of which may be NULL */
    void (*on_event)(void *context, lmk_session_event event);
    /* Told of each call that the store failed. */
    void (*report)(void *context, lmk_status status, const char *message);
    /* The wake hook of clock.h. */
    void (*wake)(void *context);
} lmk_session_options;

/*
 * Makes a session, taken to be connected, on a store that must outlive it. Do not give it a store
 * that joins your own transactions. options may be NULL. LMK_INVALID, LMK_LIMIT or LMK_NO_MEMORY.
 */
LMK_API lmk_status lmk_session_create(const lmk_store *store, const lmk_session_options *options,
                                      lmk_session **session);

/*
 * Closes every lease, running its last callbacks and trying once to delete its record, and frees
 * the session. No other call on it or its leases may overlap this one, other than from those
 * callbacks: stop it and join its thread first.
 */
LMK_API void lmk_session_destroy(lmk_session *session);

/*
 * Posts an event and calls the wake hook; it never waits for a step. By the time it returns, held
 * leases read as suspect or lost if the event says so. Repeats are merged, and a long backlog is
 * shortened to its worst loss and its last event. LMK_INVALID for no such event.
 */
LMK_API lmk_status lmk_session_notify(lmk_session *session, lmk_session_event event);

/*
 * Handles at most one posted event, and the leases that are due. Store errors are reported and
 * retried, and still give LMK_OK. LMK_BUSY during another step or a run; LMK_INVALID for a
 * negative time. Leases are counted from now, so it must not be ahead of the clock.
 */
LMK_API lmk_status lmk_session_step(lmk_session *session, int64_t now, int64_t *next);

/* Steps and sleeps until lmk_session_stop, then gives LMK_OK. LMK_BUSY as for a step. */
LMK_API lmk_status lmk_session_run(lmk_session *session);

/* Makes lmk_session_run return after its current step, and at once from then on. Does not wait. */
LMK_API void lmk_session_stop(lmk_session *session);

LMK_END_DECLS
#endif
