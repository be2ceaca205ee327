/* What lib/save needs of set.c. */
#ifndef LOWMARK_SET_SET_H
#define LOWMARK_SET_SET_H

#include <lowmark/set.h>

/* Copies options of any release's layout, or the defaults for NULL. False if they are invalid. */
bool lmki_set_read_options(const lmk_set_options *options, lmk_set_options *chosen);

#endif
