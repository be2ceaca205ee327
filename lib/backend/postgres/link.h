/*
 * One connection, used in libpq's pipeline mode: queue any number of statements, then exchange
 * them for their results in one round trip.
 */
#ifndef LOWMARK_BACKEND_POSTGRES_LINK_H
#define LOWMARK_BACKEND_POSTGRES_LINK_H

#include "backend/postgres/statements.h"
#include "backend/sql.h"

#include <endian.h>
#include <libpq-fe.h>

enum {
    /* A write and a log row for each operation, and what frames them. */
    QUEUE_MAX = 2 * LMK_OPS_MAX + 4
};

struct link {
    PGconn *connection; /* NULL while one of our own is down */
    char *conninfo;     /* NULL if the connection is borrowed */
    int timeout_ms;
    bool prepared;
    bool was_blocking;
    bool unqueued; /* libpq refused a statement, so none after it may be sent */
    bool lost;     /* the last exchange lost the connection, or an answer */
    bool silent;   /* and that was for want of an answer */
    bool finished; /* the server got to the end of it, so the transaction status is true */
    size_t result_count;
    PGresult *results[QUEUE_MAX]; /* of the last exchange, in the order queued */
};

/* Makes a connection of our own, with our settings. */
lmk_status lmki_link_connect(struct link *link, lmk_error *error);

/* Prepares statements on a connection of our own, which needs the tables to exist. */
lmk_status lmki_link_prepare(struct link *link, lmk_error *error);

/* Closes a connection of our own. */
void lmki_link_disconnect(struct link *link);

/* Frames a call, so that a borrowed connection goes back in the modes that it came in. */
lmk_status lmki_link_acquire(struct link *link, lmk_error *error);
void lmki_link_release(struct link *link);

/* A failure shows in the exchange that follows. */
void lmki_link_queue(struct link *link, enum statement which, const struct parameter *parameters);

/* Gives the first failure, after which the server skipped the rest. */
lmk_status lmki_link_exchange(struct link *link, lmk_error *error);

/* A field that is NULL, missing or no bigint gives `otherwise`. */
static inline int64_t field_number(const PGresult *result, int row, int column, int64_t otherwise)
{
    uint64_t big_endian;
    if (row >= PQntuples(result) || PQgetlength(result, row, column) != sizeof big_endian)
        return otherwise;
    memcpy(&big_endian, PQgetvalue(result, row, column), sizeof big_endian);
    return (int64_t)be64toh(big_endian);
}

static inline lmk_bytes field_bytes(const PGresult *result, int row, int column)
{
    return (lmk_bytes){PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column)};
}

#endif
