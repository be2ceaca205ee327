/* Writes a record through the installed SQLite back end, and reads it back. */
#include <lowmark/sqlite.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    const lmk_sqlite_options options = {.size = sizeof options, .path = "store.db", .create = true};
    const lmk_op put = {
        .kind = LMK_OP_PUT, .key = {"key", 3}, .expected = LMK_ANY_VERSION, .value = {"value", 5}};
    lmk_sqlite *sqlite = NULL;
    lmk_record record = {0};
    lmk_error error = {""};

    const bool same = lmk_sqlite_open(&options, &sqlite, &error) == LMK_OK &&
                      lmk_store_commit(lmk_sqlite_store(sqlite), &put, 1, NULL, &error) == LMK_OK &&
                      lmk_store_get(lmk_sqlite_store(sqlite), put.key, &record, &error) == LMK_OK &&
                      record.value.length == 5 && memcmp(record.value.data, "value", 5) == 0;
    puts(error.message);
    lmk_record_release(&record);
    lmk_sqlite_close(sqlite);
    return !same;
}
