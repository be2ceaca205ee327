/* Structs that begin with their own size, so that later releases can append fields. */
#ifndef LOWMARK_BASE_SIZED_H
#define LOWMARK_BASE_SIZED_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A larger size is no layout but an uninitialised field, and must not be read or written. */
enum {
    SIZED_STRUCT_MAX = 4096
};

/* A struct's size when this was its last field. Unlike sizeof, it stays as fields are added. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)NULL)->field))

static inline bool sized_fits(const void *theirs, size_t first_layout)
{
    const size_t size = *(const size_t *)theirs;
    return size >= first_layout && size <= SIZED_STRUCT_MAX;
}

/*
 * Copies the caller's struct into ours, zeroing fields that theirs lacks. False if theirs is
 * smaller than the first released layout, or sets a field that we do not know.
 */
static inline bool sized_read(void *ours, size_t our_size, const void *theirs, size_t first_layout)
{
    if (!sized_fits(theirs, first_layout))
        return false;
    const size_t size = *(const size_t *)theirs;
    for (size_t i = our_size; i < size; i++)
        if (((const unsigned char *)theirs)[i] != 0)
            return false;
    memset(ours, 0, our_size);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return true;
}

/* Fills the caller's struct, which sized_fits accepted. It keeps its size; the rest is zeroed. */
static inline void sized_write(void *theirs, const void *ours, size_t our_size)
{
    const size_t size = *(const size_t *)theirs;
    memset(theirs, 0, size);
    memcpy(theirs, ours, size < our_size ? size : our_size);
    *(size_t *)theirs = size;
}

#endif
