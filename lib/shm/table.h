/* A process's private side of a table and of its readers. */
#ifndef LOWMARK_SHM_TABLE_H
#define LOWMARK_SHM_TABLE_H

#include "base/compiler.h"
#include "shm/file.h"

#include <stdalign.h>

struct lmk_shm {
    shm_file file;
    _Atomic size_t next_slot; /* Where a join starts to look. Only a hint, so it is relaxed. */
    /* For each slot, this handle's reader in it, or NULL. */
    lmk_shm_reader *_Atomic readers[];
};

struct lmk_shm_reader {
    alignas(CACHE_LINE) shm_slot *slot;
    uint64_t word; /* The slot's word differs from this only if the reader has been evicted. */
    /* The floor as last read, and the header's state then. Zeros are right for a new table. */
    lmk_pos floor;
    uint64_t state;
    shm_header *header;
    lmk_shm *table;
    size_t index;
};

#endif
