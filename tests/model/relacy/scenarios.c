/* Small races through the public API, each with the weaker memory orders that must break it. */
#include "model/relacy/machine.h"

#include <lowmark/set.h>
#include <stdatomic.h>

enum {
    SLOTS_WITHOUT_A_DIRECTORY = 2 + 8 + 32 + 64,
    FOR_EVER = -1
};

static lmk_set *set;
static lmk_cursor *cursors[3];

/* Both halves are equal, so a torn read shows. A move between two of these is a rebase. */
static lmk_pos diagonal(uint64_t n)
{
    return (lmk_pos){n, n};
}

static lmk_pos lsn(uint64_t n)
{
    return (lmk_pos){0, n};
}

static lmk_cursor *add(const lmk_pos *at)
{
    lmk_cursor *cursor = NULL;
    REQUIRE(lmk_set_add(set, NULL, at, NULL, &cursor) == LMK_OK);
    return cursor;
}

static void create(void)
{
    const lmk_set_options options = {
        .size = sizeof options, .allocate = machine_allocate, .deallocate = machine_deallocate};
    REQUIRE(lmk_set_create(&options, &set) == LMK_OK);
}

static lmk_pos slowest(void)
{
    lmk_pos pos = {0};
    REQUIRE(lmk_set_slowest(set, &pos) == LMK_OK);
    return pos;
}

static void advance(lmk_cursor *cursor, lmk_pos to)
{
    REQUIRE(lmk_cursor_advance(cursor, to) == LMK_OK);
}

/* ---- Marks: no advance is lost to a flush that overlaps it ---- */

static void marks_set_up(void)
{
    create();
    for (uint32_t i = 0; i < SLOTS_WITHOUT_A_DIRECTORY; i++)
        add(NULL);
    for (uint32_t i = 0; i < 2; i++)
        cursors[i] = add(&(lmk_pos){0, 1});
    if (machine_random(2))
        advance(cursors[machine_random(2)], lsn(2));
}

static void marks_advance_first(void)
{
    advance(cursors[0], lsn(3));
}

static void marks_advance_second(void)
{
    advance(cursors[1], lsn(3));
}

/* It may find the cursor there already, moved by a thread that has yet to mark it. */
static void marks_advance_and_ask(void)
{
    if (machine_random(2))
        return;
    advance(cursors[0], lsn(3));
    REQUIRE(lmk_set_count_at_or_before(set, lsn(2)) <= 1);
}

static void marks_flush(void)
{
    slowest();
}

static void marks_check(void)
{
    REQUIRE(slowest().offset == 3);
}

static const weakening marks_weakenings[] = {
    {"fence only acq_rel", {"marks_fence"}, "", FENCES, memory_order_acq_rel},
    {"stores only release", {"marks_set", "marks_set_from"}, "", STORES, memory_order_release},
    {"tests only acquire", {"marks_all_set"}, "", LOADS, memory_order_acquire},
    {"commit only acq_rel", {"cursor_commit"}, "", UPDATES, memory_order_acq_rel},
    {0}};

/* ---- Seqlock: an optimistic answer is whole, up to date, and orders what the cursor did ---- */

static _Atomic uint64_t returned_from;

static void seqlock_set_up(void)
{
    create();
    cursors[0] = add(&(lmk_pos){1, 1});
    cursors[1] = add(&(lmk_pos){9, 9});
    atomic_store(&returned_from, 1);
    slowest();
}

static void seqlock_advance(void)
{
    machine_read_entry(SITE("the entry is still there"));
    advance(cursors[0], diagonal(2));
    atomic_store_explicit(&returned_from, 2, memory_order_release);
}

/* Leaves the sequence odd, so that the next flush does not write to it. */
static void seqlock_withdraw(void)
{
    if (machine_random(2))
        REQUIRE(lmk_cursor_untrack(cursors[1]) == LMK_OK);
}

static void seqlock_publish(void)
{
    slowest();
}

