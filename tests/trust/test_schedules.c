/*
 * Every schedule of a few calls in which threads are stalled at most so many times, at any of the
 * library's pause points. A switch away from a thread that has finished or must wait is free.
 */
#include "base/sanitizer.h"
#include "support/harness.h"
#include "trust/play.h"

#include <stdio.h>

enum {
    FORKS_MAX = 1024
};

/* A depth-first search. Each play repeats the last one's choices, up to the one that changes. */
typedef struct search {
    uint32_t stalls_left, depth, known;
    struct {
        uint32_t chosen, untried;
    } forks[FORKS_MAX];
} search;

static uint32_t pick(void *context, uint32_t ready, uint32_t running)
{
    search *self = context;
    const bool can_go_on = ready >> running & 1;
    if (can_go_on && (self->stalls_left == 0 || self->depth == FORKS_MAX))
        return running;
    const uint32_t first = can_go_on ? running : (uint32_t)__builtin_ctz(ready);
    if (ready == 1U << first || self->depth == FORKS_MAX)
        return first;
    if (self->depth == self->known) {
        self->forks[self->known].chosen = first;
        self->forks[self->known++].untried = ready & ~(1U << first);
    }
    const uint32_t chosen = self->forks[self->depth++].chosen;
    self->stalls_left -= can_go_on && chosen != running;
    return chosen;
}

static bool backtrack(search *self)
{
    while (self->known > 0 && !self->forks[self->known - 1].untried)
        self->known--;
    if (self->known == 0)
        return false;
    uint32_t *untried = &self->forks[self->known - 1].untried;
    self->forks[self->known - 1].chosen = (uint32_t)__builtin_ctz(*untried);
    *untried &= *untried - 1;
    return true;
}

static void explore(stage *theatre, const plot *story, uint32_t stalls)
{
#ifdef LMK_THREAD_SANITIZER
    stalls = 1; /* It is many times slower, and sees no race between fibers. */
#endif
    search tree;
    tree.known = 0;
    do {
        tree.stalls_left = stalls;
        tree.depth = 0;
        const char *broken_rule = stage_play(theatre, story, pick, &tree);
        if (broken_rule) {
            printf("This schedule breaks the rule: %s\n", broken_rule);
            stage_print(theatre);
            stage_close(theatre);
        }
        REQUIRE(!broken_rule && tree.depth == tree.known && tree.depth < FORKS_MAX);
    } while (backtrack(&tree));
}

static void explore_plot(plot story, uint32_t stalls)
{
    stage *theatre = stage_open();
    explore(theatre, &story, stalls);
    stage_close(theatre);
}

/* Cursor 0 is the slowest, at tick 4. Ticks 5 and 6 are short steps from there; the rest rebase. */
#define ADVANCE(cursor, tick) LINE(ADVANCE, tick, cursor)
#define SEEK(cursor, tick) LINE(SEEK, tick, cursor)
#define ON(cursor, kind) LINE(kind, 0, cursor)
#define AT(tick, kind) LINE(kind, tick, 0)
#define JUST(kind) LINE(kind, 0, 0)
#define LINE(kind, tick, cursor) ((line){CALL_##kind, tick, cursor})
#define DOES(...) ((script){{__VA_ARGS__}})

