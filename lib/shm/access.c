#include "shm/access.h"

#ifdef LMK_TESTING
_Thread_local void (*lmki_shm_step_hook)(void);
#endif
