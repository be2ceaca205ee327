/* Short ways to build and question a set. Plain numbers are offsets in segment 0. */
#ifndef LOWMARK_TESTS_FIXTURE_H
#define LOWMARK_TESTS_FIXTURE_H

#include "support/harness.h"
#include "support/invariants.h"
#include "support/ledger.h"

static inline lmk_pos at(uint64_t offset)
{
    return (lmk_pos){0, offset};
}

static inline lmk_set *new_set(ledger *book)
{
    const lmk_set_options options = ledger_options(book);
    lmk_set *set = NULL;
    REQUIRE_OK(lmk_set_create(&options, &set));
    return set;
}

/* Its data is not NULL, so the ledger counts its release. */
static inline lmk_cursor *add_at(lmk_set *set, const char *name, lmk_pos pos)
{
    lmk_cursor *cursor = NULL;
    REQUIRE_OK(lmk_set_add(set, name, &pos, set, &cursor));
    return cursor;
}

static inline void add_row(lmk_set *set, lmk_cursor **cursors, size_t count, uint64_t first)
{
    for (size_t i = 0; i < count; i++)
        cursors[i] = add_at(set, NULL, at(first + i));
}

static inline void release_all(lmk_cursor **cursors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lmk_cursor_release(cursors[i]);
}

static inline void release_listed(const lmk_cursor_info *found, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lmk_cursor_release(found[i].cursor);
}

/* A watch's wake, whose context is the count. */
static inline void count_wake(void *context)
{
    ++*(_Atomic uint32_t *)context;
}

static inline lmk_pos slowest_of(lmk_set *set)
{
    lmk_pos pos = {UINT64_MAX, 0};
    CHECK_STATUS(lmk_set_slowest(set, &pos), LMK_OK);
    return pos;
}

static inline lmk_pos position_of(const lmk_cursor *cursor)
{
    lmk_pos pos = {UINT64_MAX, 0};
    CHECK_STATUS(lmk_cursor_position(cursor, &pos, NULL), LMK_OK);
    return pos;
}

static inline uint64_t generation_of(const lmk_cursor *cursor)
{
    uint64_t generation = 0;
    const lmk_status status = lmk_cursor_position(cursor, &(lmk_pos){0, 0}, &generation);
    CHECK(status == LMK_OK || status == LMK_EVICTED);
    return generation;
}

static inline lmk_set_stats stats_of(lmk_set *set)
{
    lmk_set_stats stats = {.size = sizeof stats};
    CHECK_STATUS(lmk_set_get_stats(set, &stats), LMK_OK);
    return stats;
}

static inline void check_invariants(lmk_set *set)
{
    const char *broken = broken_invariant(set);
    CHECK_TEXT(broken ? broken : "none", "none");
}

/* Destroys the set, then releases the handles that are left. Nothing may leak. */
static inline void finish(lmk_set *set, const ledger *book, lmk_cursor **handles, size_t count)
{
    check_invariants(set);
    lmk_set_destroy(set);
    release_all(handles, count);
    CHECK_EQUAL(book->bytes, 0);
    CHECK_EQUAL(book->bad_frees, 0);
    CHECK_EQUAL(book->misfits, 0);
}

#define FINISH(set, book, ...)                                                                     \
    finish(set, book, (lmk_cursor *[]){__VA_ARGS__},                                               \
           sizeof((lmk_cursor *[]){__VA_ARGS__}) / sizeof(lmk_cursor *))

#endif
