/* Small helpers. The example treats every error as fatal; an engine would pass it up. */
#ifndef LOGBROKER_SUPPORT_H
#define LOGBROKER_SUPPORT_H

#include <lowmark/lowmark.h>

/* Prints the message and exits with status 1. Any thread may call it. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails unless the status is LMK_OK. */
void must(lmk_status status);

/* Fails with the subject and errno's text, unless a system call succeeded. */
void check(bool succeeded, const char *subject);

/* Zeroed memory; never NULL. */
void *allocate(size_t size);

static inline bool is_before(lmk_pos a, lmk_pos b)
{
    return lmk_pos_compare(a, b) < 0;
}

void sleep_ms(long milliseconds);
double now_seconds(void);

#endif
