/*
 * The workload: replace one of KEYS records on condition of its version, and log the change. Each
 * database runs it through lowmark and as the same statements, issued directly.
 */
#ifndef LOWMARK_BENCH_STORE_COMMIT_H
#define LOWMARK_BENCH_STORE_COMMIT_H

#include "harness/bench.h"

#include <lowmark/log.h>
#include <lowmark/store.h>

enum {
    KEYS = 16,
    VALUE_LENGTH = 100,
    PAYLOAD_LENGTH = 16
};

/* A new store. Each database adds to this what its direct statements need. */
struct site {
    const lmk_store *store;
    const lmk_log *log;
};

struct database {
    const char *row;
    uint64_t commits;
    bool borrowed;
    struct site *(*open)(const struct database *database);
    /* Gives the version drawn. It fails the program if the condition does not hold. */
    uint64_t (*commit_directly)(struct site *site, const lmk_op *put);
    void (*close)(struct site *site);
};

extern const struct database sqlite_own, sqlite_borrowed, postgres_own, postgres_borrowed;

#endif
