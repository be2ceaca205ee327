/* Positions in a log. */
#ifndef LOWMARK_POSITION_H
#define LOWMARK_POSITION_H

#include <lowmark/export.h>
#include <stdint.h>

LMK_BEGIN_DECLS

/* Ordered by segment, then offset. No value is reserved. A plain LSN is {0, lsn}. */
typedef struct lmk_pos {
    uint64_t segment, offset;
} lmk_pos;

/* -1, 0 or 1 as a is before, at or after b. */
LMK_API int lmk_pos_compare(lmk_pos a, lmk_pos b);

/* Maps signed numbers to a position in the same order, for logs that number from -1. */
LMK_API lmk_pos lmk_pos_from_signed(int64_t segment, int64_t offset);

/* The inverse of lmk_pos_from_signed. Either output may be NULL. */
LMK_API void lmk_pos_to_signed(lmk_pos pos, int64_t *segment, int64_t *offset);

LMK_END_DECLS
#endif