static void seqlock_read(void)
{
    const uint64_t due = atomic_load_explicit(&returned_from, memory_order_acquire);
    const lmk_pos pos = slowest();
    REQUIRE(pos.segment == pos.offset && pos.offset >= due);
    if (pos.offset == 2)
        machine_delete_entry(SITE(""));
}

static const weakening seqlock_weakenings[] = {
    {"no fence after the first look", {"slowest_try_read"}, "", FENCES, memory_order_relaxed},
    {"no fence before publishing", {"ck_sequence_write_end"}, "", FENCES, memory_order_relaxed},
    {"no order before the second look",
     {"ck_sequence_read_retry", "slowest_try_read"},
     "",
     FENCES | LOADS,
     memory_order_relaxed},
    {"marks cleared relaxed", {"mark_clear"}, "", STORES, memory_order_relaxed},
    {0}};

/* ---- Latch: the floor is read whole, never falls, and orders what the cursor did ---- */

static void one_cursor_set_up(void)
{
    create();
    cursors[0] = add(&(lmk_pos){1, 1});
}

static void latch_advance(void)
{
    machine_read_entry(SITE("the entry is still there"));
    advance(cursors[0], diagonal(9));
    lmk_set_raise_floor(set, diagonal(2));
}

/* Once for each thread: its own unlock would order a second raise, and hide a weak store. */
static void latch_raise(void)
{
    lmk_set_raise_floor(set, diagonal(lmk_set_floor(set).offset + 1));
}

static void latch_read_twice(void)
{
    const lmk_pos first = lmk_set_floor(set), second = lmk_set_floor(set);
    REQUIRE(first.segment == first.offset && second.segment == second.offset);
    REQUIRE(first.offset <= second.offset);
    if (second.offset > 1)
        machine_delete_entry(SITE(""));
}

static const weakening latch_weakenings[] = {
    {"version stored relaxed", {"latch_write"}, "->version", STORES, memory_order_relaxed},
    {"segment stored relaxed", {"latch_write"}, "segment", STORES, memory_order_relaxed},
    {"offset stored relaxed", {"latch_write"}, "offset", STORES, memory_order_relaxed},
    {"version loaded relaxed", {"latch_read"}, "->version", LOADS, memory_order_relaxed},
    {"segment loaded relaxed", {"latch_read"}, "segment", LOADS, memory_order_relaxed},
    {"offset loaded relaxed", {"latch_read"}, "offset", LOADS, memory_order_relaxed},
    {0}};

/* ---- Rebase: a position is whole, and belongs to the generation that comes with it ---- */

static void rebase_advance(void)
{
    for (uint64_t to = 2; to <= 3; to++)
        lmk_cursor_advance_if(cursors[0], 0, diagonal(to));
}

static void rebase_seek(void)
{
    for (uint64_t generation = 1; generation <= 2; generation++)
        REQUIRE(lmk_cursor_seek(cursors[0], diagonal(10 * generation)) == LMK_OK);
}

static void rebase_read(void)
{
    lmk_pos pos = {0};
    uint64_t generation = 0;
    REQUIRE(lmk_cursor_position(cursors[0], &pos, &generation) == LMK_OK);
    REQUIRE(pos.segment == pos.offset && pos.offset / 10 == generation);
}

static const weakening rebase_weakenings[] = {
    {"commit does not release", {"cursor_commit"}, "", UPDATES, memory_order_acquire},
    {"word loaded relaxed", {"cursor_glance"}, "word", LOADS, memory_order_relaxed},
    {0}};

/* ---- Wake-up: every wait ends ---- */

static bool interrupts;

static void wake_set_up(void)
{
    create();
    cursors[0] = add(&(lmk_pos){0, 1});
    interrupts = machine_random(2);
}

static void wait_for(uint64_t target)
{
    const lmk_status status = lmk_set_wait_reached(set, lsn(target), FOR_EVER);
    REQUIRE(status == LMK_OK || (interrupts && status == LMK_INTERRUPTED));
}

