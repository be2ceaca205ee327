/* What a session and its leases know of each other. */
#ifndef LOWMARK_SESSION_SESSION_H
#define LOWMARK_SESSION_SESSION_H

#include "driver/driver.h"
#include "session/event_queue.h"

#include <lowmark/lease.h>

/* How many losses have been posted. A lease notes them before each write, and compares later. */
struct mishaps {
    uint64_t disconnections, lost_sessions;
};

enum phase {
    PHASE_CONNECTED,
    PHASE_DISCONNECTED,
    PHASE_EXPIRED
};

struct lmk_session {
    struct driver driver; /* first, so that its address is the session's */
    const lmk_store *store;
    void (*on_event)(void *context, lmk_session_event event);
    int64_t timeout;
    int64_t period; /* between rounds, each of which rechecks every lease */
    int64_t grace;  /* how long to believe in a lease, or the session, without an answer */
    bool closing;

    /* Under the driver's lock. */
    struct event_queue events;
    struct mishaps mishaps;
    bool recheck_wanted;
    lmk_lease *leases; /* anyone may push; only the stepping thread unlinks */

    /* The stepping thread's. */
    enum phase phase;
    int64_t now, round_at, expires_at;
};

/* What one pass over the leases found. */
struct tally {
    bool any_answered, any_failed; /* in this pass */
    bool any_in_touch;             /* some lease's latest call succeeded, now or earlier */
    int64_t next;                  /* when a lease next needs a step */
};

/* Tells of losses, calls the store for each lease that is due, or for all, and frees the dead. */
struct tally lmki_leases_serve(lmk_session *session, bool all);

/* Ends and frees them all. */
void lmki_leases_close(lmk_session *session);

#endif
