/* The rows that play a workload: the throughput tables and the latency table. */
#ifndef LOWMARK_BENCH_ROWS_H
#define LOWMARK_BENCH_ROWS_H

#include "set/contenders.h"

typedef struct row {
    const char *table, *name;
    workload load;
} row;

/* Ends with NULL. */
extern const contender *const baselines[];

/* Declares the tables and adds their trials. */
void add_rows(void);

/* The rows, up to one whose table is NULL. */
const row *all_rows(void);

/* False if the contender lacks a call that the workload needs, or would take minutes. */
bool can_run(const contender *calls, const workload *load);

/* The lowmark of `make bench AGAINST=...`, or NULL if this run has none. */
const contender *earlier_lowmark(void);

#endif
