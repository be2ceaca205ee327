/*
 * A store and its log in PostgreSQL, for several nodes. Link with -llowmark-postgres -llowmark; it
 * needs libpq 14 or later. Its tables are named lowmark_* and are found by the search_path. Its
 * clock is the server's.
 *
 * Calls on one handle take turns. A handle must not be used on both sides of a fork.
 *
 * A handle with its own connection reconnects when it must. If the connection is cut during a
 * commit, it asks the server what happened, and gives LMK_UNKNOWN only if it cannot find out.
 *
 * On a borrowed connection, a call joins the transaction that is open, if any. A commit is then
 * final only when the caller's is, and its version must not be used if that rolls back. Until then
 * it blocks every other writer of the store, so make it the last step. A commit that fails leaves
 * the transaction usable; above READ COMMITTED, LMK_BUSY means that it must start again. A get that
 * the server fails aborts it, as any query would. The log cannot be read in it (LMK_INVALID).
 */
#ifndef LOWMARK_POSTGRES_H
#define LOWMARK_POSTGRES_H

#include <lowmark/log.h>
#include <lowmark/store.h>

LMK_BEGIN_DECLS

struct pg_conn;

/* The PostgreSQL back end. */
typedef struct lmk_postgres lmk_postgres;

/* Give either conninfo or connection. Zero in any other field but size is its default. */
typedef struct lmk_postgres_options {
    size_t size;          /* sizeof(lmk_postgres_options) */
    const char *conninfo; /* a libpq connection string or URI, which is copied */
    /*
     * A borrowed PGconn, with its settings left alone; it is never reconnected. Nothing else may
     * use it during a call.
     */
    struct pg_conn *connection;
    bool create; /* make the tables if they are missing */
    /*
     * With conninfo: how long to wait for a lock, to connect (2 s at least) and to learn the
     * outcome of a cut commit; and how long the server lets this node stall inside a commit. A
     * server that is silent for twice as long counts as lost. 5 s by default.
     */
    int64_t timeout_ns;
} lmk_postgres_options;

/*
 * Opens a store. LMK_FORMAT if its tables are missing or of a newer format; LMK_INVALID; or a store
 * error. A failure leaves *postgres alone.
 */
LMK_API lmk_status lmk_postgres_open(const lmk_postgres_options *options, lmk_postgres **postgres,
                                     lmk_error *error);

/*
 * Frees the handle, and closes its connection unless that is borrowed. No other call may overlap
 * this one. Records and batches already read stay valid.
 */
LMK_API void lmk_postgres_close(lmk_postgres *postgres);

/* Its store, valid until it is closed. */
LMK_API const lmk_store *lmk_postgres_store(lmk_postgres *postgres);

/* Its log, valid until it is closed. */
LMK_API const lmk_log *lmk_postgres_log(lmk_postgres *postgres);

/*
 * Call once after restoring a backup or promoting a replica that lagged, before any node uses it.
 * It starts a later epoch, so readers reset; moves versions past any that the lost history drew, if
 * the clock is right; and removes every record that has a time to live, so no lease survives.
 * LMK_INVALID, LMK_UNKNOWN or a store error.
 */
LMK_API lmk_status lmk_postgres_new_epoch(lmk_postgres *postgres, lmk_error *error);

LMK_END_DECLS
#endif
