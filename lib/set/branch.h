/* The counted B+tree above the leaves. A branch knows where each child starts, and its size. */
#ifndef LOWMARK_SET_BRANCH_H
#define LOWMARK_SET_BRANCH_H

#include "set/leaf.h"

/* Fuzzers set 8. A power of two. */
#ifndef BRANCH_CAPACITY
#define BRANCH_CAPACITY 32
#endif

typedef struct index_branch {
    index_node node;
    uint32_t sizes[BRANCH_CAPACITY];
    index_node *children[BRANCH_CAPACITY];
    lmk_pos lows[BRANCH_CAPACITY]; /* POS_MAX past the last child */
} index_branch;

typedef struct index_tree {
    index_node *root; /* NULL until the first cursor; no other leaf is ever empty */
    index_leaf *first, *last;
    const leaf_scans *scans;
    set_heap *heap;
    uint32_t size;
} index_tree;

/* The last leaf that starts at or before pos: those before it hold nothing after pos. */
static inline index_leaf *tree_find(const index_tree *tree, lmk_pos pos)
{
    index_node *node = tree->root;
    while (node->height > 0) {
        const index_branch *branch = (const index_branch *)node;
        uint32_t place = 0;
#pragma GCC unroll 8
        for (uint32_t step = BRANCH_CAPACITY / 2; step > 0; step /= 2)
            place += step & ((uint32_t)pos_before(pos, branch->lows[place + step]) - 1);
        node = branch->children[place < node->count ? place : node->count - 1U];
    }
    return (index_leaf *)node;
}

/* How many cursors the leaves before this one hold. */
static inline uint32_t tree_count_before(const index_leaf *leaf)
{
    uint32_t count = 0;
    /* A fixed length, to vectorise and never mispredict. */
    for (const index_node *node = &leaf->node; node->parent; node = &node->parent->node)
        for (int32_t i = 0; i < BRANCH_CAPACITY; i++)
            count += node->parent->sizes[i] & -(uint32_t)(i < node->place);
    return count;
}

/* Tells the branches above that the leaf has gained or lost cursors. */
static inline void tree_adjust(const index_leaf *leaf, int32_t change)
{
    for (const index_node *node = &leaf->node; node->parent; node = &node->parent->node)
        node->parent->sizes[node->place] += (uint32_t)change;
}

/* The leaf with the nth lowest position; *n becomes its rank there. n is below the size. */
index_leaf *lmki_tree_find_nth(const index_tree *tree, uint32_t *n);

/*
 * Gives the range from low on to a new, empty leaf after this one. The caller moves the cursors.
 * NULL if memory is out.
 */
index_leaf *lmki_tree_add_leaf(index_tree *tree, index_leaf *leaf, lmk_pos low);

/* Frees a leaf whose cursors have gone, and gives its range to the heir, a neighbouring sibling. */
void lmki_tree_drop_leaf(index_tree *tree, index_leaf *leaf, index_leaf *heir);

/* Moves the boundary between this leaf and the one before. */
void lmki_tree_set_low(index_leaf *leaf, lmk_pos low);

#endif
