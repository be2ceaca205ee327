/*
 * A catalog of tables, which mirrors another system. That system gives each table an id, and its
 * drop events arrive late, when the name may already belong to another table.
 */
#ifndef CLUSTER_CATALOG_H
#define CLUSTER_CATALOG_H

#include <lowmark/store.h>

/* The id of the table in a record, or 0 if it is still being created. */
uint32_t catalog_id(const lmk_record *record);

/* The work in the other system. Returns the new table's id, or 0 on failure. */
typedef uint32_t catalog_maker(void *context);

/*
 * A transaction whose owner is the holder of fence. If it sets *stranded, the name may stay
 * reserved until that lease ends and catalog_recover is called.
 */
lmk_status catalog_create(const lmk_store *store, const char *name, const lmk_op *fence,
                          catalog_maker *make, void *context, bool *stranded);

/* Frees a name that was reserved by an owner which has since died. */
lmk_status catalog_recover(const lmk_store *store, const char *name, const lmk_op *fence);

/* record is what was read under the old name, perhaps from a cache: LMK_CHANGED if it is stale. */
lmk_status catalog_rename(const lmk_store *store, const char *from, const lmk_record *record,
                          const char *to);

/* LMK_CHANGED if the name is no longer that table's. */
lmk_status catalog_drop(const lmk_store *store, const char *name, uint32_t id);

#endif
