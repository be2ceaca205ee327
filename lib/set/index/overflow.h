/* Moving a cursor to a full leaf when there is no memory to split it. A query cannot fail. */
#ifndef LOWMARK_SET_INDEX_OVERFLOW_H
#define LOWMARK_SET_INDEX_OVERFLOW_H

#include "set/index/branch.h"

/* `target` is the leaf that covers pos. */
void lmki_move_without_memory(index_tree *tree, lmk_cursor *cursor, lmk_pos pos,
                              index_leaf *target);

#endif
