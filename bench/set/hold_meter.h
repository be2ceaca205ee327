/* Times each hold of the set's lock, on one thread, in a build with LMK_WITH_HOLD_METER. */
#ifndef LOWMARK_BENCH_HOLD_METER_H
#define LOWMARK_BENCH_HOLD_METER_H

#include <lowmark/set.h>

typedef struct hold {
    int64_t nanoseconds, allocator_nanoseconds, page_faults;
} hold;

/* The holds of some work that is repeated. It starts as all zero. */
typedef struct hold_log {
    float *least; /* for each nth hold, its least nanoseconds in any repeat */
    size_t count, capacity;
    uint32_t repeats;
    bool repeats_differ; /* in their number of holds */
    int64_t least_longest;
    hold worst; /* the longest of any repeat */
} hold_log;

/* A set whose allocator hooks are timed. */
lmk_set *meter_create_set(void);

/* Tells those hooks whether to refuse every allocation. */
void meter_refuse_memory(bool refuses);

/* The holds between these two calls are one repeat. */
void meter_start(hold_log *log);
void meter_stop(void);

/* Frees the log's memory, and returns the nanoseconds of the longest hold that every repeat had. */
double meter_finish(hold_log *log);

#endif
