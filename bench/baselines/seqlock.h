/* A position that one thread at a time writes, and that any thread reads without a lock. */
#ifndef LOWMARK_BENCH_SEQLOCK_H
#define LOWMARK_BENCH_SEQLOCK_H

#include <lowmark/position.h>
#include <stdbool.h>

/* The compiler's builtins, not _Atomic, because the Boost baseline is C++. */
typedef struct shared_pos {
    uint64_t sequence; /* odd while the position is being written, or is withdrawn */
    uint64_t segment, offset;
} shared_pos;

/* Makes every read fail until the next write. Returns the odd sequence number. */
static inline uint64_t shared_pos_withdraw(shared_pos *shared)
{
    uint64_t sequence = __atomic_load_n(&shared->sequence, __ATOMIC_RELAXED) | 1;
    __atomic_store_n(&shared->sequence, sequence, __ATOMIC_RELAXED);
    return sequence;
}

/* Each release store pairs with the acquire load of that word in shared_pos_try_read. */
static inline void shared_pos_write(shared_pos *shared, lmk_pos pos)
{
    uint64_t sequence = shared_pos_withdraw(shared);
    __atomic_store_n(&shared->segment, pos.segment, __ATOMIC_RELEASE);
    __atomic_store_n(&shared->offset, pos.offset, __ATOMIC_RELEASE);
    __atomic_store_n(&shared->sequence, sequence + 1, __ATOMIC_RELEASE);
}

static inline bool shared_pos_try_read(const shared_pos *shared, lmk_pos *pos)
{
    uint64_t sequence = __atomic_load_n(&shared->sequence, __ATOMIC_ACQUIRE);
    pos->segment = __atomic_load_n(&shared->segment, __ATOMIC_ACQUIRE);
    pos->offset = __atomic_load_n(&shared->offset, __ATOMIC_ACQUIRE);
    return __builtin_expect(
        __atomic_load_n(&shared->sequence, __ATOMIC_RELAXED) == (sequence & ~UINT64_C(1)), 1);
}

/* For a position that is never withdrawn. */
static inline lmk_pos shared_pos_read(const shared_pos *shared)
{
    lmk_pos pos;
    while (!shared_pos_try_read(shared, &pos))
        continue;
    return pos;
}

/* For the writer, which needs no validation. */
static inline lmk_pos shared_pos_peek(const shared_pos *shared)
{
    lmk_pos pos = {__atomic_load_n(&shared->segment, __ATOMIC_RELAXED),
                   __atomic_load_n(&shared->offset, __ATOMIC_RELAXED)};
    return pos;
}

#endif
