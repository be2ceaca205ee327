/*
 * Cursors that are indexed in random order each search the tree, and split leaves that then move
 * them again. In sorted order they fill one leaf after another. So the marked cursors are read
 * and sorted without the lock, and then indexed in that order, a few in each hold.
 *
 * The order is only a hint. Each cursor is read again under the lock, and its marks are left for
 * the flush, which then finds it in its leaf already.
 */
#include "set/core/bulk.h"

#include "set/core/bias.h"
#include "set/core/reclaim.h"
#include "set/storage/marks.h"

enum {
    BULK_CURSORS_MAX = 1 << 18,
    BULK_BATCH = 32,
    NO_MORE_PAGES = INT32_MAX
};

/* Returns how many it found, and moves *from past the pages that it read. */
static uint32_t read_marked(slot_tree *slots, uint32_t *from, cursor_entry *found, uint32_t room)
{
    uint32_t count = 0;
    while (count + GROUP_SIZE <= room) {
        slot_page *page = lmki_slots_page_from(slots, *from);
        *from = page ? page->group.number + 1 : NO_MORE_PAGES;
        if (!page)
            break;
        for (uint64_t marked = marks_read(&page->group); marked; marked &= marked - 1) {
            lmk_cursor *cursor = &page->cursors[lowest_bit(marked)];
            found[count++] = (cursor_entry){cursor_read_unchecked(cursor, false).pos, cursor};
        }
    }
    return count;
}

static void index_sorted(lmk_set *set, const cursor_entry *sorted, uint32_t count)
{
    for (uint32_t start = 0; start < count; start += BULK_BATCH) {
        cursor_entry moves[BULK_BATCH];
        uint32_t move_count = 0;
        for (uint32_t i = start; i < count && i < start + BULK_BATCH; i++) {
            lmk_cursor *cursor = sorted[i].cursor;
            if (i + BULK_BATCH < count)
                __builtin_prefetch(sorted[i + BULK_BATCH].cursor, 1);
            index_prefetch_move(cursor);
            if (cursor->leaf)
                moves[move_count++] = (cursor_entry){cursor_read(cursor, false).pos, cursor};
        }
        lmki_index_move_batch(&set->index, moves, move_count, true);
        if (start % CURSORS_PER_HOLD == 0)
            set_yield(set);
    }
}

uint32_t lmki_index_in_bulk(lmk_set *set, uint32_t from)
{
#ifdef LMK_WITHOUT_BULK_SORT /* The benchmark measures what this file gains. */
    return NO_MORE_PAGES;
#endif
    const uint32_t room =
        GROUP_SIZE + (set->index.size < BULK_CURSORS_MAX ? set->index.size : BULK_CURSORS_MAX);
    const size_t bytes = room * sizeof(cursor_entry);
    /* The walk keeps each cursor's page from being freed while the lock is not held. */
    slots_begin_walk(&set->slots);
    set_unlock(set);
    cursor_entry *entries = set_allocate_unlocked(&set->allocator, bytes, alignof(cursor_entry));
    if (entries) {
        const uint32_t count = read_marked(&set->slots, &from, entries, room);
        lmki_sort(entries, count);
        PROBE(BULK_SORTED);
        set_lock(set);
        index_sorted(set, entries, count);
        set_unlock(set);
        set_free_unlocked(&set->allocator, entries, bytes, alignof(cursor_entry));
    }
    lmki_set_end_walk(set);
    set_lock(set);
    return entries ? from : NO_MORE_PAGES;
}
