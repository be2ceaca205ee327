/* A set's memory, from the caller's hooks or the default allocator, with a count of its bytes. */
#ifndef LOWMARK_SET_STORAGE_ALLOCATOR_H
#define LOWMARK_SET_STORAGE_ALLOCATOR_H

#include "base/allocator.h"

#include <stdatomic.h>

typedef struct set_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size, size_t alignment);
    void (*deallocate)(void *context, void *block, size_t size, size_t alignment);
    size_t bytes;                  /* allocated under the set's lock */
    _Atomic size_t unlocked_bytes; /* allocated without it; relaxed, as it is only a statistic */
} set_allocator;

/* A hook may call aligned_alloc, which requires the size to be a multiple of the alignment. */
static inline size_t aligned_size(size_t size, size_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

static inline void *allocate_uncounted(const set_allocator *allocator, size_t size,
                                       size_t alignment)
{
    size = aligned_size(size, alignment);
    return allocator->allocate ? allocator->allocate(allocator->context, size, alignment)
                               : lmki_allocate(size, alignment);
}

static inline void free_uncounted(const set_allocator *allocator, void *block, size_t size,
                                  size_t alignment)
{
    size = aligned_size(size, alignment);
    if (allocator->deallocate)
        allocator->deallocate(allocator->context, block, size, alignment);
    else
        lmki_deallocate(block, size, alignment);
}

static inline void *set_allocate(set_allocator *allocator, size_t size, size_t alignment)
{
    void *block = allocate_uncounted(allocator, size, alignment);
    if (block)
        allocator->bytes += aligned_size(size, alignment);
    return block;
}

/* The allocator may live inside the block. */
static inline void set_free(set_allocator *allocator, void *block, size_t size, size_t alignment)
{
    allocator->bytes -= aligned_size(size, alignment);
    free_uncounted(allocator, block, size, alignment);
}

static inline void *set_allocate_unlocked(set_allocator *allocator, size_t size, size_t alignment)
{
    void *block = allocate_uncounted(allocator, size, alignment);
    if (block)
        atomic_fetch_add_explicit(&allocator->unlocked_bytes, aligned_size(size, alignment),
                                  memory_order_relaxed);
    return block;
}

static inline void set_free_unlocked(set_allocator *allocator, void *block, size_t size,
                                     size_t alignment)
{
    atomic_fetch_sub_explicit(&allocator->unlocked_bytes, aligned_size(size, alignment),
                              memory_order_relaxed);
    free_uncounted(allocator, block, size, alignment);
}

#endif
