#include "base/allocator.h"

#include <lowmark/allocator.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/*
 * Weak, because linking jemalloc would replace the host's malloc, and would stop the shared
 * library from loading with dlopen.
 */
extern void *mallocx(size_t size, int flags) __attribute__((weak));
extern void sdallocx(void *block, size_t size, int flags) __attribute__((weak));

static bool has_jemalloc(void)
{
    return mallocx && sdallocx;
}

/* MALLOCX_LG_ALIGN. Flags of 0 take jemalloc's fast path, and already give 8 bytes. */
static int jemalloc_flags(size_t alignment)
{
    return alignment <= 8 ? 0 : __builtin_ctzl(alignment);
}

const char *lmk_allocator_name(void)
{
    return has_jemalloc() ? "jemalloc" : "libc";
}

void *lmki_allocate(size_t size, size_t alignment)
{
    if (has_jemalloc())
        return mallocx(size, jemalloc_flags(alignment));
    if (alignment <= alignof(max_align_t))
        return malloc(size);
    /*
     * Before 2.38, glibc's aligned_alloc cannot reuse a block that it gave out, so the heap grows
     * as leaves come and go. Align by hand, and keep malloc's pointer just before the block.
     */
    char *start = malloc(size + alignment);
    if (!start)
        return NULL;
    void **block = (void *)(start + alignment - (uintptr_t)start % alignment);
    block[-1] = start;
    return block;
}

void lmki_deallocate(void *block, size_t size, size_t alignment)
{
    if (!block)
        return;
    if (has_jemalloc())
        sdallocx(block, size, jemalloc_flags(alignment));
    else
        free(alignment <= alignof(max_align_t) ? block : ((void **)block)[-1]);
}
