/*
 * A B+ tree of ranges, ordered by their ends. Leaves and branches are both plain arrays of 32-byte
 * entries, so the same code grows, splits and merges both.
 *
 * A node is reallocated as its count changes, to keep it at least three quarters full, and every
 * node but the root has at least RANGE_NODE_MIN entries. So a range costs under 46 bytes, in any
 * order of changes. Shrinking and merging only save memory: if they cannot allocate, they are
 * skipped, and so a removal never fails.
 */
#include "ack/ranges.h"

#include "base/compiler.h"
#include "base/position.h"

#include <stdalign.h>
#include <string.h>

enum {
    /* Each level takes RANGE_NODE_MAX / 2 times as many insertions as the one below it. */
    RANGE_LEVELS_MAX = 16
};

/* One level of a path from a leaf, at level 0, to the root. */
typedef struct range_step {
    range_node *node;
    uint32_t index;
} range_step;

/* ---- One node ---- */

/* Four sizes to each doubling, like jemalloc's size classes, so that it adds no padding. */
static uint32_t range_capacity_for(uint32_t count)
{
    uint32_t step = 2;
    while (count > 8 * step)
        step *= 2;
    return (count + step - 1) & ~(step - 1);
}

/* Makes a node with a copy of `count` entries, and space for `room` entries in all. */
static bool range_node_create(range_node *node, set_allocator *allocator,
                              const range_entry *entries, uint32_t count, uint32_t room)
{
    const uint32_t capacity = range_capacity_for(room);
    range_entry *copy =
        set_allocate_unlocked(allocator, capacity * sizeof *copy, alignof(range_entry));
    if (!copy)
        return false;
    if (count > 0)
        memcpy(copy, entries, count * sizeof *copy);
    *node = (range_node){copy, count, capacity};
    return true;
}

static void range_node_free(range_node node, set_allocator *allocator)
{
    if (node.entries)
        set_free_unlocked(allocator, node.entries, node.capacity * sizeof(range_entry),
                          alignof(range_entry));
}

static bool range_node_resize(range_node *node, set_allocator *allocator, uint32_t room)
{
    const range_node old = *node;
    if (!range_node_create(node, allocator, old.entries, old.count, room))
        return false;
    range_node_free(old, allocator);
    return true;
}

static void range_node_shrink(range_node *node, set_allocator *allocator)
{
    if (4 * node->count < 3 * node->capacity && range_capacity_for(node->count) < node->capacity)
        range_node_resize(node, allocator, node->count);
}

/* Replaces `removed` entries at index with `added` ones, which the caller then fills in. */
static void range_node_splice(range_node *node, uint32_t index, uint32_t removed, uint32_t added)
{
    range_entry *at = node->entries + index;
    memmove(at + added, at + removed, (node->count - index - removed) * sizeof *at);
    node->count += added - removed;
}

static lmk_pos range_node_end(const range_node *node)
{
    return node->entries[node->count - 1].to;
}

/* The first entry that ends at or after key, or else the last. A binary search with no branch. */
static ALWAYS_INLINE uint32_t range_node_search(const range_node *node, wide_pos key)
{
    uint32_t low = 0;
    for (uint32_t count = node->count; count > 1; count -= count / 2)
        low += count / 2 & -(uint32_t)(pos_widen(node->entries[low + count / 2 - 1].to) < key);
    return low;
}

/*
 * Deals the entries of one or two neighbouring children evenly to one or two new ones: a split, a
 * merge or a rebalance. For a split, the parent must have room. False if memory is out.
 */
static bool range_regroup(range_node *parent, set_allocator *allocator, uint32_t first,
                          uint32_t old_count, uint32_t new_count)
{
    range_entry all[2 * RANGE_NODE_MAX];
    range_entry *children = parent->entries + first;
    uint32_t total = 0;
    for (uint32_t i = 0; i < old_count; total += children[i++].child.count)
        memcpy(all + total, children[i].child.entries, children[i].child.count * sizeof *all);

    const uint32_t left = total / new_count, right = total - left;
    range_node made[2];
    if (!range_node_create(&made[0], allocator, all, left, left))
        return false;
    if (new_count == 2 && !range_node_create(&made[1], allocator, all + left, right, right)) {
        range_node_free(made[0], allocator);
        return false;
    }

    for (uint32_t i = 0; i < old_count; i++)
        range_node_free(children[i].child, allocator);
    range_node_splice(parent, first, old_count, new_count);
    for (uint32_t i = 0; i < new_count; i++)
        children[i] = (range_entry){.child = made[i], .to = range_node_end(&made[i])};
    return true;
}

