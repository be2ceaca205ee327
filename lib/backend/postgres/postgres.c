/*
 * Every writer first locks the one row of lowmark_meta and holds it to its commit. So the counters
 * in that row are drawn in commit order, which a sequence's are not, and writers cannot deadlock.
 *
 * A write takes two round trips: lock and read; then write and commit. The second is sent only with
 * the lock in hand. If its answer is lost, taking the lock again therefore waits until the write
 * has either committed or died, and the row's list of recent writers tells which.
 */
#include "backend/postgres/link.h"
#include "base/sized.h"

#include <lowmark/postgres.h>
#include <pthread.h>
#include <sys/random.h>

enum {
    RECONNECT_PAUSE_NS = 20000000
};

struct lmk_postgres {
    lmk_store store;
    lmk_log log;
    pthread_mutex_t mutex;
    unsigned char writer_id[WRITER_ID_BYTES];
    struct link link;
};

struct call {
    lmk_postgres *postgres;
    struct link *link;
    lmk_error *error;
    bool joined; /* it runs in the caller's transaction */
    struct meta meta;
    uint64_t epoch_when_locked;
    int64_t writes, now;
    /* The arguments of the steps that use them. */
    const lmk_op *ops;
    size_t count;
    lmk_bytes key;
    uint64_t from_id;
};

static void queue(const struct call *call, enum statement which)
{
    lmki_link_queue(call->link, which, NO_PARAMETERS);
}

static lmk_status exchange(const struct call *call)
{
    return lmki_link_exchange(call->link, call->error);
}

/* ---- Calls ---- */

static lmk_status enter(struct call *call, lmk_postgres *postgres, lmk_error *error)
{
    call->postgres = postgres;
    call->link = &postgres->link;
    call->error = error;
    pthread_mutex_lock(&postgres->mutex);
    const lmk_status status = lmki_link_acquire(call->link, error);
    if (status != LMK_OK)
        pthread_mutex_unlock(&postgres->mutex);
    else if (!call->link->conninfo)
        call->joined = PQtransactionStatus(call->link->connection) == PQTRANS_INTRANS;
    return status;
}

static lmk_status leave(const struct call *call, lmk_status status)
{
    lmki_link_release(call->link);
    pthread_mutex_unlock(&call->postgres->mutex);
    return status;
}

/*
 * The first round trip of a call changes nothing. So if a connection of our own turns out to have
 * died while idle, it is simply made again on a new one.
 */
static lmk_status first_exchange(const struct call *call, void (*queue_all)(const struct call *))
{
    struct link *link = call->link;
    if (link->connection) {
        queue_all(call);
        const lmk_status status = exchange(call);
        if (!link->lost || link->silent || !link->conninfo)
            return status;
        error_clear(call->error);
    }
    lmk_status status = lmki_link_connect(link, call->error);
    if (status == LMK_OK)
        status = lmki_link_prepare(link, call->error);
    if (status != LMK_OK)
        return status;
    queue_all(call);
    return exchange(call);
}

/* Ends the call's transaction or savepoint, and passes on the reason. */
static lmk_status roll_back(const struct call *call, lmk_status reason)
{
    struct link *link = call->link;
    if (!link->connection || (link->lost && !link->finished) ||
        PQtransactionStatus(link->connection) == PQTRANS_IDLE)
        return reason;
    queue(call, call->joined ? ROLLBACK_TO : ROLLBACK);
    if (call->joined)
        queue(call, RELEASE);
    if (lmki_link_exchange(link, NULL) != LMK_OK)
        lmki_link_disconnect(link);
    return reason;
}

/* Each first exchange that reads lowmark_meta does so with its second statement. */
static lmk_status parse_meta(struct call *call)
{
    const PGresult *row = call->link->results[1];
    call->meta = (struct meta){(uint64_t)field_number(row, 0, META_EPOCH, -1),
                               (uint64_t)field_number(row, 0, META_VERSION, -1),
                               (uint64_t)field_number(row, 0, META_FLOOR, -1),
                               (uint64_t)field_number(row, 0, META_HEAD, -1)};
    return check_meta(field_number(row, 0, META_FORMAT, 0), &call->meta, call->error);
}

