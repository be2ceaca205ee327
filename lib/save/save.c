/*
 * Writing an image. The walk takes no lock but each cursor's own, for as long as it takes to copy
 * that cursor into a buffer. The buffer is written out, or grown, only between such copies.
 */
#include "ack/cursor_ranges.h"
#include "save/checksum.h"
#include "save/format.h"
#include "set/core/state.h"

#include <lowmark/save.h>
#include <string.h>

enum {
    SAVE_BUFFER_BYTES = 32 * 1024,
    SAVE_ALIGNMENT = sizeof(void *) /* the least that a hook's posix_memalign accepts */
};

typedef struct image_writer {
    bool (*write)(void *context, const void *bytes, size_t size);
    void *context;
    set_allocator *allocator;
    uint8_t *buffer;
    size_t used, capacity;
    image_trailer totals; /* its size and checksum cover what has left the buffer */
    lmk_status status;
} image_writer;

static bool save_flush(image_writer *writer)
{
    const size_t size = writer->used;
    writer->used = 0;
    writer->totals.size += size;
    writer->totals.checksum = lmki_crc32c(writer->totals.checksum, writer->buffer, size);
    if (!writer->write(writer->context, writer->buffer, size))
        writer->status = LMK_FAILED;
    return writer->status == LMK_OK;
}

/* Empties the buffer, or doubles it if it is empty already. */
static bool save_make_room(image_writer *writer)
{
    if (writer->used > 0)
        return save_flush(writer);
    set_free_unlocked(writer->allocator, writer->buffer, writer->capacity, SAVE_ALIGNMENT);
    writer->capacity *= 2;
    writer->buffer = set_allocate_unlocked(writer->allocator, writer->capacity, SAVE_ALIGNMENT);
    if (!writer->buffer)
        writer->status = LMK_NO_MEMORY;
    return writer->status == LMK_OK;
}

/* Returns the end of the ranges from pos on, or NULL if they may not fit before `end`. */
static uint8_t *save_ranges(uint8_t *out, const uint8_t *end, range_tree *tree, lmk_pos pos,
                            uint32_t *count)
{
    /* This spares most attempts that would fail, and so shortens the holds of the cursor's lock. */
    if ((size_t)(end - out) / IMAGE_RANGE_MIN < tree->count)
        return NULL;
    range_reader reader = lmki_ranges_after(tree, pos);
    for (const range_entry *range; (range = ranges_read(&reader)); pos = range->to, ++*count) {
        if (end - out < IMAGE_RANGE_MAX)
            return NULL;
        /* A plain advance may have taken the cursor into its first range. */
        const lmk_pos from = pos_before(range->from, pos) ? pos : range->from;
        out = image_put_step(image_put_step(out, pos, from), from, range->to);
    }
    return out;
}

/* Appends the cursor as it is at one moment. False if the buffer has too little room for that. */
static bool save_try_cursor(image_writer *writer, lmk_cursor *cursor, const char *name,
                            uint32_t name_length)
{
    static const image_state states[] = {[CURSOR_TRACKED] = IMAGE_TRACKED,
                                         [CURSOR_UNTRACKED] = IMAGE_UNTRACKED,
                                         [CURSOR_EVICTED] = IMAGE_EVICTED};
    if (writer->capacity - writer->used <= sizeof(image_cursor) + name_length)
        return false;
    uint8_t *start = writer->buffer + writer->used;
    uint8_t *end = start + sizeof(image_cursor) + name_length + 1;
    uint32_t range_count = 0;

    cursor_lock(cursor);
    const cursor_view now = cursor_read(cursor, true);
    PROBE(SAVE_CURSOR_READ);
    range_tree *tree = cursor_ranges_in(cursor, now.generation);
    if (tree)
        end = save_ranges(end, writer->buffer + writer->capacity, tree, now.pos, &range_count);
    cursor_unlock(cursor);

    const cursor_state state = word_state(now.word);
    if (end && state != CURSOR_REMOVED) {
        const image_cursor head = {(uint8_t)states[state],
                                   state == CURSOR_UNTRACKED ? (lmk_pos){0, 0} : now.pos,
                                   range_count, name_length};
        memcpy(start, &head, sizeof head);
        memcpy(start + sizeof head, name, name_length + 1);
        writer->used = (size_t)(end - writer->buffer);
        writer->totals.cursor_count++;
    }
    return end != NULL;
}

static bool save_visited(void *context, lmk_cursor *cursor)
{
    image_writer *writer = context;
    const char *name = lmk_cursor_name(cursor);
    if (!name)
        return true;
    const uint32_t name_length = (uint32_t)strlen(name);
    while (!save_try_cursor(writer, cursor, name, name_length))
        if (!save_make_room(writer))
            return false;
    return true;
}

static void save_trailer(image_writer *writer)
{
    if (writer->capacity - writer->used < sizeof(image_trailer) && !save_flush(writer))
        return;
    image_trailer trailer = writer->totals;
    uint8_t *out = writer->buffer + writer->used;
    trailer.size += writer->used + sizeof trailer;
    memcpy(out, &trailer, sizeof trailer);
    trailer.checksum = lmki_crc32c(trailer.checksum, writer->buffer,
                                   writer->used + offsetof(image_trailer, checksum));
    memcpy(out, &trailer, sizeof trailer);
    writer->used += sizeof trailer;
    save_flush(writer);
}

lmk_status lmk_set_save(lmk_set *set, bool (*write)(void *context, const void *bytes, size_t size),
                        void *context, lmk_pos *floor)
{
    if (!set || !write)
        return LMK_INVALID;
    image_writer writer = {
        .write = write,
        .context = context,
        .allocator = &set->allocator,
        .buffer = set_allocate_unlocked(&set->allocator, SAVE_BUFFER_BYTES, SAVE_ALIGNMENT),
        .used = sizeof(image_header),
        .capacity = SAVE_BUFFER_BYTES};
    if (!writer.buffer)
        return LMK_NO_MEMORY;

    /* The floor is read first. It never falls, so no tracked cursor read later is below it. */
    image_header header = {.version = IMAGE_VERSION, .floor = lmk_set_floor(set)};
    memcpy(header.magic, IMAGE_MAGIC, sizeof header.magic);
    memcpy(writer.buffer, &header, sizeof header);
    lmk_set_each(set, save_visited, &writer);
    if (writer.status == LMK_OK)
        save_trailer(&writer);

    if (writer.buffer)
        set_free_unlocked(writer.allocator, writer.buffer, writer.capacity, SAVE_ALIGNMENT);
    if (writer.status == LMK_OK && floor)
        *floor = header.floor;
    return writer.status;
}
