/* Advance and slowest against the bare instructions, in plain loops that add almost nothing. */
#include "baselines/baselines.h"
#include "harness/bench.h"
#include "set/trials.h"

#include <stdlib.h>

#define CURSORS 500
#define OPERATIONS 2000000

static const char advance_row[] = "advance, against an 8-byte CAS";
static const char slowest_row[] = "slowest, against a seqlock read";
static const lmk_pos start = {1, 7};

typedef struct subject {
    lmk_set *set;
    lmk_cursor *cursors[CURSORS];
    bare_words *words;
    uint64_t answer;
} subject;

static void *set_up(const bench_trial *trial)
{
    (void)trial;
    subject *self = bench_allocate(1, sizeof *self);
    self->words = bare_create(start);
    if (lmk_set_create(NULL, &self->set) != LMK_OK)
        bench_fail("cannot create the set");
    for (uint64_t i = 0; i < CURSORS; i++) {
        lmk_pos at = {start.segment, start.offset + i};
        if (lmk_set_add(self->set, NULL, &at, NULL, &self->cursors[i]) != LMK_OK)
            bench_fail("cannot add a cursor");
    }
    return self;
}

static uint64_t finish(void *state)
{
    subject *self = state;
    uint64_t answer = self->answer;
    for (size_t i = 0; i < CURSORS; i++)
        lmk_cursor_release(self->cursors[i]);
    lmk_set_destroy(self->set);
    free(self->words);
    free(self);
    return answer;
}

static void play_advance(void *state, uint64_t operations)
{
    subject *self = state;
    lmk_cursor *cursor = self->cursors[0];
    unsigned statuses = 0;
    for (uint64_t i = 1; i <= operations; i++)
        statuses |= lmk_cursor_advance(cursor, (lmk_pos){start.segment, start.offset + i});
    lmk_pos end = {0, 0};
    statuses |= lmk_cursor_position(cursor, &end, NULL);
    self->answer = statuses ? 0 : end.offset;
}

static void play_compare_and_swap(void *state, uint64_t operations)
{
    subject *self = state;
    bare_words *words = self->words;
    unsigned statuses = 0;
    for (uint64_t i = 1; i <= operations; i++)
        statuses |= bare_compare_and_swap(words, start.offset + i);
    self->answer = statuses ? 0 : bare_counter(words);
}

static void play_slowest(void *state, uint64_t operations)
{
    subject *self = state;
    lmk_set *set = self->set;
    lmk_pos pos = {0, 0};
    uint64_t sum = 0;
    for (uint64_t i = 0; i < operations; i++) {
        sum += lmk_set_slowest(set, &pos);
        sum += pos.segment + pos.offset;
    }
    self->answer = sum;
}

static void play_seqlock_read(void *state, uint64_t operations)
{
    subject *self = state;
    const bare_words *words = self->words;
    lmk_pos pos = {0, 0};
    uint64_t sum = 0;
    for (uint64_t i = 0; i < operations; i++) {
        sum += bare_seqlock_read(words, &pos);
        sum += pos.segment + pos.offset;
    }
    self->answer = sum;
}

static void add(const char *row, const char *name, void (*run)(void *, uint64_t))
{
    bench_add(&(bench_trial){.table = "calls",
                             .row = row,
                             .contender = name,
                             .operations = bench_quick() ? OPERATIONS / 100 : OPERATIONS,
                             .set_up = set_up,
                             .run = run,
                             .finish = finish});
}

void add_call_trials(void)
{
    bench_table("calls", "Single calls against the bare instructions");
    add(advance_row, "lowmark", play_advance);
    add(advance_row, "bare", play_compare_and_swap);
    add(slowest_row, "lowmark", play_slowest);
    add(slowest_row, "bare", play_seqlock_read);
}

void report_call_bars(void)
{
    bench_bar("Cost of an uncontended advance, against a bare CAS",
              cost_against("calls", advance_row, "bare"), BENCH_AT_MOST, 2, "x");
    bench_bar("Cost of slowest with nothing pending, against a bare seqlock read",
              cost_against("calls", slowest_row, "bare"), BENCH_AT_MOST, 1.5, "x");
}
