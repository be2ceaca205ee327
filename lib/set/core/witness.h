/*
 * The slowest position, published under a seqlock with its witness: a cursor that is there.
 *
 * Other cursors can only move further ahead of it without the lock, so the answer holds until the
 * witness moves or leaves, or a cursor is put behind it. Each of those withdraws the answer, by
 * clearing `witness`, and it stays withdrawn until someone asks again.
 *
 *     publishing:  store the witness, then check that its word has not changed
 *     an advance:  change the word, then check whether this cursor is the witness
 *
 * All four accesses are seq_cst, so a stale answer never outlasts the advance that made it stale.
 * Clearing `witness` is always safe, so any thread may do it without the lock.
 */
#ifndef LOWMARK_SET_CORE_WITNESS_H
#define LOWMARK_SET_CORE_WITNESS_H

#include "base/fence.h"
#include "set/core/state.h"

/* The witness of the answer that no cursor is tracked. Its position is POS_MAX. */
static inline const void *empty_witness(const lmk_set *set)
{
    return set;
}

/* The optimistic read. Returns the witness, or NULL if the caller must take the lock. */
static ALWAYS_INLINE const void *witness_try_read(const lmk_set *set, lmk_pos *pos)
{
    const published_slowest *slowest = &set->slowest;
    /* Rounded down to even, so that a publication in progress fails the last test. */
    const unsigned int version = ck_pr_load_uint(&slowest->sequence.sequence) & ~1U;
    ck_pr_fence_load();
    /* Pairs with every withdrawal. seq_cst, so that it cannot pass what the caller did before. */
    const void *witness = atomic_load(&slowest->witness);
    /* These pair with the stores in witness_publish, and hand on what the publisher acquired. */
    pos->segment = atomic_load_explicit(&slowest->segment, memory_order_acquire);
    PROBE(SLOWEST_HALF_READ);
    pos->offset = atomic_load_explicit(&slowest->offset, memory_order_acquire);
    return ck_sequence_read_retry(&slowest->sequence, version) ? NULL : witness;
}

/* With the lock held. `cursor` was `seen` at the lowest position; NULL if none is tracked. */
static ALWAYS_INLINE void witness_publish(lmk_set *set, const lmk_cursor *cursor, cursor_view seen)
{
    published_slowest *slowest = &set->slowest;
    ck_sequence_write_begin(&slowest->sequence);
    /* Each pairs with its load in witness_try_read. */
    atomic_store_explicit(&slowest->segment, seen.pos.segment, memory_order_release);
    PROBE(SLOWEST_HALF_PUBLISHED);
    atomic_store_explicit(&slowest->offset, seen.pos.offset, memory_order_release);
    PROBE(WITNESS_BEFORE_STORE);
    atomic_store(&slowest->witness, cursor ? cursor : empty_witness(set));
    if (cursor && UNLIKELY(atomic_load(&cursor->word) != seen.word))
        atomic_store(&slowest->witness, NULL);
    ck_sequence_write_end(&slowest->sequence);
}

/* Returns whether the cursor was the witness. `order` is that of the store. */
static ALWAYS_INLINE bool witness_withdraw(lmk_set *set, const lmk_cursor *cursor,
                                           memory_order order)
{
    if (LIKELY(atomic_load(&set->slowest.witness) != cursor))
        return false;
    atomic_store_explicit(&set->slowest.witness, NULL, order);
    return true;
}

/* With the lock held, for a cursor that is put at pos. A read-modify-write must follow. */
static ALWAYS_INLINE void witness_withdraw_unless_before(lmk_set *set, lmk_pos pos)
{
    published_slowest *slowest = &set->slowest;
    /* Relaxed: these are only stored under the lock. */
    const lmk_pos published = {atomic_load_explicit(&slowest->segment, memory_order_relaxed),
                               atomic_load_explicit(&slowest->offset, memory_order_relaxed)};
    if (!pos_before(published, pos))
        atomic_store_explicit(&slowest->witness, NULL, SEQ_CST_BEFORE_RMW);
}

/* With the lock held: publishes the lowest entry of the index, if its cursor has not moved since.
 */
static ALWAYS_INLINE bool witness_try_publish(lmk_set *set, cursor_entry lowest, lmk_pos *now)
{
    const cursor_view seen = cursor_read(lowest.cursor, false);
    *now = seen.pos;
    if (!pos_equal(seen.pos, lowest.pos))
        return false;
    witness_publish(set, lowest.cursor, seen);
    return true;
}

#endif
