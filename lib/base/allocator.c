#include "base/allocator.h"

#include <lowmark/allocator.h>
#include <stdalign.h>
#include <stdbool.h>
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
    void *block;
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

void lmki_deallocate(void *block, size_t size, size_t alignment)
{
    if (block && has_jemalloc())
        sdallocx(block, size, jemalloc_flags(alignment));
    else
        free(block);
}
