/*
 * Back-pressure. A waiter cannot return while any one cursor is behind, so it watches just one: it
 * sets a bit in that cursor's word, by a CAS that proves the cursor is still behind. Whoever next
 * changes the word therefore sees the bit, and no other cursor's advance pays anything. An advance
 * wakes the sleepers only once it reaches wake_at, the lowest position that any of them wants.
 */
#include "set/set.h"

/* The bit goes first: whoever sets it again after the signal must not lose it. */
void lmki_wake_watchers(lmk_cursor *cursor)
{
    atomic_fetch_and(&cursor->word, ~WORD_WATCHED);
    PROBE(WATCH_CLEARED);
    lmki_event_signal(&cursor_set(cursor)->progress);
}

/* False if no cursor is before pos. Otherwise the ticket is signalled when that may have changed.
 */
static bool watch_laggard(lmk_set *set, lmk_pos pos, uint32_t *ticket)
{
    lock_acquire(&set->lock);
    set_flush(set);
    *ticket = event_ticket(&set->progress);
    /* Those who slept on an older ticket are waking, and will each come here again. */
    if (*ticket != set->wake_ticket || pos_before(pos, latch_read(&set->wake_at)))
        latch_write(&set->wake_at, pos);
    set->wake_ticket = *ticket;

    lmk_cursor *laggard;
    cursor_view seen;
    while ((laggard = lmki_find_laggard(set, pos, &seen))) {
        PROBE(WAIT_BEFORE_WATCH);
        /* Even if the bit is set: this CAS is what shows wake_at to the next advance. */
        if (cursor_commit(laggard, seen.word, seen.word | WORD_WATCHED))
            break;
    }
    lock_release(&set->lock);
    return laggard != NULL;
}

static bool all_reached(lmk_set *set, lmk_pos pos)
{
    lmk_pos slowest;
    return lmk_set_slowest(set, &slowest) != LMK_OK || !pos_before(slowest, pos);
}

/* Has the watched cursor's next advance end the watch, which would otherwise slow it for ever. */
static lmk_status give_up(lmk_set *set, lmk_status reason)
{
    lock_acquire(&set->lock);
    latch_write(&set->wake_at, (lmk_pos){0, 0});
    lock_release(&set->lock);
    return reason;
}

lmk_status lmk_set_wait_reached(lmk_set *set, lmk_pos pos, int64_t timeout_ns)
{
    if (!set)
        return LMK_INVALID;
    if (all_reached(set, pos))
        return LMK_OK;
    if (timeout_ns == 0)
        return LMK_TIMEOUT;
    const struct timespec deadline = lmki_event_deadline(timeout_ns);
    for (uint32_t ticket; watch_laggard(set, pos, &ticket);) {
        /* After the ticket: if we miss the interrupt's store, its signal is yet to come. */
        if (atomic_load(&set->interrupted))
            return give_up(set, LMK_INTERRUPTED);
        PROBE(WAIT_BEFORE_SLEEP);
        if (!lmki_event_sleep(&set->progress, ticket, &deadline))
            return give_up(set, all_reached(set, pos) ? LMK_OK : LMK_TIMEOUT);
    }
    return LMK_OK;
}

void lmk_set_interrupt(lmk_set *set)
{
    if (!set)
        return;
    /* Pairs with the load in lmk_set_wait_reached. */
    atomic_store(&set->interrupted, true);
    lmki_event_signal(&set->progress);
}