/* ---- The tree ---- */

/* Finds the first range that ends at or after key. If there is none: NULL, and a path to the end.
 */
static range_entry *ranges_seek(range_tree *tree, wide_pos key, range_step *path)
{
    range_node *node = &tree->root;
    for (uint32_t level = tree->height; level > 0; level--) {
        path[level] = (range_step){node, range_node_search(node, key)};
        node = &node->entries[path[level].index].child;
    }
    /* A large tree's leaves are not in the cache. This overlaps the misses of the search. */
    for (uint32_t i = 0; i < node->count; i += CACHE_LINE / sizeof(range_entry))
        __builtin_prefetch(&node->entries[i].to);
    const uint32_t index = range_node_search(node, key);
    const bool found = node->count > 0 && pos_widen(node->entries[index].to) >= key;
    path[0] = (range_step){node, found ? index : node->count};
    return found ? &node->entries[index] : NULL;
}

/* The range after the one that the path leads to, which must not be the last. */
static range_entry *ranges_successor(const range_tree *tree, const range_step *path)
{
    uint32_t level = 0;
    while (level < tree->height && path[level].index + 1 == path[level].node->count)
        level++;
    range_entry *entry = &path[level].node->entries[path[level].index + 1];
    for (; level > 0; level--)
        entry = entry->child.entries;
    return entry;
}

/* Call when the last range of the path's leaf may have changed. */
static void ranges_update_ends(const range_tree *tree, const range_step *path)
{
    for (uint32_t level = 1; level <= tree->height; level++)
        path[level].node->entries[path[level].index].to = range_node_end(path[level - 1].node);
}

static bool ranges_add_level(range_tree *tree, set_allocator *allocator)
{
    const range_entry only = {.child = tree->root, .to = range_node_end(&tree->root)};
    if (!range_node_create(&tree->root, allocator, &only, 1, 2))
        return false;
    tree->height++;
    return true;
}

/*
 * Takes one step towards room in the path's leaf, at the lowest level where one is possible. The
 * tree is valid after each step, so a failure needs no undoing.
 */
static bool ranges_make_room(range_tree *tree, set_allocator *allocator, const range_step *path)
{
    for (uint32_t level = 0;; level++) {
        range_node *node = path[level].node;
        if (node->count < RANGE_NODE_MAX)
            return range_node_resize(node, allocator, node->count + 1);
        if (level == tree->height)
            return ranges_add_level(tree, allocator);
        const range_step parent = path[level + 1];
        if (parent.node->count < parent.node->capacity)
            return range_regroup(parent.node, allocator, parent.index, 1, 2);
    }
}

static bool ranges_insert(range_tree *tree, set_allocator *allocator, range_step *path,
                          lmk_range range)
{
    while (path[0].node->count == path[0].node->capacity) {
        const bool path_survives = path[0].node->count < RANGE_NODE_MAX;
        if (!ranges_make_room(tree, allocator, path))
            return false;
        if (!path_survives)
            ranges_seek(tree, pos_widen(range.from), path);
    }
    range_node_splice(path[0].node, path[0].index, 0, 1);
    path[0].node->entries[path[0].index] = (range_entry){.from = range.from, .to = range.to};
    ranges_update_ends(tree, path);
    tree->count++;
    return true;
}

/* Call when a child may have lost entries. */
static void ranges_repair_child(range_node *parent, set_allocator *allocator, uint32_t index)
{
    range_node *child = &parent->entries[index].child;
    if (child->count == 0) {
        range_node_free(*child, allocator);
        range_node_splice(parent, index, 1, 0);
        return;
    }
    parent->entries[index].to = range_node_end(child);
    if (child->count >= RANGE_NODE_MIN || parent->count == 1) {
        range_node_shrink(child, allocator);
        return;
    }
    const uint32_t first = index > 0 ? index - 1 : 0;
    const range_entry *pair = parent->entries + first;
    const bool fits_in_one = pair[0].child.count + pair[1].child.count <= RANGE_NODE_MAX;
    range_regroup(parent, allocator, first, 2, fits_in_one ? 1 : 2);
}

