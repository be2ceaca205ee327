/*
 * The set's state, and what its files share.
 *
 *     advance --CAS--> the cursor's word (cursor.h) --> marks (marks.h)
 *                                                         | a query finds one set
 *                                                         v
 *     slowest <--seqlock-- published.h <-- index.h <-- flush.c, under the lock
 *
 * Only forward moves are made without the lock. So the index can be behind a cursor but never ahead
 * of it, and a floor taken from the index is safe.
 */
#ifndef LOWMARK_SET_SET_H
#define LOWMARK_SET_SET_H

#include "base/latch.h"
#include "set/index.h"
#include "set/names.h"
#include "set/published.h"
#include "set/slots.h"

struct lmk_set {
    /* Read without the lock. An optimistic read touches the first line alone. */
    alignas(CACHE_LINE) mark_word pending;
    _Atomic(lmk_cursor *) lone_mover; /* a guess that this is the only marked cursor, or NULL */
    published_slowest slowest;
    _Atomic size_t size;  /* seq_cst; see change_size */
    _Atomic size_t pins;  /* one until it is destroyed, then one for each cursor still held */
    event_count progress; /* what waiters sleep on */
    _Atomic bool interrupted;

    alignas(CACHE_LINE) write_lock lock;
    index_tree index;
    uint64_t flushes, compactions;
    slot_tree slots;
    name_table names;
    set_heap heap;
    void (*release_data)(void *context, void *data);
    lmk_cursor *dead; /* removed, with no handle left, and not yet swept */
    uint32_t dead_count;
    uint32_t held_count;  /* cursors that are in the set, or that a handle holds */
    uint32_t wake_ticket; /* that of the sleepers for whom wake_at stands */
    bool destroyed;

    /* Written under the lock, read without. */
    pos_latch floor, wake_at;
};

/* ---- With the lock held ---- */

void lmki_flush(lmk_set *set);

/* seq_cst, like the marks: it must not pass what the caller did before asking. */
static inline bool set_has_pending(const lmk_set *set)
{
    return atomic_load(&set->pending.all) != 0;
}

/* Brings the index up to date with every advance that has returned. */
static ALWAYS_INLINE void set_flush(lmk_set *set)
{
    if (set_has_pending(set))
        lmki_flush(set);
}

/*
 * A tracked cursor that *seen shows to be before pos, or NULL. On the way it refiles those that
 * have escaped since the flush.
 */
lmk_cursor *lmki_find_laggard(lmk_set *set, lmk_pos pos, cursor_view *seen);

/* Untracks, evicts or removes the cursor, unless its word has changed since. */
bool lmki_cursor_try_leave(lmk_set *set, lmk_cursor *cursor, cursor_view seen, cursor_state state);

/* Takes another handle. The caller has one, or holds the lock while the cursor is in the set. */
static inline lmk_cursor *cursor_retain(lmk_cursor *cursor)
{
    /* Relaxed: what keeps the cursor alive already orders this. */
    atomic_fetch_add_explicit(&record_of(cursor)->references, 1, memory_order_relaxed);
    return cursor;
}

/* Relaxed: the lock orders it before the unpin that it stands for. */
static inline void set_pin(lmk_set *set, size_t pins)
{
    atomic_fetch_add_explicit(&set->pins, pins, memory_order_relaxed);
}

/* A slot for a new cursor, or NULL. */
lmk_cursor *lmki_slot_acquire(lmk_set *set);

/* Notes that nothing refers to this removed cursor any more. */
void lmki_slot_bury(lmk_set *set, lmk_cursor *cursor);

/* Sweeps the dead, and gives back the memory that is no longer needed. */
void lmki_compact(lmk_set *set);

/* ---- With or without it ---- */

/* After a change to a cursor whose word was watched. */
void lmki_wake_watchers(lmk_cursor *cursor);

/* The last pin frees the set. */
void lmki_set_unpin(lmk_set *set);

#endif
