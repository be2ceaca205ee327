/* Takes acknowledgements in any order, and hands a subscription's gaps to a new consumer. */
#include "expect.h"

#include <lowmark/lowmark.h>

enum {
    ENTRIES = 8,
    PER_SEGMENT = 4,
    PAGE = 2 /* gaps; a real program would fetch more at once */
};

/* A segment's last entry ends where the next segment starts, so the ranges join up. */
static lmk_pos position_of(uint64_t entry)
{
    return (lmk_pos){entry / PER_SEGMENT, entry % PER_SEGMENT};
}

static uint64_t entry_at(lmk_pos pos)
{
    return pos.segment * PER_SEGMENT + pos.offset;
}

static lmk_status acknowledge(lmk_cursor *cursor, uint64_t generation, uint64_t entry)
{
    if (entry >= ENTRIES) /* the set does not know the log's durable end */
        return LMK_INVALID;
    return lmk_cursor_ack(cursor, generation,
                          (lmk_range){position_of(entry), position_of(entry + 1)});
}

/* Lists the entries to deliver again, and returns how many there are. */
static size_t list_unacked(lmk_cursor *cursor, uint64_t entries[ENTRIES])
{
    size_t count = 0, found;
    lmk_range rest = {position_of(0), position_of(ENTRIES)}, gaps[PAGE];
    while ((found = lmk_cursor_unacked(cursor, rest, gaps, PAGE)) > 0) {
        for (size_t i = 0; i < found; i++)
            for (uint64_t entry = entry_at(gaps[i].from); entry < entry_at(gaps[i].to); entry++)
                entries[count++] = entry;
        rest.from = gaps[found - 1].to;
    }
    return count;
}

int main(void)
{
    lmk_set *set;
    lmk_cursor *cursor;
    lmk_pos at = position_of(0);
    uint64_t first, second;
    EXPECT(lmk_set_create(NULL, &set) == LMK_OK);
    EXPECT(lmk_set_add(set, "jobs", &at, NULL, &cursor) == LMK_OK);

    /* Each consumer takes the cursor over as it connects, and acks with that generation. */
    EXPECT(lmk_cursor_take_over(cursor, &at, &first) == LMK_OK);
    const uint64_t finished[] = {1, 2, 4, 7};
    for (size_t i = 0; i < sizeof finished / sizeof *finished; i++)
        EXPECT(acknowledge(cursor, first, finished[i]) == LMK_OK);

    /* The first consumer goes silent. The second gets only the gaps, and late acks are refused. */
    uint64_t again[ENTRIES] = {0};
    EXPECT(lmk_cursor_take_over(cursor, &at, &second) == LMK_OK && entry_at(at) == 0);
    EXPECT(acknowledge(cursor, first, 0) == LMK_CHANGED);
    EXPECT(list_unacked(cursor, again) == 4);
    EXPECT(again[0] == 0 && again[1] == 3 && again[2] == 5 && again[3] == 6);

    EXPECT(acknowledge(cursor, second, 0) == LMK_OK);
    EXPECT(lmk_set_slowest(set, &at) == LMK_OK && entry_at(at) == 3);
    for (size_t i = 3; i > 0; i--)
        EXPECT(acknowledge(cursor, second, again[i]) == LMK_OK);
    EXPECT(lmk_set_slowest(set, &at) == LMK_OK && entry_at(at) == ENTRIES);

    lmk_cursor_release(cursor);
    lmk_set_destroy(set);
    puts("acks: a new consumer got just the 4 entries that the old one had left");
    return 0;
}