/* ---- Writing ---- */

static void queue_lock_and_versions(const struct call *call)
{
    queue(call, call->joined ? SAVEPOINT : BEGIN);
    queue(call, LOCK_META);
    for (size_t i = 0; i < call->count; i++)
        if (call->ops[i].expected != LMK_ANY_VERSION)
            lmki_link_queue(call->link, READ_VERSION,
                            PARAMETERS(bytes_parameter(call->ops[i].key)));
}

static lmk_status begin_writing(struct call *call)
{
    lmk_status status = first_exchange(call, queue_lock_and_versions);
    if (status == LMK_OK)
        status = parse_meta(call);
    if (status != LMK_OK)
        return roll_back(call, status);
    call->epoch_when_locked = call->meta.epoch;
    call->writes = field_number(call->link->results[1], 0, META_WRITES, 0);
    call->now = field_number(call->link->results[1], 0, META_NOW, 0);
    return LMK_OK;
}

static lmk_status judge_cut_write(const struct call *write, const struct call *inquiry)
{
    if (inquiry->meta.epoch != write->epoch_when_locked && inquiry->meta.epoch != write->meta.epoch)
        return LMK_UNKNOWN;
    if (inquiry->writes <= write->writes)
        return LMK_UNAVAILABLE;
    const uint64_t later_writes = (uint64_t)inquiry->writes - (uint64_t)write->writes - 1;
    const lmk_bytes writers = field_bytes(inquiry->link->results[1], 0, META_WRITERS);
    if (later_writes >= writers.length / WRITER_ID_BYTES)
        return LMK_UNKNOWN;
    const char *writer = (const char *)writers.data + later_writes * WRITER_ID_BYTES;
    return memcmp(writer, write->postgres->writer_id, WRITER_ID_BYTES) == 0 ? LMK_OK
                                                                            : LMK_UNAVAILABLE;
}

/* Keeps the message of the cut, unless the write turns out to have committed. */
static lmk_status find_out(const struct call *write)
{
    const int64_t deadline = clock_ns(CLOCK_MONOTONIC) + write->link->timeout_ms * INT64_C(1000000);
    struct call inquiry = {.postgres = write->postgres, .link = write->link};
    while (begin_writing(&inquiry) != LMK_OK) {
        if (clock_ns(CLOCK_MONOTONIC) >= deadline)
            return LMK_UNKNOWN;
        nanosleep(&(struct timespec){.tv_nsec = RECONNECT_PAUSE_NS}, NULL);
    }
    const lmk_status verdict = judge_cut_write(write, &inquiry);
    if (verdict == LMK_OK)
        error_clear(write->error);
    return roll_back(&inquiry, verdict);
}

/*
 * Even a renewal rewrites the row. That lets its outcome be found out too, and fails a joined
 * transaction whose snapshot is older instead of letting it judge by a stale expiry.
 */
static lmk_status finish_writing(const struct call *call)
{
    const struct meta *meta = &call->meta;
    const lmk_bytes writer = {call->postgres->writer_id, WRITER_ID_BYTES};
    lmki_link_queue(call->link, WRITE_META,
                    PARAMETERS(NUMBER(meta->epoch), NUMBER(meta->version), NUMBER(meta->floor),
                               NUMBER(meta->head), bytes_parameter(writer)));
    queue(call, call->joined ? RELEASE : COMMIT);
    const struct link *link = call->link;
    const bool is_whole = !link->unqueued;
    const lmk_status status = exchange(call);
    if (status == LMK_OK)
        return LMK_OK;
    /* An answer went unheard, but any failure would have failed the caller's transaction. */
    if (call->joined && is_whole && link->finished &&
        PQtransactionStatus(link->connection) == PQTRANS_INTRANS) {
        error_clear(call->error);
        return LMK_OK;
    }
    if (!link->lost || call->joined)
        return roll_back(call, status);
    return link->conninfo ? find_out(call) : roll_back(call, LMK_UNKNOWN);
}

