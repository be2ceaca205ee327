#include "set/index.h"

enum {
    LEAF_SPARSE = LEAF_CAPACITY / 8,
    LEAF_MERGED_MAX = LEAF_CAPACITY * 3 / 4,
    LEAF_GROWTH = 4,
    CACHED_CURSORS = 8192 /* about as many as a second-level cache holds */
};

static ALWAYS_INLINE void put(index_leaf *leaf, lmk_cursor *cursor, lmk_pos pos)
{
    leaf_insert(leaf, cursor, pos);
    tree_adjust(leaf, 1);
}

static ALWAYS_INLINE void take(lmk_cursor *cursor)
{
    index_leaf *leaf = cursor->leaf;
    leaf_remove(leaf, cursor->leaf_place);
    tree_adjust(leaf, -1);
}

/* Makes a new leaf the root, with the cursors of the old one if there is any. */
static index_leaf *resize_lone_leaf(index_tree *tree, uint32_t capacity)
{
    index_leaf *fresh = lmki_leaf_create(
        tree->heap, (uint16_t)(capacity < LEAF_CAPACITY ? capacity : LEAF_CAPACITY),
        (lmk_pos){0, 0});
    if (!fresh)
        return NULL;
    if (tree->first) {
        cursor_entry entries[LEAF_CAPACITY];
        if (tree->size > 0)
            lmki_leaf_pack(fresh, entries, lmki_leaf_unpack(tree->first, entries));
        lmki_leaf_free(tree->heap, tree->first);
    }
    tree->root = &fresh->node;
    return tree->first = tree->last = fresh;
}

/* Returns the leaf that then has room for pos, or NULL if memory is out. */
static NOINLINE index_leaf *enlarge(index_tree *tree, index_leaf *leaf, lmk_pos pos)
{
    if (leaf->node.capacity < LEAF_CAPACITY)
        return resize_lone_leaf(tree, leaf->node.capacity * LEAF_GROWTH);
    /* Cursors mostly arrive at the front: leave the leaf full, and start the next. */
    if (!leaf->next && lmki_leaf_count(leaf, tree->scans, pos) == LEAF_CAPACITY)
        return lmki_tree_add_leaf(tree, leaf, pos);

    const uint16_t half = LEAF_CAPACITY / 2;
    cursor_entry entries[LEAF_CAPACITY];
    lmki_sort_around(entries, lmki_leaf_unpack(leaf, entries), half);
    index_leaf *upper = lmki_tree_add_leaf(tree, leaf, entries[half].pos);
    if (!upper)
        return NULL;
    PROBE(LEAF_SPLIT);
    for (uint32_t i = half; i < LEAF_CAPACITY; i++)
        leaf_remove(leaf, entries[i].cursor->leaf_place);
    lmki_leaf_pack(upper, entries + half, half);
    tree_adjust(leaf, -half);
    tree_adjust(upper, half);
    return pos_before(pos, upper->low) ? leaf : upper;
}

/*
 * A move must succeed even if the full leaf cannot split. The place that the cursor left is free,
 * so each leaf on the way there passes its outermost entry on, and its boundary follows.
 */
static NOINLINE void put_by_overflow(index_leaf *leaf, cursor_entry carried, bool forward)
{
    PROBE(LEAF_OVERFLOWED);
    for (; leaf_is_full(leaf); leaf = forward ? leaf->next : leaf->previous) {
        cursor_entry entries[LEAF_CAPACITY + 1];
        entries[lmki_leaf_unpack(leaf, entries)] = carried;
        const size_t outermost = forward ? LEAF_CAPACITY : 0;
        lmki_sort_around(entries, LEAF_CAPACITY + 1, outermost);
        carried = entries[outermost];
        lmki_leaf_pack(leaf, forward ? entries : entries + 1, LEAF_CAPACITY);
        lmki_tree_set_low(forward ? leaf->next : leaf, carried.pos);
    }
    put(leaf, carried.cursor, carried.pos);
}

static NOINLINE void merge_into_sibling(index_tree *tree, index_leaf *leaf)
{
    const index_node *parent = &leaf->node.parent->node;
    index_leaf *heir = leaf->node.place + 1 < parent->count ? leaf->next : leaf->previous;
    if (leaf->node.place > 0 && leaf->previous->node.count < heir->node.count)
        heir = leaf->previous;
    const uint16_t count = leaf->node.count;
    if (count > 0 && count + heir->node.count > LEAF_MERGED_MAX)
        return;
    PROBE(LEAF_MERGED);
    for (place_set places = leaf->taken; places; places &= places - 1) {
        const uint32_t place = first_place(places);
        leaf_insert(heir, leaf_cursors(leaf)[place], leaf_position(leaf, place));
    }
    leaf->node.parent->sizes[heir->node.place] += count;
    lmki_tree_drop_leaf(tree, leaf, heir);
}

static ALWAYS_INLINE void merge_if_sparse(index_tree *tree, index_leaf *leaf)
{
    if (UNLIKELY(leaf->node.count <= LEAF_SPARSE) && leaf->node.parent)
        merge_into_sibling(tree, leaf);
}

bool lmki_index_insert(index_tree *tree, lmk_cursor *cursor, lmk_pos pos)
{
    if (UNLIKELY(!tree->root) && !resize_lone_leaf(tree, LEAF_CAPACITY_MIN))
        return false;
    index_leaf *leaf = pos_before(pos, tree->last->low) ? tree_find(tree, pos) : tree->last;
    if (UNLIKELY(leaf_is_full(leaf)) && !(leaf = enlarge(tree, leaf, pos)))
        return false;
    put(leaf, cursor, pos);
    tree->size++;
    return true;
}

void lmki_index_remove(index_tree *tree, lmk_cursor *cursor)
{
    index_leaf *leaf = cursor->leaf;
    take(cursor);
    tree->size--;
    cursor->leaf = NULL;
    merge_if_sparse(tree, leaf);
}

void lmki_index_relocate(index_tree *tree, lmk_cursor *cursor, lmk_pos pos, index_leaf *near)
{
    index_leaf *source = cursor->leaf;
    index_leaf *target = near && leaf_covers(near, pos) ? near : tree_find(tree, pos);
    if (tree->size > CACHED_CURSORS)
        leaf_prefetch(target);
    take(cursor);
    index_leaf *roomy = UNLIKELY(leaf_is_full(target)) ? enlarge(tree, target, pos) : target;
    if (LIKELY(roomy))
        put(roomy, cursor, pos);
    else if (leaf_covers(source, pos))
        put(source, cursor, pos);
    else
        put_by_overflow(target, (cursor_entry){pos, cursor}, pos_before(pos, source->low));
    merge_if_sparse(tree, source);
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
        return leaf_least(leaf, tree->scans);
    lmki_sort_around(entries, lmki_leaf_unpack(leaf, entries), n);
    return entries[n].pos;
}

void lmki_index_shrink(index_tree *tree)
{
    if (!tree->root || tree->root->height > 0)
        return;
    uint32_t capacity = LEAF_CAPACITY_MIN;
    while (capacity < 2 * tree->size)
        capacity *= LEAF_GROWTH;
    /* Not by a single step, which a few cursors coming and going would undo each time. */
    if (capacity * LEAF_GROWTH < tree->root->capacity)
        resize_lone_leaf(tree, capacity);
}

void lmki_index_destroy(index_tree *tree)
{
    if (tree->first)
        lmki_leaf_free(tree->heap, tree->first);
}
