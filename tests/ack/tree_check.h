/* A checker of the structure of a cursor's ranges. */
#ifndef LOWMARK_TESTS_ACK_TREE_CHECK_H
#define LOWMARK_TESTS_ACK_TREE_CHECK_H

#include <lowmark/ack.h>

/*
 * NULL, or the first condition that does not hold. With `compact`, each node must also be as full
 * as it is while allocations succeed. No call on the cursor may be in progress.
 */
const char *broken_range_tree(const lmk_cursor *cursor, bool compact);

#endif
