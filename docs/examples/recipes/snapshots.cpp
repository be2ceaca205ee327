/* Collects the old versions of an MVCC store while other threads open and close snapshots. */
#include "expect.h"

#include <atomic>
#include <lowmark/lowmark.hpp>
#include <thread>

constexpr uint64_t versions = 20000;

/* One row, rewritten by every commit: a snapshot at time t reads version t. */
struct database {
    lowmark::set snapshots;
    std::atomic<uint64_t> committed{0};
    std::atomic<bool> collected[versions]{};
    uint64_t oldest = 0; /* the oldest version left; only the collector uses it */
};

/* Pins `time`, the latest commit as the caller last saw it, or a later one. Returns which. */
static uint64_t open_snapshot(const database &db, lowmark::pin &snapshot, uint64_t time)
{
    lmk_status status;
    /* The collector may pass that time before it is pinned. Then a later commit exists. */
    while ((status = snapshot.at({0, time})) == LMK_BELOW_FLOOR)
        time = db.committed;
    EXPECT(status == LMK_OK);
    return time;
}

static void collect(database &db)
{
    /* Not oldest_pin: a snapshot could open below its answer just after it returns. */
    const lmk_pos horizon = db.snapshots.raise_floor({0, db.committed});
    while (db.oldest < horizon.offset)
        db.collected[db.oldest++] = true;
}

static void commit_until(database &db, uint64_t time)
{
    while (db.committed < time) {
        db.committed++;
        collect(db);
    }
}

static void keep_reading(const database &db)
{
    const auto [status, pinner] = lowmark::pinner::create(db.snapshots); /* one for each thread */
    EXPECT(status == LMK_OK);
    for (uint64_t reads = 0; reads < versions; reads++) {
        lowmark::pin snapshot(pinner); /* ends with this scope */
        const uint64_t time = open_snapshot(db, snapshot, db.committed);
        EXPECT(!db.collected[time]);
    }
}

int main()
{
    auto created = lowmark::set::create();
    EXPECT(created.status == LMK_OK);
    database db{std::move(created.value)};
    const auto [status, pinner] = lowmark::pinner::create(db.snapshots);
    EXPECT(status == LMK_OK);

    /* A reader sees time 0, and is overtaken before it pins that. */
    lowmark::pin snapshot(pinner);
    const uint64_t seen = db.committed;
    commit_until(db, 5);
    EXPECT(open_snapshot(db, snapshot, seen) == 5);

    commit_until(db, 9);
    EXPECT(db.collected[4] && !db.collected[5]);
    snapshot.unpin();

    std::thread first([&] { keep_reading(db); }), second([&] { keep_reading(db); });
    commit_until(db, versions - 1);
    first.join();
    second.join();
    collect(db);
    EXPECT(db.oldest == versions - 1);

    puts("snapshots: every old version was collected, and none while a snapshot needed it");
    return 0;
}
