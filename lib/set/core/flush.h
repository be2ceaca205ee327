/* The flush indexes every marked cursor at its present position. advance.c says why none is lost.
 */
#ifndef LOWMARK_SET_CORE_FLUSH_H
#define LOWMARK_SET_CORE_FLUSH_H

#include "set/core/bias.h"
#include "set/core/witness.h"

void lmki_flush(lmk_set *set);

/* With the lock held, which it may yield. Afterwards the index has every advance that had returned.
 */
static ALWAYS_INLINE void set_flush(lmk_set *set)
{
    /* Pairs with the setting of marks. seq_cst, so that it cannot pass what the caller did before.
     */
    if (atomic_load(&set->slots.pending.all))
        lmki_flush(set);
    witness_withdraw_if_moved(set);
}

#endif
