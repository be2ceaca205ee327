/* Keeps a backlog within its quota: holds the writer back for a while, then evicts. */
#include "expect.h"

#include <lowmark/set.h>

enum {
    QUOTA = 100, /* entries */
    GRACE_NS = 1000000
};

struct topic {
    lmk_set *consumers;
    uint64_t first, end; /* the entries that are kept */
    size_t evictions;
};

static void append(struct topic *topic)
{
    /* A loop, since a consumer may rewind between the wait and the raise. */
    while (topic->end - topic->first == QUOTA) {
        const lmk_pos needed = {0, topic->first + 1};
        if (lmk_set_wait_reached(topic->consumers, needed, GRACE_NS) == LMK_TIMEOUT)
            topic->evictions += lmk_set_evict_before(topic->consumers, needed);
        topic->first = lmk_set_raise_floor(topic->consumers, (lmk_pos){0, topic->end}).offset;
    }
    topic->end++;
}

/* Reads all that there is, and returns how many entries an eviction cost this consumer. */
static uint64_t catch_up(const struct topic *topic, lmk_cursor *consumer)
{
    lmk_pos stopped;
    const lmk_status status = lmk_cursor_position(consumer, &stopped, NULL);
    lmk_pos resumed = stopped;
    if (status == LMK_EVICTED)
        EXPECT(lmk_cursor_rejoin(consumer, stopped, &resumed) == LMK_OK);
    EXPECT(resumed.offset >= topic->first);
    EXPECT(lmk_cursor_advance(consumer, (lmk_pos){0, topic->end}) == LMK_OK);
    return resumed.offset - stopped.offset;
}

int main(void)
{
    struct topic topic = {0};
    lmk_cursor *steady, *stuck;
    EXPECT(lmk_set_create(NULL, &topic.consumers) == LMK_OK);
    EXPECT(lmk_set_add(topic.consumers, "steady", &(lmk_pos){0, 0}, NULL, &steady) == LMK_OK);
    EXPECT(lmk_set_add(topic.consumers, "stuck", &(lmk_pos){0, 0}, NULL, &stuck) == LMK_OK);

    while (topic.end < 250) {
        append(&topic);
        EXPECT(topic.end - topic.first <= QUOTA);
        EXPECT(catch_up(&topic, steady) == 0);
        if (topic.end == 30)
            EXPECT(catch_up(&topic, stuck) == 0);
    }

    /* Evicted at entry 130, it is told so rather than silently moved on. */
    EXPECT(topic.evictions == 1);
    EXPECT(lmk_cursor_advance(stuck, (lmk_pos){0, 31}) == LMK_EVICTED);
    EXPECT(catch_up(&topic, stuck) == 200);

    lmk_cursor_release(steady);
    lmk_cursor_release(stuck);
    lmk_set_destroy(topic.consumers);
    puts("quota: the stuck consumer was evicted, and learnt how much it had lost");
    return 0;
}
