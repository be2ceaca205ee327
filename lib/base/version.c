#include <lowmark/version.h>

uint32_t lmk_version(void)
{
    return LMK_VERSION;
}
