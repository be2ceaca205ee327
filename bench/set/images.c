/* Saving and loading a million named cursors, against adding them one by one. */
#include "set/trials.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CURSORS 1000000
#define IMAGE_BYTES_PER_CURSOR 128 /* more than enough */

static const char save_row[] = "save", load_row[] = "load", adding[] = "adding them";

typedef struct subject {
    lmk_set *set;
    uint64_t count;
    cursor_name *names;
    lmk_pos *positions;
    char *image;
    size_t image_size;
} subject;

/* The query makes both add and load pay for any indexing that they put off. */
static void query(const subject *self)
{
    if (lmk_set_count_at_or_before(self->set, FAR_AHEAD) != self->count)
        bench_fail("the set does not track every cursor");
}

static void add_all(void *state, uint64_t operations)
{
    subject *self = state;
    expect_ok(lmk_set_create(NULL, &self->set));
    for (uint64_t i = 0; i < operations; i++)
        expect_ok(lmk_set_add(self->set, self->names[i].text, &self->positions[i], NULL, NULL));
    query(self);
}

static bool append(void *context, const void *bytes, size_t size)
{
    subject *self = context;
    if (self->image_size + size > self->count * IMAGE_BYTES_PER_CURSOR)
        return false;
    memcpy(self->image + self->image_size, bytes, size);
    self->image_size += size;
    return true;
}

static void save(void *state, uint64_t operations)
{
    (void)operations;
    expect_ok(lmk_set_save(((subject *)state)->set, append, state, NULL));
}

static void load(void *state, uint64_t operations)
{
    (void)operations;
    subject *self = state;
    expect_ok(lmk_set_load(NULL, self->image, self->image_size, NULL, &self->set, NULL));
    query(self);
}

static void *set_up(const bench_trial *trial)
{
    subject *self = bench_allocate(1, sizeof *self);
    uint64_t random = 1;
    self->count = trial->operations;
    self->names = bench_allocate(self->count, sizeof *self->names);
    self->positions = bench_allocate(self->count, sizeof *self->positions);
    for (uint32_t i = 0; i < self->count; i++) {
        snprintf(self->names[i].text, sizeof self->names[i].text, "subscriber-%u", i);
        self->positions[i] = (lmk_pos){1, random_below(&random, 100 * CURSORS)};
    }
    if (trial->run == add_all)
        return self;
    self->image = bench_allocate(self->count, IMAGE_BYTES_PER_CURSOR);
    add_all(self, self->count);
    if (trial->run == load) {
        save(self, self->count);
        lmk_set_destroy(self->set);
    }
    return self;
}

static bool add_to_digest(void *context, lmk_cursor *cursor)
{
    lmk_pos pos;
    expect_ok(lmk_cursor_position(cursor, &pos, NULL));
    for (const char *letter = lmk_cursor_name(cursor); *letter; letter++)
        pos.offset = pos.offset * 31 + (uint64_t)*letter;
    *(uint64_t *)context += random_next(&pos.offset) + pos.segment;
    return true;
}

/* The answer is a digest of every name with its position, in any order. */
static uint64_t finish(void *state)
{
    subject *self = state;
    uint64_t digest = 0;
    lmk_set_each(self->set, add_to_digest, &digest);
    lmk_set_destroy(self->set);
    free(self->image);
    free(self->positions);
    free(self->names);
    free(self);
    return digest;
}

static void add(const char *row, const char *name, void (*run)(void *, uint64_t))
{
    bench_add(&(bench_trial){.table = "images",
                             .row = row,
                             .contender = name,
                             .operations = bench_quick() ? CURSORS / 100 : CURSORS,
                             .set_up = set_up,
                             .run = run,
                             .finish = finish});
}

void add_image_trials(void)
{
    bench_table("images", "Saving and loading 1,000,000 named cursors, per cursor");
    add(save_row, "lowmark", save);
    add(save_row, adding, add_all);
    add(load_row, "lowmark", load);
    add(load_row, adding, add_all);
}

void report_image_bars(void)
{
    bench_bar("Cost of saving a million cursors, against adding them",
              cost_against("images", save_row, adding), BENCH_AT_MOST, 1, "x");
    bench_bar("Cost of loading a million cursors, against adding them",
              cost_against("images", load_row, adding), BENCH_AT_MOST, 1, "x");
}
