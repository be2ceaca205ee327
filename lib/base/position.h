/* Position comparisons that inline. */
#ifndef LOWMARK_BASE_POSITION_H
#define LOWMARK_BASE_POSITION_H

#include <lowmark/position.h>
#include <stdbool.h>

/* As one number, positions compare without a branch, which unsorted ones would mispredict. */
__extension__ typedef unsigned __int128 wide_pos;

#define POS_MAX ((lmk_pos){UINT64_MAX, UINT64_MAX})

static inline wide_pos pos_widen(lmk_pos pos)
{
    /* The same code as a shift, which clang 14's analyzer misjudges at this width. */
    return pos.segment * ((wide_pos)1 << 64) | pos.offset;
}

static inline bool pos_before(lmk_pos a, lmk_pos b)
{
    return pos_widen(a) < pos_widen(b);
}

static inline bool pos_equal(lmk_pos a, lmk_pos b)
{
    return a.segment == b.segment && a.offset == b.offset;
}

static inline lmk_pos pos_min(lmk_pos a, lmk_pos b)
{
    return pos_before(b, a) ? b : a;
}

#endif
