#include "set/index/index.h"

#include "set/index/overflow.h"

#include <string.h>

enum {
    LEAF_SPARSE = LEAF_CAPACITY / 8,
    LEAF_MERGED_MAX = LEAF_CAPACITY * 3 / 4,
    LEAF_GROWTH = 4,
    PIVOT_SAMPLES = 7,
    CACHED_CURSORS = 8192 /* about as many as a second-level cache holds */
};

static ALWAYS_INLINE void put_in(index_leaf *leaf, lmk_cursor *cursor, lmk_pos pos)
{
    leaf_insert(leaf, cursor, pos);
    tree_adjust(leaf, 1);
}

static ALWAYS_INLINE void take_out(lmk_cursor *cursor)
{
    index_leaf *leaf = cursor->leaf;
    leaf_remove(leaf, cursor->entry);
    tree_adjust(leaf, -1);
}

/* Makes a new leaf the root, with the cursors of the old one if there is one. */
static index_leaf *resize_lone_leaf(index_tree *tree, uint32_t capacity)
{
    index_leaf *fresh = lmki_leaf_create(
        tree->allocator, (uint16_t)(capacity < LEAF_CAPACITY ? capacity : LEAF_CAPACITY),
        (lmk_pos){0, 0});
    if (!fresh)
        return NULL;
    if (tree->first) {
        cursor_entry entries[LEAF_CAPACITY];
        if (tree->size > 0)
            lmki_leaf_pack(fresh, entries, lmki_leaf_unpack(tree->first, entries));
        lmki_leaf_free(tree->allocator, tree->first);
    }
    tree->root = &fresh->node;
    return tree->first = tree->last = fresh;
}

/* Where to split a full leaf so that pos fits: near its median, with ties kept together. */
static lmk_pos choose_boundary(index_leaf *leaf, lmk_pos pos)
{
    cursor_entry samples[PIVOT_SAMPLES];
    for (uint32_t i = 0; i < PIVOT_SAMPLES; i++)
        samples[i].pos = leaf_position(leaf, (2 * i + 1) * LEAF_CAPACITY / (2 * PIVOT_SAMPLES));
    lmki_sort(samples, PIVOT_SAMPLES);
    const lmk_pos median = samples[PIVOT_SAMPLES / 2].pos;
    if (pos_before(samples[0].pos, median) || pos_before(pos, median))
        return median;
    /* Much of the leaf ties at the median, so split at the next position up, if there is one. */
    lmk_pos boundary = median;
    for (uint32_t entry = 0; entry < LEAF_CAPACITY; entry++) {
        const lmk_pos other = leaf_position(leaf, entry);
        if (pos_before(median, other))
            boundary = pos_equal(boundary, median) ? other : pos_min(boundary, other);
    }
    return boundary;
}

/* Returns the half that has room for pos, or NULL if memory is out. */
static index_leaf *split_leaf(index_tree *tree, index_leaf *leaf, lmk_pos pos)
{
    /*
     * Cursors mostly arrive in order, and then the leaf can stay nearly full. Its last entry still
     * moves, or one cursor that came and went would allocate and free a leaf each time.
     */
    const lmk_pos last = leaf_position(leaf, LEAF_CAPACITY - 1);
    const uint32_t up_to_last =
        pos_before(pos, last) ? 0 : lmki_leaf_count(leaf, tree->scans, last);
    const bool appends = up_to_last == LEAF_CAPACITY;
    /* A sorted batch also arrives in order, but among the few cursors that were there before it. */
    const bool passes_few = !appends && up_to_last > LEAF_CAPACITY / 2 && pos_before(last, pos) &&
                            lmki_leaf_count(leaf, tree->scans, pos) == up_to_last;
    const lmk_pos boundary = appends ? last : passes_few ? pos : choose_boundary(leaf, pos);
    index_leaf *upper = lmki_tree_add_leaf(tree, leaf, boundary);
    if (!upper)
        return NULL;
    PROBE(LEAF_SPLIT);
    cursor_entry moved[LEAF_CAPACITY];
    uint8_t freed[LEAF_CAPACITY] = {0};
    uint16_t count = 0;
    for (uint32_t entry = appends ? LEAF_CAPACITY - 1 : 0; entry < LEAF_CAPACITY; entry++) {
        moved[count] = (cursor_entry){leaf_position(leaf, entry), leaf_cursors(leaf)[entry]};
        freed[count] = (uint8_t)entry;
        count = (uint16_t)(count + !pos_before(moved[count].pos, boundary));
    }
    for (uint32_t i = 0; i < count; i++)
        leaf_remove(leaf, freed[i]);
    lmki_leaf_pack(upper, moved, count);
    tree_adjust(leaf, -count);
    tree_adjust(upper, count);
    return pos_before(pos, boundary) ? leaf : upper;
}

