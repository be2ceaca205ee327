/*
 * The flush: files every marked cursor at its present position. However often a cursor advanced,
 * it is read once. Those that stay in their leaf cost one store; the rest are sorted and filed in
 * one pass. It works in batches on the stack, with one fence for each.
 */
#include "set/marks.h"
#include "set/set.h"

enum {
    BATCH_CURSORS = 4 * GROUP_SIZE,
    BATCH_GROUPS = 2 * GROUP_SIZE
};

/* What lay under the marks that were cleared since the last fence. */
typedef struct flush_batch {
    lmk_set *set;
    uint32_t cursor_count, group_count;
    slot_group *groups[BATCH_GROUPS];
    lmk_cursor *cursors[BATCH_CURSORS];
} flush_batch;

static void file_leavers(index_tree *index, cursor_entry *leavers, uint32_t count)
{
    if (count > 1)
        lmki_sort(leavers, count);
    /* Unless several go to each leaf, trying the last one used is only a branch to mispredict. */
    const bool are_dense = count >= index->size / (LEAF_CAPACITY / 4);
    for (uint32_t i = 0; i < count; i++)
        lmki_index_relocate(index, leavers[i].cursor, leavers[i].pos,
                            i > 0 && are_dense ? leavers[i - 1].cursor->leaf : NULL);
}

/*
 * After the fence. A mark set while we cleared the one above it would stay hidden for good.
 * Release is enough for marks that a flush sets again: its unlock or publication follows them.
 */
static ALWAYS_INLINE void expose_marks(const slot_group *group)
{
    if (UNLIKELY(marks_any(group)))
        marks_set_from(group, memory_order_release);
}

/* False if the cursor has left its leaf, for *pos. It can only have moved forward. */
static ALWAYS_INLINE bool file_in_place(lmk_cursor *cursor, lmk_pos *pos)
{
    index_leaf *leaf = cursor->leaf;
    if (UNLIKELY(!leaf)) /* no longer tracked */
        return true;
    *pos = cursor_read(cursor, false).pos;
    if (LIKELY(leaf_try_store(leaf, cursor->leaf_place, *pos)))
        return true;
    /* Beyond the reach is nearly always beyond the range, and relocating copes with the rest. */
    if (leaf->reach > 0 || pos_before(leaf->high, *pos))
        return false;
    lmki_leaf_store(leaf, cursor->leaf_place, *pos);
    return true;
}

static void file_batch(flush_batch *batch)
{
    PROBE(FLUSH_MARKS_CLEARED);
    marks_fence();
    for (uint32_t i = 0; i < batch->group_count; i++)
        expose_marks(batch->groups[i]);

    cursor_entry leavers[BATCH_CURSORS], *next_leaver = leavers;
    for (lmk_cursor **at = batch->cursors, **end = at + batch->cursor_count; at < end; at++) {
        lmk_pos pos;
        if (UNLIKELY(!file_in_place(*at, &pos)))
            *next_leaver++ = (cursor_entry){pos, *at};
    }
    PROBE(FLUSH_CURSORS_READ);
    if (next_leaver > leavers)
        file_leavers(&batch->set->index, leavers, (uint32_t)(next_leaver - leavers));
    batch->cursor_count = batch->group_count = 0;
}

/* Only once its marks are cleared, or file_batch would take the rest for new ones. */
static ALWAYS_INLINE void note_group(flush_batch *batch, slot_group *group)
{
    batch->groups[batch->group_count++] = group;
    if (batch->cursor_count > BATCH_CURSORS - GROUP_SIZE || batch->group_count == BATCH_GROUPS)
        file_batch(batch);
}

static void gather_directory(flush_batch *batch, slot_group *directory);

static ALWAYS_INLINE void gather(flush_batch *batch, slot_group *group)
{
    if (UNLIKELY(!group)) /* freed since it was marked */
        return;
    if (group->height > 0) {
        gather_directory(batch, group);
        return;
    }
    uint32_t count = batch->cursor_count;
    uint64_t marked = marks_read(group);
    PROBE(FLUSH_MARKS_READ);
    for (; marked; marked &= marked - 1) {
        lmk_cursor *cursor = &((slot_page *)group)->cursors[lowest_bit(marked)];
        mark_clear(mark_at(group, lowest_bit(marked)));
        __builtin_prefetch(cursor);
        batch->cursors[count++] = cursor;
    }
    batch->cursor_count = count;
    note_group(batch, group);
}

static void gather_directory(flush_batch *batch, slot_group *directory)
{
    uint64_t marked = marks_read(directory);
    PROBE(FLUSH_MARKS_READ);
    for (; marked; marked &= marked - 1) {
        mark_clear(mark_at(directory, lowest_bit(marked)));
        gather(batch, link_target(&group_children(directory)[lowest_bit(marked)]));
    }
    note_group(batch, directory);
}

static NOINLINE void flush_all(lmk_set *set)
{
    flush_batch batch;
    batch.set = set;
    batch.cursor_count = batch.group_count = 0;
    /* Relaxed, like marks_read. */
    uint64_t marked =
        atomic_load_explicit(&set->pending.all, memory_order_relaxed) & UINT64_MAX / MARKED;
    for (; marked; marked &= marked - 1) {
        const uint32_t place = lowest_bit(marked) / 8;
        mark_clear(&set->pending.each[place]);
        gather(&batch, link_target(&set->slots.roots[place]));
    }
    file_batch(&batch);
}

/*
 * Goes straight to the cursor. Filing it before the fence lets that work overlap the clearing, and
 * is checked afterwards. Whatever else lay under the marks on its path is exposed again.
 */
static ALWAYS_INLINE void flush_one(lmk_set *set, lmk_cursor *cursor)
{
    const slot_group *page = mark_of(cursor).page;
    mark_clear(mark_of(cursor).byte);
    for (const slot_group *group = page; group; group = group->parent)
        mark_clear(group->path[0]);
    const uint64_t word = atomic_load(&cursor->word);
    lmk_pos pos;
    if (!file_in_place(cursor, &pos))
        lmki_index_relocate(&set->index, cursor, pos, set->index.last);
    PROBE(FLUSH_MARKS_CLEARED);
    marks_fence();
    if (UNLIKELY(atomic_load(&cursor->word) != word))
        marks_set(mark_of(cursor), memory_order_release);
    PROBE(FLUSH_CURSORS_READ);
    for (const slot_group *group = page; group; group = group->parent)
        expose_marks(group);
}

void lmki_flush(lmk_set *set)
{
    PROBE(FLUSH_BEGUN);
    slowest_withdraw(&set->slowest);
    set->flushes++;
    /* Relaxed: it is only a guess, and its page was made under the lock. */
    lmk_cursor *lone_mover = atomic_load_explicit(&set->lone_mover, memory_order_relaxed);
    if (lone_mover)
        flush_one(set, lone_mover);
    if (set_has_pending(set))
        flush_all(set);
}
