/* The ten slowest of a million cursors: by lmk_set_list, and by visiting every cursor. */
#include "baselines/baselines.h"
#include "set/trials.h"
#include "support/random.h"

#include <stdlib.h>

#define WANTED 10
#define CURSORS 1000000

typedef struct subject {
    lmk_set *set;
    lmk_cursor **cursors;
    uint32_t count;
    uint64_t random;
    lmk_pos slowest[WANTED]; /* the last answer */
} subject;

static void *set_up(const bench_trial *trial)
{
    (void)trial;
    subject *self = bench_allocate(1, sizeof *self);
    self->count = bench_quick() ? CURSORS / 100 : CURSORS;
    self->cursors = bench_allocate(self->count, sizeof(lmk_cursor *));
    expect_ok(lmk_set_create(NULL, &self->set));
    for (uint32_t i = 0; i < self->count; i++)
        expect_ok(lmk_set_add(self->set, NULL, &(lmk_pos){1, i}, NULL, &self->cursors[i]));
    lmk_cursor_rank(self->cursors[0]);
    return self;
}

static uint64_t finish(void *state)
{
    subject *self = state;
    uint64_t digest = 0;
    for (size_t i = 0; i < WANTED; i++)
        digest = digest * 5 + self->slowest[i].segment + self->slowest[i].offset;
    lmk_set_destroy(self->set);
    for (uint32_t i = 0; i < self->count; i++)
        lmk_cursor_release(self->cursors[i]);
    free(self->cursors);
    free(self);
    return digest;
}

/* Each listing follows one move. It is not of the ten, so that every answer is the same. */
static void move_one(subject *self, uint64_t operation)
{
    uint32_t moved = WANTED + random_below(&self->random, self->count - WANTED);
    expect_ok(lmk_cursor_advance(self->cursors[moved], (lmk_pos){1, self->count + operation}));
}

static void play_list(void *state, uint64_t operations)
{
    subject *self = state;
    for (uint64_t operation = 0; operation < operations; operation++) {
        lmk_cursor_info found[WANTED];
        move_one(self, operation);
        size_t count = lmk_set_list(self->set, 0, found, WANTED);
        for (size_t i = 0; i < count; i++) {
            self->slowest[i] = found[i].pos;
            lmk_cursor_release(found[i].cursor);
        }
    }
}

static bool keep_if_slow(void *context, lmk_cursor *cursor)
{
    lmk_pos *slowest = context, pos;
    expect_ok(lmk_cursor_position(cursor, &pos, NULL));
    for (size_t i = WANTED; i-- > 0 && key_of(pos) < key_of(slowest[i]); slowest[i] = pos)
        if (i + 1 < WANTED)
            slowest[i + 1] = slowest[i];
    return true;
}

static void play_walk(void *state, uint64_t operations)
{
    subject *self = state;
    for (uint64_t operation = 0; operation < operations; operation++) {
        move_one(self, operation);
        for (size_t i = 0; i < WANTED; i++)
            self->slowest[i] = FAR_AHEAD;
        lmk_set_each(self->set, keep_if_slow, self->slowest);
    }
}

static void add(const char *name, void (*run)(void *, uint64_t), uint64_t operations)
{
    bench_add(&(bench_trial){.table = "list",
                             .row = "the ten slowest of 1,000,000",
                             .contender = name,
                             .operations = operations,
                             .set_up = set_up,
                             .run = run,
                             .finish = finish});
}

void add_list_trials(void)
{
    bench_table("list", "Listing");
    add("lowmark", play_list, 10000);
    add("lmk_set_each", play_walk, 4);
}
