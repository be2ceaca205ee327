/* Plugs an engine's own store and log into lowmark, checks them, and runs the layers on them. */
#include "expect.h"

#include <lowmark/lowmark.h>
#include <pthread.h>
#include <string.h>

enum {
    MOST_WRITES = 4096,
    MOST_BYTES = 4 << 20,
    EPOCH = 1 /* changes if history is ever rewritten */
};

struct write {
    lmk_bytes key, value;
    uint64_t version;   /* LMK_ABSENT for a delete */
    int64_t expires_at; /* 0 for never */
};

/* Stands in for yours. It only appends, so what it lends out needs no release callback. */
struct engine {
    pthread_mutex_t lock;
    uint64_t version;
    struct write writes[MOST_WRITES];
    lmk_row rows[MOST_WRITES]; /* a row's id is its index */
    unsigned char bytes[MOST_BYTES];
    size_t write_count, row_count, bytes_used;
};

static struct write look_up(const struct engine *engine, lmk_bytes key, int64_t now)
{
    for (size_t i = engine->write_count; i-- > 0;) {
        const struct write *write = &engine->writes[i];
        if (write->key.length == key.length && memcmp(write->key.data, key.data, key.length) == 0)
            return write->expires_at && write->expires_at <= now ? (struct write){0} : *write;
    }
    return (struct write){0};
}

static lmk_bytes keep(struct engine *engine, lmk_bytes bytes)
{
    unsigned char *copy = engine->bytes + engine->bytes_used;
    if (bytes.length)
        memcpy(copy, bytes.data, bytes.length);
    engine->bytes_used += bytes.length;
    return (lmk_bytes){copy, bytes.length};
}

/* ---- The store ---- */

static lmk_status get(void *context, lmk_bytes key, lmk_record *record, lmk_error *error)
{
    (void)error;
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    const int64_t now = lmk_now();
    const struct write found = look_up(engine, key, now);
    pthread_mutex_unlock(&engine->lock);
    record->version = found.version;
    record->value = found.value;
    record->ttl_ns = found.expires_at ? found.expires_at - now : 0;
    return found.version == LMK_ABSENT ? LMK_NOT_FOUND : LMK_OK;
}

/* Finds all that could stop a commit, before anything changes. */
static lmk_status judge(const struct engine *engine, const lmk_op *ops, size_t count, int64_t now,
                        lmk_commit_result *result, lmk_error *error)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t version = look_up(engine, ops[i].key, now).version;
        if (ops[i].expected != LMK_ANY_VERSION && ops[i].expected != version) {
            *result = (lmk_commit_result){.version = version, .failed_op = i};
            return LMK_CHANGED;
        }
        bytes += ops[i].key.length + ops[i].value.length + ops[i].payload.length;
    }
    if (count <= MOST_WRITES - engine->write_count && bytes <= MOST_BYTES - engine->bytes_used)
        return LMK_OK;
    snprintf(error->message, sizeof error->message, "the engine's journal is full");
    return LMK_FULL;
}

static void apply(struct engine *engine, const lmk_op *op, int64_t now, lmk_commit_result *result)
{
    const bool is_put = op->kind == LMK_OP_PUT;
    struct write write;
    if (op->kind == LMK_OP_RENEW) {
        write = look_up(engine, op->key, now);
    } else {
        if (result->version == 0) /* one for the whole commit */
            result->version = ++engine->version;
        write = (struct write){.key = keep(engine, op->key),
                               .value = keep(engine, op->value),
                               .version = is_put ? result->version : LMK_ABSENT};
    }
    write.expires_at = op->ttl_ns ? now + op->ttl_ns : 0;
    engine->writes[engine->write_count++] = write;

    if (op->logged) {
        const size_t id = engine->row_count++;
        engine->rows[id] = (lmk_row){.id = id,
                                     .version = result->version,
                                     .kind = is_put ? LMK_ROW_PUT : LMK_ROW_DELETE,
                                     .key = write.key,
                                     .payload = keep(engine, op->payload)};
    }
}

static lmk_status commit(void *context, const lmk_op *ops, size_t count, lmk_commit_result *result,
                         lmk_error *error)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    const int64_t now = lmk_now();
    const lmk_status status = judge(engine, ops, count, now, result, error);
    for (size_t i = 0; status == LMK_OK && i < count; i++)
        if (ops[i].kind != LMK_OP_CHECK)
            apply(engine, &ops[i], now, result);
    pthread_mutex_unlock(&engine->lock);
    return status;
}

/* ---- The log ---- */

static lmk_status read_rows(void *context, uint64_t from_id, size_t max_rows, lmk_batch *batch,
                            lmk_error *error)
{
    (void)error;
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    const size_t head = engine->row_count;
    pthread_mutex_unlock(&engine->lock);
    batch->floor = (lmk_pos){EPOCH, 0};
    batch->head = (lmk_pos){EPOCH, head};
    if (from_id < head) {
        batch->rows = &engine->rows[from_id];
        batch->count = head - from_id < max_rows ? head - from_id : max_rows;
    }
    return LMK_OK;
}

/* ---- Using them ---- */

static lmk_status count_deletes(void *deletes, const lmk_row *rows, size_t count, lmk_error *error)
{
    (void)error;
    for (size_t i = 0; i < count; i++)
        *(size_t *)deletes += rows[i].kind == LMK_ROW_DELETE;
    return LMK_OK;
}

static lmk_status forget_deletes(void *deletes, lmk_status why, lmk_error *error)
{
    (void)why, (void)error;
    *(size_t *)deletes = 0;
    return LMK_OK;
}

int main(void)
{
    static struct engine engine;
    EXPECT(pthread_mutex_init(&engine.lock, NULL) == 0);
    const lmk_store store = {
        .size = sizeof store, .context = &engine, .get = get, .commit = commit};
    const lmk_log log = {.size = sizeof log, .context = &engine, .read = read_rows};

    lmk_error error;
    const lmk_conformance_options checks = {.size = sizeof checks, .store = &store, .log = &log};
    if (lmk_check_conformance(&checks, &error) != LMK_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    size_t deletes = 0;
    const lmk_listener_options counter = {.size = sizeof counter,
                                          .context = &deletes,
                                          .apply = count_deletes,
                                          .reset = forget_deletes};
    lmk_poller *poller;
    lmk_listener *listener;
    EXPECT(lmk_poller_create(&log, NULL, &poller, &error) == LMK_OK);
    EXPECT(lmk_poller_listen(poller, &counter, &listener) == LMK_OK);

    const lmk_op create = {.kind = LMK_OP_PUT, .logged = true, .key = {"orders", 6}};
    lmk_commit_result created;
    EXPECT(lmk_store_commit(&store, &create, 1, &created, &error) == LMK_OK);
    lmk_delete_options drop = {.size = sizeof drop, .version = created.version - 1};
    EXPECT(lmk_delete_if(&store, create.key, &drop, NULL, &error) == LMK_CHANGED);
    drop.version = created.version;
    EXPECT(lmk_delete_if(&store, create.key, &drop, NULL, &error) == LMK_OK);

    int64_t next;
    EXPECT(lmk_poller_step(poller, lmk_now(), &next) == LMK_OK);
    EXPECT(deletes == 1);
    lmk_poller_destroy(poller);

    puts("backend: a store and a log of our own conform, and the layers run on them");
    return 0;
}
