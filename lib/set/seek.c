/* The changes to a cursor that start a new generation. They hold the set's lock. */
#include "set/set.h"

/* False if an advance changed the word first. */
static bool commit_generation(lmk_cursor *cursor, cursor_view seen, uint64_t next)
{
    if (!cursor_commit(cursor, seen.word, next ^ WORD_PARITY))
        return false;
    PROBE(GENERATION_FLIPPED);
    /* Pairs with the load in cursor_glance. */
    atomic_store_explicit(&cursor->generation, seen.generation + 1, memory_order_release);
    if (UNLIKELY(seen.word & WORD_WATCHED))
        lmki_wake_watchers(cursor);
    return true;
}

bool lmki_cursor_try_leave(lmk_set *set, lmk_cursor *cursor, cursor_view seen, cursor_state state)
{
    if (cursor->leaf)
        slowest_withdraw(&set->slowest);
    if (!commit_generation(cursor, seen, (seen.word & ~WORD_STATE) | state))
        return false;
    if (cursor->leaf)
        lmki_index_remove(&set->index, cursor);
    return true;
}

/* Never waits for a rebaser with the set's lock held, where it would hold up every query. */
static void lock_set_and_cursor(lmk_set *set, lmk_cursor *cursor)
{
    for (lock_acquire(&set->lock); !spin_try_lock(&cursor->rebasing); lock_acquire(&set->lock)) {
        lock_release(&set->lock);
        lmki_spin_await_free(&cursor->rebasing);
    }
    PROBE(REBASE_LOCKED);
}

static lmk_status seek_locked(lmk_set *set, lmk_cursor *cursor, lmk_pos *to, bool accepts_loss)
{
    cursor_view seen = cursor_read(cursor, true);
    const cursor_state state = word_state(seen.word);
    if (state == CURSOR_REMOVED || (state == CURSOR_EVICTED && !accepts_loss))
        return word_status(seen.word);
    const lmk_pos floor = latch_read(&set->floor);
    if (pos_before(*to, floor)) {
        if (!accepts_loss)
            return LMK_BELOW_FLOOR;
        *to = floor;
    }

    slowest_withdraw(&set->slowest);
    if (state == CURSOR_TRACKED)
        index_move(&set->index, cursor, *to);
    else if (!lmki_index_insert(&set->index, cursor, *to))
        return LMK_NO_MEMORY;
    while (!commit_generation(cursor, seen,
                              cursor_prepare_rebase(cursor, seen.word, *to) & ~WORD_STATE))
        seen = cursor_read(cursor, true);
    return LMK_OK;
}

static lmk_status seek(lmk_cursor *cursor, lmk_pos to, bool accepts_loss, lmk_pos *landed)
{
    if (!cursor)
        return LMK_INVALID;
    lmk_set *set = cursor_set(cursor);
    lock_set_and_cursor(set, cursor);
    const lmk_status status = seek_locked(set, cursor, &to, accepts_loss);
    spin_unlock(&cursor->rebasing);
    lock_release(&set->lock);
    if (status == LMK_OK && landed)
        *landed = to;
    return status;
}

lmk_status lmk_cursor_seek(lmk_cursor *cursor, lmk_pos to)
{
    return seek(cursor, to, false, NULL);
}

lmk_status lmk_cursor_rejoin(lmk_cursor *cursor, lmk_pos to, lmk_pos *landed)
{
    return seek(cursor, to, true, landed);
}

lmk_status lmk_cursor_untrack(lmk_cursor *cursor)
{
    if (!cursor)
        return LMK_INVALID;
    lmk_set *set = cursor_set(cursor);
    lock_acquire(&set->lock);
    cursor_view seen;
    do
        seen = cursor_read(cursor, true);
    while (word_state(seen.word) == CURSOR_TRACKED &&
           !lmki_cursor_try_leave(set, cursor, seen, CURSOR_UNTRACKED));
    lock_release(&set->lock);
    return word_state(seen.word) == CURSOR_UNTRACKED ? LMK_OK : word_status(seen.word);
}
