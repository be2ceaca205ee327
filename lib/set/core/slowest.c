/*
 * The index is never ahead of a cursor. So if its lowest entry is current, that is the slowest,
 * however many other cursors have moved. If it is stale, we index that one cursor and look again.
 */
#include "set/core/slowest.h"

#include "set/core/flush.h"
#include "set/core/witness.h"

cursor_entry lmki_find_slowest(lmk_set *set)
{
    bool is_flushed = false;
    for (uint32_t stale = 1; set->index.size > 0; stale++) {
        const cursor_entry lowest = index_min_entry(&set->index);
        lmk_pos now;
        /* After a flush, an entry is stale only by an advance that overlaps this call. */
        if (witness_try_publish(set, lowest, &now) || is_flushed)
            return lowest;
        lmki_index_move(&set->index, lowest.cursor, now);
        /* A flush is faster for this many, and it ends the search however fast cursors move. */
        is_flushed = stale > 16 + set->index.size / 16;
        if (is_flushed)
            set_flush(set);
        else if (stale % CURSORS_PER_HOLD == 0)
            set_yield(set);
    }
    witness_publish(set, NULL, (cursor_view){.pos = POS_MAX});
    return (cursor_entry){POS_MAX, NULL};
}
