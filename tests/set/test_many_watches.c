/* However many watches are armed, a call visits few of them in one hold of the lock. */
#include "set/core/state.h"
#include "support/fixture.h"
#include "support/probes.h"

#include <lowmark/watch.h>

TEST(many_watches, eviction_yields_sooner_when_each_cursor_passes_many_watches)
{
    enum {
        CURSORS = 100,
        WATCHES = 2000
    };
    static lmk_watch *watches[WATCHES];
    static lmk_cursor *many[CURSORS];
    _Atomic uint32_t wakes = 0;
    ledger book = {0};
    lmk_set *set = new_set(&book);
    add_row(set, many, CURSORS, 0);
    for (size_t i = 0; i < WATCHES; i++) {
        REQUIRE_OK(lmk_watch_create(set, count_wake, &wakes, &watches[i]));
        CHECK_STATUS(lmk_watch_wait(watches[i], at(CURSORS + i), 0, 0), LMK_TIMEOUT);
    }
    probes_reset();
    CHECK_EQUAL(lmk_set_evict_before(set, at(CURSORS)), CURSORS);
    CHECK(probes_passed(PROBE_LOCK_YIELDED) >= CURSORS / 10);
    for (size_t i = 0; i < WATCHES; i++)
        lmk_watch_destroy(watches[i]);
    finish(set, &book, many, CURSORS);
}

enum {
    CROWD_OF_WATCHES = 3000,
    VISITS_PER_HOLD_MAX = 600
};

typedef struct watch_crowd {
    lmk_set *set;
    lmk_watch *watches[CROWD_OF_WATCHES];
    _Atomic uint32_t wakes;
    uint32_t yields, moved_to;
    uint32_t visits, most_visits; /* under the lock, in one hold */
} watch_crowd;

/* Watch i waits for 10 + i. */
static void arm_crowd(watch_crowd *crowd)
{
    for (size_t i = 0; i < CROWD_OF_WATCHES; i++) {
        REQUIRE_OK(lmk_watch_create(crowd->set, count_wake, &crowd->wakes, &crowd->watches[i]));
        CHECK_STATUS(lmk_watch_wait(crowd->watches[i], at(10 + i), 0, 0), LMK_TIMEOUT);
    }
}

static void destroy_crowd(watch_crowd *crowd)
{
    for (size_t i = 0; i < CROWD_OF_WATCHES; i++) {
        lmk_watch_destroy(crowd->watches[i]);
        crowd->watches[i] = NULL;
    }
}

/* Whenever the lock is yielded, the call must have left the set whole. */
static void count_visits(void *context, probe point)
{
    watch_crowd *crowd = context;
    if (point == PROBE_LOCK_YIELDED) {
        crowd->visits = 0;
        CHECK_EQUAL(lmk_set_size(crowd->set) == 0,
                    lmk_set_add(crowd->set, "slow", NULL, NULL, NULL) == LMK_OK &&
                        lmk_set_remove(crowd->set, "slow") == LMK_OK);
        CHECK_EQUAL(lmk_set_count_at_or_before(crowd->set, at(0)), 0);
    }
    if (point == PROBE_WATCH_VISITED && crowd->set->lock.held.value &&
        ++crowd->visits > crowd->most_visits)
        crowd->most_visits = crowd->visits;
}

TEST(many_watches, a_cursor_that_leaves_visits_few_watches_in_each_hold)
{
    for (int way = 0; way < 6; way++) {
        ledger book = {0};
        watch_crowd crowd = {.set = new_set(&book)};
        lmk_cursor *slow = add_at(crowd.set, way == 0 ? NULL : "slow", at(0));
        arm_crowd(&crowd);
        probes_listen(count_visits, &crowd);
        if (way == 0)
            lmk_cursor_release(slow);
        else if (way == 1)
            CHECK_EQUAL(lmk_set_evict_before(crowd.set, at(1)), 1);
        else
            REQUIRE_OK(way == 2   ? lmk_set_remove(crowd.set, "slow")
                       : way == 3 ? lmk_cursor_remove_if(slow, 0, at(0))
                       : way == 4 ? lmk_cursor_untrack(slow)
                                  : lmk_cursor_seek(slow, (lmk_pos){1, 0}));
        probes_reset();
        CHECK(crowd.wakes == CROWD_OF_WATCHES && crowd.most_visits <= VISITS_PER_HOLD_MAX);
        destroy_crowd(&crowd);
        FINISH(crowd.set, &book, way == 0 ? NULL : slow);
    }
}

/* Arms the other watches again, and so the one at which the search stands. */
static void move_other_watches(void *context, probe point)
{
    watch_crowd *crowd = context;
    if (point != PROBE_LOCK_YIELDED || crowd->yields++ > 0)
        return;
    for (size_t i = 1; i < CROWD_OF_WATCHES; i++)
        lmk_watch_wait(crowd->watches[i], at(crowd->moved_to), 0, 0);
}

TEST(many_watches, arming_below_many_watches_yields_and_still_finds_its_place)
{
    /* A wait for 0 is over at once, and unlists its watch. The others list it below or above. */
    static const uint32_t moved_to[] = {0, 1, 9};
    for (size_t i = 0; i < 3; i++) {
        ledger book = {0};
        watch_crowd crowd = {.set = new_set(&book), .moved_to = moved_to[i]};
        lmk_cursor *slow = add_at(crowd.set, "slow", at(0));
        arm_crowd(&crowd);
        probes_listen(move_other_watches, &crowd);
        CHECK_STATUS(lmk_watch_wait(crowd.watches[0], at(5), 0, 0), LMK_TIMEOUT);
        probes_reset();
        CHECK(crowd.yields >= (moved_to[i] > 5 ? CROWD_OF_WATCHES / VISITS_PER_HOLD_MAX : 1));
        check_invariants(crowd.set);
        REQUIRE_OK(lmk_cursor_advance(slow, at(5)));
        CHECK_EQUAL(crowd.wakes, moved_to[i] == 1 ? CROWD_OF_WATCHES : 1);
        destroy_crowd(&crowd);
        FINISH(crowd.set, &book, slow);
    }
}
