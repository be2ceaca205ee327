/* Deletes the segments that every subscriber has acknowledged, and loses none over a restart. */
#include "expect.h"

#include <lowmark/set.h>

enum subscriber {
    BILLING,
    AUDIT,
    SUBSCRIBERS
};

static const char *const NAMES[SUBSCRIBERS] = {"billing", "audit"};

/* Stands in for your files: all that outlives the process. */
struct disk {
    uint64_t first_segment;
    lmk_pos end, floor;
    lmk_pos acknowledged[SUBSCRIBERS];
};

struct broker {
    struct disk *disk;
    lmk_set *set;
    lmk_cursor *cursors[SUBSCRIBERS];
};

/* Run by one thread, at any time. */
static void trim(struct broker *broker)
{
    /* With no cursor the floor rises to the limit, so the limit is the log's end. */
    const lmk_pos floor = lmk_set_raise_floor(broker->set, broker->disk->end);
    broker->disk->floor = floor; /* make this durable before deleting */
    broker->disk->first_segment = floor.segment;
}

static void acknowledge(struct broker *broker, enum subscriber who, lmk_pos next)
{
    /* Durable first: a restart reloads this position, so the floor must not pass it. */
    broker->disk->acknowledged[who] = next;
    EXPECT(lmk_cursor_advance(broker->cursors[who], next) == LMK_OK);
}

static struct broker start(struct disk *disk)
{
    struct broker broker = {.disk = disk};
    const lmk_set_options options = {.size = sizeof options, .floor = disk->floor};
    EXPECT(lmk_set_create(&options, &broker.set) == LMK_OK);

    /* Holds the floor for the subscribers that are not loaded yet. */
    lmk_cursor *hold;
    EXPECT(lmk_set_add(broker.set, NULL, &options.floor, NULL, &hold) == LMK_OK);
    for (enum subscriber who = 0; who < SUBSCRIBERS; who++) {
        trim(&broker); /* as a background thread might */
        EXPECT(lmk_set_add(broker.set, NAMES[who], &disk->acknowledged[who], NULL,
                           &broker.cursors[who]) == LMK_OK);
    }
    lmk_cursor_release(hold);
    return broker;
}

static void stop(struct broker *broker)
{
    for (enum subscriber who = 0; who < SUBSCRIBERS; who++)
        lmk_cursor_release(broker->cursors[who]);
    lmk_set_destroy(broker->set);
}

int main(void)
{
    struct disk disk = {.end = {9, 40}};
    struct broker broker = start(&disk);
    acknowledge(&broker, BILLING, (lmk_pos){8, 0});
    acknowledge(&broker, AUDIT, (lmk_pos){3, 17});
    trim(&broker);
    EXPECT(disk.first_segment == 3);
    acknowledge(&broker, AUDIT, (lmk_pos){5, 2});
    stop(&broker);

    broker = start(&disk);
    EXPECT(disk.first_segment == 3);
    EXPECT(lmk_cursor_seek(broker.cursors[BILLING], (lmk_pos){2, 0}) == LMK_BELOW_FLOOR);
    trim(&broker);
    EXPECT(disk.first_segment == 5);
    stop(&broker);

    puts("retention: the slowest subscriber's segments outlived a restart");
    return 0;
}
