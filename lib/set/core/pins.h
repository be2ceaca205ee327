/*
 * Pins hold the floor without the lock. A pinner publishes only its oldest pin, which covers the
 * others.
 *
 *     a new oldest pin:   publish it, then read the floor's intent
 *     raising the floor:  store the intent, then read every pinner
 *
 * All four accesses are seq_cst, so at least one side sees the other. A pin that is below the
 * intent takes the lock, and so learns where the floor came to rest.
 */
#ifndef LOWMARK_SET_CORE_PINS_H
#define LOWMARK_SET_CORE_PINS_H

#include "set/core/state.h"

#include <lowmark/pin.h>

/* What an lmk_pin holds. */
typedef struct __attribute__((may_alias)) pin_node {
    lmk_pos pos;
    struct pin_node *older, *newer;
} pin_node;

struct lmk_pinner {
    alignas(CACHE_LINE) pos_latch oldest; /* void unless has_pins */
    _Atomic bool has_pins;
    lmk_pinner *next, **link_to_it; /* under the set's lock */

    /* The pins form a ring in order of position. This is its sentinel, at {0, 0}. */
    pin_node ring;
    lmk_set *set;
};

typedef struct pin_board {
    pos_latch intent; /* the floor, or where a raise in progress may put it */
    lmk_pinner *first;
} pin_board;

/* With the lock held. Lowers *pos to the oldest pin, and returns whether there is any pin. */
static inline bool pins_lower_to_oldest(const pin_board *board, lmk_pos *pos)
{
    bool has_pins = false;
    for (const lmk_pinner *pinner = board->first; pinner; pinner = pinner->next)
        /* Pairs with the stores in pin.c. */
        if (atomic_load(&pinner->has_pins)) {
            has_pins = true;
            *pos = pos_min(*pos, latch_read(&pinner->oldest));
        }
    return has_pins;
}

/* With the lock held. Returns how far towards `wanted` the floor may rise before the unlock. */
static inline lmk_pos pins_allow_floor(pin_board *board, lmk_pos floor, lmk_pos wanted)
{
    /* This first look keeps the intent low, so that new pins seldom need the lock. */
    pins_lower_to_oldest(board, &wanted);
    if (!pos_before(floor, wanted))
        return floor;
    PROBE(FLOOR_BEFORE_INTENT);
    latch_write(&board->intent, wanted, memory_order_seq_cst);
    lmk_pos allowed = wanted;
    pins_lower_to_oldest(board, &allowed);
    if (pos_equal(allowed, wanted))
        return allowed;
    /* A pin that is about to be refused can be below the floor. */
    allowed = pos_before(allowed, floor) ? floor : allowed;
    latch_write(&board->intent, allowed, memory_order_seq_cst);
    return allowed;
}

#endif
