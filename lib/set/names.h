/* Cursors by name: a chained hash table, which still works when it cannot grow. */
#ifndef LOWMARK_SET_NAMES_H
#define LOWMARK_SET_NAMES_H

#include "set/heap.h"

#include <lowmark/set.h>

typedef struct cursor_name {
    struct cursor_name *next;
    lmk_cursor *cursor;
    uint32_t hash, length;
    char text[];
} cursor_name;

typedef struct name_table {
    cursor_name **buckets;
    cursor_name *lone_bucket; /* all that a small set needs */
    uint64_t seed;            /* so that names cannot be chosen to collide */
    uint32_t bucket_count, size;
} name_table;

/* A caller's name, checked and hashed. */
typedef struct name_key {
    const char *text;
    uint32_t hash, length;
} name_key;

void lmki_names_init(name_table *table);

/* LMK_INVALID or LMK_LIMIT for a bad name. This alone needs no lock. */
lmk_status lmki_name_key(const name_table *table, const char *text, name_key *key);

/* NULL if there is none. */
lmk_cursor *lmki_names_find(const name_table *table, name_key key);

/* A copy that is in no table yet, or NULL. */
cursor_name *lmki_name_create(set_heap *heap, name_key key);
void lmki_name_free(set_heap *heap, cursor_name *name);

void lmki_names_insert(name_table *table, set_heap *heap, cursor_name *name);
void lmki_names_remove(name_table *table, cursor_name *name);

/* Best effort, but an empty table always gives all its memory back. */
void lmki_names_shrink(name_table *table, set_heap *heap);

#endif
