#include "base/probe.h"

#ifdef LMK_TESTING
void (*_Atomic lmki_probe_hook)(probe point);
#endif
