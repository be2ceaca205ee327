/*
 * A store and its log in this process's memory, for tests and for engines with a single process.
 * Nothing outlives it. Its epoch is 1, and its versions and log ids start at 1.
 */
#ifndef LOWMARK_MEMORY_H
#define LOWMARK_MEMORY_H

#include <lowmark/log.h>
#include <lowmark/store.h>

LMK_BEGIN_DECLS

/* The memory back end. */
typedef struct lmk_memory lmk_memory;

/* Zero in any field but size is its default. */
typedef struct lmk_memory_options {
    size_t size; /* sizeof(lmk_memory_options) */
    void *context;
    /*
     * The store's clock, from 0 up, for expiry and the age of rows. It must not call back in. The
     * default is CLOCK_BOOTTIME.
     */
    int64_t (*now)(void *context);
} lmk_memory_options;

/* Makes an empty store. options may be NULL. LMK_INVALID or LMK_NO_MEMORY leave *memory alone. */
LMK_API lmk_status lmk_memory_open(const lmk_memory_options *options, lmk_memory **memory);

/* Frees it all. No other call may overlap this one. Records and batches already read stay valid. */
LMK_API void lmk_memory_close(lmk_memory *memory);

/* Its store, valid until it is closed. */
LMK_API const lmk_store *lmk_memory_store(lmk_memory *memory);

/* Its log, valid until it is closed. */
LMK_API const lmk_log *lmk_memory_log(lmk_memory *memory);

LMK_END_DECLS
#endif
