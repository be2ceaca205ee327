/* The names of a baseline's cursors: a chained hash table, used under the baseline's lock. */
#ifndef LOWMARK_BENCH_NAMES_H
#define LOWMARK_BENCH_NAMES_H

#include <lowmark/export.h>
#include <stddef.h>

LMK_BEGIN_DECLS

typedef struct name_entry name_entry;

/* All zero is empty. */
typedef struct name_table {
    name_entry **buckets;
    size_t bucket_count, count;
} name_table;

/* Copies the name. NULL if it is taken, or memory ran out. */
name_entry *names_add(name_table *table, const char *name, void *cursor);

void names_remove(name_table *table, name_entry *entry);
void names_destroy(name_table *table);

LMK_END_DECLS
#endif
