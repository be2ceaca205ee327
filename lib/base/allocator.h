/* The default allocator: jemalloc whenever the process has it, else libc. */
#ifndef LOWMARK_BASE_ALLOCATOR_H
#define LOWMARK_BASE_ALLOCATOR_H

#include <stddef.h>

/* size is above 0 and alignment a power of two. NULL when memory has run out. */
void *lmki_allocate(size_t size, size_t alignment);
/* Takes the size and alignment that block was allocated with. block may be NULL. */
void lmki_deallocate(void *block, size_t size, size_t alignment);

#endif
