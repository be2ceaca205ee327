#include "harness/support.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_TEXTS 65536

const char *bench_running;

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "\nbench: %s: ", bench_running ? bench_running : program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

char *bench_text(const char *format, ...)
{
    /* Keeping them reachable tells a leak checker that they are not lost. */
    static char *texts[MAX_TEXTS];
    static size_t count;
    va_list arguments;
    va_start(arguments, format);
    int length = count < MAX_TEXTS ? vasprintf(&texts[count], format, arguments) : -1;
    va_end(arguments);
    if (length < 0)
        bench_fail("no room for more text");
    return texts[count++];
}

void *bench_allocate(size_t count, size_t size)
{
    void *block;
    if (__builtin_mul_overflow(count, size, &size) || posix_memalign(&block, 128, size) != 0)
        bench_fail("out of memory");
    return memset(block, 0, size);
}

int64_t bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_percentile(double *values, size_t count, double fraction)
{
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, compare_values);
    return values[lround(fraction * (double)(count - 1))];
}
