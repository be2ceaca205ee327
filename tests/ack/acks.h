/* Short ways to ack, and to see what a cursor still needs. Numbers are offsets in segment 0. */
#ifndef LOWMARK_TESTS_ACK_ACKS_H
#define LOWMARK_TESTS_ACK_ACKS_H

#include "support/fixture.h"

#include <inttypes.h>
#include <lowmark/ack.h>
#include <stdio.h>

static inline lmk_range span(uint64_t from, uint64_t to)
{
    return (lmk_range){at(from), at(to)};
}

/* In the cursor's present generation. */
static inline lmk_status ack_span(lmk_cursor *cursor, uint64_t from, uint64_t to)
{
    return lmk_cursor_ack(cursor, generation_of(cursor), span(from, to));
}

static inline lmk_status ack_entry(lmk_cursor *cursor, uint64_t entry)
{
    return ack_span(cursor, entry, entry + 1);
}

/* Acks the odd entries below 2 * holes. */
static inline void make_holes(lmk_cursor *cursor, uint64_t holes)
{
    const uint64_t generation = generation_of(cursor);
    lmk_status status = LMK_OK;
    for (uint64_t i = 0; i < holes && status == LMK_OK; i++)
        status = lmk_cursor_ack(cursor, generation, span(2 * i + 1, 2 * i + 2));
    REQUIRE_OK(status);
}

/* Whether, below 2 * holes, the cursor needs the even entries and no others. */
static inline bool has_holes(lmk_cursor *cursor, uint64_t holes)
{
    lmk_range gaps[100];
    uint64_t seen = 0;
    for (size_t count; (count = lmk_cursor_unacked(cursor, span(2 * seen, 2 * holes), gaps, 100));)
        for (size_t i = 0; i < count; i++, seen++)
            if (gaps[i].from.offset != 2 * seen || gaps[i].to.offset != 2 * seen + 1)
                return false;
    return seen == holes;
}

/* The first gaps before `end`, such as "0-1 3-4". The text lasts until the next call. */
static inline const char *gaps_before(lmk_cursor *cursor, uint64_t end)
{
    static char text[512];
    lmk_range gaps[8];
    const size_t count = lmk_cursor_unacked(cursor, span(0, end), gaps, 8);
    char *next = text;
    *next = '\0';
    for (size_t i = 0; i < count; i++)
        next += sprintf(next, "%s%" PRIu64 "-%" PRIu64, i > 0 ? " " : "", gaps[i].from.offset,
                        gaps[i].to.offset);
    return text;
}

#endif
