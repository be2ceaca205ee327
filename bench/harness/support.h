/* Small services for the harness and the programs. bench.h includes this. */
#ifndef LOWMARK_BENCH_SUPPORT_H
#define LOWMARK_BENCH_SUPPORT_H

#include <lowmark/export.h>
#include <stddef.h>
#include <stdint.h>

LMK_BEGIN_DECLS

/* The trial in progress, or NULL. */
extern const char *bench_running;

/* Prints the message, with the trial in progress, and exits with status 1. From any thread. */
__attribute__((noreturn, format(printf, 1, 2))) void bench_fail(const char *format, ...);

/* A formatted string that lasts as long as the program. From the main thread only. */
__attribute__((format(printf, 1, 2))) char *bench_text(const char *format, ...);

/* calloc, aligned to a pair of cache lines, that fails the program rather than return NULL. */
void *bench_allocate(size_t count, size_t size);

/* The monotonic clock, in nanoseconds. From any thread. */
int64_t bench_now(void);

/* Sorts the values, and returns the one that this fraction of them do not exceed. NaN if none. */
double bench_percentile(double *values, size_t count, double fraction);

LMK_END_DECLS
#endif
