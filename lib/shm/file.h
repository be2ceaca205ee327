/* All that the table asks of the kernel: its mapped file, and which handles are still open. */
#ifndef LOWMARK_SHM_FILE_H
#define LOWMARK_SHM_FILE_H

#include "shm/layout.h"

#include <sys/types.h>

typedef struct shm_file {
    shm_header *header;
    shm_slot *slots;
    shm_name *names;
    size_t capacity; /* Checked once and kept here, so that garbage in the file cannot change it. */
    uint64_t id;     /* This handle's: random, and never 0. */
    pid_t process;
    int descriptor;
} shm_file;

/* Maps the table at path, after creating it with that capacity if there is no such file. */
lmk_status lmki_shm_file_open(shm_file *file, const char *path, size_t capacity, lmk_error *error);

void lmki_shm_file_close(const shm_file *file);

/* True in any process but the one that opened the file. */
bool lmki_shm_file_is_inherited(const shm_file *file);

/*
 * Whether the handle with that id is still open. False is final: that handle's process can write
 * nothing more. It makes a system call unless the id is 0 or this handle's.
 */
bool lmki_shm_is_alive(const shm_file *file, uint64_t id);

#endif
