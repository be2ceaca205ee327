/* The SQL of the PostgreSQL back end. Parameters and results are binary; every number is a bigint.
 */
#ifndef LOWMARK_BACKEND_POSTGRES_STATEMENTS_H
#define LOWMARK_BACKEND_POSTGRES_STATEMENTS_H

#include "backend/sql.h"

/* lowmark_meta.writers has the ids of the latest 64 writers; see WRITE_META. */
enum {
    WRITER_ID_BYTES = 8
};

enum statement {
    BEGIN,
    BEGIN_READING,
    COMMIT,
    ROLLBACK,
    READ_META,
    LOCK_META,
    WRITE_META,
    READ_RECORD,
    READ_VERSION,
    PUT_RECORD,
    DELETE_RECORD,
    RENEW_RECORD,
    DELETE_EXPIRED,
    APPEND_ROW,
    READ_ROWS,
    FIND_YOUNG_ROW,
    DELETE_ROWS,
    PREPARED_COUNT, /* those above are prepared on a connection of our own */
    SAVEPOINT = PREPARED_COUNT,
    RELEASE,
    ROLLBACK_TO,
    CONFIGURE,
    COUNT_META_TABLES,
    READ_FORMAT,
    LOCK_CREATION,
    CREATE_META,
    CREATE_RECORD,
    CREATE_EXPIRY_INDEX,
    CREATE_LOG,
    INSERT_META,
    STATEMENT_COUNT
};

/* The columns of READ_META and LOCK_META. */
enum {
    META_FORMAT,
    META_EPOCH,
    META_VERSION,
    META_FLOOR,
    META_HEAD,
    META_WRITES,
    META_WRITERS,
    META_NOW
};

#define NOW_MICROSECONDS "(date_part('epoch', clock_timestamp()) * 1e6)::bigint"
#define NOW NOW_MICROSECONDS " * 1000"

static const char *const STATEMENT_TEXT[STATEMENT_COUNT] = {
    [BEGIN] = "BEGIN ISOLATION LEVEL READ COMMITTED",
    [BEGIN_READING] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    [COMMIT] = "COMMIT",
    [ROLLBACK] = "ROLLBACK",
    [READ_META] = "SELECT format, epoch, version, floor, head FROM lowmark_meta",
    /* The outer query reads the clock after the wait for the lock, not before it. */
    [LOCK_META] = "SELECT *, " NOW " FROM (SELECT format, epoch, version, floor, head, writes,"
                  " writers FROM lowmark_meta FOR UPDATE) AS locked",
    [WRITE_META] = "UPDATE lowmark_meta SET epoch = $1, version = $2, floor = $3, head = $4,"
                   " writes = writes + 1, writers = substr($5::bytea || writers, 1, 64 * 8)",
    [READ_RECORD] = "SELECT version, expires_at, value, " NOW " FROM lowmark_record WHERE key = $1",
    [READ_VERSION] = "SELECT version, expires_at FROM lowmark_record WHERE key = $1",
    [PUT_RECORD] = "INSERT INTO lowmark_record VALUES ($1, $2, $3, $4) ON CONFLICT (key)"
                   " DO UPDATE SET version = $2, expires_at = $3, value = $4",
    [DELETE_RECORD] = "DELETE FROM lowmark_record WHERE key = $1",
    [RENEW_RECORD] = "UPDATE lowmark_record SET expires_at = $2 WHERE key = $1",
    [DELETE_EXPIRED] = "DELETE FROM lowmark_record WHERE key = ANY (ARRAY"
                       "(SELECT key FROM lowmark_record WHERE expires_at <= $1 LIMIT $2))",
    [APPEND_ROW] = "INSERT INTO lowmark_log VALUES ($1, $2, $3, $4, $5, $6)",
    [READ_ROWS] = "SELECT id, version, kind, key, payload FROM lowmark_log"
                  " WHERE id >= $1 AND id < $2 ORDER BY id",
    [FIND_YOUNG_ROW] = FIND_YOUNG_ROW_SQL,
    /* With the lower bound, the scan skips earlier chunks that await vacuuming. */
    [DELETE_ROWS] = "DELETE FROM lowmark_log WHERE id >= $1 AND id < $2",
    [SAVEPOINT] = "SAVEPOINT lowmark",
    [RELEASE] = "RELEASE lowmark",
    [ROLLBACK_TO] = "ROLLBACK TO lowmark",
    /*
     * A node that stalls or vanishes must not keep the lock. A commit that a crash takes back would
     * have its version drawn again.
     */
    [CONFIGURE] =
        "SELECT set_config('lock_timeout', $1::bigint::text, false),"
        " set_config('idle_in_transaction_session_timeout', $1::bigint::text, false),"
        " set_config('tcp_user_timeout', (2 * $1::bigint)::text, false),"
        " set_config('tcp_keepalives_idle', (least($1::bigint / 1000, 7200) + 1)::text, false),"
        " set_config('tcp_keepalives_interval', '1', false),"
        " CASE current_setting('synchronous_commit') WHEN 'off'"
        " THEN set_config('synchronous_commit', 'on', false) END",
    /* Not to_regclass, whose cache can miss a table that a rival has just created. */
    [COUNT_META_TABLES] = "SELECT count(*) FROM pg_catalog.pg_class"
                          " WHERE relname = 'lowmark_meta' AND pg_table_is_visible(oid)",
    [READ_FORMAT] = "SELECT format::bigint FROM lowmark_meta",
    /* The number spells "lowmark". */
    [LOCK_CREATION] = "SELECT pg_advisory_xact_lock(30521856211645035)",
    [CREATE_META] = "CREATE TABLE lowmark_meta (id bigint PRIMARY KEY CHECK (id = 1),"
                    " format bigint NOT NULL, epoch bigint NOT NULL, version bigint NOT NULL,"
                    " floor bigint NOT NULL, head bigint NOT NULL, writes bigint NOT NULL,"
                    " writers bytea NOT NULL)",
    [CREATE_RECORD] = "CREATE TABLE lowmark_record (key bytea PRIMARY KEY,"
                      " version bigint NOT NULL, expires_at bigint, value bytea NOT NULL)",
    [CREATE_EXPIRY_INDEX] = "CREATE INDEX lowmark_expiry ON lowmark_record (expires_at)"
                            " WHERE expires_at IS NOT NULL",
    [CREATE_LOG] = "CREATE TABLE lowmark_log (id bigint PRIMARY KEY, version bigint NOT NULL,"
                   " written_at bigint NOT NULL, kind bigint NOT NULL, key bytea NOT NULL,"
                   " payload bytea NOT NULL)",
    [INSERT_META] = "INSERT INTO lowmark_meta SELECT 1, 1, start, start, 1, 1, 0, ''"
                    " FROM (SELECT " NOW_MICROSECONDS " AS start) AS clock",
};

#endif
