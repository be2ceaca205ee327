/* Opening and closing a handle. The top of floor.c tells how the table works. */
#include "shm/table.h"

#include "base/allocator.h"
#include "base/error.h"

enum {
    SHM_DEFAULT_READERS = 1024
};

static size_t shm_handle_size(size_t capacity)
{
    return sizeof(lmk_shm) + capacity * sizeof(lmk_shm_reader * _Atomic);
}

lmk_status lmk_shm_open(const char *path, size_t readers, lmk_shm **table, lmk_error *error)
{
    error_clear(error);
    if (!path || !*path || !table)
        return FAIL(error, LMK_INVALID, "a path and a place for the handle are required");
    if (readers > LMK_SHM_READERS_MAX)
        return FAIL(error, LMK_LIMIT, "a table has room for at most %d readers, not %zu",
                    LMK_SHM_READERS_MAX, readers);
    shm_file file;
    const lmk_status status =
        lmki_shm_file_open(&file, path, readers ? readers : SHM_DEFAULT_READERS, error);
    if (status != LMK_OK)
        return status;
    lmk_shm *handle = lmki_allocate(shm_handle_size(file.capacity), alignof(lmk_shm));
    if (!handle) {
        lmki_shm_file_close(&file);
        return error_no_memory(error);
    }
    handle->file = file;
    atomic_init(&handle->next_slot, 0);
    for (size_t i = 0; i < file.capacity; i++)
        atomic_init(&handle->readers[i], NULL);
    *table = handle;
    return LMK_OK;
}

void lmk_shm_close(lmk_shm *table)
{
    if (!table)
        return;
    /* The opener ends its readers itself, because a forked child may keep the lock alive. */
    const bool inherited = lmki_shm_file_is_inherited(&table->file);
    for (size_t i = 0; i < table->file.capacity; i++) {
        lmk_shm_reader *reader = atomic_load(&table->readers[i]);
        if (reader && inherited)
            lmki_deallocate(reader, sizeof *reader, alignof(lmk_shm_reader));
        else if (reader)
            lmk_shm_leave(reader);
    }
    lmki_shm_file_close(&table->file);
    lmki_deallocate(table, shm_handle_size(table->file.capacity), alignof(lmk_shm));
}