/* Removes `count` ranges of one leaf, starting where the path leads. */
static void ranges_erase(range_tree *tree, set_allocator *allocator, const range_step *path,
                         uint32_t count)
{
    const uint32_t height = tree->height;
    range_node_splice(path[0].node, path[0].index, count, 0);
    tree->count -= count;
    for (uint32_t level = 1; level <= height; level++)
        ranges_repair_child(path[level].node, allocator, path[level].index);

    if (tree->count == 0) {
        lmki_ranges_clear(tree, allocator);
        return;
    }
    for (; tree->height > 0 && tree->root.count == 1; tree->height--) {
        const range_node old_root = tree->root;
        tree->root = old_root.entries[0].child;
        range_node_free(old_root, allocator);
    }
    range_node_shrink(&tree->root, allocator);
}

lmk_status lmki_ranges_add(range_tree *tree, set_allocator *allocator, lmk_range range,
                           uint32_t max_count)
{
    range_step path[RANGE_LEVELS_MAX];
    range_entry *touched = ranges_seek(tree, pos_widen(range.from), path);
    if (!touched || pos_before(range.to, touched->from)) {
        if (tree->count >= max_count)
            return LMK_LIMIT;
        return ranges_insert(tree, allocator, path, range) ? LMK_OK : LMK_NO_MEMORY;
    }

    /* The last range that the new one touches takes the place of them all. */
    if (pos_before(touched->from, range.from))
        range.from = touched->from;
    while (pos_before(touched->to, range.to)) {
        if (pos_equal(touched->to, range_node_end(&tree->root)) ||
            pos_before(range.to, ranges_successor(tree, path)->from)) {
            touched->to = range.to;
            ranges_update_ends(tree, path);
            break;
        }
        const uint32_t left_in_leaf = path[0].node->count - path[0].index;
        uint32_t absorbed = 1;
        while (absorbed + 1 < left_in_leaf && !pos_before(range.to, touched[absorbed + 1].from))
            absorbed++;
        range_entry *next = absorbed > 1 ? touched + absorbed : ranges_successor(tree, path);
        /* The usual case, an ack that closes one gap, needs no second search. */
        const bool is_last = !pos_before(next->to, range.to);
        next->from = range.from;
        ranges_erase(tree, allocator, path, absorbed);
        if (is_last)
            return LMK_OK;
        touched = ranges_seek(tree, pos_widen(range.from), path);
    }
    touched->from = range.from;
    return LMK_OK;
}

const range_entry *lmki_ranges_drop_through(range_tree *tree, set_allocator *allocator, lmk_pos pos)
{
    while (tree->count > 0) {
        range_step path[RANGE_LEVELS_MAX];
        range_node *node = &tree->root;
        for (uint32_t level = tree->height; level > 0; level--, node = &node->entries[0].child)
            path[level] = (range_step){node, 0};
        path[0] = (range_step){node, 0};

        uint32_t count = 0;
        while (count < node->count && !pos_before(pos, node->entries[count].to))
            count++;
        if (count == 0)
            return node->entries;
        ranges_erase(tree, allocator, path, count);
    }
    return NULL;
}

static void ranges_free_below(range_node node, set_allocator *allocator, uint32_t height)
{
    for (uint32_t i = 0; height > 0 && i < node.count; i++)
        ranges_free_below(node.entries[i].child, allocator, height - 1);
    range_node_free(node, allocator);
}

void lmki_ranges_clear(range_tree *tree, set_allocator *allocator)
{
    ranges_free_below(tree->root, allocator, tree->height);
    *tree = (range_tree){0};
}

range_reader lmki_ranges_after(range_tree *tree, lmk_pos pos)
{
    range_step path[RANGE_LEVELS_MAX];
    const range_entry *first =
        tree && !pos_equal(pos, POS_MAX) ? ranges_seek(tree, pos_widen(pos) + 1, path) : NULL;
    return (range_reader){tree, first, first ? path[0].node->entries + path[0].node->count : NULL};
}
