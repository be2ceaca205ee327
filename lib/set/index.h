/*
 * The tracked cursors, by the position that each was last filed at. Every operation is logarithmic
 * whatever the positions. Only an insertion can fail. The set's lock guards all of it.
 */
#ifndef LOWMARK_SET_INDEX_H
#define LOWMARK_SET_INDEX_H

#include "set/branch.h"

/* False if memory is out, and then nothing has changed. */
bool lmki_index_insert(index_tree *tree, lmk_cursor *cursor, lmk_pos pos);
void lmki_index_remove(index_tree *tree, lmk_cursor *cursor);

/* Moves a cursor, most likely to another leaf. `near` is a leaf to try first, or NULL. */
void lmki_index_relocate(index_tree *tree, lmk_cursor *cursor, lmk_pos pos, index_leaf *near);

static inline void index_move(index_tree *tree, lmk_cursor *cursor, lmk_pos pos)
{
    if (leaf_covers(cursor->leaf, pos))
        leaf_store(cursor->leaf, cursor->leaf_place, pos);
    else
        lmki_index_relocate(tree, cursor, pos, NULL);
}

uint32_t lmki_index_count(const index_tree *tree, lmk_pos pos);

/* How many are at or before this one. */
static ALWAYS_INLINE uint32_t index_rank(const index_tree *tree, const lmk_cursor *cursor)
{
    index_leaf *leaf = cursor->leaf;
    const uint32_t place = cursor->leaf_place;
    /* Ties at the end of the range may go on in later leaves. */
    if (UNLIKELY(!leaf_is_narrow(leaf)) ||
        (UNLIKELY(leaf_keys(leaf)[place] >= (int64_t)leaf->reach - 1 + INT32_MIN) &&
         pos_equal(leaf_position(leaf, place), leaf->high)))
        return lmki_index_count(tree, leaf_position(leaf, place));
    return tree_count_before(leaf) + leaf_count_keys(leaf, tree->scans, leaf_keys(leaf)[place]);
}

/* The index is not empty. */
static inline cursor_entry index_lowest(const index_tree *tree)
{
    return lmki_leaf_lowest(tree->first, tree->scans);
}

/* Its position alone. */
static ALWAYS_INLINE lmk_pos index_least(const index_tree *tree)
{
    return leaf_least(tree->first, tree->scans);
}

/* n is below the size. */
lmk_pos lmki_index_nth(const index_tree *tree, uint32_t n);

/* Trades a lone leaf that is mostly empty for a smaller one, if memory allows. */
void lmki_index_shrink(index_tree *tree);

/* The index is empty. */
void lmki_index_destroy(index_tree *tree);

#endif
