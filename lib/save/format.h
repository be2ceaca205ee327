/* The layout of an image, which docs/formats.md describes in full. */
#ifndef LOWMARK_SAVE_FORMAT_H
#define LOWMARK_SAVE_FORMAT_H

#include "base/position.h"

#include <stddef.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "An image's numbers are little-endian, and these structs are copied to it as they are"
#endif

#define IMAGE_MAGIC "LMKIMAGE"

enum {
    IMAGE_VERSION = 1,
    IMAGE_NUMBER_MAX = 10, /* bytes of one LEB128 number */
    IMAGE_RANGE_MIN = 4,   /* bytes of one range, which is four numbers */
    IMAGE_RANGE_MAX = 4 * IMAGE_NUMBER_MAX
};

typedef enum image_state {
    IMAGE_TRACKED = 1,
    IMAGE_UNTRACKED = 2,
    IMAGE_EVICTED = 3
} image_state;

typedef struct __attribute__((packed)) image_header {
    char magic[sizeof IMAGE_MAGIC - 1];
    uint32_t version;
    lmk_pos floor;
} image_header;

/* The cursor's name follows, with its NUL, and then its ranges. */
typedef struct __attribute__((packed)) image_cursor {
    uint8_t state;
    lmk_pos pos;
    uint32_t range_count, name_length;
} image_cursor;

typedef struct __attribute__((packed)) image_trailer {
    uint64_t cursor_count;
    uint64_t size;     /* of the whole image */
    uint32_t checksum; /* of all that precedes it */
} image_trailer;

/* Writes an unsigned LEB128 number, and returns the end of it. */
static inline uint8_t *image_put_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}

/* Reads one, and moves *in past it. False if it is cut short, or too large for 64 bits. */
static inline bool image_get_number(const uint8_t **in, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (uint32_t shift = 0; *in < end; shift += 7) {
        const uint8_t byte = *(*in)++;
        if (shift == 63 && byte > 1)
            return false;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Writes the step to a position from an earlier or equal one. A short step takes two bytes. */
static inline uint8_t *image_put_step(uint8_t *out, lmk_pos from, lmk_pos to)
{
    out = image_put_number(out, to.segment - from.segment);
    return image_put_number(out, to.segment == from.segment ? to.offset - from.offset : to.offset);
}

/* Reads one, and moves *pos by it. False if it is malformed, or overflows. */
static inline bool image_get_step(const uint8_t **in, const uint8_t *end, lmk_pos *pos)
{
    uint64_t segments, offset;
    return image_get_number(in, end, &segments) && image_get_number(in, end, &offset) &&
           !__builtin_add_overflow(pos->segment, segments, &pos->segment) &&
           !__builtin_add_overflow(segments == 0 ? pos->offset : 0, offset, &pos->offset);
}

#endif