static void explore_pairs(stage *theatre, plot story, uint32_t stalls)
{
    const script parts[] = {
        DOES(ADVANCE(0, 6)),
        DOES(ADVANCE(0, 7)),
        DOES(ADVANCE(0, 9)),
        DOES(ADVANCE(1, 6)),
        DOES(ADVANCE(2, 9)),
        DOES(LINE(ADVANCE_IF, 6, 0)),
        DOES(LINE(ADVANCE_IF, 9, 0)),
        DOES(ON(0, POSITION)),
        DOES(SEEK(0, 1)),
        DOES(SEEK(0, 4)),
        DOES(SEEK(0, 9)),
        DOES(LINE(REJOIN, 1, 0)),
        DOES(ON(0, UNTRACK)),
        DOES(ON(0, REMOVE)),
        DOES(ON(0, REMOVE_IF)),
        DOES(ON(0, RANK)),
        DOES(AT(1, ADD), JUST(RELEASE)),
        DOES(JUST(SIZE), JUST(FLOOR), JUST(INTERRUPT)),
        DOES(JUST(EACH)),
        DOES(JUST(SLOWEST)),
        DOES(AT(1, NTH)),
        DOES(AT(5, COUNT)),
        DOES(AT(9, RAISE_FLOOR)),
        DOES(AT(6, EVICT)),
        DOES(AT(5, WAIT)),
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (size_t j = 0; j <= i; j++) {
            story.scripts[0] = parts[i];
            story.scripts[1] = parts[j];
            explore(theatre, &story, stalls);
        }
}

TEST(schedules, any_two_calls_stalled_at_every_pause_point)
{
    stage *theatre = stage_open();
    explore_pairs(theatre, (plot){.opening = DOES(JUST(SLOWEST))}, 2);
    explore_pairs(theatre, (plot){.opening = DOES(ADVANCE(1, 6))}, 2);
    explore_pairs(theatre, (plot){.opening = DOES(AT(5, EVICT))}, 1);
    explore_pairs(theatre, (plot){.crowded = true, .opening = DOES(ADVANCE(1, 6))}, 1);
    explore_pairs(theatre, (plot){.scripts[2] = DOES(AT(5, WAIT))}, 1);
    for (probe point = 0; point <= PROBE_WAIT_BEFORE_SLEEP; point++)
        if (!CHECK(stage_stalls(theatre, point) > 0))
            printf("No call was stalled at probe %d\n", point);
    stage_close(theatre);
}

TEST(schedules, a_stalled_advance_hides_no_other)
{
    for (uint32_t crowded = 0; crowded < 2; crowded++)
        for (uint32_t cursor = 0; cursor < NAMED_CURSORS; cursor++)
            explore_plot((plot){crowded,
                                DOES(JUST(SLOWEST)),
                                {DOES(ADVANCE(0, 9)), DOES(ADVANCE(cursor, 9), AT(8, COUNT))}},
                         3);
}

TEST(schedules, a_flush_loses_no_mark_that_is_set_under_it)
{
    /* One pending move has a flush of its own, and several go through the tree. */
    const script openings[] = {DOES(ADVANCE(0, 5)), DOES(ADVANCE(0, 5), ADVANCE(2, 9))};
    for (uint32_t i = 0; i < 4; i++)
        for (uint32_t cursor = 0; cursor < NAMED_CURSORS; cursor++)
            explore_plot((plot){i % 2,
                                openings[i / 2],
                                {DOES(ADVANCE(cursor, 10)), DOES(AT(9, COUNT), AT(9, COUNT))}},
                         3);
}

TEST(schedules, an_optimistic_read_is_whole_and_never_stale)
{
    explore_plot((plot){false,
                        DOES(ADVANCE(1, 12), JUST(SLOWEST)),
                        {DOES(ADVANCE(0, 9), JUST(SLOWEST)), DOES(JUST(SLOWEST), JUST(SLOWEST))}},
                 3);
    explore_plot((plot){false,
                        DOES(JUST(SLOWEST), ADVANCE(0, 6)),
                        {DOES(JUST(SLOWEST)), DOES(JUST(SLOWEST)), DOES(SEEK(2, 1))}},
                 2);
}

/* The second move refills the base that the reader is half-way through. */
TEST(schedules, two_rebases_tear_no_read)
{
    const line readers[] = {ON(0, POSITION), ADVANCE(0, 6), ADVANCE(0, 13), ON(0, REMOVE_IF),
                            AT(9, EVICT)};
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++) {
        explore_plot((plot){.scripts = {DOES(readers[i]), DOES(ADVANCE(0, 8), ADVANCE(0, 12))}}, 3);
        explore_plot((plot){.scripts = {DOES(readers[i]), DOES(SEEK(0, 1), SEEK(0, 4))}}, 2);
    }
}

TEST(schedules, two_raises_tear_no_floor)
{
    explore_plot((plot){false,
                        DOES(ADVANCE(0, 9), ADVANCE(1, 9)),
                        {DOES(JUST(FLOOR)), DOES(AT(4, RAISE_FLOOR), AT(8, RAISE_FLOOR))}},
                 3);
}

TEST(schedules, the_floor_passes_no_cursor_that_comes_back)
{
    const script returns[] = {DOES(SEEK(0, 1)), DOES(LINE(REJOIN, 1, 0)), DOES(AT(1, ADD))};
    for (size_t i = 0; i < sizeof returns / sizeof *returns; i++)
        explore_plot((plot){.scripts = {returns[i], DOES(ADVANCE(0, 6)), DOES(AT(9, RAISE_FLOOR))}},
                     2);
}

TEST(schedules, no_waiter_is_lost_among_others)
{
    const script ahead = DOES(ADVANCE(1, 12), ADVANCE(2, 12));
    const script movers[] = {DOES(ADVANCE(0, 5)), DOES(ADVANCE(0, 5), ADVANCE(0, 6)),
                             DOES(SEEK(0, 5)), DOES(JUST(INTERRUPT))};
    for (size_t i = 0; i < sizeof movers / sizeof *movers; i++)
        explore_plot((plot){false, ahead, {DOES(AT(5, WAIT)), DOES(AT(6, WAIT)), movers[i]}}, 2);
    explore_plot(
        (plot){false, ahead, {DOES(AT(6, WAIT)), DOES(AT(5, WAIT_BRIEFLY)), DOES(ADVANCE(0, 5))}},
        2);
    explore_plot(
        (plot){false, ahead, {DOES(AT(6, WAIT)), DOES(ADVANCE(0, 6)), DOES(ADVANCE(0, 5))}}, 2);
}

TEST(schedules, a_sweep_spares_a_walk_and_a_pending_move)
{
    const script churn = DOES(AT(6, ADD), ADVANCE(OWN_CURSOR, 9), JUST(RELEASE), AT(1, ADD));
    explore_plot((plot){true, DOES(ADVANCE(0, 9)), {churn, DOES(JUST(EACH))}}, 2);
    explore_plot((plot){.scripts = {churn, DOES(JUST(EACH)), DOES(JUST(EACH))}}, 1);
}
