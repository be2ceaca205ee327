/* Small helpers. The example treats every error as fatal; an engine would pass it up. */
#ifndef LOGBROKER_SUPPORT_H
#define LOGBROKER_SUPPORT_H

#include <lowmark/lowmark.h>

/* Prints the message and exits with status 1. Any thread may call it. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails unless the status is LMK_OK. */
void must(lmk_status status);

/* Zeroed memory; never NULL. */
void *allocate(size_t size);

void sleep_ms(long milliseconds);
double now_seconds(void);

#endif
