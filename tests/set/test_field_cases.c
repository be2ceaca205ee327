/* Faults that storage engines have shipped in their own reader tracking. */
#include "support/fixture.h"
#include "support/probes.h"

#include <lowmark/pin.h>

TEST(field, an_add_at_a_stale_head_is_refused)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    CHECK_POS(lmk_set_raise_floor(set, at(20)), at(20));
    CHECK_STATUS(lmk_set_add(set, "late", &(lmk_pos){0, 10}, NULL, NULL), LMK_BELOW_FLOOR);
    CHECK_EQUAL(lmk_set_size(set), 0);
    FINISH(set, &book, NULL);
}

typedef struct race {
    lmk_set *set;
    lmk_status added;
} race;

static void raise_to_20(void *argument)
{
    lmk_set_raise_floor(((race *)argument)->set, at(20));
}

static void add_at_10(void *argument)
{
    race *self = argument;
    self->added = lmk_set_add(self->set, "late", &(lmk_pos){0, 10}, NULL, NULL);
}

TEST(field, an_add_and_a_raise_past_it_never_both_succeed)
{
    for (int raise_first = 0; raise_first < 2; raise_first++) {
        ledger book = {0};
        race both = {new_set(&book), LMK_INVALID};
        actor first, second;
        CHECK(raise_first ? actor_start(&first, raise_to_20, &both, PROBE_FLOOR_BEFORE_RAISE, 0)
                          : actor_start(&first, add_at_10, &both, PROBE_LOCK_TAKEN, 0));
        CHECK(actor_start(&second, raise_first ? add_at_10 : raise_to_20, &both, PROBE_LOCK_BLOCKED,
                          0));
        actor_join(&first);
        actor_join(&second);
        CHECK_STATUS(both.added, raise_first ? LMK_BELOW_FLOOR : LMK_OK);
        CHECK_POS(lmk_set_floor(both.set), at(raise_first ? 20 : 10));
        FINISH(both.set, &book, NULL);
    }
}

TEST(field, a_cursor_added_behind_holds_the_floor)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *a = add_at(set, "a", at(100));
    CHECK_POS(slowest_of(set), at(100));
    lmk_cursor *b = add_at(set, "b", at(50));
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(50));
    FINISH(set, &book, a, b);
}

TEST(field, a_seek_below_the_floor_is_refused)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *a = add_at(set, "a", at(150));
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(100));
    CHECK_STATUS(lmk_cursor_seek(a, at(20)), LMK_BELOW_FLOOR);
    CHECK_POS(position_of(a), at(150));
    CHECK_POS(slowest_of(set), at(150));
    FINISH(set, &book, a);
}

TEST(field, a_hold_at_the_floor_covers_a_reload)
{
    ledger book = {0};
    lmk_set_options options = ledger_options(&book);
    options.floor = at(3);
    lmk_set *set;
    REQUIRE_OK(lmk_set_create(&options, &set));
    lmk_cursor *hold = add_at(set, NULL, lmk_set_floor(set));
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(3));
    lmk_cursor *reloaded = add_at(set, "a", at(5));
    lmk_cursor_release(hold);
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(5));
    FINISH(set, &book, reloaded);
}

TEST(field, an_evicted_cursor_holds_nothing_back)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *a = add_at(set, "a", at(1)), *b = add_at(set, "b", at(100));
    CHECK_POS(slowest_of(set), at(1));
    CHECK_EQUAL(lmk_set_evict_before(set, at(100)), 1);
    CHECK_POS(slowest_of(set), at(100));
    lmk_pos stopped = at(0);
    CHECK_STATUS(lmk_cursor_position(a, &stopped, NULL), LMK_EVICTED);
    CHECK_POS(stopped, at(1));
    FINISH(set, &book, a, b);
}

TEST(field, a_removal_from_the_middle_keeps_the_order)
{
    static const uint64_t offsets[] = {1, 4, 2, 5, 6, 3};
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *cursors[6];
    for (size_t i = 0; i < 6; i++)
        cursors[i] = add_at(set, NULL, at(offsets[i]));
    REQUIRE_OK(lmk_cursor_remove(cursors[3]));
    REQUIRE_OK(lmk_cursor_advance(cursors[0], at(9)));
    REQUIRE_OK(lmk_cursor_advance(cursors[2], at(9)));
    CHECK_POS(slowest_of(set), at(3));
    finish(set, &book, cursors, 6);
}

