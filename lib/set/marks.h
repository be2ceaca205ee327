/*
 * Which cursors have moved since the last flush: a tree of marks, 64 to a group, under one word.
 *
 * A mark is a whole byte, so that setting one is a plain store and not a locked instruction.
 * Marking is idempotent, and a thread that stalls half-way hides nobody else's advance.
 *
 *     advance: commit the word, then find all its marks set, or set them from the bottom up
 *     flush:   clear the marks, fence, then read what lay under them
 *
 * Either the flush reads the new word, or a mark outlives the flush. docs/design.md has the proof.
 */
#ifndef LOWMARK_SET_MARKS_H
#define LOWMARK_SET_MARKS_H

#include "set/slots.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "marks are read eight at a time");

/* Every bit, so that vectors and multiplications can both gather marks into a bitmap. */
#define MARKED UINT8_MAX

#ifdef __x86_64__
/* For marks set before a CAS, which here is a full fence and makes them as good as seq_cst. */
#define EARLY_MARK_ORDER memory_order_relaxed

/* Pairs with the commit of an advance. Compilers may emit mfence, which is slower. */
static inline void marks_fence(void)
{
    __asm__ volatile("lock orl $0, -4(%%rsp)" ::: "memory", "cc");
}

typedef char mark_lanes __attribute__((vector_size(16)));

/* Sixteen relaxed loads of a byte in one instruction, which C has no way to say. */
static ALWAYS_INLINE mark_lanes load_lanes(const slot_group *group, size_t quarter)
{
    mark_lanes lanes;
    __asm__ volatile("movdqa %1, %0"
                     : "=x"(lanes)
                     : "m"(((const mark_lanes *)group->marks)[quarter]));
    return lanes;
}

/* Bit k is child k's mark. */
static ALWAYS_INLINE uint64_t marks_read(const slot_group *group)
{
    uint64_t bitmap = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        bitmap |= (uint64_t)(uint32_t)__builtin_ia32_pmovmskb128(load_lanes(group, i)) << 16 * i;
    return bitmap;
}

static ALWAYS_INLINE bool marks_any(const slot_group *group)
{
    return __builtin_ia32_pmovmskb128(load_lanes(group, 0) | load_lanes(group, 1) |
                                      load_lanes(group, 2) | load_lanes(group, 3));
}
#else
#define EARLY_MARK_ORDER memory_order_seq_cst

/* Pairs with the commit of an advance, and with its loads and stores of marks. */
static inline void marks_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

/* Bit k is child k's mark. Relaxed: marks_fence orders the loads that matter. */
static ALWAYS_INLINE uint64_t marks_read(const slot_group *group)
{
    uint64_t bitmap = 0;
#pragma GCC unroll 8
    for (uint32_t i = 0; i < GROUP_SIZE / MARKS_PER_WORD; i++) {
        const uint64_t word = atomic_load_explicit(&group->marks[i].all, memory_order_relaxed);
        /* Keeps bit k of byte k, and sums the bytes into the top one. */
        bitmap |=
            (word & UINT64_C(0x8040201008040201)) * UINT64_C(0x0101010101010101) >> 56 << 8 * i;
    }
    return bitmap;
}

static ALWAYS_INLINE bool marks_any(const slot_group *group)
{
    return marks_read(group) != 0;
}
#endif

static inline _Atomic uint8_t *mark_at(slot_group *group, uint32_t child)
{
    return (_Atomic uint8_t *)group->marks + child;
}

/* Worked out before the CAS, behind which the loads would have to wait. */
typedef struct cursor_mark {
    const slot_group *page;
    _Atomic uint8_t *byte;
} cursor_mark;

static ALWAYS_INLINE cursor_mark mark_of(const lmk_cursor *cursor)
{
    slot_group *page = &cursor_page(cursor)->group;
    return (cursor_mark){page, mark_at(page, cursor->place)};
}

/* The group's own mark and all above it. seq_cst pairs with marks_fence and the loads after it. */
static ALWAYS_INLINE void marks_set_from(const slot_group *group, memory_order order)
{
    do {
#pragma GCC unroll 3
        for (uint32_t i = 0; i < PATH_LENGTH; i++) {
            atomic_store_explicit(group->path[i], MARKED, order);
            PROBE(MARK_SET);
        }
    } while (UNLIKELY(group = group->beyond));
}

static ALWAYS_INLINE void marks_set(cursor_mark mark, memory_order order)
{
    atomic_store_explicit(mark.byte, MARKED, order);
    PROBE(MARK_SET);
    marks_set_from(mark.page, order);
}

static ALWAYS_INLINE bool marks_all_set(cursor_mark mark)
{
    /* The seq_cst loads pair with marks_fence: a mark seen set is cleared after our commit. */
    if (!atomic_load(mark.byte))
        return false;
    const slot_group *group = mark.page;
    do {
#pragma GCC unroll 3
        for (uint32_t i = 0; i < PATH_LENGTH; i++)
            if (!atomic_load(group->path[i]))
                return false;
    } while (UNLIKELY(group = group->beyond));
    return true;
}

/* Pairs with the load in slowest_try_read, which then sees that the answer was withdrawn. */
static inline void mark_clear(_Atomic uint8_t *mark)
{
    atomic_store_explicit(mark, 0, memory_order_release);
}

#endif