/* ---- The store ---- */

static void queue_get(const struct call *call)
{
    lmki_link_queue(call->link, READ_RECORD, PARAMETERS(bytes_parameter(call->key)));
}

static lmk_status postgres_get(void *context, lmk_bytes key, lmk_record *record, lmk_error *error)
{
    struct call call = {.key = key};
    lmk_status status = enter(&call, context, error);
    if (status != LMK_OK)
        return status;
    status = first_exchange(&call, queue_get);
    if (status != LMK_OK)
        return leave(&call, status);
    const PGresult *row = call.link->results[0];
    if (PQntuples(row) == 0)
        return leave(&call, LMK_NOT_FOUND);
    return leave(&call, record_fill(record, (uint64_t)field_number(row, 0, 0, 0),
                                    field_bytes(row, 0, 2), field_number(row, 0, 1, NEVER_EXPIRES),
                                    field_number(row, 0, 3, 0), error));
}

static bool conditions_hold(const struct call *call, lmk_commit_result *result)
{
    PGresult *const *row = &call->link->results[2];
    for (size_t i = 0; i < call->count; i++) {
        if (call->ops[i].expected == LMK_ANY_VERSION)
            continue;
        const bool expired = field_number(*row, 0, 1, NEVER_EXPIRES) <= call->now;
        const uint64_t version = (uint64_t)field_number(*row++, 0, 0, LMK_ABSENT);
        if (!condition_holds(call->ops, i, expired ? LMK_ABSENT : version, result))
            return false;
    }
    return true;
}

static void queue_change(struct call *call, const lmk_op *op)
{
    struct link *link = call->link;
    const struct parameter key = bytes_parameter(op->key), version = NUMBER(call->meta.version);
    const struct parameter expiry = expiry_parameter(op, call->now);
    if (op->kind == LMK_OP_PUT)
        lmki_link_queue(link, PUT_RECORD,
                        PARAMETERS(key, version, expiry, bytes_parameter(op->value)));
    else if (op->kind == LMK_OP_DELETE)
        lmki_link_queue(link, DELETE_RECORD, PARAMETERS(key));
    else
        lmki_link_queue(link, RENEW_RECORD, PARAMETERS(key, expiry));
    if (op->logged)
        lmki_link_queue(link, APPEND_ROW,
                        PARAMETERS(NUMBER(call->meta.head++), version, NUMBER(call->now),
                                   NUMBER(op_row_kind(op)), key, bytes_parameter(op->payload)));
}

static lmk_status commit_locked(struct call *call, lmk_commit_result *result)
{
    if (!conditions_hold(call, result))
        return roll_back(call, LMK_CHANGED);
    bool changes = false;
    for (const lmk_op *op = call->ops; op < call->ops + call->count; op++) {
        if (op->kind == LMK_OP_CHECK)
            continue;
        if (op_draws_version(op) && result->version == 0)
            result->version = ++call->meta.version;
        queue_change(call, op);
        changes = true;
    }
    /* Checks in the caller's transaction keep the lock, so that they still hold at its commit. */
    return changes || call->joined ? finish_writing(call) : roll_back(call, LMK_OK);
}

static lmk_status postgres_commit(void *context, const lmk_op *ops, size_t count,
                                  lmk_commit_result *result, lmk_error *error)
{
    struct call call = {.ops = ops, .count = count};
    lmk_status status = enter(&call, context, error);
    if (status != LMK_OK)
        return status;
    status = begin_writing(&call);
    return leave(&call, status == LMK_OK ? commit_locked(&call, result) : status);
}

/* ---- The log ---- */

static void queue_read(const struct call *call)
{
    queue(call, BEGIN_READING);
    queue(call, READ_META);
    lmki_link_queue(call->link, READ_ROWS,
                    PARAMETERS(NUMBER(call->from_id), NUMBER(call->from_id + call->count)));
    queue(call, COMMIT);
}

