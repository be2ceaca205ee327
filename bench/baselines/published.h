/* A baseline's slowest position and its floor: written under its lock, and read without it. */
#ifndef LOWMARK_BENCH_PUBLISHED_H
#define LOWMARK_BENCH_PUBLISHED_H

#include "baselines/baselines.h"
#include "baselines/seqlock.h"

/* On a cache line apart from the lock, so that reading them does not slow the lock's holder. */
typedef struct __attribute__((aligned(64))) published_state {
    shared_pos slowest, floor;
} published_state;

/* Without the lock: true, with the floor, if the floor cannot rise now. */
static inline bool floor_is_stuck(const published_state *published, lmk_pos limit, lmk_pos *floor)
{
    lmk_pos slowest;
    return shared_pos_try_read(&published->slowest, &slowest) &&
           shared_pos_try_read(&published->floor, floor) &&
           (key_of(slowest) <= key_of(*floor) || key_of(limit) <= key_of(*floor));
}

/* Under the lock: raises the floor to min(limit, slowest), and returns the floor. */
static inline lmk_pos floor_raise(shared_pos *floor, lmk_pos limit, lmk_pos slowest)
{
    lmk_pos target = key_of(limit) < key_of(slowest) ? limit : slowest;
    if (key_of(target) <= key_of(shared_pos_peek(floor)))
        return shared_pos_peek(floor);
    shared_pos_write(floor, target);
    return target;
}

/* Under the lock: the safety check of every add and seek. */
static inline bool is_below_floor(const shared_pos *floor, lmk_pos pos)
{
    return key_of(pos) < key_of(shared_pos_peek(floor));
}

#endif
