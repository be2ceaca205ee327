/* A position that one thread writes and any thread reads, without a lock. */
#ifndef LOWMARK_BENCH_SEQLOCK_H
#define LOWMARK_BENCH_SEQLOCK_H

#include <lowmark/position.h>
#include <stdatomic.h>

typedef struct shared_pos {
    _Atomic uint64_t sequence, segment, offset;
} shared_pos;

/* Each release store pairs with the acquire load of that word in shared_pos_read. */
static inline void shared_pos_write(shared_pos *shared, lmk_pos pos)
{
    uint64_t sequence = atomic_load_explicit(&shared->sequence, memory_order_relaxed);
    atomic_store_explicit(&shared->sequence, sequence + 1, memory_order_relaxed);
    atomic_store_explicit(&shared->segment, pos.segment, memory_order_release);
    atomic_store_explicit(&shared->offset, pos.offset, memory_order_release);
    atomic_store_explicit(&shared->sequence, sequence + 2, memory_order_release);
}

static inline lmk_pos shared_pos_read(const shared_pos *shared)
{
    for (;;) {
        lmk_pos pos;
        uint64_t sequence = atomic_load_explicit(&shared->sequence, memory_order_acquire);
        pos.segment = atomic_load_explicit(&shared->segment, memory_order_acquire);
        pos.offset = atomic_load_explicit(&shared->offset, memory_order_acquire);
        if (__builtin_expect(atomic_load_explicit(&shared->sequence, memory_order_relaxed) ==
                                 (sequence & ~UINT64_C(1)),
                             1))
            return pos;
    }
}

#endif
