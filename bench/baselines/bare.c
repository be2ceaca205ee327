/* Single instructions and empty calls: the least that any container could cost. */
#include "baselines/baselines.h"
#include "baselines/seqlock.h"
#include "harness/bench.h"

#include <stdatomic.h>

struct bare_words {
    _Atomic uint64_t counter;
    shared_pos published;
};

bare_words *bare_create(lmk_pos published)
{
    bare_words *words = bench_allocate(1, sizeof *words);
    shared_pos_write(&words->published, published);
    return words;
}

lmk_status bare_compare_and_swap(bare_words *words, uint64_t to)
{
    uint64_t seen = atomic_load_explicit(&words->counter, memory_order_relaxed);
    do {
        if (to < seen)
            return LMK_BACKWARD;
    } while (!atomic_compare_exchange_weak(&words->counter, &seen, to));
    return LMK_OK;
}

uint64_t bare_counter(const bare_words *words)
{
    return atomic_load(&words->counter);
}

lmk_status bare_seqlock_read(const bare_words *words, lmk_pos *pos)
{
    *pos = shared_pos_read(&words->published);
    return LMK_OK;
}

lmk_status nothing_advance(void *set, void *cursor, lmk_pos to)
{
    (void)set, (void)cursor, (void)to;
    return LMK_OK;
}

size_t nothing_rank(void *set, void *cursor)
{
    (void)set, (void)cursor;
    return 0;
}
