/* The database that the nodes share: a temporary SQLite file, or a private PostgreSQL server. */
#ifndef CLUSTER_DATABASE_H
#define CLUSTER_DATABASE_H

#include <lowmark/postgres.h>
#include <lowmark/sqlite.h>

#define MILLISECOND INT64_C(1000000)

/* How long to wait for what must happen, on however slow a machine. */
#define PATIENCE (90000 * MILLISECOND)

/* One process's connection. It must not be open across a fork. */
struct connection {
    const lmk_store *store;
    const lmk_log *log;
    lmk_sqlite *sqlite;
    lmk_postgres *postgres;
};

/* Chooses "sqlite" or "postgres", and makes the tables. Each of these prints why it fails. */
bool database_create(const char *backend);
void database_remove(void);

bool database_connect(struct connection *connection, int64_t timeout_ns);
void database_disconnect(struct connection *connection);

/* Crashes the server, and starts it again. SQLite has none, so its write lock is held instead. */
bool database_begin_outage(void);
bool database_end_outage(void);

#endif
