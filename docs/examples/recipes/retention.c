/* Deletes the segments that every subscriber has acknowledged, and loses none over a crash. */
#include "expect.h"

#include <lowmark/lowmark.h>
#include <string.h>

typedef struct image {
    unsigned char bytes[1024];
    size_t size;
} image;

/* Stands in for your files: all that outlives the process. */
struct disk {
    uint64_t first_segment;
    lmk_pos durable_end;
    image cursors;
};

static bool append_bytes(void *context, const void *bytes, size_t size)
{
    image *draft = context;
    if (size > sizeof draft->bytes - draft->size)
        return false;
    memcpy(draft->bytes + draft->size, bytes, size);
    draft->size += size;
    return true;
}

/* One thread at a time runs this, while others go on acknowledging. */
static void checkpoint(lmk_set *set, struct disk *disk)
{
    /* With no tracked cursor the floor rises to the limit, so pass the log's durable end. */
    lmk_set_raise_floor(set, disk->durable_end);

    image draft = {.size = 0};
    lmk_pos floor;
    EXPECT(lmk_set_save(set, append_bytes, &draft, &floor) == LMK_OK);
    disk->cursors = draft;               /* write, sync, rename, and sync the directory */
    disk->first_segment = floor.segment; /* only then delete, and by the image's floor */
}

/* Every cursor is back before any other thread can see the set, so nothing needs holding. */
static lmk_set *restart(struct disk *disk)
{
    lmk_set *set;
    size_t moved_back;
    EXPECT(lmk_set_load(NULL, disk->cursors.bytes, disk->cursors.size, &disk->durable_end, &set,
                        &moved_back) == LMK_OK);
    if (moved_back > 0) /* the old image would skip the entries that are appended next */
        checkpoint(set, disk);
    return set;
}

int main(void)
{
    static struct disk disk = {.durable_end = {9, 40}};
    lmk_set *set;
    lmk_cursor *billing, *audit;
    const lmk_set_options options = {.size = sizeof options, .random_generations = true};
    EXPECT(lmk_set_create(&options, &set) == LMK_OK);
    EXPECT(lmk_set_add(set, "billing", &(lmk_pos){8, 0}, NULL, &billing) == LMK_OK);
    EXPECT(lmk_set_add(set, "audit", &(lmk_pos){3, 17}, NULL, &audit) == LMK_OK);
    EXPECT(lmk_set_add(set, "idle", &(lmk_pos){0, 30}, NULL, NULL) == LMK_OK);
    EXPECT(lmk_set_evict_before(set, (lmk_pos){1, 0}) == 1);
    checkpoint(set, &disk);
    EXPECT(disk.first_segment == 3);

    /* The process dies before the next checkpoint, with an ack of billing's on its way. */
    lmk_pos at;
    uint64_t old_generation;
    EXPECT(lmk_cursor_advance(audit, (lmk_pos){5, 2}) == LMK_OK);
    EXPECT(lmk_cursor_position(billing, &at, &old_generation) == LMK_OK);
    lmk_cursor_release(billing);
    lmk_cursor_release(audit);
    lmk_set_destroy(set);
    set = restart(&disk);

    /* Audit reads some entries again, and they are still there. */
    EXPECT(lmk_set_slowest(set, &at) == LMK_OK && at.segment == 3 && at.offset == 17);
    EXPECT(disk.first_segment == 3);

    /* An ack from before the restart is refused. */
    EXPECT(lmk_set_find(set, "billing", &billing) == LMK_OK);
    EXPECT(lmk_cursor_advance_if(billing, old_generation, (lmk_pos){9, 0}) == LMK_CHANGED);
    lmk_cursor_release(billing);

    /* An evicted cursor comes back evicted, so its subscriber still learns what it lost. */
    lmk_cursor *idle;
    lmk_pos landed;
    EXPECT(lmk_set_find(set, "idle", &idle) == LMK_OK);
    EXPECT(lmk_cursor_position(idle, &at, NULL) == LMK_EVICTED && at.offset == 30);
    EXPECT(lmk_cursor_rejoin(idle, at, &landed) == LMK_OK && landed.segment == 3);
    lmk_cursor_release(idle);
    lmk_set_destroy(set);

    /* Next time the log has lost its tail. Billing moves back, and stays back as the log grows. */
    disk.durable_end = (lmk_pos){7, 5};
    lmk_set_destroy(restart(&disk));
    disk.durable_end = (lmk_pos){9, 0};
    set = restart(&disk);
    EXPECT(lmk_set_nth_fastest(set, 0, &at) == LMK_OK && at.segment == 7 && at.offset == 5);
    lmk_set_destroy(set);

    puts("retention: every subscriber, and all that it needs, outlived a crash");
    return 0;
}
