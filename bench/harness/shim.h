/* google-benchmark, for C. */
#ifndef LOWMARK_BENCH_SHIM_H
#define LOWMARK_BENCH_SHIM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Calls body once, and returns its wall time in nanoseconds per operation. The loop is body's,
 * because a call for each operation would cost as much as some of the operations.
 */
double shim_time(void (*body)(void *state, uint64_t operations), void *state, uint64_t operations);

#ifdef __cplusplus
}
#endif
#endif
