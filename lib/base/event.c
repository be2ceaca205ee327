#include "base/event.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's fixed values. musl does not come with <linux/futex.h>. */
enum {
    PRIVATE_FUTEX_WAKE = 128 | 1,
    PRIVATE_FUTEX_WAIT_BITSET = 128 | 9,
    ANY_FUTEX_BITSET = -1
};

enum {
    NANOSECONDS_PER_SECOND = 1000000000
};

static int read_clock(const struct ck_ec_ops *ops, struct timespec *now)
{
    (void)ops;
    return clock_gettime(CLOCK_MONOTONIC, now);
}

/* Only the bitset form takes an absolute deadline. ck_ec calls again after an early return. */
static void futex_wait(const struct ck_ec_wait_state *state, const uint32_t *word,
                       uint32_t expected, const struct timespec *deadline)
{
    (void)state;
    const int callers_errno = errno;
    syscall(SYS_futex, word, PRIVATE_FUTEX_WAIT_BITSET, expected, deadline, NULL, ANY_FUTEX_BITSET);
    errno = callers_errno;
}

static void futex_wake(const struct ck_ec_ops *ops, const uint32_t *word)
{
    (void)ops;
    syscall(SYS_futex, word, PRIVATE_FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static const struct ck_ec_ops futex_ops = {.gettime = read_clock,
                                           .wait32 = futex_wait,
                                           .wake32 = futex_wake,
                                           .busy_loop_iter = 20,
                                           .initial_wait_ns = 250000};
static const struct ck_ec_mode any_producer = {.ops = &futex_ops, .single_producer = false};

void lmki_event_signal(event_count *event)
{
    ck_ec32_inc(event, &any_producer);
}

struct timespec lmki_event_deadline(int64_t timeout_ns)
{
    const struct timespec timeout = {timeout_ns / NANOSECONDS_PER_SECOND,
                                     timeout_ns % NANOSECONDS_PER_SECOND};
    struct timespec deadline = {0};
    ck_ec_deadline(&deadline, &any_producer, timeout_ns < 0 ? NULL : &timeout);
    return deadline;
}

bool lmki_deadline_has_passed(const struct timespec *deadline)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec != deadline->tv_sec ? now.tv_sec > deadline->tv_sec
                                          : now.tv_nsec >= deadline->tv_nsec;
}

/* ck_ec would sleep in growing steps, and the last of them overshoots the deadline. */
static int sleep_to_deadline(const struct ck_ec_wait_state *state, struct timespec *step_end)
{
    *step_end = *(const struct timespec *)state->data;
    return 0;
}

bool lmki_event_sleep(event_count *event, uint32_t ticket, const struct timespec *deadline)
{
    /* ck_ec does not look at the clock if there has been a signal, and signals may never stop. */
    struct timespec end = *deadline;
    return !lmki_deadline_has_passed(deadline) &&
           ck_ec32_wait_pred(event, &any_producer, ticket, sleep_to_deadline, &end, deadline) == 0;
}

typedef struct condition {
    bool (*ready)(void *subject);
    void *subject;
} condition;

static int condition_holds(const struct ck_ec_wait_state *state, struct timespec *deadline)
{
    /* After a second ck_ec would sleep for good, but a stalled signaller can be later than that. */
    if (deadline->tv_sec > state->now.tv_sec + 1)
        *deadline = (struct timespec){state->now.tv_sec + 1, state->now.tv_nsec};
    const condition *awaited = state->data;
    return awaited->ready(awaited->subject);
}

void lmki_event_sleep_until(event_count *event, uint32_t ticket, bool (*ready)(void *subject),
                            void *subject)
{
    condition awaited = {ready, subject};
    ck_ec32_wait_pred(event, &any_producer, ticket, condition_holds, &awaited, NULL);
}
