/*
 * A store and its log in a SQLite database, which several processes may share on a local file
 * system. Link with -llowmark-sqlite -llowmark. Its tables are named lowmark_*, and its clock is
 * the machine's CLOCK_REALTIME.
 *
 * Calls on one handle take turns. A handle must not be used on both sides of a fork.
 *
 * On a borrowed connection, a call joins the transaction that is open, if any. A commit is then
 * final only when the caller's is, and its version must not be used if that rolls back. A commit
 * that fails leaves the transaction usable, unless SQLite itself ended it, as it may when full: see
 * sqlite3_get_autocommit. The log cannot be read in a transaction that has written (LMK_INVALID).
 */
#ifndef LOWMARK_SQLITE_H
#define LOWMARK_SQLITE_H

#include <lowmark/log.h>
#include <lowmark/store.h>

LMK_BEGIN_DECLS

struct sqlite3;

/* The SQLite back end. */
typedef struct lmk_sqlite lmk_sqlite;

/* Give either path or connection. Zero in any other field but size is its default. */
typedef struct lmk_sqlite_options {
    size_t size;      /* sizeof(lmk_sqlite_options) */
    const char *path; /* its commits are synced; it is put in WAL mode if the tables are created */
    /* Borrowed, with its settings left alone. Nothing else may use it during a call. */
    struct sqlite3 *connection;
    bool create;        /* make the file and the tables if they are missing */
    int64_t timeout_ns; /* with path: how long to wait for a lock; 5 s by default */
} lmk_sqlite_options;

/*
 * Opens a store. LMK_FORMAT if its tables are missing or of a newer format; LMK_INVALID; or a store
 * error. A failure leaves *sqlite alone.
 */
LMK_API lmk_status lmk_sqlite_open(const lmk_sqlite_options *options, lmk_sqlite **sqlite,
                                   lmk_error *error);

/*
 * Frees the handle; call it before closing a borrowed connection. No other call may overlap this
 * one. Records and batches already read stay valid.
 */
LMK_API void lmk_sqlite_close(lmk_sqlite *sqlite);

/* Its store, valid until it is closed. */
LMK_API const lmk_store *lmk_sqlite_store(lmk_sqlite *sqlite);

/* Its log, valid until it is closed. */
LMK_API const lmk_log *lmk_sqlite_log(lmk_sqlite *sqlite);

/*
 * Call once after restoring a backup, before any node uses it. It starts a later epoch, so readers
 * reset; moves versions past any that the lost history drew, if the clock is right; and removes
 * every record that has a time to live, so no lease survives.
 * LMK_INVALID, LMK_UNKNOWN or a store error.
 */
LMK_API lmk_status lmk_sqlite_new_epoch(lmk_sqlite *sqlite, lmk_error *error);

LMK_END_DECLS
#endif
