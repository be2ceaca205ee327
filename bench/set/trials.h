/* The kinds of trial that the set's tables are made of. */
#ifndef LOWMARK_BENCH_TRIALS_H
#define LOWMARK_BENCH_TRIALS_H

#include "set/contenders.h"

/* Times a contender on a workload, which must outlive the run. */
void add_throughput_trial(const char *table, const char *row, const workload *load,
                          const contender *calls);

/* Times each call of a seek workload, and records percentiles in rows that begin with `row`. */
void add_latency_trial(const char *table, const char *row, const workload *load,
                       const contender *calls);

/* Single calls against the bare instructions, in the table "floor". */
void add_floor_trials(void);
void report_floor_bars(void);

/* Bytes and allocations, counted through the allocator hooks. */
void add_memory_trial(void);
void report_memory_bars(void);

#endif
