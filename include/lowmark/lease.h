/*
 * A lease is the right to one key of a store, for as long as its session keeps renewing it. It
 * serves as a lock, as leadership and as a job's heartbeat.
 *
 * Put its fence in every commit that depends on it. A process can stall just after any check, so
 * only the store can refuse a holder that has been superseded. Each grant has a token of its own,
 * higher than all before it, which other systems can compare in the same way.
 *
 * The holder stops believing in a grant 5/6 of the session's timeout after it sent the last renewal
 * that succeeded; the store keeps the record for the whole timeout. So two holders overlap only if
 * the record is deleted from outside, the store's clock jumps ahead, or the holder's stands still,
 * as on a suspended machine. The fence holds even then.
 *
 * Threads: any call may come from any thread, and none waits for the store or a callback.
 */
#ifndef LOWMARK_LEASE_H
#define LOWMARK_LEASE_H

#include <lowmark/session.h>

LMK_BEGIN_DECLS

/* A lease's record is this many random bytes, which name the lease, and then its value. */
#define LMK_LEASE_ID_BYTES 16

/* A handle on one claim to a key, valid until it is closed or its session is destroyed. */
typedef struct lmk_lease lmk_lease;

/* Where a claim stands. */
typedef enum lmk_lease_state {
    LMK_LEASE_WAITING = 1, /* the store has yet to answer */
    LMK_LEASE_BUSY = 2,    /* another has the key; the lease keeps trying */
    LMK_LEASE_HELD = 3,
    LMK_LEASE_SUSPECT = 4, /* still held, but contact with the store is in doubt */
    LMK_LEASE_LOST = 5,    /* the grant is over, and its token will never be held again */
    LMK_LEASE_ENDED = 6    /* it has stopped trying, for good */
} lmk_lease_state;

/* A change of state. Later releases may append fields. */
typedef struct lmk_lease_notice {
    size_t size; /* sizeof(lmk_lease_notice) */
    lmk_lease_state state;
    /*
     * Lost: LMK_OK if resigned, LMK_TIMEOUT past the deadline, LMK_CHANGED if the record was gone
     * or replaced, LMK_INTERRUPTED with the session, LMK_REFUSED by is_wanted. Ended: LMK_OK, or
     * the store's error if the record was left to expire.
     */
    lmk_status why;
    uint64_t token;   /* held, suspect, lost: the grant's */
    lmk_bytes holder; /* busy: the other's value, valid during the callback */
} lmk_lease_notice;

/* Zero in any field but size is its default. */
typedef struct lmk_lease_options {
    size_t size;     /* sizeof(lmk_lease_options) */
    lmk_bytes value; /* for others to see, such as an address; copied */
    bool once;       /* end after the first grant, as a lock would; default: try again */
    void *context;   /* for the callbacks below, which run in a step and may be NULL */
    /*
     * Each grant begins with held and ends with exactly one lost, whatever the cause: clean up
     * there. Busy is told for each new holder. Ended is the last call: free the context there.
     */
    void (*on_change)(void *context, lmk_lease *lease, const lmk_lease_notice *notice);
    /* Asked before each try and renewal; false resigns the lease. Ties it to a job or its data. */
    bool (*is_wanted)(void *context);
} lmk_lease_options;

/*
 * Starts trying for the key, which is copied, from the session's next step. A record that this
 * lease did not write is never touched. options may be NULL. *lease is set before any callback.
 * LMK_INVALID, LMK_LIMIT, LMK_NO_MEMORY, or LMK_UNAVAILABLE if the system has no random bytes.
 */
LMK_API lmk_status lmk_lease_open(lmk_session *session, lmk_bytes key,
                                  const lmk_lease_options *options, lmk_lease **lease);

/*
 * The state at now, which must be the current time. It is right even when no step has run, so it
 * can be ahead of on_change. Ended for a NULL lease.
 */
LMK_API lmk_lease_state lmk_lease_get_state(lmk_lease *lease, int64_t now);

/*
 * If the lease is held or suspect at now, gives the check that makes a commit fail with LMK_CHANGED
 * once this grant's record is gone; else LMK_NOT_HELD. fence->expected is the token, and the key
 * lives as long as the handle. Take it once, before the work that it guards: a later one may belong
 * to a later grant.
 */
LMK_API lmk_status lmk_lease_fence(lmk_lease *lease, int64_t now, lmk_op *fence);

/*
 * Gives the lease up at once, and keeps the handle. The next step tells of the loss, then deletes
 * the record, retrying until that would have expired, then tells of the end. Repeating this is
 * harmless.
 */
LMK_API void lmk_lease_resign(lmk_lease *lease);

/* lmk_lease_resign, and gives up the handle. Callbacks still run, up to the end. */
LMK_API void lmk_lease_close(lmk_lease *lease);

LMK_END_DECLS
#endif
