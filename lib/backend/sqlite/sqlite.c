/*
 * SQLite has one writer at a time, so counters that are read and written under its write lock are
 * in commit order.
 *
 * A call keeps its first failure in a `struct call`, after which its statements do nothing. Each
 * function therefore reads as its plain sequence of statements.
 */
#include "backend/sql.h"
#include "backend/sqlite/statements.h"
#include "base/sized.h"

#include <lowmark/sqlite.h>
#include <pthread.h>
#include <sqlite3.h>

struct lmk_sqlite {
    lmk_store store;
    lmk_log log;
    pthread_mutex_t mutex;
    sqlite3 *connection;
    bool borrowed;
    sqlite3_stmt *prepared[STATEMENT_COUNT];
};

struct call {
    lmk_sqlite *sqlite;
    lmk_error *error;
    lmk_status status;
    bool begun, joined; /* it has a transaction open; which is a savepoint in the caller's */
    int64_t now;
    struct meta meta;
};

/* ---- Running statements ---- */

static lmk_status status_of(int code)
{
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return LMK_BUSY;
    case SQLITE_FULL:
        return LMK_FULL;
    case SQLITE_NOMEM:
        return LMK_NO_MEMORY;
    case SQLITE_TOOBIG:
        return LMK_LIMIT;
    case SQLITE_ERROR: /* our SQL is fixed, so a table or column is not as we made it */
    case SQLITE_CONSTRAINT:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return LMK_FORMAT;
    default:
        return LMK_UNAVAILABLE;
    }
}

static void note_failure(struct call *call, int code)
{
    sqlite3 *connection = call->sqlite->connection;
    if (call->status == LMK_OK)
        call->status = FAIL(call->error, status_of(code), "SQLite: %s (code %d)",
                            sqlite3_errmsg(connection), sqlite3_extended_errcode(connection));
}

static int bind_parameter(sqlite3_stmt *statement, int index, const struct parameter *parameter)
{
    if (parameter->type == PARAMETER_NUMBER)
        return sqlite3_bind_int64(statement, index, parameter->number);
    if (parameter->type == PARAMETER_BYTES)
        return sqlite3_bind_blob64(statement, index, parameter->bytes.data, parameter->bytes.length,
                                   SQLITE_STATIC);
    return sqlite3_bind_null(statement, index);
}

/* False at the end or on failure, and then the statement is reset. */
static bool next_row(struct call *call, sqlite3_stmt *statement)
{
    const int code = sqlite3_step(statement);
    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        note_failure(call, code);
    sqlite3_reset(statement);
    return false;
}

/* Gives the statement if it is at a row, and then the caller must reset it; else NULL. */
static sqlite3_stmt *run(struct call *call, enum statement which,
                         const struct parameter *parameters)
{
    if (call->status != LMK_OK)
        return NULL;
    sqlite3_stmt **statement = &call->sqlite->prepared[which];
    int code = SQLITE_OK;
    if (!*statement)
        code = sqlite3_prepare_v3(call->sqlite->connection, STATEMENT_TEXT[which], -1,
                                  SQLITE_PREPARE_PERSISTENT, statement, NULL);
    for (int i = 0; code == SQLITE_OK && parameters[i].type != PARAMETER_END; i++)
        code = bind_parameter(*statement, i + 1, &parameters[i]);
    if (code != SQLITE_OK) {
        note_failure(call, code);
        return NULL;
    }
    return next_row(call, *statement) ? *statement : NULL;
}

