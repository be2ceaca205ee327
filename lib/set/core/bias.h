/*
 * The set's lock, and its bias.
 *
 * Indexing a move at once costs less than marking it and flushing later, if a query is coming
 * anyway. But it needs the lock, and taking that would cost as much as the advance's own CAS. So
 * the lock is biased towards a thread that has made several queries in a row. That thread gets
 * the index to itself during an advance without taking the lock, by Dekker's protocol:
 *
 *     the advance:       sets its busy flag, makes its CAS, then checks that it still has the bias
 *     any other locker:  takes the lock, revokes the bias, then waits until that flag is clear
 *
 * All four accesses are seq_cst, so at least one side sees the other. An advance that has lost the
 * bias sets marks as any other does, and so never waits.
 *
 * A thread can stall between seeing the bias and setting its flag, for any length of time. So no
 * two threads may share a flag: each keeps its bias_record for as long as the set lasts.
 */
#ifndef LOWMARK_SET_CORE_BIAS_H
#define LOWMARK_SET_CORE_BIAS_H

#include "base/fence.h"
#include "base/thread.h"
#include "set/core/state.h"

/* Tests that explore schedules set smaller numbers, to reach these paths sooner. */
#ifndef BIAS_STREAK
#define BIAS_STREAK TUNABLE(bias_streak, 8)
#endif
/* How many cursors a call may index or evict before it lets others have the lock. */
#ifndef CURSORS_PER_HOLD
#define CURSORS_PER_HOLD TUNABLE(cursors_per_hold, 768)
#endif

enum {
    BIAS_CREDIT = 256,
    BIAS_CURSORS_MAX = 32768
};

/* What a query needs of the index. */
typedef enum query_kind {
    QUERY_SLOWEST,
    QUERY_RANK
} query_kind;

void lmki_bias_revoke(lmk_set *set);
void lmki_bias_grant(lmk_set *set);

static ALWAYS_INLINE void set_lock(lmk_set *set)
{
    lock_acquire(&set->lock);
    /* Pairs with the store in bias_spend, with which a thread gives up the bias. */
    const uintptr_t biased = atomic_load_explicit(&set->biased_thread, memory_order_acquire);
    if (UNLIKELY(biased && biased != current_thread()))
        lmki_bias_revoke(set);
}

static ALWAYS_INLINE void set_unlock(lmk_set *set)
{
    lock_release(&set->lock);
}

/* Lets others in during a long call. Anything in the set may have changed afterwards. */
static inline void set_yield(lmk_set *set)
{
    lock_hand_over(&set->lock);
    set_lock(set);
}

/* Call with the lock held, at the end of a query. */
static ALWAYS_INLINE void bias_note_query(lmk_set *set, query_kind kind)
{
    lock_bias *bias = &set->bias;
    bias->credit = BIAS_CREDIT;
    /*
     * Slowest gains only from moves of the witness, which always cost 1. In a set too large for
     * the cache, a flush of several moves is faster, as it overlaps their misses.
     */
    bias->move_cost =
        kind == QUERY_RANK && set->index.size <= BIAS_CURSORS_MAX ? 1 : BIAS_CREDIT / 2;
    /* Relaxed: set_lock has left it 0 or ours. */
    if (LIKELY(atomic_load_explicit(&set->biased_thread, memory_order_relaxed)))
        return;
    const uint32_t asker = (uint32_t)(current_thread() ^ current_thread() >> 32);
    bias->ask_streak = asker == bias->asker ? (uint8_t)(bias->ask_streak + 1) : 1;
    bias->asker = asker;
    if (bias->ask_streak == BIAS_STREAK)
        lmki_bias_grant(set);
}

/* A relaxed hint. */
static ALWAYS_INLINE bool bias_seems_ours(const lmk_set *set)
{
    return atomic_load_explicit(&set->biased_thread, memory_order_relaxed) == current_thread();
}

/* Before an advance's CAS. Returns the thread's record, now busy, or NULL if it has no bias. */
static ALWAYS_INLINE bias_record *bias_begin(lmk_set *set)
{
    /* Pairs with the store in lmki_bias_grant, which follows that of the record's thread. */
    bias_record *record = atomic_load_explicit(&set->bias.record, memory_order_acquire);
    if (UNLIKELY(atomic_load_explicit(&record->thread, memory_order_relaxed) != current_thread()))
        return NULL;
    PROBE(BIAS_BEFORE_BUSY);
    /* Pairs with the load in lmki_bias_revoke. */
    atomic_store_explicit(&record->busy, true, SEQ_CST_BEFORE_RMW);
    return record;
}

/* After the CAS. If true, the caller may act as the lock's holder until bias_end. */
static ALWAYS_INLINE bool bias_confirm(const lmk_set *set)
{
    /* Pairs with the store in lmki_bias_revoke. */
    return atomic_load(&set->biased_thread) == current_thread();
}

/* The last step before bias_end, since it may give up the bias. */
static ALWAYS_INLINE void bias_spend(lmk_set *set, bool moved_witness)
{
    set->bias.credit = (int16_t)(set->bias.credit - (moved_witness ? 1 : set->bias.move_cost));
    /* Pairs with the load in set_lock. */
    if (UNLIKELY(set->bias.credit <= 0))
        atomic_store_explicit(&set->biased_thread, 0, memory_order_release);
}

static ALWAYS_INLINE void bias_end(bias_record *record)
{
    /* Pairs with the load in lmki_bias_revoke, and hands on the changes to the index. */
    atomic_store_explicit(&record->busy, false, memory_order_release);
}

/* Frees the records. Nothing may use the set any more. */
void lmki_bias_destroy(lmk_set *set);

#endif