TEST(field, memory_stays_flat_through_unqueried_churn)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *stays = add_at(set, "stays", at(0));
    uint64_t peak = 0, failures = 0;
    for (uint64_t i = 0; i < 1000000; i++) {
        failures += lmk_set_add(set, "passes", &(lmk_pos){0, i}, NULL, NULL) != LMK_OK;
        peak = book.bytes > peak ? book.bytes : peak;
        failures += lmk_set_remove(set, "passes") != LMK_OK;
    }
    CHECK_EQUAL(failures, 0);
    CHECK(peak <= 1024);
    CHECK_EQUAL(stats_of(set).flushes, 0);
    FINISH(set, &book, stays);
}

TEST(field, the_front_joins_a_tie_and_leaves_it)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *cursors[8];
    add_row(set, cursors, 8, 1);
    CHECK_EQUAL(lmk_set_count_at_or_before(set, at(7)), 7);
    REQUIRE_OK(lmk_cursor_seek(cursors[7], at(7)));
    CHECK_EQUAL(lmk_set_count_at_or_before(set, at(7)), 8);
    REQUIRE_OK(lmk_cursor_advance(cursors[7], at(9)));
    CHECK_EQUAL(lmk_set_count_at_or_before(set, at(7)), 7);
    finish(set, &book, cursors, 8);
}

TEST(field, untracking_twice_then_tracking)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *a = add_at(set, "a", at(5)), *b = add_at(set, "b", at(9));
    for (int time = 0; time < 2; time++) {
        CHECK_STATUS(lmk_cursor_untrack(a), LMK_OK);
        CHECK_POS(slowest_of(set), at(9));
    }
    REQUIRE_OK(lmk_cursor_seek(a, at(7)));
    CHECK_POS(slowest_of(set), at(7));
    FINISH(set, &book, a, b);
}

TEST(field, an_old_handle_cannot_remove_its_names_successor)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *old = add_at(set, "x", at(1));
    REQUIRE_OK(lmk_set_remove(set, "x"));
    lmk_cursor *successor = add_at(set, "x", at(1)), *found = NULL;
    CHECK_STATUS(lmk_cursor_remove(old), LMK_REMOVED);
    CHECK_STATUS(lmk_set_find(set, "x", &found), LMK_OK);
    CHECK(found == successor);
    FINISH(set, &book, old, successor, found);
}

TEST(field, a_late_ack_cannot_undo_a_rewind)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *a = add_at(set, "a", at(100));
    const uint64_t before = generation_of(a);
    for (int rewinds = 0; rewinds < 4; rewinds++) {
        REQUIRE_OK(lmk_cursor_seek(a, at(10)));
        CHECK_STATUS(lmk_cursor_advance_if(a, before, at(101)), LMK_CHANGED);
        CHECK_POS(position_of(a), at(10));
    }
    CHECK_STATUS(lmk_cursor_advance_if(a, generation_of(a), at(11)), LMK_OK);
    FINISH(set, &book, a);
}

TEST(field, a_huge_advance_is_one_step)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *a = add_at(set, "a", at(0));
    probes_reset();
    REQUIRE_OK(lmk_cursor_advance(a, at(UINT64_C(1) << 60)));
    CHECK_EQUAL(probes_passed(PROBE_ADVANCE_BEFORE_COMMIT), 1);
    CHECK_POS(slowest_of(set), at(UINT64_C(1) << 60));
    FINISH(set, &book, a);
}

TEST(field, position_zero_is_a_position)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    CHECK_STATUS(lmk_set_slowest(set, &(lmk_pos){0, 0}), LMK_TOO_FEW);
    lmk_cursor *a = add_at(set, "a", at(0));
    CHECK_POS(slowest_of(set), at(0));
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(0));
    FINISH(set, &book, a);
}

typedef struct reentrant {
    lmk_set *set;
    lmk_pos slowest;
} reentrant;

static void remove_b_and_ask(void *context, void *data)
{
    (void)data;
    reentrant *self = context;
    CHECK_STATUS(lmk_set_remove(self->set, "b"), LMK_OK);
    self->slowest = slowest_of(self->set);
}

TEST(field, a_callback_may_remove_and_query)
{
    reentrant self = {0};
    const lmk_set_options options = {
        .size = sizeof options, .context = &self, .release_data = remove_b_and_ask};
    REQUIRE_OK(lmk_set_create(&options, &self.set));
    REQUIRE_OK(lmk_set_add(self.set, "a", &(lmk_pos){0, 1}, &self, NULL));
    REQUIRE_OK(lmk_set_add(self.set, "b", &(lmk_pos){0, 2}, NULL, NULL));
    REQUIRE_OK(lmk_set_add(self.set, "c", &(lmk_pos){0, 3}, NULL, NULL));
    REQUIRE_OK(lmk_set_remove(self.set, "a"));
    CHECK_POS(self.slowest, at(3));
    lmk_set_destroy(self.set);
}