/* For a full leaf. Returns the leaf that then has room for pos, or NULL if memory is out. */
static NOINLINE index_leaf *make_room(index_tree *tree, index_leaf *leaf, lmk_pos pos)
{
    return leaf->node.capacity < LEAF_CAPACITY
               ? resize_lone_leaf(tree, leaf->node.capacity * LEAF_GROWTH)
               : split_leaf(tree, leaf, pos);
}

static NOINLINE void merge_into_sibling(index_tree *tree, index_leaf *leaf)
{
    const index_node *parent = &leaf->node.parent->node;
    index_leaf *heir = leaf->node.child + 1 < parent->count ? leaf->next : leaf->previous;
    if (leaf->node.child > 0 && leaf->previous->node.count < heir->node.count)
        heir = leaf->previous;
    const uint16_t count = leaf->node.count;
    if (count > 0 && count + heir->node.count > LEAF_MERGED_MAX)
        return;
    PROBE(LEAF_MERGED);
    for (entry_set left = leaf->taken; left; left &= left - 1) {
        const uint32_t entry = first_entry(left);
        leaf_insert(heir, leaf_cursors(leaf)[entry], leaf_position(leaf, entry));
    }
    leaf->node.parent->sizes[heir->node.child] += count;
    lmki_tree_drop_leaf(tree, leaf, heir);
}

/* A leaf tries to merge when it becomes sparse, and again when it is empty. */
static ALWAYS_INLINE bool is_time_to_merge(const index_leaf *leaf, uint32_t count)
{
    return UNLIKELY(count == LEAF_SPARSE || count == 0) && leaf->node.parent;
}

/* Most cursors arrive at the front, so the last leaf is worth a test before the search. */
static ALWAYS_INLINE index_leaf *leaf_for(const index_tree *tree, lmk_pos pos)
{
    return pos_before(pos, tree->last->low) ? tree_find(tree, pos) : tree->last;
}

bool lmki_index_insert(index_tree *tree, lmk_cursor *cursor, lmk_pos pos)
{
    if (UNLIKELY(!tree->root) && !resize_lone_leaf(tree, LEAF_CAPACITY_MIN))
        return false;
    index_leaf *leaf = leaf_for(tree, pos);
    if (UNLIKELY(leaf_is_full(leaf)) && !(leaf = make_room(tree, leaf, pos)))
        return false;
    put_in(leaf, cursor, pos);
    tree->size++;
    return true;
}

void lmki_index_remove(index_tree *tree, lmk_cursor *cursor)
{
    index_leaf *leaf = cursor->leaf;
    take_out(cursor);
    tree->size--;
    cursor->leaf = NULL;
    if (is_time_to_merge(leaf, leaf->node.count))
        merge_into_sibling(tree, leaf);
}

