#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr); /* never unlocked, so only the first failure is shown */
    fputs(isatty(STDERR_FILENO) ? "\r\033[Klogbroker: " : "logbroker: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(1); /* exit would close streams that other threads are using */
}

void must(lmk_status status)
{
    if (status != LMK_OK)
        fail("lowmark: %s", lmk_status_text(status));
}

void check(bool succeeded, const char *subject)
{
    if (!succeeded)
        fail("%s: %s", subject, strerror(errno));
}

void *allocate(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        fail("out of memory");
    return block;
}

void sleep_ms(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