/* It moves the cursor on only once it is awake, so the other waiter cannot hide its loss. */
static void wake_wait_near(void)
{
    wait_for(2);
    if (!interrupts)
        advance(cursors[0], lsn(3));
}

static void wake_wait_far(void)
{
    wait_for(3);
}

static void wake_advance_or_interrupt(void)
{
    if (interrupts)
        lmk_set_interrupt(set);
    else
        advance(cursors[0], lsn(2));
}

static const weakening wake_weakenings[] = {
    /* Either would do, since the target's version is seq_cst. */
    {"neither target nor watch releases",
     {"latch_write", "cursor_commit"},
     "",
     STORES | UPDATES,
     memory_order_relaxed},
    {"interrupt does not release",
     {"lmk_set_interrupt", "ck_ec32_add_mp"},
     "",
     STORES | FENCES,
     memory_order_relaxed},
    {"ticket does not acquire",
     {"lmk_set_wait_reached", "ck_ec32_value"},
     "",
     LOADS | FENCES,
     memory_order_relaxed},
    {0}};

/* ---- Walk: no page is freed under it ---- */

static void walk_set_up(void)
{
    create();
    for (uint32_t i = 0; i < 3; i++)
        cursors[i] = add(NULL);
    lmk_cursor_release(cursors[0]);
    lmk_cursor_release(cursors[1]);
}

/* The set empties, and so gives up its second page. */
static void walk_release_last(void)
{
    lmk_cursor_release(cursors[2]);
}

static bool is_the_last(void *context, lmk_cursor *cursor)
{
    (void)context;
    REQUIRE(cursor == cursors[2]);
    return true;
}

static void walk_each(void)
{
    lmk_set_each(set, is_the_last, NULL);
}

static void walk_check(void)
{
    REQUIRE(lmk_set_size(set) == 0);
}

static const weakening walk_weakenings[] = {
    {"unlink only release", {"free_if_unused"}, "link", STORES, memory_order_release},
    {"count read only acquire", {"free_if_unused"}, "walks", LOADS, memory_order_acquire},
    {"count changed only acq_rel", {"lmki_slots_walk"}, "", UPDATES, memory_order_acq_rel},
    {"links read only acquire", {"walk_below"}, "", LOADS, memory_order_acquire},
    {0}};

/* ---- Destroy: the last release does not touch a set that is gone ---- */

static void destroy_release(void)
{
    lmk_cursor_release(cursors[0]);
}

static void destroy_set(void)
{
    lmk_set_destroy(set);
}

/* What matters here is the order of the steps, which no memory order changes. */
static const weakening no_weakenings[] = {{0}};

const scenario scenarios[] = {
    {"marks",
     50000,
     marks_set_up,
     {marks_advance_first, marks_advance_second, marks_advance_and_ask, marks_flush},
     marks_check,
     marks_weakenings},
    {"seqlock",
     100000,
     seqlock_set_up,
     {seqlock_advance, seqlock_withdraw, seqlock_publish, seqlock_read},
     NULL,
     seqlock_weakenings},
    {"latch",
     100000,
     one_cursor_set_up,
     {latch_advance, latch_raise, latch_raise, latch_read_twice},
     NULL,
     latch_weakenings},
    {"rebase",
     100000,
     one_cursor_set_up,
     {rebase_advance, rebase_seek, rebase_read},
     NULL,
     rebase_weakenings},
    {"wake-up",
     100000,
     wake_set_up,
     {wake_wait_near, wake_wait_far, wake_advance_or_interrupt},
     NULL,
     wake_weakenings},
    {"walk",
     50000,
     walk_set_up,
     {walk_release_last, walk_each, walk_each},
     walk_check,
     walk_weakenings},
    {"destroy", 20000, one_cursor_set_up, {destroy_release, destroy_set}, NULL, no_weakenings},
    {0}};
