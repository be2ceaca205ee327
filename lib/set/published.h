/*
 * The slowest position, under a seqlock (ck_sequence). The lock's holder withdraws it before any
 * change, by making the sequence odd, and it stays withdrawn until someone asks again: a workload
 * that never asks never pays for it. So a reader does not wait for an even sequence; it takes the
 * lock.
 */
#ifndef LOWMARK_SET_PUBLISHED_H
#define LOWMARK_SET_PUBLISHED_H

#include "set/slots.h"

#include <ck_sequence.h>

typedef struct published_slowest {
    ck_sequence_t sequence;
    _Atomic lmk_status status;
    _Atomic uint64_t segment, offset;
} published_slowest;

static inline unsigned int published_version(const published_slowest *slowest)
{
    return ck_pr_load_uint(&slowest->sequence.sequence);
}

static inline void slowest_withdraw(published_slowest *slowest)
{
    if (!(published_version(slowest) & 1))
        ck_sequence_write_begin(&slowest->sequence);
}

static inline void slowest_publish(published_slowest *slowest, lmk_status status, lmk_pos pos)
{
    slowest_withdraw(slowest);
    /* Each pairs with its load in slowest_try_read, and hands on what the flush acquired. */
    atomic_store_explicit(&slowest->status, status, memory_order_release);
    atomic_store_explicit(&slowest->segment, pos.segment, memory_order_release);
    PROBE(SLOWEST_HALF_PUBLISHED);
    atomic_store_explicit(&slowest->offset, pos.offset, memory_order_release);
    ck_sequence_write_end(&slowest->sequence);
}

/* False if the answer is withdrawn, or a move is pending. */
static ALWAYS_INLINE bool slowest_try_read(const published_slowest *slowest,
                                           const mark_word *pending, lmk_status *status,
                                           lmk_pos *pos)
{
    /* Evened, so that an odd sequence fails the last test. */
    const unsigned int version = published_version(slowest) & ~1U;
    ck_pr_fence_load();
    /* As set_has_pending. It also pairs with mark_clear, which follows the withdrawal. */
    if (atomic_load(&pending->all))
        return false;
    *status = atomic_load_explicit(&slowest->status, memory_order_acquire);
    pos->segment = atomic_load_explicit(&slowest->segment, memory_order_acquire);
    PROBE(SLOWEST_HALF_READ);
    pos->offset = atomic_load_explicit(&slowest->offset, memory_order_acquire);
    return !ck_sequence_read_retry(&slowest->sequence, version);
}

#endif
