/* A reader's own calls. Each answer is where the reader ends, or how many snapshots it took. */
#include "shm/trials.h"

#include <lmdb.h>
#include <lowmark/set.h>
#include <stdlib.h>
#include <unistd.h>

#define SNAPSHOT_ROW "seek and untrack"
#define ADVANCE_ROW "advance"

enum {
    OPERATIONS = 2000000
};

typedef struct subject {
    const char *path;
    lmk_shm *table;
    lmk_shm_reader *reader;
    lmk_set *set;
    lmk_cursor *cursor;
    MDB_env *environment;
    MDB_txn *transaction;
    uint64_t snapshots;
} subject;

static void *set_up_table(const bench_trial *trial)
{
    subject *self = bench_allocate(1, sizeof *self);
    self->path = trial->argument;
    self->table = open_table(self->path, 0);
    expect_ok(lmk_shm_join(self->table, NULL, &(lmk_pos){1, 0}, &self->reader));
    return self;
}

static void seek_and_untrack(void *state, uint64_t operations)
{
    subject *self = state;
    lmk_shm_reader *reader = self->reader;
    for (uint64_t i = 1; i <= operations; i++) {
        expect_ok(lmk_shm_seek(reader, (lmk_pos){1, i}));
        expect_ok(lmk_shm_untrack(reader));
    }
    self->snapshots = operations;
}

static void advance_reader(void *state, uint64_t operations)
{
    lmk_shm_reader *reader = ((subject *)state)->reader;
    for (uint64_t i = 1; i <= operations; i++)
        expect_ok(lmk_shm_advance(reader, (lmk_pos){1, i}));
}

static uint64_t finish_table(void *state)
{
    subject *self = state;
    lmk_shm_info info;
    const uint64_t answer = lmk_shm_list(self->table, &info, 1) ? info.pos.offset : self->snapshots;
    lmk_shm_close(self->table);
    unlink(self->path);
    free(self);
    return answer;
}

static void expect_lmdb(int code)
{
    if (code != MDB_SUCCESS)
        bench_fail("LMDB: %s", mdb_strerror(code));
}

/* MDB_NOTLS ties the slot to the transaction, as a lowmark reader's is, and is the faster mode. */
static void *set_up_lmdb(const bench_trial *trial)
{
    subject *self = bench_allocate(1, sizeof *self);
    self->path = trial->argument;
    expect_lmdb(mdb_env_create(&self->environment));
    expect_lmdb(mdb_env_open(self->environment, self->path, MDB_NOSUBDIR | MDB_NOTLS, 0600));
    expect_lmdb(mdb_txn_begin(self->environment, NULL, MDB_RDONLY, &self->transaction));
    mdb_txn_reset(self->transaction);
    return self;
}

static void renew_and_reset(void *state, uint64_t operations)
{
    subject *self = state;
    MDB_txn *transaction = self->transaction;
    for (uint64_t i = 1; i <= operations; i++) {
        expect_lmdb(mdb_txn_renew(transaction));
        mdb_txn_reset(transaction);
    }
    self->snapshots = operations;
}

static uint64_t finish_lmdb(void *state)
{
    subject *self = state;
    const uint64_t answer = self->snapshots;
    mdb_txn_abort(self->transaction);
    mdb_env_close(self->environment);
    unlink(self->path);
    unlink(bench_text("%s-lock", self->path));
    free(self);
    return answer;
}

static void *set_up_cursor(const bench_trial *trial)
{
    (void)trial;
    subject *self = bench_allocate(1, sizeof *self);
    expect_ok(lmk_set_create(NULL, &self->set));
    expect_ok(lmk_set_add(self->set, NULL, &(lmk_pos){1, 0}, NULL, &self->cursor));
    return self;
}

static void advance_cursor(void *state, uint64_t operations)
{
    lmk_cursor *cursor = ((subject *)state)->cursor;
    for (uint64_t i = 1; i <= operations; i++)
        expect_ok(lmk_cursor_advance(cursor, (lmk_pos){1, i}));
}

static uint64_t finish_cursor(void *state)
{
    subject *self = state;
    lmk_pos pos;
    expect_ok(lmk_set_slowest(self->set, &pos));
    lmk_cursor_release(self->cursor);
    lmk_set_destroy(self->set);
    free(self);
    return pos.offset;
}

void add_move_trials(const char *path)
{
    const struct {
        const char *row, *contender;
        void *(*set_up)(const bench_trial *trial);
        void (*run)(void *state, uint64_t operations);
        uint64_t (*finish)(void *state);
    } trials[] = {{SNAPSHOT_ROW, "lowmark", set_up_table, seek_and_untrack, finish_table},
                  {SNAPSHOT_ROW, "LMDB", set_up_lmdb, renew_and_reset, finish_lmdb},
                  {ADVANCE_ROW, "lowmark", set_up_table, advance_reader, finish_table},
                  {ADVANCE_ROW, "a cursor", set_up_cursor, advance_cursor, finish_cursor}};
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++)
        bench_add(&(bench_trial){.table = SHM_TABLE,
                                 .row = trials[i].row,
                                 .contender = trials[i].contender,
                                 .operations = bench_quick() ? OPERATIONS / 100 : OPERATIONS,
                                 .argument = path,
                                 .set_up = trials[i].set_up,
                                 .run = trials[i].run,
                                 .finish = trials[i].finish});
}

void report_move_bars(void)
{
    bench_bar("Shared table: seek and untrack against LMDB's renew and reset",
              ratio_to(SNAPSHOT_ROW, "LMDB"), BENCH_AT_MOST, 1, "x");
    bench_bar("Shared table: advance against a cursor's", ratio_to(ADVANCE_ROW, "a cursor"),
              BENCH_AT_MOST, 1.5, "x");
}
