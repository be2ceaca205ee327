/* The check of lmk_log_read on the log itself, for a caller that must know before it reads. */
#ifndef LOWMARK_STORE_LOG_H
#define LOWMARK_STORE_LOG_H

#include <lowmark/log.h>
#include <stdbool.h>

bool lmki_is_log(const lmk_log *log);

#endif
