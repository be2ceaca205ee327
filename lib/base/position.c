#include "base/position.h"

static const uint64_t SIGN_BIT = UINT64_C(1) << 63;

int lmk_pos_compare(lmk_pos a, lmk_pos b)
{
    return (int)pos_before(b, a) - (int)pos_before(a, b);
}

lmk_pos lmk_pos_from_signed(int64_t segment, int64_t offset)
{
    return (lmk_pos){(uint64_t)segment ^ SIGN_BIT, (uint64_t)offset ^ SIGN_BIT};
}

void lmk_pos_to_signed(lmk_pos pos, int64_t *segment, int64_t *offset)
{
    if (segment)
        *segment = (int64_t)(pos.segment ^ SIGN_BIT);
    if (offset)
        *offset = (int64_t)(pos.offset ^ SIGN_BIT);
}
