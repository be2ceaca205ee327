/* A call that concerns a few cursors or watches does not visit all the others. These count work. */
#include "support/fixture.h"
#include "support/probes.h"

#include <lowmark/watch.h>

enum {
    CURSORS = 64 * 1024,
    MOVERS = 1024, /* more than one hold of the lock indexes */
    WATCHES = 1000
};

static lmk_cursor *crowd[CURSORS];

TEST(sparse_work, a_flush_and_the_statistics_visit_only_pages_with_marks)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    add_row(set, crowd, CURSORS, 0);
    for (uint64_t i = 0; i < MOVERS; i++)
        REQUIRE_OK(lmk_cursor_advance(crowd[i], at(CURSORS + i)));
    REQUIRE_OK(lmk_cursor_advance(crowd[CURSORS - 1], at(CURSORS + MOVERS)));

    probes_reset();
    CHECK_EQUAL(stats_of(set).pending, MOVERS + 1);
    CHECK(probes_passed(PROBE_WALK_ENTERED_GROUP) < 100);

    probes_reset();
    CHECK_EQUAL(lmk_set_count_at_or_before(set, at(CURSORS - 1)), CURSORS - MOVERS - 1);
    CHECK_EQUAL(probes_passed(PROBE_BULK_SORTED), 1);
    CHECK(probes_passed(PROBE_WALK_ENTERED_GROUP) < 100);
    finish(set, &book, crowd, CURSORS);
}

static void note_wake(void *context)
{
    ++*(uint32_t *)context;
}

/* A writer has a watch for each write in flight. One replica is far ahead, and one far behind. */
TEST(sparse_work, an_advance_near_either_end_visits_few_watches)
{
    static lmk_watch *watches[WATCHES];
    uint32_t wakes[WATCHES] = {0};
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *slow = add_at(set, "slow", at(0)), *fast = add_at(set, "fast", at(WATCHES - 5));
    for (uint64_t i = 0; i < WATCHES; i++) {
        REQUIRE_OK(lmk_watch_create(set, note_wake, &wakes[i], &watches[i]));
        CHECK_STATUS(lmk_watch_wait(watches[i], at(i + 1), i < WATCHES - 5 ? 2 : 1, 0),
                     LMK_TIMEOUT);
    }
    for (uint64_t step = 1; step <= 5; step++) {
        probes_reset();
        REQUIRE_OK(lmk_cursor_advance(fast, at(WATCHES - 5 + step)));
        REQUIRE_OK(lmk_cursor_advance(slow, at(step)));
        CHECK(probes_passed(PROBE_WATCH_VISITED) < 20);
        for (uint64_t i = 0; i < WATCHES; i++)
            CHECK_EQUAL(wakes[i], i < step || (i >= WATCHES - 5 && i < WATCHES - 5 + step));
    }
    for (uint64_t i = 0; i < WATCHES; i++)
        lmk_watch_destroy(watches[i]);
    FINISH(set, &book, slow, fast);
}
