/* An image in memory. */
#ifndef LOWMARK_TESTS_SAVE_IMAGE_H
#define LOWMARK_TESTS_SAVE_IMAGE_H

#include <lowmark/save.h>

/* Start it as all zero, and free its bytes. */
typedef struct image {
    uint8_t *bytes;
    size_t size;
} image;

/* The `write` of lmk_set_save. The bytes fill their block, so a sanitizer sees a read past them. */
bool image_append(void *context, const void *bytes, size_t size);

/* Corrects the trailer's size and checksum after a change, if there is room for a trailer. */
void image_seal(image *changed);

bool image_equal(image a, image b);

#endif
