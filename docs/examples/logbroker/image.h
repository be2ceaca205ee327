/* Keeps the set of cursors in a file, `cursors`, that a crash leaves either old or new. */
#ifndef LOGBROKER_IMAGE_H
#define LOGBROKER_IMAGE_H

#include <lowmark/lowmark.h>

/* Returns once the image is durable, with its floor. Only one thread may call it. */
lmk_pos image_save(lmk_set *set, const char *directory);

/* Gives NULL if there is no image. Save the set again before the log grows past `log_end`. */
lmk_set *image_load(const char *directory, lmk_pos log_end);

#endif
