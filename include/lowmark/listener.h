/*
 * A listener keeps something, usually a cache, in step with a log. lmk_poller_listen makes one.
 *
 * It is given every row from the moment it joins, once and in order, or else it is reset: after
 * its own apply failed, at an unreadable row, and when pruning or a restore took its place in the
 * log. From such a fault until a reset succeeds it is unhealthy, and is given no rows. A failed
 * reset is retried after 100 ms, doubling up to the poll interval.
 *
 * A listener's callbacks run one at a time, with no lock held; apply and reset on the thread that
 * steps the poller. They may make any call but lmk_poller_destroy.
 *
 * Threads: any call may come from any thread.
 */
#ifndef LOWMARK_LISTENER_H
#define LOWMARK_LISTENER_H

#include <lowmark/log.h>

LMK_BEGIN_DECLS

/* A handle on a listener, valid until it is closed or its poller is destroyed. */
typedef struct lmk_listener lmk_listener;

/* Any status but LMK_OK is a failure, which is reported with whatever was written to *error. */
typedef struct lmk_listener_options {
    size_t size;      /* sizeof(lmk_listener_options) */
    const char *name; /* for reports, which give its first 63 bytes; copied; may be NULL */
    void *context;
    /* Required. One or more puts and deletes, valid until it returns. */
    lmk_status (*apply)(void *context, const lmk_row *rows, size_t count, lmk_error *error);
    /*
     * Required. Forget all that was learnt, or reload it from the store; rows that follow may then
     * repeat changes that the reload saw. why is LMK_FAILED after a failed apply, LMK_FORMAT for an
     * unreadable row, and LMK_BELOW_FLOOR for a lost place.
     */
    lmk_status (*reset)(void *context, lmk_status why, lmk_error *error);
    /* Called once, after removal, and last. May be NULL. */
    void (*release)(void *context);
} lmk_listener_options;

/*
 * For filling a cache safely; it takes no lock. 0 means that the listener is unhealthy or removed:
 * neither read nor fill the cache. Any other ticket changes before each apply and reset, and never
 * comes back. So take one before loading a value; then, under the lock that apply and reset use,
 * keep the value only if the ticket is still the same.
 */
LMK_API uint64_t lmk_listener_ticket(const lmk_listener *listener);

/*
 * Stops the listener; the handle stays valid, and repeating this is harmless. When it returns, no
 * callback is running, release has been called, and nothing will be called again. As it waits for
 * a callback on another thread, hold nothing that the callback may wait for: two callbacks on
 * different threads must not remove each other's listeners. From within the listener's own callback
 * it returns at once, and release follows when that callback returns.
 */
LMK_API void lmk_listener_remove(lmk_listener *listener);

/* lmk_listener_remove, and gives up the handle. */
LMK_API void lmk_listener_close(lmk_listener *listener);

LMK_END_DECLS
#endif
