/*
 * The lock of the C baselines. It costs one atomic operation where a mutex costs two, and yields
 * so that it holds up with more threads than cores.
 */
#ifndef LOWMARK_BENCH_LOCK_H
#define LOWMARK_BENCH_LOCK_H

#include <ck_pr.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#define LONGEST_BACKOFF 256

typedef _Atomic bool spin_lock;

static __attribute__((noinline, cold, unused)) void lock_contended(spin_lock *lock)
{
    unsigned pauses = 16;
    do {
        for (unsigned i = 0; i < pauses; i++)
            ck_pr_stall();
        if (pauses < LONGEST_BACKOFF)
            pauses *= 2;
        else
            sched_yield();
    } while (atomic_load_explicit(lock, memory_order_relaxed) ||
             atomic_exchange_explicit(lock, true, memory_order_acquire));
}

/* Acquire pairs with the store in unlock. */
static inline void lock(spin_lock *held)
{
    if (atomic_exchange_explicit(held, true, memory_order_acquire))
        lock_contended(held);
}

static inline void unlock(spin_lock *held)
{
    atomic_store_explicit(held, false, memory_order_release);
}

#endif
