/* Finding the slowest cursor under the lock, without a flush. */
#ifndef LOWMARK_SET_CORE_SLOWEST_H
#define LOWMARK_SET_CORE_SLOWEST_H

#include "set/core/state.h"

/*
 * Returns one of the slowest cursors, and publishes it. With none tracked, the cursor is NULL and
 * the position is POS_MAX. It may yield the lock, but no entry of the index is below the result.
 */
cursor_entry lmki_find_slowest(lmk_set *set);

#endif
