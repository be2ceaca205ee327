/*
 * A cursor: one cache line, whose 128-bit position changes by a CAS on one 8-byte word.
 *
 *     word      counter:59 | base selector | generation parity | watched | state:2
 *     position  {base.segment, base.bias + counter}, with the base that the word selects
 *
 * A short step adds to the counter. Any other move is a rebase: it fills the spare base, then flips
 * the selector and grows the counter in one CAS. So an unchanged word means an unchanged
 * position: whoever finds it so after reading a base has read the right one, whole. A stalled
 * rebaser holds up only other rebasers.
 *
 * Every access to the word is seq_cst: it pairs with the marks (marks.h), and publishes the base.
 */
#ifndef LOWMARK_SET_CURSOR_H
#define LOWMARK_SET_CURSOR_H

#include "base/lock.h"
#include "base/position.h"

#include <lowmark/set.h>
#include <stdalign.h>
#include <stdatomic.h>

typedef enum cursor_state {
    CURSOR_TRACKED,
    CURSOR_UNTRACKED,
    CURSOR_EVICTED,
    CURSOR_REMOVED
} cursor_state;

#define WORD_STATE UINT64_C(3)
#define WORD_WATCHED UINT64_C(4) /* a waiter sleeps until this cursor moves; see wait.c */
#define WORD_PARITY UINT64_C(8)
#define WORD_SELECTOR UINT64_C(16) /* the size of a base, so that it is also its offset */
#define WORD_COUNTER_SHIFT 5
#define WORD_FLAGS ((UINT64_C(1) << WORD_COUNTER_SHIFT) - 1)
#define COUNTER_MAX (UINT64_MAX >> WORD_COUNTER_SHIFT)

/* Longer steps rebase, so that the counter lasts for at least 2^27 moves. */
#define SHORT_STEP_MAX UINT64_C(0xffffffff)

typedef struct cursor_base {
    _Atomic uint64_t segment, bias;
} cursor_base;

struct lmk_cursor {
    alignas(CACHE_LINE) _Atomic uint64_t word;
    _Atomic uint64_t generation; /* one behind the word's parity, until the changer catches up */
    cursor_base bases[2];
    spin_lock rebasing; /* guards the spare base */
    uint8_t place;      /* in its page */

    /* Where the index has it, under the set's lock. leaf is NULL unless it is tracked. */
    uint8_t leaf_place;
    struct index_leaf *leaf;
};

/* A cursor at one instant. */
typedef struct cursor_view {
    uint64_t word, bias, generation;
    lmk_pos pos;
} cursor_view;

static inline cursor_state word_state(uint64_t word)
{
    return (cursor_state)(word & WORD_STATE);
}

static inline lmk_status word_status(uint64_t word)
{
    static const lmk_status statuses[] = {LMK_OK, LMK_UNTRACKED, LMK_EVICTED, LMK_REMOVED};
    return statuses[word_state(word)];
}

/* Right only if the word is found unchanged afterwards, by a load or a CAS. */
static ALWAYS_INLINE cursor_view cursor_glance(const lmk_cursor *cursor, bool with_generation)
{
    cursor_view view = {.word = atomic_load(&cursor->word)};
    PROBE(CURSOR_WORD_READ);
    const cursor_base *base =
        (const cursor_base *)((const char *)cursor->bases + (view.word & WORD_SELECTOR));
    /* These pair with their release stores: whoever sees a later value sees a later word. */
    view.pos.segment = atomic_load_explicit(&base->segment, memory_order_acquire);
    view.bias = atomic_load_explicit(&base->bias, memory_order_acquire);
    view.pos.offset = view.bias + (view.word >> WORD_COUNTER_SHIFT);
    if (with_generation) {
        const uint64_t stored = atomic_load_explicit(&cursor->generation, memory_order_acquire);
        view.generation = stored + ((stored ^ view.word / WORD_PARITY) & 1);
    }
    PROBE(CURSOR_BASE_READ);
    return view;
}

static ALWAYS_INLINE cursor_view cursor_read(const lmk_cursor *cursor, bool with_generation)
{
    for (;;) {
        const cursor_view view = cursor_glance(cursor, with_generation);
        if (LIKELY(atomic_load(&cursor->word) == view.word))
            return view;
    }
}

static inline bool cursor_commit(lmk_cursor *cursor, uint64_t seen, uint64_t next)
{
    return atomic_compare_exchange_strong(&cursor->word, &seen, next);
}

/* With the rebase lock: fills the spare base, and returns the word that would put `to` in force. */
static inline uint64_t cursor_prepare_rebase(lmk_cursor *cursor, uint64_t word, lmk_pos to)
{
    uint64_t counter = (word >> WORD_COUNTER_SHIFT) + 1;
    if (counter > COUNTER_MAX - SHORT_STEP_MAX)
        counter = 0;
    cursor_base *spare = &cursor->bases[!(word & WORD_SELECTOR)];
    /* Each pairs with its load in cursor_glance. */
    atomic_store_explicit(&spare->segment, to.segment, memory_order_release);
    PROBE(REBASE_HALF_FILLED);
    atomic_store_explicit(&spare->bias, to.offset - counter, memory_order_release);
    PROBE(REBASE_BEFORE_COMMIT);
    return counter << WORD_COUNTER_SHIFT | ((word & WORD_FLAGS) ^ WORD_SELECTOR);
}

/* Only while no other thread can reach the cursor. */
static inline void cursor_reset(lmk_cursor *cursor, cursor_state state, lmk_pos at)
{
    atomic_store_explicit(&cursor->word, state, memory_order_relaxed);
    atomic_store_explicit(&cursor->generation, 0, memory_order_relaxed);
    atomic_store_explicit(&cursor->bases[0].segment, at.segment, memory_order_relaxed);
    atomic_store_explicit(&cursor->bases[0].bias, at.offset, memory_order_relaxed);
}

#endif