/* The target covers pos, and the cursor's own leaf does not. */
static ALWAYS_INLINE void move_to_leaf(index_tree *tree, lmk_cursor *cursor, lmk_pos pos,
                                       index_leaf *target)
{
    index_leaf *source = cursor->leaf;
    index_leaf *roomy = UNLIKELY(leaf_is_full(target)) ? make_room(tree, target, pos) : target;
    if (UNLIKELY(!roomy)) {
        lmki_move_without_memory(tree, cursor, pos, target);
        return;
    }
    take_out(cursor);
    put_in(roomy, cursor, pos);
    if (is_time_to_merge(source, source->node.count))
        merge_into_sibling(tree, source);
}

static ALWAYS_INLINE bool try_store_in_own_leaf(lmk_cursor *cursor, lmk_pos pos)
{
    if (!leaf_covers(cursor->leaf, pos))
        return false;
    leaf_store(cursor->leaf, cursor->entry, pos);
    return true;
}

void lmki_index_move(index_tree *tree, lmk_cursor *cursor, lmk_pos pos)
{
    if (try_store_in_own_leaf(cursor, pos))
        return;
    index_leaf *target = tree_find(tree, pos);
    if (tree->size > CACHED_CURSORS)
        leaf_prefetch(target);
    move_to_leaf(tree, cursor, pos, target);
}

void lmki_index_move_batch(index_tree *tree, const cursor_entry *moves, uint32_t count,
                           bool are_sorted)
{
    for (uint32_t i = 0; i < count; i++) {
        if (try_store_in_own_leaf(moves[i].cursor, moves[i].pos))
            continue;
        index_leaf *near = i > 0 && are_sorted ? moves[i - 1].cursor->leaf : NULL;
        move_to_leaf(tree, moves[i].cursor, moves[i].pos,
                     near && leaf_covers(near, moves[i].pos) ? near
                                                             : tree_find(tree, moves[i].pos));
    }
}

bool lmki_index_try_move(index_tree *tree, lmk_cursor *cursor, lmk_pos pos)
{
    if (try_store_in_own_leaf(cursor, pos))
        return true;
    index_leaf *target = leaf_for(tree, pos);
    if (leaf_is_full(target) || is_time_to_merge(cursor->leaf, cursor->leaf->node.count - 1U))
        return false;
    take_out(cursor);
    put_in(target, cursor, pos);
    return true;
}

uint32_t lmki_index_count(const index_tree *tree, lmk_pos pos)
{
    if (tree->size == 0)
        return 0;
    index_leaf *leaf = tree_find(tree, pos);
    return tree_count_before(leaf) + lmki_leaf_count(leaf, tree->scans, pos);
}

lmk_pos lmki_index_nth(const index_tree *tree, uint32_t n)
{
    cursor_entry entries[LEAF_CAPACITY];
    index_leaf *leaf = lmki_tree_find_nth(tree, &n);
    if (n == 0)
        return leaf_position(leaf, leaf_min_entry(leaf, tree->scans));
    lmki_select_nth(entries, lmki_leaf_unpack(leaf, entries), n);
    return entries[n].pos;
}

uint32_t lmki_index_read_from(const index_tree *tree, uint32_t n,
                              cursor_entry entries[static LEAF_CAPACITY])
{
    const uint32_t count = lmki_leaf_unpack(lmki_tree_find_nth(tree, &n), entries);
    lmki_sort(entries, count);
    memmove(entries, entries + n, (count - n) * sizeof *entries);
    return count - n;
}

void lmki_index_shrink(index_tree *tree)
{
    if (!tree->root || tree->root->height > 0)
        return;
    uint32_t capacity = LEAF_CAPACITY_MIN;
    while (capacity < 2 * tree->size)
        capacity *= LEAF_GROWTH;
    /* It shrinks by two steps or more, since a few cursors coming and going would undo one. */
    if (capacity * LEAF_GROWTH < tree->root->capacity)
        resize_lone_leaf(tree, capacity);
}

void lmki_index_destroy(index_tree *tree)
{
    if (tree->first)
        lmki_leaf_free(tree->allocator, tree->first);
}
