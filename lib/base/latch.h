/*
 * A position with one writer at a time, whose readers never wait for it: the writer fills the copy
 * that is not in use, then switches. All zero holds {0, 0}.
 */
#ifndef LOWMARK_BASE_LATCH_H
#define LOWMARK_BASE_LATCH_H

#include "base/probe.h"

#include <lowmark/position.h>
#include <stdatomic.h>

typedef struct pos_latch {
    _Atomic uint64_t version;
    struct {
        _Atomic uint64_t segment, offset;
    } copies[2];
} pos_latch;

static inline lmk_pos latch_read(const pos_latch *latch)
{
    for (;;) {
        /* Pairs with the store of the version, so the copy that it selects is complete. */
        const uint64_t version = atomic_load(&latch->version);
        lmk_pos pos;
        /* These pair with the stores to the copy: if one sees a rewrite, the version has changed.
         */
        pos.segment =
            atomic_load_explicit(&latch->copies[version & 1].segment, memory_order_acquire);
        PROBE(LATCH_HALF_READ);
        pos.offset = atomic_load_explicit(&latch->copies[version & 1].offset, memory_order_acquire);
        if (atomic_load_explicit(&latch->version, memory_order_relaxed) == version)
            return pos;
    }
}

/* `order` is that of the switch: release, or seq_cst if later loads must not pass it. */
static inline void latch_write(pos_latch *latch, lmk_pos pos, memory_order order)
{
    const uint64_t version = atomic_load_explicit(&latch->version, memory_order_relaxed) + 1;
    /* Each pairs with its load in latch_read. */
    atomic_store_explicit(&latch->copies[version & 1].segment, pos.segment, memory_order_release);
    PROBE(LATCH_HALF_WRITTEN);
    atomic_store_explicit(&latch->copies[version & 1].offset, pos.offset, memory_order_release);
    atomic_store_explicit(&latch->version, version, order);
}

#endif
