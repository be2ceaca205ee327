/* What a poller and a session share: step, run, stop and wake, their timers, and their reports. */
#ifndef LOWMARK_DRIVER_DRIVER_H
#define LOWMARK_DRIVER_DRIVER_H

#include <lowmark/clock.h>
#include <lowmark/status.h>
#include <pthread.h>
#include <stdbool.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

struct driver {
    /* One step of the owner's. Gives the time of the next. */
    int64_t (*work)(struct driver *driver, int64_t now, bool woken);
    void *context;
    void (*wake)(void *context);
    void (*report)(void *context, lmk_status status, const char *message);

    /* The owner's lock too. Never held across a callback or a call to a store. */
    pthread_mutex_t lock;
    pthread_cond_t alarm;
    bool stepping, woken, stopped;
    bool running; /* only a run steps meanwhile, so a step may read this without the lock */
};

/* The caller sets the callbacks. */
void lmki_driver_init(struct driver *driver);
void lmki_driver_destroy(struct driver *driver);
lmk_status lmki_driver_step(struct driver *driver, int64_t now, int64_t *next);
lmk_status lmki_driver_run(struct driver *driver);
void lmki_driver_stop(struct driver *driver);
/* Called with the lock held. Touches nothing after the unlock, when a step may free the owner. */
void lmki_driver_unlock_and_wake(struct driver *driver);
/* Reports "subject: action: message". */
void lmki_driver_report(const struct driver *driver, lmk_status status, const char *subject,
                        const char *action, const lmk_error *error);

static inline int64_t earliest(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t time_after(int64_t time, int64_t delay)
{
    return time > LMK_NEVER - delay ? LMK_NEVER : time + delay;
}

/* The delay before a retry, given the one before it or 0. */
static inline int64_t next_backoff(int64_t previous, int64_t limit)
{
    return earliest(previous ? time_after(previous, previous) : 100 * MILLISECOND, limit);
}

#endif
