/*
 * A cursor leaves the index as it is removed, and is dead once its last handle has gone. The dead
 * are swept in small batches, so no sweep is long and pages are not freed and made anew for each
 * cursor. A sweep neither flushes nor clears a mark.
 */
#include "set/set.h"

enum {
    DEAD_MAX = 64
};

static lmk_cursor *pop_dead(lmk_set *set)
{
    lmk_cursor *cursor = set->dead;
    set->dead = record_of(cursor)->next_dead;
    set->dead_count--;
    return cursor;
}

void lmki_compact(lmk_set *set)
{
    PROBE(COMPACTION_BEGUN);
    set->compactions++;
    while (set->dead)
        lmki_slots_free(set, pop_dead(set));
    lmki_slots_trim(set);
    lmki_names_shrink(&set->names, &set->heap);
    lmki_index_shrink(&set->index);
}

void lmki_slot_bury(lmk_set *set, lmk_cursor *cursor)
{
    record_of(cursor)->next_dead = set->dead;
    set->dead = cursor;
    set->held_count--;
    if (++set->dead_count == DEAD_MAX || lmk_set_size(set) == 0)
        lmki_compact(set);
}

/* Sweeps rather than grows, and keeps one of the swept slots. */
lmk_cursor *lmki_slot_acquire(lmk_set *set)
{
    lmk_cursor *slot = lmki_slots_take(set, !set->dead);
    if (slot || !set->dead)
        return slot;
    slot = pop_dead(set);
    lmki_compact(set);
    return slot;
}
