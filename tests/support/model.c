#include "support/model.h"

#include "set/core/state.h"
#include "support/invariants.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What one cursor should be. The model holds one handle on it, or has nothing in this seat. */
typedef struct seat {
    lmk_cursor *handle;
    lmk_status state; /* LMK_OK if tracked */
    lmk_pos pos;
    bool named;
    uint32_t visits;
} seat;

struct model {
    model_options options;
    lmk_set *set;
    lmk_pos floor;
    uint64_t releases;
    const char *difference;
    seat seats[];
};

static bool note(model *self, bool held, const char *condition)
{
    if (!held && !self->difference)
        self->difference = condition;
    return held;
}

#define AGREES(condition) note(self, (condition), #condition)

/* Written apart from the library's, so as not to share a fault with it. */
static bool precedes(lmk_pos a, lmk_pos b)
{
    return a.segment != b.segment ? a.segment < b.segment : a.offset < b.offset;
}

static bool same(lmk_pos a, lmk_pos b)
{
    return !precedes(a, b) && !precedes(b, a);
}

static uint32_t choose(model *self, uint32_t bound)
{
    return self->options.choose(self->options.chooser, bound);
}

static uint64_t any_number(model *self)
{
    return choose(self, 1 << 16) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t extreme_number(model *self)
{
    static const uint64_t edges[] = {0, UINT64_C(1) << 31, UINT64_C(1) << 32, UINT64_C(1) << 63};
    const uint64_t edge = edges[choose(self, 4)];
    return edge + choose(self, 5) - 2;
}

/* Mostly at or after `from`, and near it if the stride is small. */
static lmk_pos position_from(model *self, lmk_pos from, uint32_t stride)
{
    const model_shape shape = self->options.shape;
    lmk_pos pos = from;
    switch (shape == SHAPE_MIXED ? (model_shape)choose(self, SHAPE_MIXED) : shape) {
    case SHAPE_TIES:
        pos.offset += choose(self, 3);
        return pos;
    case SHAPE_SEGMENTS:
        if (choose(self, 8) < 7 && stride < 1000)
            break;
        pos.segment += choose(self, stride);
        pos.offset = choose(self, 4096);
        return pos;
    case SHAPE_BYTE_OFFSETS:
        pos.offset = (pos.offset | UINT64_C(1) << 62) + ((uint64_t)choose(self, stride) << 19);
        return pos;
    case SHAPE_FULL_WIDTH:
        pos.segment = stride < 1000 ? pos.segment + (any_number(self) >> 12) : any_number(self);
        pos.offset = any_number(self);
        return pos;
    case SHAPE_EXTREMES:
        pos.segment = choose(self, 2) ? pos.segment : extreme_number(self);
        pos.offset = extreme_number(self);
        return pos;
    default:
        break;
    }
    pos.offset += choose(self, stride);
    return pos;
}

static seat *any_seat(model *self)
{
    return &self->seats[choose(self, self->options.cursors)];
}

static lmk_pos any_position(model *self)
{
    lmk_pos pos;
    switch (choose(self, 8)) {
    case 0:
        return any_seat(self)->pos;
    case 1:
        pos = any_seat(self)->pos;
        pos.offset--;
        return pos;
    case 2:
        return position_from(self, any_seat(self)->pos, 100);
    default:
        return position_from(self, self->floor, 50000);
    }
}

static bool is_tracked(const seat *one)
{
    return one->handle && one->state == LMK_OK;
}

static bool is_present(const seat *one)
{
    return one->handle && one->state != LMK_REMOVED;
}

static size_t count_tracked(const model *self, lmk_pos pos, bool with_ties)
{
    size_t count = 0;
    for (const seat *one = self->seats; one < self->seats + self->options.cursors; one++)
        count +=
            is_tracked(one) && (with_ties ? !precedes(pos, one->pos) : precedes(one->pos, pos));
    return count;
}

static bool is_nth(const model *self, lmk_pos pos, size_t n)
{
    return count_tracked(self, pos, false) <= n && n < count_tracked(self, pos, true);
}

/* The lowest of the limit and the tracked positions. */
static lmk_pos lowest(const model *self, lmk_pos limit)
{
    for (const seat *one = self->seats; one < self->seats + self->options.cursors; one++)
        if (is_tracked(one) && precedes(one->pos, limit))
            limit = one->pos;
    return limit;
}

typedef struct seat_name {
    char text[40];
} seat_name;

static seat_name name_of(const model *self, const seat *one)
{
    seat_name name;
    const int number = (int)(one - self->seats);
    snprintf(name.text, sizeof name.text, "%0*d\xff", number % 24, number);
    return name;
}

/* Also checks the position. 0 if the cursor does not tell. */
static uint64_t generation_of(model *self, const seat *one)
{
    lmk_pos pos = one->pos;
    uint64_t generation = 0;
    AGREES(lmk_cursor_position(one->handle, &pos, &generation) == one->state);
    AGREES(same(pos, one->pos));
    return generation;
}

/* True if the call succeeded, as it should have unless the ledger refused it memory. */
static bool succeeded(model *self, lmk_status got, lmk_status want, uint64_t failures_before)
{
    if (got == LMK_NO_MEMORY && want == LMK_OK)
        AGREES(self->options.book->failures > failures_before);
    else
        AGREES(got == want);
    return got == LMK_OK;
}

static void drop_handle(model *self, seat *one)
{
    lmk_cursor_release(one->handle);
    one->handle = NULL;
    self->releases++;
}

static void add(model *self, seat *one)
{
    const lmk_pos at = any_position(self);
    const bool tracked = choose(self, 16) < 15, named = choose(self, 2);
    const seat_name name = name_of(self, one);
    if (is_present(one)) {
        if (one->named)
            AGREES(lmk_set_add(self->set, name.text, NULL, one, NULL) == LMK_EXISTS);
        return;
    }
    const uint64_t failures = self->options.book->failures;
    lmk_cursor *handle = NULL;
    const lmk_status got =
        lmk_set_add(self->set, named ? name.text : NULL, tracked ? &at : NULL, one, &handle);
    if (!succeeded(self, got, tracked && precedes(at, self->floor) ? LMK_BELOW_FLOOR : LMK_OK,
                   failures))
        return;
    if (one->handle) {
        AGREES(lmk_cursor_remove(one->handle) == LMK_REMOVED);
        drop_handle(self, one);
    }
    *one = (seat){handle, tracked ? LMK_OK : LMK_UNTRACKED, at, named, 0};
    AGREES(named ? strcmp(lmk_cursor_name(handle), name.text) == 0 : !lmk_cursor_name(handle));
}

static void advance(model *self, seat *one)
{
    const uint32_t way = choose(self, 16);
    const lmk_pos to = way == 15 ? any_position(self) : position_from(self, one->pos, 100);
    const uint64_t generation = generation_of(self, one);
    const lmk_status want = one->state != LMK_OK     ? one->state
                            : way == 14              ? LMK_CHANGED
                            : precedes(to, one->pos) ? LMK_BACKWARD
                                                     : LMK_OK;
    const uint64_t requests = self->options.book->requests;
    AGREES(want == (way == 13 || way == 14
                        ? lmk_cursor_advance_if(one->handle, generation - (way == 14), to)
                        : lmk_cursor_advance(one->handle, to)));
    AGREES(self->options.book->requests == requests);
    if (want == LMK_OK)
        one->pos = to;
    AGREES(generation_of(self, one) == generation);
}

static void seek(model *self, seat *one)
{
    const lmk_pos to = any_position(self), lands = precedes(to, self->floor) ? self->floor : to;
    const bool rejoins = choose(self, 2);
    const uint64_t generation = generation_of(self, one), failures = self->options.book->failures;
    const bool told = one->state != LMK_UNTRACKED;
    const lmk_status want = one->state == LMK_REMOVED   ? LMK_REMOVED
                            : rejoins                   ? LMK_OK
                            : one->state == LMK_EVICTED ? LMK_EVICTED
                            : precedes(to, self->floor) ? LMK_BELOW_FLOOR
                                                        : LMK_OK;
    lmk_pos landed = to;
    const lmk_status got =
        rejoins ? lmk_cursor_rejoin(one->handle, to, &landed) : lmk_cursor_seek(one->handle, to);
    if (succeeded(self, got, want, failures)) {
        AGREES(same(landed, lands));
        one->state = LMK_OK;
        one->pos = lands;
    }
    AGREES((generation_of(self, one) != generation) == (got == LMK_OK) || !told);
}

static void untrack(model *self, seat *one)
{
    const bool can = one->state == LMK_OK || one->state == LMK_UNTRACKED;
    AGREES(lmk_cursor_untrack(one->handle) == (can ? LMK_OK : one->state));
    if (can)
        one->state = LMK_UNTRACKED;
}

static void remove_cursor(model *self, seat *one)
{
    const uint32_t way = choose(self, 8);
    const uint64_t generation = generation_of(self, one);
    lmk_status want = one->state == LMK_REMOVED ? LMK_REMOVED : LMK_OK;
    if (way < 3 && !one->named) {
        drop_handle(self, one);
        return;
    }
    if (way < 3) {
        AGREES(lmk_set_remove(self->set, name_of(self, one).text) ==
               (want == LMK_OK ? LMK_OK : LMK_NOT_FOUND));
    } else if (way < 6) {
        AGREES(lmk_cursor_remove(one->handle) == want);
    } else {
        const uint32_t fault = choose(self, 4);
        const lmk_pos pos = {one->pos.segment, one->pos.offset - (fault == 2)};
        if (want == LMK_OK)
            want = one->state == LMK_UNTRACKED ? LMK_UNTRACKED : fault > 1 ? LMK_CHANGED : LMK_OK;
        AGREES(lmk_cursor_remove_if(one->handle, generation + (fault == 3), pos) == want);
    }
    if (want == LMK_OK)
        one->state = LMK_REMOVED;
    if (one->state == LMK_REMOVED && choose(self, 8) < 7)
        drop_handle(self, one);
}

static void ask_about_cursor(model *self, seat *one)
{
    AGREES(lmk_cursor_rank(one->handle) ==
           (is_tracked(one) ? count_tracked(self, one->pos, true) : 0));
    lmk_cursor *found = NULL;
    const bool listed = one->named && is_present(one);
    AGREES(lmk_set_find(self->set, name_of(self, one).text, &found) ==
           (listed ? LMK_OK : LMK_NOT_FOUND));
    AGREES(found == (listed ? one->handle : NULL));
    lmk_cursor_release(found);
}

static void ask_slowest(model *self)
{
    const lmk_status want = count_tracked(self, POS_MAX, true) > 0 ? LMK_OK : LMK_TOO_FEW;
    const lmk_pos slowest = lowest(self, POS_MAX), wanted = any_position(self);
    lmk_pos pos = slowest;
    lmk_cursor *cursor = NULL;
    AGREES(want == (choose(self, 2) ? lmk_set_slowest_cursor(self->set, &cursor, &pos)
                                    : lmk_set_slowest(self->set, &pos)));
    AGREES(same(pos, slowest));
    const seat *owner = lmk_cursor_data(cursor);
    AGREES(!cursor || (owner->handle == cursor && is_tracked(owner) && same(owner->pos, slowest)));
    lmk_cursor_release(cursor);
    AGREES(lmk_set_wait_reached(self->set, wanted, 0) ==
           (precedes(slowest, wanted) ? LMK_TIMEOUT : LMK_OK));
}

static void ask_order(model *self)
{
    const lmk_pos at = any_position(self);
    AGREES(lmk_set_count_at_or_before(self->set, at) == count_tracked(self, at, true));
    const size_t tracked = count_tracked(self, POS_MAX, true);
    const size_t n = choose(self, (uint32_t)tracked + 1);
    const lmk_status want = n < tracked ? LMK_OK : LMK_TOO_FEW;
    lmk_pos pos;
    if (AGREES(lmk_set_nth_slowest(self->set, n, &pos) == want) && want == LMK_OK)
        AGREES(is_nth(self, pos, n));
    if (AGREES(lmk_set_nth_fastest(self->set, n, &pos) == want) && want == LMK_OK)
        AGREES(is_nth(self, pos, tracked - 1 - n));
}

static bool count_visit(void *context, lmk_cursor *cursor)
{
    (void)context;
    ((seat *)lmk_cursor_data(cursor))->visits++;
    return true;
}

static void ask_members(model *self)
{
    lmk_set_each(self->set, count_visit, NULL);
    size_t present = 0;
    for (seat *one = self->seats; one < self->seats + self->options.cursors; one++) {
        AGREES(one->visits == is_present(one));
        present += one->visits;
        one->visits = 0;
    }
    AGREES(lmk_set_size(self->set) == present);
    lmk_set_stats stats = {.size = sizeof stats};
    AGREES(lmk_set_get_stats(self->set, &stats) == LMK_OK);
    AGREES(stats.tracked == count_tracked(self, POS_MAX, true) && stats.pending <= stats.tracked);
    AGREES(stats.bytes == self->options.book->bytes);
}

static void raise_floor(model *self)
{
    const lmk_pos limit = position_from(self, self->floor, 100), wanted = lowest(self, limit);
    if (precedes(self->floor, wanted))
        self->floor = wanted;
    AGREES(same(lmk_set_raise_floor(self->set, limit), self->floor));
    AGREES(same(lmk_set_floor(self->set), self->floor));
}

static void evict(model *self)
{
    const lmk_pos pos = choose(self, 16) == 15 ? any_position(self)
                                               : position_from(self, lowest(self, POS_MAX), 100);
    AGREES(lmk_set_evict_before(self->set, pos) == count_tracked(self, pos, false));
    for (seat *one = self->seats; one < self->seats + self->options.cursors; one++)
        if (is_tracked(one) && precedes(one->pos, pos))
            one->state = LMK_EVICTED;
}

/* On one seat or a run of them. Runs fill and drain the set, and leave many moves pending. */
static void apply(model *self, void (*call)(model *self, seat *one))
{
    const uint32_t cursors = self->options.cursors, first = choose(self, cursors);
    const uint32_t length = choose(self, 16) == 15 ? 1 + choose(self, cursors) : 1;
    for (uint32_t i = 0; i < length; i++) {
        seat *one = &self->seats[(first + i) % cursors];
        if (one->handle || call == add)
            call(self, one);
    }
}

const char *model_step(model *self)
{
    static void (*const on_seats[])(model *, seat *) = {
        add,     add,     add,     add,  advance, advance,       advance,
        advance, advance, advance, seek, seek,    remove_cursor, remove_cursor};
    static void (*const on_set[])(model *) = {ask_slowest, ask_slowest, ask_order, ask_order,
                                              ask_members, raise_floor, evict};
    const uint32_t seat_calls = sizeof on_seats / sizeof *on_seats;
    const uint32_t set_calls = sizeof on_set / sizeof *on_set;
    const uint32_t call = choose(self, seat_calls + set_calls + 3);
    if (call < seat_calls) {
        apply(self, on_seats[call]);
    } else if (call < seat_calls + set_calls) {
        on_set[call - seat_calls](self);
    } else {
        seat *one = any_seat(self);
        if (one->handle)
            (call == seat_calls + set_calls ? untrack : ask_about_cursor)(self, one);
    }
    AGREES(self->options.book->releases == self->releases);
    return self->difference;
}

model *model_create(const model_options *options)
{
    model *self = calloc(1, sizeof *self + options->cursors * sizeof(seat));
    const lmk_set_options set_options = ledger_options(options->book);
    if (!self || lmk_set_create(&set_options, &self->set) != LMK_OK) {
        free(self);
        return NULL;
    }
    self->options = *options;
    self->releases = options->book->releases;
    if (options->portable_scans)
        self->set->index.scans = &lmki_portable_scans;
    return self;
}

const char *model_audit(model *self)
{
    if (!self->difference)
        self->difference = broken_invariant(self->set);
    return self->difference;
}

const char *model_finish(model *self)
{
    lmk_set_destroy(self->set);
    for (seat *one = self->seats; one < self->seats + self->options.cursors; one++) {
        if (!one->handle)
            continue;
        AGREES(lmk_cursor_advance(one->handle, POS_MAX) == LMK_REMOVED);
        drop_handle(self, one);
    }
    const ledger *book = self->options.book;
    AGREES(book->releases == self->releases);
    AGREES(book->bytes == 0 && book->bad_frees == 0);
    const char *difference = self->difference;
    free(self);
    return difference;
}
