#include "support/fixture.h"

#include <setjmp.h>

enum {
    CURSORS = 600
};

typedef struct walk {
    lmk_set *set;
    lmk_cursor *cursors[CURSORS];
    uint32_t visits[CURSORS], total, stop_after;
} walk;

static uint32_t note_visit(walk *self, const lmk_cursor *cursor)
{
    const uint32_t number = (uint32_t)position_of(cursor).offset;
    if (number < CURSORS)
        self->visits[number]++;
    self->total++;
    return number;
}

static void drop(walk *self, uint32_t number)
{
    lmk_cursor_release(self->cursors[number]);
    self->cursors[number] = NULL;
}

/* Empties whole pages ahead and behind, keeping every 200th cursor, and adds newcomers. */
static bool remove_others(void *context, lmk_cursor *cursor)
{
    walk *self = context;
    if (note_visit(self, cursor) != 150)
        return true;
    for (uint32_t i = 0; i < CURSORS; i++)
        if (i % 200 != 0)
            drop(self, i);
    self->cursors[1] = add_at(self->set, NULL, at(CURSORS));
    return true;
}

TEST(each, survivors_are_visited_once_while_others_are_removed)
{
    ledger book = {0};
    walk self = {.set = new_set(&book)};
    add_row(self.set, self.cursors, CURSORS, 0);
    const uint64_t full = book.bytes;
    lmk_set_each(self.set, remove_others, &self);
    for (uint32_t i = 0; i < CURSORS; i++)
        CHECK(i % 200 == 0 ? self.visits[i] == 1 : self.visits[i] <= 1);
    CHECK_EQUAL(lmk_set_size(self.set), 4);
    CHECK(book.bytes < full / 2);
    finish(self.set, &book, self.cursors, CURSORS);
}

static bool drop_own_handle(void *context, lmk_cursor *cursor)
{
    walk *self = context;
    const size_t size = lmk_set_size(self->set);
    drop(self, note_visit(self, cursor));
    CHECK_EQUAL(lmk_set_size(self->set), size);
    return self->total != self->stop_after;
}

TEST(each, the_lent_handle_keeps_a_cursor_until_its_visit_ends)
{
    ledger book = {0};
    walk self = {.set = new_set(&book), .stop_after = 200};
    add_row(self.set, self.cursors, CURSORS, 0);
    lmk_set_each(self.set, drop_own_handle, &self);
    CHECK(self.total == 200 && book.releases == 200);
    lmk_set_each(self.set, drop_own_handle, &self);
    CHECK(self.total == CURSORS && book.releases == CURSORS);
    CHECK(book.bytes <= 4096 && stats_of(self.set).dead == 0);
    FINISH(self.set, &book, NULL);
}

typedef struct escape {
    jmp_buf landing;
    lmk_cursor *lent;
} escape;

static bool jump_out(void *context, lmk_cursor *cursor)
{
    escape *self = context;
    if (position_of(cursor).offset < CURSORS / 2)
        return true;
    self->lent = cursor;
    longjmp(self->landing, 1);
}

TEST(each, a_visitor_that_jumps_out_keeps_only_its_lent_handle)
{
    static ledger book;
    static walk self;
    static escape way_out;
    self.set = new_set(&book);
    add_row(self.set, self.cursors, CURSORS, 0);
    if (setjmp(way_out.landing) == 0)
        lmk_set_each(self.set, jump_out, &way_out);
    release_all(self.cursors, CURSORS);
    CHECK(lmk_set_size(self.set) == 1 && book.bytes <= 24576);
    lmk_cursor_release(way_out.lent);
    CHECK(book.releases == CURSORS && book.bytes <= 4096);
    FINISH(self.set, &book, NULL);
}
