/* Memory ordering that costs less on x86 than C11 alone can ask for. */
#ifndef LOWMARK_BASE_FENCE_H
#define LOWMARK_BASE_FENCE_H

#include <stdatomic.h>

#ifdef __x86_64__
/*
 * For a store that must be seq_cst and is followed by an atomic read-modify-write. On x86 that
 * instruction is a full fence, so the store needs none of its own.
 */
#define SEQ_CST_BEFORE_RMW memory_order_release

/* Compilers may emit mfence for a seq_cst fence, and that is slower. */
static inline void full_fence(void)
{
    __asm__ volatile("lock orl $0, -4(%%rsp)" ::: "memory", "cc");
}

/* After a seq_cst load: gives that order to the relaxed loads that follow. On x86 they have it. */
static inline void seq_cst_loads_fence(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}
#else
#define SEQ_CST_BEFORE_RMW memory_order_seq_cst

static inline void full_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

static inline void seq_cst_loads_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}
#endif

#endif