enum {
    OPENERS = 4,
    OPENS = 20000
};

typedef struct opener {
    lmk_set *set;
    uint32_t wrong;
} opener;

static void open_and_close(void *argument)
{
    opener *self = argument;
    for (uint32_t i = 0; i < OPENS; i++) {
        lmk_cursor *snapshot = NULL;
        lmk_pos slowest = {0, 0};
        lmk_set_add(self->set, NULL, &(lmk_pos){0, 7}, NULL, &snapshot);
        const size_t rank = lmk_cursor_rank(snapshot);
        lmk_set_slowest(self->set, &slowest);
        self->wrong += rank < 1 || rank > OPENERS || slowest.offset != 7;
        lmk_cursor_release(snapshot);
    }
}

TEST(field, threads_open_and_close_at_one_position)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *ahead = add_at(set, "ahead", at(8));
    actor threads[OPENERS];
    opener openers[OPENERS];
    for (size_t i = 0; i < OPENERS; i++) {
        openers[i] = (opener){set, 0};
        CHECK(actor_start(&threads[i], open_and_close, &openers[i], PROBE_LOCK_TAKEN, 0));
        actor_release(&threads[i]);
    }
    for (size_t i = 0; i < OPENERS; i++) {
        actor_join(&threads[i]);
        CHECK_EQUAL(openers[i].wrong, 0);
    }
    CHECK_POS(slowest_of(set), at(8));
    FINISH(set, &book, ahead);
}

TEST(field, expiry_spares_a_scan_that_must_lose_nothing)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *slow = add_at(set, "slow", at(10)), *scan = add_at(set, "scan", at(20));
    lmk_cursor *fast = add_at(set, "fast", at(90));
    lmk_cursor_info found[3];
    size_t evicted = 0;
    for (size_t i = 0, count = lmk_set_list(set, 0, found, 3); i < count; i++) {
        if (found[i].cursor != scan && found[i].pos.offset < 50)
            evicted +=
                lmk_cursor_evict_if(found[i].cursor, found[i].generation, found[i].pos) == LMK_OK;
        lmk_cursor_release(found[i].cursor);
    }
    lmk_pos stopped;
    CHECK_EQUAL(evicted, 1);
    CHECK_STATUS(lmk_cursor_position(slow, &stopped, NULL), LMK_EVICTED);
    CHECK_POS(stopped, at(10));
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(20));
    REQUIRE_OK(lmk_cursor_advance(scan, at(60)));
    CHECK_POS(lmk_set_raise_floor(set, at(100)), at(60));
    FINISH(set, &book, slow, scan, fast);
}

TEST(field, a_quotas_late_rejoin_cannot_move_a_consumer_back)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_cursor *consumer = add_at(set, "consumer", at(100));
    CHECK_EQUAL(lmk_set_evict_before(set, at(200)), 1);
    CHECK_POS(lmk_set_raise_floor(set, at(200)), at(200));
    uint64_t quota_saw = generation_of(consumer), consumer_saw = quota_saw;
    lmk_pos landed;
    CHECK_STATUS(lmk_cursor_rejoin_if(consumer, &consumer_saw, at(100), &landed), LMK_OK);
    CHECK_POS(landed, at(200));
    REQUIRE_OK(lmk_cursor_advance_if(consumer, consumer_saw, at(300)));
    CHECK_STATUS(lmk_cursor_rejoin_if(consumer, &quota_saw, at(100), &landed), LMK_CHANGED);
    CHECK_POS(position_of(consumer), at(300));
    FINISH(set, &book, consumer);
}

TEST(field, a_quota_cannot_evict_the_pin_that_covers_a_reload)
{
    ledger book = {0};
    lmk_set *set = new_set(&book);
    lmk_pinner *pinner;
    lmk_pin hold;
    REQUIRE_OK(lmk_pinner_create(set, &pinner));
    REQUIRE_OK(lmk_pin_at(pinner, &hold, lmk_set_floor(set)));
    CHECK_EQUAL(lmk_set_evict_before(set, at(100)), 0);
    CHECK_POS(lmk_set_raise_floor(set, at(130)), at(0));
    lmk_cursor *loaded = add_at(set, "loaded", at(30));
    lmk_pinner_destroy(pinner);
    CHECK_POS(lmk_set_raise_floor(set, at(130)), at(30));
    FINISH(set, &book, loaded);
}