static lmk_status gather_rows(const struct call *call, lmk_batch *batch)
{
    const struct meta *meta = &call->meta;
    batch->floor = (lmk_pos){meta->epoch, meta->floor};
    batch->head = (lmk_pos){meta->epoch, meta->head};
    const size_t count = rows_to_read(call->from_id, call->count, meta->floor, meta->head);
    if (count == 0)
        return LMK_OK;
    const PGresult *rows = call->link->results[2];
    struct gatherer gatherer;
    bool fits = gather_start(&gatherer, call->from_id, count);
    for (int i = 0, end = PQntuples(rows); fits && i < end; i++)
        fits = gather_row(&gatherer, (uint64_t)field_number(rows, i, 0, 0),
                          (uint64_t)field_number(rows, i, 1, 0), field_number(rows, i, 2, 0),
                          field_bytes(rows, i, 3), field_bytes(rows, i, 4));
    if (!fits) {
        free(gatherer.rows);
        return error_no_memory(call->error);
    }
    gather_finish(&gatherer, batch);
    return LMK_OK;
}

static lmk_status postgres_read(void *context, uint64_t from_id, size_t max_rows, lmk_batch *batch,
                                lmk_error *error)
{
    struct call call = {.from_id = from_id, .count = max_rows};
    lmk_status status = enter(&call, context, error);
    if (status != LMK_OK)
        return status;
    if (call.joined)
        return leave(&call, refuse_read_in_transaction(error));
    status = first_exchange(&call, queue_read);
    if (status == LMK_OK)
        status = parse_meta(&call);
    return leave(&call, status == LMK_OK ? gather_rows(&call, batch) : roll_back(&call, status));
}

static lmk_status prune_locked(struct call *call, lmk_pos before, int64_t min_age_ns,
                               size_t max_rows, size_t *pruned)
{
    struct link *link = call->link;
    struct meta *meta = &call->meta;
    const uint64_t limit = prune_limit(before, max_rows, meta->epoch, meta->floor, meta->head);
    lmki_link_queue(link, FIND_YOUNG_ROW,
                    PARAMETERS(NUMBER(meta->floor), NUMBER(limit),
                               NUMBER(prune_cutoff(call->now, min_age_ns)), NUMBER(call->now)));
    lmki_link_queue(link, DELETE_EXPIRED, PARAMETERS(NUMBER(call->now), NUMBER(max_rows)));
    const lmk_status status = exchange(call);
    if (status != LMK_OK)
        return roll_back(call, status);
    const uint64_t floor = (uint64_t)field_number(link->results[0], 0, 0, (int64_t)limit);
    *pruned = prune_counts_records(before, min_age_ns)
                  ? strtoul(PQcmdTuples(link->results[1]), NULL, 10)
                  : floor - meta->floor;
    lmki_link_queue(link, DELETE_ROWS, PARAMETERS(NUMBER(meta->floor), NUMBER(floor)));
    meta->floor = floor;
    return finish_writing(call);
}

static lmk_status postgres_prune(void *context, lmk_pos before, int64_t min_age_ns, size_t max_rows,
                                 size_t *pruned, lmk_error *error)
{
    struct call call = {0};
    lmk_status status = enter(&call, context, error);
    if (status != LMK_OK)
        return status;
    status = begin_writing(&call);
    if (status == LMK_OK)
        status = prune_locked(&call, before, min_age_ns, max_rows, pruned);
    return leave(&call, status);
}

lmk_status lmk_postgres_new_epoch(lmk_postgres *postgres, lmk_error *error)
{
    struct call call = {0};
    error_clear(error);
    lmk_status status =
        postgres ? enter(&call, postgres, error) : FAIL(error, LMK_INVALID, "there is no store");
    if (status != LMK_OK)
        return status;
    status = begin_writing(&call);
    if (status != LMK_OK)
        return leave(&call, status);
    start_epoch(&call.meta, call.now);
    lmki_link_queue(call.link, DELETE_EXPIRED, PARAMETERS(NUMBER(INT64_MAX), NUMBER(INT64_MAX)));
    return leave(&call, finish_writing(&call));
}

