#include "base/lock.h"

#include <ck_backoff.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Long pauses let the holder run several calls while the lock's data is in its cache. */
    SPIN_ROUNDS = 6,
    NAP_NS = 50000
};

static bool is_free(void *lock)
{
    return !ck_spinlock_fas_locked(lock);
}

/* A bare system call, since nanosleep would make advance a cancellation point. */
static void nap(void)
{
    const int callers_errno = errno;
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
    errno = callers_errno;
}

void lmki_spin_await_free(spin_lock *lock)
{
    ck_backoff_t backoff = 1 << 5;
    for (uint64_t round = 0; !is_free(lock); round++) {
        PROBE(REBASE_BLOCKED);
        if (round < SPIN_ROUNDS)
            ck_backoff_eb(&backoff);
        else
            nap();
    }
}

void lmki_lock_contended(write_lock *lock)
{
    for (;;) {
        ck_backoff_t backoff = CK_BACKOFF_INITIALIZER;
        for (uint32_t round = 0; round < SPIN_ROUNDS; round++) {
            PROBE(LOCK_BLOCKED);
            ck_backoff_eb(&backoff);
            if (is_free(&lock->held) && lock_try(lock))
                return;
        }
        lmki_event_sleep_until(&lock->released, event_ticket(&lock->released), is_free,
                               &lock->held);
        if (lock_try(lock))
            return;
    }
}
