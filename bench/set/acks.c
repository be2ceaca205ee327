/* Acknowledging: in order against an advance, and at random against Boost.ICL. */
#include "baselines/baselines.h"
#include "set/trials.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

/*
 * When a fraction p of n entries is acknowledged at random, n p (1 - p) holes remain. So timing the
 * middle fifth of 400,000 entries keeps 96,000 to 100,000 holes, while ranges appear and merge.
 */
#define TIMED_RANDOM_ACKS 80000
#define ACKS_IN_ORDER 2000000

static const char in_order_row[] = "in order", random_row[] = "at random, with 100,000 holes",
                  memory_row[] = "each of 96,000 acknowledged ranges", icl[] = "Boost.ICL";

typedef struct subject {
    lmk_set *set;
    lmk_cursor *cursor;
    void *intervals; /* NULL in lowmark's trials */
    uint32_t *shuffled, entries, acked;
    size_t bytes_before;
} subject;

static lmk_range entry_range(uint64_t entry)
{
    return (lmk_range){{1, entry}, {1, entry + 1}};
}

static size_t bytes_of(lmk_set *set)
{
    lmk_set_stats stats = {.size = sizeof stats};
    expect_ok(lmk_set_get_stats(set, &stats));
    return stats.bytes;
}

static void *set_up(const bench_trial *trial)
{
    subject *self = bench_allocate(1, sizeof *self);
    expect_ok(lmk_set_create(NULL, &self->set));
    expect_ok(lmk_set_add(self->set, "subscriber", &(lmk_pos){1, 0}, NULL, &self->cursor));
    self->bytes_before = bytes_of(self->set);
    if (trial->contender == icl)
        self->intervals = intervals_create((lmk_pos){1, 0});
    return self;
}

/* Frees the subject, and returns the cursor's offset. */
static uint64_t finish(void *state)
{
    subject *self = state;
    lmk_pos pos;
    expect_ok(lmk_cursor_position(self->cursor, &pos, NULL));
    lmk_cursor_release(self->cursor);
    lmk_set_destroy(self->set);
    intervals_destroy(self->intervals);
    free(self->shuffled);
    free(self);
    return pos.offset;
}

static void ack_in_order(void *state, uint64_t operations)
{
    lmk_cursor *cursor = ((subject *)state)->cursor;
    for (uint64_t i = 0; i < operations; i++)
        expect_ok(lmk_cursor_ack(cursor, 0, entry_range(i)));
}

static void advance_in_order(void *state, uint64_t operations)
{
    lmk_cursor *cursor = ((subject *)state)->cursor;
    for (uint64_t i = 0; i < operations; i++)
        expect_ok(lmk_cursor_advance(cursor, entry_range(i).to));
}

static void ack_at_random(void *state, uint64_t operations)
{
    subject *self = state;
    for (uint64_t i = 0; i < operations; i++) {
        lmk_range range = entry_range(self->shuffled[self->acked++]);
        if (self->intervals)
            intervals_ack(self->intervals, range);
        else
            expect_ok(lmk_cursor_ack(self->cursor, 0, range));
    }
}

static void *set_up_holes(const bench_trial *trial)
{
    subject *self = set_up(trial);
    uint64_t random = 1;
    self->entries = 5 * (uint32_t)trial->operations;
    self->shuffled = bench_allocate(self->entries, sizeof *self->shuffled);
    for (uint32_t i = 0; i < self->entries; i++) {
        uint32_t other = random_below(&random, i + 1);
        self->shuffled[i] = self->shuffled[other];
        self->shuffled[other] = i;
    }
    ack_at_random(self, 2 * trial->operations);
    return self;
}

/* The answer is a digest of the holes, each of which ends where an acknowledged range begins. */
static uint64_t finish_holes(void *state)
{
    subject *self = state;
    lmk_range *holes = bench_allocate(self->entries, sizeof *holes);
    size_t count;
    if (self->intervals) {
        count = intervals_holes(self->intervals, holes);
    } else {
        /* The last gap is not a hole: it runs from the last range to the end of the log. */
        lmk_range everything = {{0, 0}, FAR_AHEAD};
        count = lmk_cursor_unacked(self->cursor, everything, holes, self->entries) - 1;
        if (!bench_quick())
            bench_record("memory", memory_row, "lowmark", "B",
                         (double)(bytes_of(self->set) - self->bytes_before) / (double)count);
    }
    uint64_t digest = count;
    for (size_t i = 0; i < count; i++)
        digest = digest * 5 + holes[i].from.offset * 9 + holes[i].to.offset;
    free(holes);
    finish(self);
    return digest;
}

static void add(const char *row, const char *name, void (*run)(void *, uint64_t))
{
    bool random = row == random_row;
    uint64_t operations = random ? TIMED_RANDOM_ACKS : ACKS_IN_ORDER;
    bench_add(&(bench_trial){.table = "acks",
                             .row = row,
                             .contender = name,
                             .operations = bench_quick() ? operations / 100 : operations,
                             .set_up = random ? set_up_holes : set_up,
                             .run = run,
                             .finish = random ? finish_holes : finish});
}

void add_ack_trials(void)
{
    bench_table("acks", "Acknowledging");
    add(in_order_row, "lowmark", ack_in_order);
    add(in_order_row, "an advance", advance_in_order);
    add(random_row, "lowmark", ack_at_random);
    add(random_row, icl, ack_at_random);
}

void report_ack_bars(void)
{
    bench_bar("Cost of an ack in order, against an advance",
              cost_against("acks", in_order_row, "an advance"), BENCH_AT_MOST, 3, "x");
    bench_bar("Cost of a random ack with 100,000 holes, against Boost.ICL",
              cost_against("acks", random_row, icl), BENCH_AT_MOST, 1, "x");
    bench_bar("Memory: each acknowledged range", bench_median("memory", memory_row, "lowmark"),
              BENCH_AT_MOST, 48, "B");
}
