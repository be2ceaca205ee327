/* Collects the old versions of an MVCC store while other threads open and close snapshots. */
#include "expect.h"

#include <lowmark/set.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    VERSIONS = 20000,
    READERS = 2
};

/* One row, rewritten by every commit: a snapshot at time t reads version t. */
struct database {
    lmk_set *snapshots;
    _Atomic uint64_t committed;
    _Atomic bool collected[VERSIONS];
    uint64_t oldest; /* the collector's own */
};

/* *time is the latest commit as the caller last saw it, and becomes the snapshot's. */
static lmk_cursor *open_snapshot(struct database *db, uint64_t *time)
{
    lmk_cursor *snapshot;
    lmk_status status;
    /* The collector may pass that time before the add. Then a later commit exists: take that. */
    while ((status = lmk_set_add(db->snapshots, NULL, &(lmk_pos){0, *time}, NULL, &snapshot)) ==
           LMK_BELOW_FLOOR)
        *time = db->committed;
    EXPECT(status == LMK_OK);
    return snapshot;
}

static void collect(struct database *db)
{
    /* Not lmk_set_slowest: a snapshot could open below its answer just after it returns. */
    const lmk_pos horizon = lmk_set_raise_floor(db->snapshots, (lmk_pos){0, db->committed});
    while (db->oldest < horizon.offset)
        db->collected[db->oldest++] = true;
}

static void commit_until(struct database *db, uint64_t time)
{
    while (db->committed < time) {
        db->committed++;
        collect(db);
    }
}

static void *keep_reading(void *database)
{
    struct database *db = database;
    for (int reads = 0; reads < VERSIONS; reads++) {
        uint64_t time = db->committed;
        lmk_cursor *snapshot = open_snapshot(db, &time);
        EXPECT(!db->collected[time]);
        lmk_cursor_release(snapshot); /* removes it, as it has no name */
    }
    return NULL;
}

int main(void)
{
    static struct database db;
    EXPECT(lmk_set_create(NULL, &db.snapshots) == LMK_OK);

    /* A reader sees time 0, and is overtaken before it registers. */
    uint64_t time = db.committed;
    commit_until(&db, 5);
    lmk_cursor *snapshot = open_snapshot(&db, &time);
    EXPECT(time == 5);

    commit_until(&db, 9);
    EXPECT(db.collected[4] && !db.collected[5]);
    lmk_cursor_release(snapshot);

    pthread_t readers[READERS];
    for (size_t i = 0; i < READERS; i++)
        EXPECT(pthread_create(&readers[i], NULL, keep_reading, &db) == 0);
    commit_until(&db, VERSIONS - 1);
    for (size_t i = 0; i < READERS; i++)
        EXPECT(pthread_join(readers[i], NULL) == 0);
    collect(&db);
    EXPECT(db.oldest == VERSIONS - 1);

    lmk_set_destroy(db.snapshots);
    puts("snapshots: every old version was collected, and none while a snapshot needed it");
    return 0;
}
