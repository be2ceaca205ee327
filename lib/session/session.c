/*
 * Posted events only push a three-state machine, so repeated, missing and reordered ones still come
 * out as a proper sequence. The leases' own successes and failures are posted in the same way,
 * which corrects a stale event at the next round.
 */
#include "session/session.h"

#include "base/allocator.h"
#include "base/sized.h"
#include "store/store.h"

#include <stdalign.h>

#define DEFAULT_TIMEOUT (30 * SECOND)

enum {
    ROUNDS_PER_TIMEOUT = 15
};

/* With the lock held. */
static void post(lmk_session *session, lmk_session_event event)
{
    session->mishaps.disconnections +=
        event == LMK_SESSION_CONNECTION_LOST || event == LMK_SESSION_LOST;
    session->mishaps.lost_sessions += event == LMK_SESSION_LOST;
    if (event == LMK_SESSION_RECORD_CHANGED)
        session->recheck_wanted = true;
    else
        event_queue_push(&session->events, event);
}

/* Serves the leases, and posts what their calls show. Gives the time when they next need it. */
static int64_t serve_leases(lmk_session *session, bool all)
{
    pthread_mutex_lock(&session->driver.lock);
    const uint64_t disconnections = session->mishaps.disconnections;
    all |= session->recheck_wanted || session->now >= session->round_at;
    session->recheck_wanted = false;
    pthread_mutex_unlock(&session->driver.lock);
    if (all)
        session->round_at = time_after(session->now, session->period);

    const struct tally tally = lmki_leases_serve(session, all);

    pthread_mutex_lock(&session->driver.lock);
    /* Either way, a loss posted meanwhile is newer than what the calls showed. */
    if (disconnections == session->mishaps.disconnections) {
        if (session->phase == PHASE_CONNECTED && tally.any_failed && !tally.any_in_touch)
            post(session, LMK_SESSION_CONNECTION_LOST);
        if (session->phase != PHASE_CONNECTED && tally.any_answered &&
            event_queue_is_empty(&session->events))
            post(session, LMK_SESSION_RECONNECTED);
    }
    pthread_mutex_unlock(&session->driver.lock);
    return tally.next;
}

static int64_t announce(lmk_session *session, lmk_session_event event, enum phase phase)
{
    session->phase = phase;
    session->expires_at =
        phase == PHASE_DISCONNECTED ? time_after(session->now, session->grace) : LMK_NEVER;
    if (session->on_event)
        session->on_event(session->driver.context, event);
    return serve_leases(session, phase == PHASE_CONNECTED);
}

static int64_t handle(lmk_session *session, lmk_session_event event)
{
    const enum phase was = session->phase;
    if (event == LMK_SESSION_CONNECTION_LOST && was == PHASE_CONNECTED)
        return announce(session, event, PHASE_DISCONNECTED);
    if (event == LMK_SESSION_LOST && was != PHASE_EXPIRED) {
        if (was == PHASE_CONNECTED)
            announce(session, LMK_SESSION_CONNECTION_LOST, PHASE_DISCONNECTED);
        return announce(session, event, PHASE_EXPIRED);
    }
    const bool is_back = event == LMK_SESSION_RECONNECTED || event == LMK_SESSION_REESTABLISHED;
    /* No news; but a return may follow an outage that we never heard of. */
    if (!is_back || was == PHASE_CONNECTED)
        return serve_leases(session, is_back);
    const int64_t next = announce(session, LMK_SESSION_RECONNECTED, PHASE_CONNECTED);
    return was == PHASE_EXPIRED ? announce(session, LMK_SESSION_REESTABLISHED, PHASE_CONNECTED)
                                : next;
}

static int64_t work(struct driver *driver, int64_t now, bool woken)
{
    (void)woken;
    lmk_session *session = (lmk_session *)driver;
    session->now = now;

    pthread_mutex_lock(&driver->lock);
    if (session->phase == PHASE_DISCONNECTED && now >= session->expires_at &&
        event_queue_is_empty(&session->events))
        post(session, LMK_SESSION_LOST);
    lmk_session_event event;
    const bool has_event = event_queue_pop(&session->events, &event);
    pthread_mutex_unlock(&driver->lock);

    const int64_t next = has_event ? handle(session, event) : serve_leases(session, false);

    pthread_mutex_lock(&driver->lock);
    const bool is_idle = event_queue_is_empty(&session->events);
    pthread_mutex_unlock(&driver->lock);
    return is_idle ? earliest(next, session->expires_at) : now;
}

lmk_status lmk_session_create(const lmk_store *store, const lmk_session_options *options,
                              lmk_session **session)
{
    lmk_session_options ours = {0};
    if (!lmki_is_store(store) || !session ||
        (options &&
         !sized_read(&ours, sizeof ours, options, SIZE_THROUGH(lmk_session_options, wake))))
        return LMK_INVALID;
    const int64_t timeout = ours.timeout_ns ? ours.timeout_ns : DEFAULT_TIMEOUT;
    if (timeout < MILLISECOND)
        return LMK_INVALID;
    if (timeout > LMK_TTL_MAX)
        return LMK_LIMIT;

    lmk_session *made = lmki_allocate(sizeof *made, alignof(lmk_session));
    if (!made)
        return LMK_NO_MEMORY;
    *made = (lmk_session){
        .driver = {.work = work, .context = ours.context, .wake = ours.wake, .report = ours.report},
        .store = store,
        .on_event = ours.on_event,
        .timeout = timeout,
        .period = timeout / ROUNDS_PER_TIMEOUT,
        .grace = timeout * 5 / 6,
        .expires_at = LMK_NEVER,
    };
    lmki_driver_init(&made->driver);
    event_queue_init(&made->events);
    *session = made;
    return LMK_OK;
}

void lmk_session_destroy(lmk_session *session)
{
    if (!session)
        return;
    /* Closing is the last step: one from a callback would free the leases under it. */
    session->closing = session->driver.stepping = true;
    lmki_leases_close(session);
    lmki_driver_destroy(&session->driver);
    lmki_deallocate(session, sizeof *session, alignof(lmk_session));
}

lmk_status lmk_session_notify(lmk_session *session, lmk_session_event event)
{
    if (!session || event < LMK_SESSION_CONNECTION_LOST || event > LMK_SESSION_RECORD_CHANGED)
        return LMK_INVALID;
    pthread_mutex_lock(&session->driver.lock);
    post(session, event);
    lmki_driver_unlock_and_wake(&session->driver);
    return LMK_OK;
}

lmk_status lmk_session_step(lmk_session *session, int64_t now, int64_t *next)
{
    return session ? lmki_driver_step(&session->driver, now, next) : LMK_INVALID;
}

lmk_status lmk_session_run(lmk_session *session)
{
    return session ? lmki_driver_run(&session->driver) : LMK_INVALID;
}

void lmk_session_stop(lmk_session *session)
{
    if (session)
        lmki_driver_stop(&session->driver);
}
