/* Caches the entries that will be read most, and drops each one after its last reader. */
#include "expect.h"

#include <lowmark/set.h>

enum {
    ENTRIES = 8,
    CAPACITY = 3
};

struct cache {
    lmk_set *readers; /* each at the next entry that it will read */
    bool holds[ENTRIES];
    size_t count, hits, misses;
};

static size_t expected_reads(const struct cache *cache, uint64_t entry)
{
    return lmk_set_count_at_or_before(cache->readers, (lmk_pos){0, entry});
}

static void drop(struct cache *cache, uint64_t entry)
{
    cache->count -= cache->holds[entry];
    cache->holds[entry] = false;
}

static void offer(struct cache *cache, uint64_t entry)
{
    if (cache->holds[entry] || expected_reads(cache, entry) == 0)
        return;
    if (cache->count == CAPACITY) {
        /* Counts only rise along the log, so the oldest entry has the fewest reads to come. */
        uint64_t oldest = 0;
        while (!cache->holds[oldest])
            oldest++;
        if (expected_reads(cache, oldest) >= expected_reads(cache, entry))
            return;
        drop(cache, oldest);
    }
    cache->holds[entry] = true;
    cache->count++;
}

static void read_to_end(struct cache *cache, lmk_cursor *reader)
{
    lmk_pos at;
    EXPECT(lmk_cursor_position(reader, &at, NULL) == LMK_OK);
    for (uint64_t entry = at.offset; entry < ENTRIES; entry++) {
        cache->hits += cache->holds[entry];
        cache->misses += !cache->holds[entry];
        EXPECT(lmk_cursor_advance(reader, (lmk_pos){0, entry + 1}) == LMK_OK);
        if (expected_reads(cache, entry) == 0)
            drop(cache, entry);
        else
            offer(cache, entry);
    }
}

int main(void)
{
    struct cache cache = {0};
    lmk_cursor *behind, *ahead[2];
    EXPECT(lmk_set_create(NULL, &cache.readers) == LMK_OK);
    EXPECT(lmk_set_add(cache.readers, "behind", &(lmk_pos){0, 2}, NULL, &behind) == LMK_OK);
    for (size_t i = 0; i < 2; i++)
        EXPECT(lmk_set_add(cache.readers, NULL, &(lmk_pos){0, 5}, NULL, &ahead[i]) == LMK_OK);

    /* Nobody will read entries 0 and 1; one reader will read 2 to 4, and three the rest. */
    for (uint64_t entry = 0; entry < ENTRIES; entry++)
        offer(&cache, entry);
    EXPECT(cache.holds[5] && cache.holds[6] && cache.holds[7]);

    read_to_end(&cache, ahead[0]);
    read_to_end(&cache, behind);
    read_to_end(&cache, ahead[1]);
    EXPECT(cache.hits == 9 && cache.misses == 3 && cache.count == 0);

    lmk_cursor_release(behind);
    lmk_cursor_release(ahead[0]);
    lmk_cursor_release(ahead[1]);
    lmk_set_destroy(cache.readers);
    printf("cache: %zu hits and %zu misses in %d slots, all freed by their last reader\n",
           cache.hits, cache.misses, CAPACITY);
    return 0;
}
