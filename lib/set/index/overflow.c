/*
 * With no memory to split the target leaf, a move sorts every leaf from the cursor's own to the
 * target in place, as one array. Each keeps its number of cursors, and their boundaries move.
 *
 * Doing that for each of many moves would take quadratic time. So once these sorts have covered as
 * many cursors as the index has, one sort indexes every cursor at its present position.
 */
#include "set/index/overflow.h"

#include <string.h>

/* During the sort, a leaf's storage holds its entries as a plain array. */
typedef struct entry_iterator {
    index_leaf *leaf;
    uint32_t at;
} entry_iterator;

static cursor_entry *entry_at(entry_iterator iterator)
{
    return (cursor_entry *)iterator.leaf->storage + iterator.at;
}

static entry_iterator skip_entries(entry_iterator iterator, uint32_t count)
{
    iterator.at += count;
    for (; iterator.at >= iterator.leaf->node.count && iterator.leaf->next;
         iterator.leaf = iterator.leaf->next)
        iterator.at -= iterator.leaf->node.count;
    return iterator;
}

/* Moves the entries before the pivot, and its ties if asked, to the front. Returns how many. */
static uint32_t partition_leaves(entry_iterator front, uint32_t count, lmk_pos pivot,
                                 bool with_ties)
{
    uint32_t moved = 0;
    for (entry_iterator next = front; count-- > 0; next = skip_entries(next, 1)) {
        const cursor_entry entry = *entry_at(next);
        if (with_ties ? pos_before(pivot, entry.pos) : !pos_before(entry.pos, pivot))
            continue;
        *entry_at(next) = *entry_at(front);
        *entry_at(front) = entry;
        front = skip_entries(front, 1);
        moved++;
    }
    return moved;
}

/* Quicksort, which stops at a part that lies within one leaf, since leaves need no order. */
static void sort_leaves(entry_iterator first, uint32_t count)
{
    while (count > 0 && first.at + count > first.leaf->node.count) {
        /* A hash picks the pivot, so that no usual order of positions is a bad case. */
        const uint64_t hash = ((uintptr_t)first.leaf + count) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
        const lmk_pos pivot = entry_at(skip_entries(first, (uint32_t)(hash % count)))->pos;
        const uint32_t below = partition_leaves(first, count, pivot, false);
        sort_leaves(first, below);
        first = skip_entries(first, below);
        count -= below;
        if (below == 0) {
            const uint32_t ties = partition_leaves(first, count, pivot, true);
            first = skip_entries(first, ties);
            count -= ties;
        }
    }
}

void lmki_move_without_memory(index_tree *tree, lmk_cursor *cursor, lmk_pos pos, index_leaf *target)
{
    PROBE(LEAF_OVERFLOWED);
    const bool is_backward = pos_before(pos, cursor->leaf->low);
    index_leaf *first = is_backward ? target : cursor->leaf;
    index_leaf *last = is_backward ? cursor->leaf : target;
    uint32_t count = tree_count_before(last) + last->node.count - tree_count_before(first);
    const bool sorts_all = (tree->sorted_without_memory += count) >= tree->size;
    if (sorts_all) {
        first = tree->first;
        last = tree->last;
        count = tree->size;
        tree->sorted_without_memory = 0;
    }

    cursor_entry entries[LEAF_CAPACITY];
    for (index_leaf *leaf = first; leaf != last->next; leaf = leaf->next) {
        const uint16_t held = lmki_leaf_unpack(leaf, entries);
        for (cursor_entry *entry = entries; entry < entries + held; entry++)
            if (sorts_all || entry->cursor == cursor)
                entry->pos = entry->cursor == cursor ? pos : cursor_read(entry->cursor, false).pos;
        memcpy(leaf->storage, entries, held * sizeof *entries);
    }
    sort_leaves((entry_iterator){first, 0}, count);
    for (index_leaf *leaf = first; leaf != last->next; leaf = leaf->next) {
        memcpy(entries, leaf->storage, leaf->node.count * sizeof *entries);
        lmki_leaf_pack(leaf, entries, leaf->node.count);
        if (leaf != first)
            lmki_tree_set_low(leaf, leaf_position(leaf, leaf_min_entry(leaf, tree->scans)));
    }
}
