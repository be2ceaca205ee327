/*
 * On glibc's allocator, a set whose leaves and names come and go keeps the heap within twice what
 * it holds. This is a program of its own because the test runner links jemalloc.
 */
#include "support/random.h"

#include <inttypes.h>
#include <lowmark/lowmark.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    READERS = 10000,
    ROUNDS = 40000,
    ADVANCES_PER_ROUND = 100,
    NAME_WIDTH_MAX = 64,
    WASTE_MAX = 2
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "FAIL heap: %s\n", what);
    exit(EXIT_FAILURE);
}

int main(void)
{
    require(strcmp(lmk_allocator_name(), "libc") == 0, "the allocator is libc's");
    static lmk_cursor *readers[READERS];
    lmk_set *set;
    require(lmk_set_create(NULL, &set) == LMK_OK, "the set is created");
    uint64_t random = 1;
    lmk_pos end = {0, 0};
    for (uint32_t round = 0; round < ROUNDS; round++) {
        lmk_cursor **replaced = &readers[round < READERS ? round : random_below(&random, READERS)];
        lmk_cursor_remove(*replaced);
        lmk_cursor_release(*replaced);
        char name[NAME_WIDTH_MAX + 1];
        snprintf(name, sizeof name, "%*" PRIu32, (int)random_below(&random, NAME_WIDTH_MAX), round);
        require(lmk_set_add(set, name, &end, NULL, replaced) == LMK_OK, "a reader is added");
        for (uint32_t i = 0; round >= READERS && i < ADVANCES_PER_ROUND; i++, end.offset++)
            require(lmk_cursor_advance(readers[random_below(&random, READERS)], end) == LMK_OK,
                    "a reader advances");
        require(lmk_set_count_at_or_before(set, end) == lmk_set_size(set), "all are counted");
    }

    lmk_set_stats stats = {.size = sizeof stats};
    require(lmk_set_get_stats(set, &stats) == LMK_OK, "the statistics are read");
    const struct mallinfo2 heap = mallinfo2();
    const size_t taken = heap.arena + heap.hblkhd;
    printf("heap: %zu bytes for a set of %zu\n", taken, (size_t)stats.bytes);
    require(taken <= WASTE_MAX * stats.bytes, "the heap is at most twice the set");
    return EXIT_SUCCESS;
}
