/* The log on disk: numbered files in one directory. */
#ifndef LOGBROKER_SEGMENTS_H
#define LOGBROKER_SEGMENTS_H

#include "entry.h"

#include <stdio.h>

/* One thread's open segment. With file NULL, none is open. */
typedef struct segment_file {
    const char *directory;
    FILE *file;
    lmk_pos at;
} segment_file;

/* Appends, and creates the segment at offset 0. Readers see the entry after a flush. */
void segment_write(segment_file *self, lmk_pos at, const log_entry *entry);
void segment_flush(segment_file *self);

/* False if the segment does not exist. */
bool segment_read(segment_file *self, lmk_pos at, log_entry *entry);

void segment_close(segment_file *self);

/* Returns the bytes freed. */
uint64_t segment_delete(const char *directory, uint64_t segment);

#endif
