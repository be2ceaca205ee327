#include "catalog.h"

#include <inttypes.h>
#include <lowmark/optimistic.h>
#include <stdio.h>
#include <string.h>

enum table_state {
    TABLE_CREATING = 1,
    TABLE_ACTIVE
};

struct creation {
    catalog_maker *make;
    void *context;
    uint32_t id;
};

static lmk_bytes key_of(const char *name)
{
    return (lmk_bytes){name, strlen(name)};
}

uint32_t catalog_id(const lmk_record *record)
{
    lmk_resource table;
    uint32_t id = 0;
    if (lmk_resource_decode(record, &table) == LMK_OK && table.state == TABLE_ACTIVE &&
        table.value.length == sizeof id)
        memcpy(&id, table.value.data, sizeof id);
    return id;
}

static bool is_free(void *context, const lmk_resource *table)
{
    (void)context;
    return table->state == LMK_STATE_EMPTY;
}

static bool make_table(void *context, const lmk_resource *table, lmk_error *error)
{
    (void)table, (void)error;
    struct creation *creation = context;
    creation->id = creation->make(creation->context);
    return creation->id != 0;
}

static bool record_id(void *context, const lmk_resource *table, uint32_t *state, lmk_bytes *value,
                      lmk_error *error)
{
    (void)table, (void)error;
    struct creation *creation = context;
    *state = TABLE_ACTIVE;
    *value = (lmk_bytes){&creation->id, sizeof creation->id};
    return true;
}

lmk_status catalog_create(const lmk_store *store, const char *name, const lmk_op *fence,
                          catalog_maker *make, void *context, bool *stranded)
{
    struct creation creation = {.make = make, .context = context};
    const lmk_transaction create = {.size = sizeof create,
                                    .context = &creation,
                                    .allowed = is_free,
                                    .transient_state = TABLE_CREATING,
                                    .final_state = TABLE_ACTIVE,
                                    .act = make_table,
                                    .finish = record_id,
                                    .fence = fence};
    lmk_transact_result result;
    const lmk_status status = lmk_transact(store, key_of(name), &create, &result, NULL);
    *stranded = result.stranded;
    return status;
}

lmk_status catalog_recover(const lmk_store *store, const char *name, const lmk_op *fence)
{
    const lmk_transaction recovery = {.size = sizeof recovery, .fence = fence};
    return lmk_recover(store, key_of(name), &recovery, LMK_ABSENT, NULL, NULL);
}

/* One commit, so the table is never under both names or neither. */
lmk_status catalog_rename(const lmk_store *store, const char *from, const lmk_record *record,
                          const char *to)
{
    const lmk_op ops[] = {
        {.kind = LMK_OP_DELETE, .logged = true, .key = key_of(from), .expected = record->version},
        {.kind = LMK_OP_PUT, .key = key_of(to), .expected = LMK_ABSENT, .value = record->value}};
    return lmk_store_commit(store, ops, 2, NULL, NULL);
}

static bool has_id(void *context, const lmk_record *record, lmk_error *why)
{
    const uint32_t wanted = *(const uint32_t *)context, found = catalog_id(record);
    if (found != wanted)
        snprintf(why->message, sizeof why->message, "id is %" PRIu32 ", not %" PRIu32, found,
                 wanted);
    return found == wanted;
}

lmk_status catalog_drop(const lmk_store *store, const char *name, uint32_t id)
{
    const lmk_delete_options options = {.size = sizeof options, .context = &id, .match = has_id};
    return lmk_delete_if(store, key_of(name), &options, NULL, NULL);
}
