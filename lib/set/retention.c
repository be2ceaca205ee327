/* The floor, and eviction. */
#include "set/set.h"

lmk_pos lmk_set_floor(const lmk_set *set)
{
    return set ? latch_read(&set->floor) : (lmk_pos){0, 0};
}

lmk_pos lmk_set_raise_floor(lmk_set *set, lmk_pos limit)
{
    lmk_pos floor = lmk_set_floor(set);
    if (!set || !pos_before(floor, limit))
        return floor;
    /* One hold from the minimum to the store: no add or seek can land below it in between. */
    lock_acquire(&set->lock);
    set_flush(set);
    const lmk_pos slowest = set->index.size > 0 ? index_least(&set->index) : limit;
    const lmk_pos wanted = pos_before(slowest, limit) ? slowest : limit;
    PROBE(FLOOR_BEFORE_RAISE);
    floor = latch_read(&set->floor);
    if (pos_before(floor, wanted))
        latch_write(&set->floor, floor = wanted);
    lock_release(&set->lock);
    return floor;
}

lmk_cursor *lmki_find_laggard(lmk_set *set, lmk_pos pos, cursor_view *seen)
{
    while (set->index.size > 0) {
        const cursor_entry slowest = index_lowest(&set->index);
        if (!pos_before(slowest.pos, pos))
            break;
        *seen = cursor_read(slowest.cursor, true);
        if (pos_before(seen->pos, pos))
            return slowest.cursor;
        slowest_withdraw(&set->slowest);
        index_move(&set->index, slowest.cursor, seen->pos);
    }
    return NULL;
}

size_t lmk_set_evict_before(lmk_set *set, lmk_pos pos)
{
    if (!set)
        return 0;
    size_t evicted = 0;
    lock_acquire(&set->lock);
    set_flush(set);
    cursor_view seen;
    for (lmk_cursor *cursor; (cursor = lmki_find_laggard(set, pos, &seen));) {
        PROBE(EVICT_BEFORE_COMMIT);
        evicted += lmki_cursor_try_leave(set, cursor, seen, CURSOR_EVICTED);
    }
    lock_release(&set->lock);
    return evicted;
}
