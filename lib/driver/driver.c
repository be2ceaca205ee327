#include "driver/driver.h"

#include "base/clock.h"
#include <stdio.h>

int64_t lmk_now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* With these attributes, neither glibc's nor musl's initialisers can fail. */
void lmki_driver_init(struct driver *driver)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&driver->alarm, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&driver->lock, NULL);
}

void lmki_driver_destroy(struct driver *driver)
{
    pthread_cond_destroy(&driver->alarm);
    pthread_mutex_destroy(&driver->lock);
}

/* A step from outside a run would take the run's wake, and leave it asleep with work due. */
static lmk_status step(struct driver *driver, bool by_run, int64_t now, int64_t *next)
{
    pthread_mutex_lock(&driver->lock);
    if (driver->stepping || driver->running != by_run) {
        pthread_mutex_unlock(&driver->lock);
        return LMK_BUSY;
    }
    const bool woken = driver->woken;
    driver->stepping = true;
    driver->woken = false;
    pthread_mutex_unlock(&driver->lock);

    const int64_t due = driver->work(driver, now, woken);

    pthread_mutex_lock(&driver->lock);
    driver->stepping = false;
    *next = driver->woken || due < now ? now : due;
    pthread_mutex_unlock(&driver->lock);
    return LMK_OK;
}

lmk_status lmki_driver_step(struct driver *driver, int64_t now, int64_t *next)
{
    return now < 0 || !next ? LMK_INVALID : step(driver, false, now, next);
}

/* False once stopped. */
static bool sleep_until(struct driver *driver, int64_t time)
{
    const struct timespec until = {.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
    pthread_mutex_lock(&driver->lock);
    while (!driver->stopped && !driver->woken && lmk_now() < time)
        pthread_cond_timedwait(&driver->alarm, &driver->lock, &until);
    const bool stopped = driver->stopped;
    pthread_mutex_unlock(&driver->lock);
    return !stopped;
}

lmk_status lmki_driver_run(struct driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    const bool is_taken = driver->stepping || driver->running, stopped = driver->stopped;
    if (!is_taken && !stopped)
        driver->running = true;
    pthread_mutex_unlock(&driver->lock);
    if (is_taken || stopped)
        return stopped ? LMK_OK : LMK_BUSY;

    for (int64_t next = 0; sleep_until(driver, next);)
        step(driver, true, lmk_now(), &next);

    pthread_mutex_lock(&driver->lock);
    driver->running = false;
    pthread_mutex_unlock(&driver->lock);
    return LMK_OK;
}

void lmki_driver_stop(struct driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    driver->stopped = true;
    pthread_cond_broadcast(&driver->alarm);
    pthread_mutex_unlock(&driver->lock);
}

void lmki_driver_unlock_and_wake(struct driver *driver)
{
    void (*const wake)(void *) = driver->wake;
    void *const context = driver->context;
    driver->woken = true;
    pthread_cond_broadcast(&driver->alarm);
    pthread_mutex_unlock(&driver->lock);
    if (wake)
        wake(context);
}

void lmki_driver_report(const struct driver *driver, lmk_status status, const char *subject,
                        const char *action, const lmk_error *error)
{
    if (!driver->report)
        return;
    char message[sizeof error->message + 128];
    snprintf(message, sizeof message, "%s: %s: %.*s", subject, action,
             (int)sizeof error->message - 1,
             error->message[0] ? error->message : lmk_status_text(status));
    driver->report(driver->context, status, message);
}
