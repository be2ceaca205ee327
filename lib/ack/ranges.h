/* An ordered set of ranges that neither overlap nor touch. The caller does any locking. */
#ifndef LOWMARK_ACK_RANGES_H
#define LOWMARK_ACK_RANGES_H

#include "set/storage/allocator.h"

#include <lowmark/ack.h>

/* The fuzzers set a small size, to reach tall trees with short inputs. */
#ifndef RANGE_NODE_MAX
#define RANGE_NODE_MAX 48
#endif
#define RANGE_NODE_MIN (RANGE_NODE_MAX / 3)

typedef struct range_node {
    struct range_entry *entries;
    uint32_t count, capacity;
} range_node;

/* In a leaf, a range. In a branch, a child and the end of the last range below it. */
typedef struct range_entry {
    union {
        lmk_pos from;
        range_node child;
    };
    lmk_pos to;
} range_entry;

/* All zero is an empty tree, and an empty tree holds no memory. */
typedef struct range_tree {
    range_node root;
    uint32_t height; /* 0 while the root is a leaf */
    uint32_t count;  /* of ranges */
} range_tree;

/*
 * Adds a range that is not empty, and joins it with those that it overlaps or touches. Only if
 * there are none can it fail: with LMK_LIMIT if the tree has max_count ranges, or with
 * LMK_NO_MEMORY.
 */
lmk_status lmki_ranges_add(range_tree *tree, set_allocator *allocator, lmk_range range,
                           uint32_t max_count);

/* Removes the ranges that end at or before pos. Returns the first that is left, or NULL. */
const range_entry *lmki_ranges_drop_through(range_tree *tree, set_allocator *allocator,
                                            lmk_pos pos);

void lmki_ranges_clear(range_tree *tree, set_allocator *allocator);

/* The tree must not be empty. */
static inline const range_entry *ranges_first(const range_tree *tree)
{
    const range_entry *entry = tree->root.entries;
    for (uint32_t level = tree->height; level > 0; level--)
        entry = entry->child.entries;
    return entry;
}

/* A place in a tree, for reading it in order. Any change to the tree invalidates it. */
typedef struct range_reader {
    range_tree *tree;
    const range_entry *next, *leaf_end;
} range_reader;

/* Starts at the first range that ends after pos. tree may be NULL, which reads as empty. */
range_reader lmki_ranges_after(range_tree *tree, lmk_pos pos);

/* The next range, or NULL after the last. */
static inline const range_entry *ranges_read(range_reader *reader)
{
    const range_entry *range = reader->next;
    if (range && ++reader->next == reader->leaf_end)
        *reader = lmki_ranges_after(reader->tree, range->to);
    return range;
}

#endif
