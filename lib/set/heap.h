/* A set's memory: from the caller's hooks or the default allocator, and counted. */
#ifndef LOWMARK_SET_HEAP_H
#define LOWMARK_SET_HEAP_H

#include "base/allocator.h"

typedef struct set_heap {
    void *context;
    void *(*allocate)(void *context, size_t size, size_t alignment);
    void (*deallocate)(void *context, void *block, size_t size, size_t alignment);
    size_t bytes;
} set_heap;

static inline void *heap_allocate(set_heap *heap, size_t size, size_t alignment)
{
    void *block = heap->allocate ? heap->allocate(heap->context, size, alignment)
                                 : lmki_allocate(size, alignment);
    if (block)
        heap->bytes += size;
    return block;
}

/* The heap may live inside the block. */
static inline void heap_free(set_heap *heap, void *block, size_t size, size_t alignment)
{
    heap->bytes -= size;
    if (heap->deallocate)
        heap->deallocate(heap->context, block, size, alignment);
    else
        lmki_deallocate(block, size, alignment);
}

#endif
