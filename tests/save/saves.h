/* Short ways to save and load a set, and to question its cursors by name. */
#ifndef LOWMARK_TESTS_SAVE_SAVES_H
#define LOWMARK_TESTS_SAVE_SAVES_H

#include "ack/acks.h"
#include "save/image.h"

#include <stdlib.h>

static inline image image_of(lmk_set *set)
{
    image saved = {0};
    REQUIRE_OK(lmk_set_save(set, image_append, &saved, NULL));
    return saved;
}

/* Frees the image. */
static inline lmk_set *load_image(image saved, ledger *book)
{
    const lmk_set_options options = ledger_options(book);
    lmk_set *set = NULL;
    const lmk_status status = lmk_set_load(&options, saved.bytes, saved.size, NULL, &set, NULL);
    free(saved.bytes);
    REQUIRE_OK(status);
    return set;
}

/* No handle: the pointer is good until the cursor is removed. */
static inline lmk_cursor *named(lmk_set *set, const char *name)
{
    lmk_cursor *cursor = NULL;
    REQUIRE_OK(lmk_set_find(set, name, &cursor));
    lmk_cursor_release(cursor);
    return cursor;
}

static inline lmk_cursor *add_named(lmk_set *set, const char *name, lmk_pos pos)
{
    REQUIRE_OK(lmk_set_add(set, name, &pos, NULL, NULL));
    return named(set, name);
}

/* Adds "reader 0" at `first`, "reader 1" at first + 1, and so on. */
static inline void add_readers(lmk_set *set, uint32_t count, uint64_t first)
{
    for (uint32_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "reader %" PRIu32, i);
        add_named(set, name, at(first + i));
    }
}

static inline lmk_pos evicted_at(const lmk_cursor *cursor)
{
    lmk_pos pos = {UINT64_MAX, 0};
    CHECK_STATUS(lmk_cursor_position(cursor, &pos, NULL), LMK_EVICTED);
    return pos;
}

#endif