/* ---- Opening and closing ---- */

/* Runs what is queued and then `which`, and gives the number that this finds. */
static lmk_status query_number(const struct call *call, enum statement which, int64_t *number)
{
    queue(call, which);
    const lmk_status status = exchange(call);
    if (status == LMK_OK)
        *number = field_number(call->link->results[call->link->result_count - 1], 0, 0, 0);
    return status;
}

static lmk_status create_tables(const struct call *call)
{
    int64_t tables = 0;
    queue(call, call->joined ? SAVEPOINT : BEGIN);
    queue(call, LOCK_CREATION);
    lmk_status status = query_number(call, COUNT_META_TABLES, &tables);
    if (status != LMK_OK || tables)
        return roll_back(call, status);
    for (enum statement which = CREATE_META; which <= INSERT_META; which++)
        queue(call, which);
    queue(call, call->joined ? RELEASE : COMMIT);
    status = exchange(call);
    return status == LMK_OK ? LMK_OK : roll_back(call, status);
}

static lmk_status find_tables(const struct call *call, bool create)
{
    int64_t tables = 0, format = 0;
    lmk_status status = query_number(call, COUNT_META_TABLES, &tables);
    if (status == LMK_OK && tables == 0)
        status = create ? create_tables(call) : refuse_missing_tables(call->error);
    /* On its own, since a newer format need not have the other columns. */
    if (status == LMK_OK)
        status = query_number(call, READ_FORMAT, &format);
    return status == LMK_OK ? check_format(format, call->error) : status;
}

static lmk_status start(lmk_postgres *postgres, bool create, lmk_error *error)
{
    struct call call = {0};
    if (getrandom(postgres->writer_id, WRITER_ID_BYTES, 0) != WRITER_ID_BYTES)
        return FAIL(error, LMK_UNAVAILABLE, "the system gives no random numbers");
    lmk_status status = enter(&call, postgres, error);
    if (status != LMK_OK)
        return status;
    if (call.link->conninfo)
        status = lmki_link_connect(call.link, error);
    if (status == LMK_OK)
        status = find_tables(&call, create);
    if (status == LMK_OK && call.link->conninfo)
        status = lmki_link_prepare(call.link, error);
    return leave(&call, status);
}

lmk_status lmk_postgres_open(const lmk_postgres_options *options, lmk_postgres **postgres,
                             lmk_error *error)
{
    lmk_postgres_options known;
    error_clear(error);
    if (!options || !postgres ||
        !sized_read(&known, sizeof known, options, SIZE_THROUGH(lmk_postgres_options, timeout_ns)))
        return FAIL(error, LMK_INVALID, "open needs options with their size, and a handle to fill");
    if (!known.conninfo == !known.connection || known.timeout_ns < 0)
        return FAIL(error, LMK_INVALID, "give a conninfo or a connection, and no negative timeout");
    lmk_postgres *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (lmk_postgres){.store = {sizeof(lmk_store), made, postgres_get, postgres_commit},
                           .log = {sizeof(lmk_log), made, postgres_read, postgres_prune},
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .link = {.connection = known.connection,
                                    .conninfo = known.conninfo ? strdup(known.conninfo) : NULL,
                                    .timeout_ms = timeout_in_ms(known.timeout_ns)}};
    const lmk_status status = known.conninfo && !made->link.conninfo
                                  ? error_no_memory(error)
                                  : start(made, known.create, error);
    if (status == LMK_OK)
        *postgres = made;
    else
        lmk_postgres_close(made);
    return status;
}

void lmk_postgres_close(lmk_postgres *postgres)
{
    if (!postgres)
        return;
    lmki_link_disconnect(&postgres->link);
    free(postgres->link.conninfo);
    pthread_mutex_destroy(&postgres->mutex);
    free(postgres);
}

const lmk_store *lmk_postgres_store(lmk_postgres *postgres)
{
    return postgres ? &postgres->store : NULL;
}

const lmk_log *lmk_postgres_log(lmk_postgres *postgres)
{
    return postgres ? &postgres->log : NULL;
}
