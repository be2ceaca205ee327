/* The hybrid sort and its selection of the nth, against libc's qsort. */
#include "input.h"
#include "set/core/state.h"

#include <string.h>

enum {
    ENTRIES_MAX = 512
};

static lmk_cursor cursors[ENTRIES_MAX];

static int by_position(const void *left, const void *right)
{
    const lmk_pos a = ((const cursor_entry *)left)->pos, b = ((const cursor_entry *)right)->pos;
    if (a.segment != b.segment)
        return a.segment < b.segment ? -1 : 1;
    return (a.offset > b.offset) - (a.offset < b.offset);
}

/* A copy of just that size, so that a sanitizer sees any access past it. */
static cursor_entry *copy_of(const cursor_entry *entries, size_t count)
{
    cursor_entry *copy = malloc(count * sizeof *copy);
    FUZZ_REQUIRE(copy != NULL);
    return memcpy(copy, entries, count * sizeof *copy);
}

static void check_nothing_lost(const cursor_entry *given, const cursor_entry *result, size_t count)
{
    bool seen[ENTRIES_MAX] = {false};
    for (size_t i = 0; i < count; i++) {
        const size_t origin = (size_t)(result[i].cursor - cursors);
        FUZZ_REQUIRE(origin < count && !seen[origin]);
        FUZZ_REQUIRE(by_position(&result[i], &given[origin]) == 0);
        seen[origin] = true;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_input input = {data, size};
    const bool wide = input_choose(&input, 2);
    const uint32_t wanted = input_choose(&input, ENTRIES_MAX);
    cursor_entry given[ENTRIES_MAX];
    size_t count = 0;
    do {
        cursor_entry *entry = &given[count];
        entry->cursor = &cursors[count];
        entry->pos.segment = wide ? input_number(&input) : 0;
        entry->pos.offset = wide ? input_number(&input) : input_choose(&input, 256);
    } while (++count < ENTRIES_MAX && input.left > 0);

    const size_t nth = wanted % count;
    cursor_entry *expected = copy_of(given, count);
    cursor_entry *sorted = copy_of(given, count), *selected = copy_of(given, count);
    qsort(expected, count, sizeof *expected, by_position);
    lmki_sort(sorted, count);
    lmki_select_nth(selected, count, nth);
    check_nothing_lost(given, sorted, count);
    check_nothing_lost(given, selected, count);
    for (size_t i = 0; i < count; i++) {
        FUZZ_REQUIRE(by_position(&sorted[i], &expected[i]) == 0);
        const int side = by_position(&selected[i], &expected[nth]);
        FUZZ_REQUIRE(side == 0 || (side < 0 ? i < nth : i > nth));
    }
    free(expected);
    free(sorted);
    free(selected);
    return 0;
}