static uint64_t number_in(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

/* An empty blob has no pointer; nor has any other if memory ran out. */
static lmk_bytes bytes_in(struct call *call, sqlite3_stmt *row, int column)
{
    const void *data = sqlite3_column_blob(row, column);
    if (data)
        return (lmk_bytes){data, (size_t)sqlite3_column_bytes(row, column)};
    if (sqlite3_errcode(call->sqlite->connection) == SQLITE_NOMEM)
        note_failure(call, SQLITE_NOMEM);
    return (lmk_bytes){0};
}

static uint64_t query_number(struct call *call, enum statement which,
                             const struct parameter *parameters, uint64_t if_no_row)
{
    sqlite3_stmt *row = run(call, which, parameters);
    const uint64_t number = row ? number_in(row, 0) : if_no_row;
    sqlite3_reset(row);
    return number;
}

static void run_script(struct call *call, const char *script)
{
    if (call->status != LMK_OK)
        return;
    const int code = sqlite3_exec(call->sqlite->connection, script, NULL, NULL, NULL);
    if (code != SQLITE_OK)
        note_failure(call, code);
}

/* ---- Calls and transactions ---- */

static struct call enter(lmk_sqlite *sqlite, lmk_error *error)
{
    pthread_mutex_lock(&sqlite->mutex);
    return (struct call){.sqlite = sqlite, .error = error};
}

static lmk_status leave(const struct call *call)
{
    pthread_mutex_unlock(&call->sqlite->mutex);
    return call->status;
}

/* Gives the statement unreset: until it is, later reads share its snapshot. */
static sqlite3_stmt *read_meta(struct call *call)
{
    sqlite3_stmt *row = run(call, READ_META, NO_PARAMETERS);
    if (row) {
        call->meta = (struct meta){number_in(row, 1), number_in(row, 2), number_in(row, 3),
                                   number_in(row, 4)};
        call->status = check_meta(sqlite3_column_int64(row, 0), &call->meta, call->error);
    } else if (call->status == LMK_OK) {
        call->status = refuse_damaged_meta(call->error);
    }
    return row;
}

static void write_meta(struct call *call)
{
    const struct meta *meta = &call->meta;
    run(call, WRITE_META,
        PARAMETERS(NUMBER(meta->epoch), NUMBER(meta->version), NUMBER(meta->floor),
                   NUMBER(meta->head)));
}

static void begin(struct call *call)
{
    call->joined = call->sqlite->borrowed && !sqlite3_get_autocommit(call->sqlite->connection);
    run(call, call->joined ? SAVEPOINT : BEGIN, NO_PARAMETERS);
    call->begun = call->status == LMK_OK;
}

static void begin_writing(struct call *call)
{
    /* In WAL mode, SQLite would go on committing to a file that has been deleted. */
    int moved = 0;
    sqlite3_file_control(call->sqlite->connection, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        call->status = FAIL(call->error, LMK_UNAVAILABLE, "the database file was moved or deleted");
    begin(call);
    /* The caller's transaction may be deferred, and conditions mean nothing without the lock. */
    if (call->joined)
        run(call, TAKE_WRITE_LOCK, NO_PARAMETERS);
    sqlite3_reset(read_meta(call));
    call->now = clock_ns(CLOCK_REALTIME);
}

static void finish(struct call *call)
{
    if (call->status == LMK_OK) {
        run(call, call->joined ? RELEASE : COMMIT, NO_PARAMETERS);
        /* After a failed sync the commit may be on disk all the same, for recovery to find. */
        if (call->status == LMK_UNAVAILABLE && !call->joined)
            call->status = LMK_UNKNOWN;
    }
    if (call->status == LMK_OK || !call->begun || sqlite3_get_autocommit(call->sqlite->connection))
        return;
    struct call undo = {.sqlite = call->sqlite};
    run(&undo, call->joined ? ROLLBACK_TO : ROLLBACK, NO_PARAMETERS);
    if (call->joined)
        run(&undo, RELEASE, NO_PARAMETERS);
    /* Half a commit must never stay behind in a transaction that somebody may yet commit. */
    if (undo.status != LMK_OK)
        sqlite3_exec(call->sqlite->connection, "ROLLBACK", NULL, NULL, NULL);
}

/* ---- The store ---- */

static lmk_status sqlite_get(void *context, lmk_bytes key, lmk_record *record, lmk_error *error)
{
    struct call call = enter(context, error);
    sqlite3_stmt *row = run(&call, READ_RECORD, PARAMETERS(bytes_parameter(key)));
    if (row) {
        const bool expires = sqlite3_column_type(row, 1) != SQLITE_NULL;
        const lmk_bytes value = bytes_in(&call, row, 2);
        if (call.status == LMK_OK)
            call.status = record_fill(record, number_in(row, 0), value,
                                      expires ? sqlite3_column_int64(row, 1) : NEVER_EXPIRES,
                                      clock_ns(CLOCK_REALTIME), error);
        sqlite3_reset(row);
    } else if (call.status == LMK_OK) {
        call.status = LMK_NOT_FOUND;
    }
    return leave(&call);
}

static void apply(struct call *call, const lmk_op *op)
{
    const struct parameter key = bytes_parameter(op->key), version = NUMBER(call->meta.version);
    if (op->kind == LMK_OP_PUT)
        run(call, PUT_RECORD,
            PARAMETERS(key, version, expiry_parameter(op, call->now), bytes_parameter(op->value)));
    else if (op->kind == LMK_OP_DELETE)
        run(call, DELETE_RECORD, PARAMETERS(key));
    else if (op->kind == LMK_OP_RENEW)
        run(call, RENEW_RECORD, PARAMETERS(key, expiry_parameter(op, call->now)));
    if (op->logged)
        run(call, APPEND_ROW,
            PARAMETERS(NUMBER(call->meta.head++), version, NUMBER(call->now),
                       NUMBER(op_row_kind(op)), key, bytes_parameter(op->payload)));
}

static lmk_status sqlite_commit(void *context, const lmk_op *ops, size_t count,
                                lmk_commit_result *result, lmk_error *error)
{
    struct call call = enter(context, error);
    begin_writing(&call);
    for (size_t i = 0; i < count && call.status == LMK_OK; i++) {
        if (ops[i].expected == LMK_ANY_VERSION)
            continue;
        const uint64_t version =
            query_number(&call, READ_VERSION,
                         PARAMETERS(bytes_parameter(ops[i].key), NUMBER(call.now)), LMK_ABSENT);
        if (call.status == LMK_OK && !condition_holds(ops, i, version, result))
            call.status = LMK_CHANGED;
    }
    for (size_t i = 0; i < count && call.status == LMK_OK; i++) {
        if (op_draws_version(&ops[i]) && result->version == 0)
            result->version = ++call.meta.version;
        apply(&call, &ops[i]);
    }
    if (result->version)
        write_meta(&call);
    finish(&call);
    return leave(&call);
}

/* ---- The log ---- */

static void read_rows(struct call *call, uint64_t from_id, size_t count, lmk_batch *batch)
{
    struct gatherer gatherer;
    if (!gather_start(&gatherer, from_id, count)) {
        call->status = error_no_memory(call->error);
        return;
    }
    sqlite3_stmt *row = run(call, READ_ROWS, PARAMETERS(NUMBER(from_id), NUMBER(from_id + count)));
    for (bool more = row; more; more = call->status == LMK_OK && next_row(call, row))
        if (!gather_row(&gatherer, number_in(row, 0), number_in(row, 1),
                        sqlite3_column_int64(row, 2), bytes_in(call, row, 3),
                        bytes_in(call, row, 4)))
            call->status = error_no_memory(call->error);
    sqlite3_reset(row);
    if (call->status == LMK_OK)
        gather_finish(&gatherer, batch);
    else
        free(gatherer.rows);
}

static lmk_status sqlite_read(void *context, uint64_t from_id, size_t max_rows, lmk_batch *batch,
                              lmk_error *error)
{
    struct call call = enter(context, error);
    if (sqlite3_txn_state(call.sqlite->connection, "main") == SQLITE_TXN_WRITE)
        call.status = refuse_read_in_transaction(error);
    sqlite3_stmt *snapshot = read_meta(&call);
    batch->floor = (lmk_pos){call.meta.epoch, call.meta.floor};
    batch->head = (lmk_pos){call.meta.epoch, call.meta.head};
    const size_t count = rows_to_read(from_id, max_rows, call.meta.floor, call.meta.head);
    if (call.status == LMK_OK && count)
        read_rows(&call, from_id, count, batch);
    sqlite3_reset(snapshot);
    return leave(&call);
}

static lmk_status sqlite_prune(void *context, lmk_pos before, int64_t min_age_ns, size_t max_rows,
                               size_t *pruned, lmk_error *error)
{
    struct call call = enter(context, error);
    struct meta *meta = &call.meta;
    begin_writing(&call);
    const uint64_t limit = prune_limit(before, max_rows, meta->epoch, meta->floor, meta->head);
    const uint64_t floor =
        query_number(&call, FIND_YOUNG_ROW,
                     PARAMETERS(NUMBER(meta->floor), NUMBER(limit),
                                NUMBER(prune_cutoff(call.now, min_age_ns)), NUMBER(call.now)),
                     limit);
    *pruned = floor - meta->floor;
    if (*pruned) {
        meta->floor = floor;
        run(&call, DELETE_ROWS, PARAMETERS(NUMBER(floor)));
        write_meta(&call);
    }
    run(&call, DELETE_EXPIRED, PARAMETERS(NUMBER(call.now), NUMBER(max_rows)));
    if (call.status == LMK_OK && prune_counts_records(before, min_age_ns))
        *pruned = (size_t)sqlite3_changes(call.sqlite->connection);
    finish(&call);
    return leave(&call);
}

lmk_status lmk_sqlite_new_epoch(lmk_sqlite *sqlite, lmk_error *error)
{
    error_clear(error);
    if (!sqlite)
        return FAIL(error, LMK_INVALID, "there is no store");
    struct call call = enter(sqlite, error);
    begin_writing(&call);
    start_epoch(&call.meta, call.now);
    write_meta(&call);
    run(&call, DELETE_EXPIRED, PARAMETERS(NUMBER(INT64_MAX), NUMBER(INT64_MAX)));
    finish(&call);
    return leave(&call);
}

/* ---- Opening and closing ---- */

static void open_file(struct call *call, const lmk_sqlite_options *options)
{
    sqlite3 **connection = &call->sqlite->connection;
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (options->create ? SQLITE_OPEN_CREATE : 0);
    int code = sqlite3_open_v2(options->path, connection, flags, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_busy_timeout(*connection, timeout_in_ms(options->timeout_ns));
    if (code != SQLITE_OK)
        note_failure(call, code);
    /*
     * A commit that a power failure takes back has its version drawn again. EXTRA is FULL in WAL
     * mode, and also covers a file with a rollback journal.
     */
    run_script(call, "PRAGMA synchronous = EXTRA");
}

/* The change upgrades a read lock, so SQLite fails it at once instead of waiting for a rival. */
static void enter_wal_mode(struct call *call, int timeout_ms)
{
    const int64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ms * INT64_C(1000000);
    for (;;) {
        run_script(call, "PRAGMA journal_mode = WAL");
        if (call->status != LMK_BUSY || clock_ns(CLOCK_MONOTONIC) >= deadline)
            return;
        call->status = LMK_OK;
        error_clear(call->error);
        sqlite3_sleep(2);
    }
}

static bool lacks_tables(struct call *call)
{
    return query_number(call, COUNT_META_TABLES, NO_PARAMETERS, 1) == 0;
}

static void create_tables(struct call *call)
{
    begin(call);
    if (lacks_tables(call)) {
        run_script(call, SCHEMA);
        sqlite3_reset(read_meta(call));
        start_epoch(&call->meta, clock_ns(CLOCK_REALTIME));
        write_meta(call);
    }
    finish(call);
}

static void find_tables(struct call *call, const lmk_sqlite_options *options)
{
    if (lacks_tables(call)) {
        if (!options->create)
            call->status = refuse_missing_tables(call->error);
        else if (options->path)
            enter_wal_mode(call, timeout_in_ms(options->timeout_ns));
        create_tables(call);
    }
    /* On its own, since a newer format need not have the other columns. */
    const int64_t format = (int64_t)query_number(call, READ_FORMAT, NO_PARAMETERS, 0);
    if (call->status == LMK_OK)
        call->status = check_format(format, call->error);
}

lmk_status lmk_sqlite_open(const lmk_sqlite_options *options, lmk_sqlite **sqlite, lmk_error *error)
{
    lmk_sqlite_options known;
    error_clear(error);
    if (!options || !sqlite ||
        !sized_read(&known, sizeof known, options, SIZE_THROUGH(lmk_sqlite_options, timeout_ns)))
        return FAIL(error, LMK_INVALID, "open needs options with their size, and a handle to fill");
    if (!known.path == !known.connection || (known.path && !*known.path) || known.timeout_ns < 0)
        return FAIL(error, LMK_INVALID, "give a path or a connection, and no negative timeout");
    lmk_sqlite *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (lmk_sqlite){.store = {sizeof(lmk_store), made, sqlite_get, sqlite_commit},
                         .log = {sizeof(lmk_log), made, sqlite_read, sqlite_prune},
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .connection = known.connection,
                         .borrowed = known.connection != NULL};
    struct call call = {.sqlite = made, .error = error};
    if (known.path)
        open_file(&call, &known);
    find_tables(&call, &known);
    if (call.status == LMK_OK)
        *sqlite = made;
    else
        lmk_sqlite_close(made);
    return call.status;
}

void lmk_sqlite_close(lmk_sqlite *sqlite)
{
    if (!sqlite)
        return;
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(sqlite->prepared[i]);
    if (!sqlite->borrowed)
        sqlite3_close(sqlite->connection);
    pthread_mutex_destroy(&sqlite->mutex);
    free(sqlite);
}

const lmk_store *lmk_sqlite_store(lmk_sqlite *sqlite)
{
    return sqlite ? &sqlite->store : NULL;
}

const lmk_log *lmk_sqlite_log(lmk_sqlite *sqlite)
{
    return sqlite ? &sqlite->log : NULL;
}
