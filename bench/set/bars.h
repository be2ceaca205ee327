/* The set's speed targets, each a ratio between figures of one run. */
#ifndef LOWMARK_BENCH_BARS_H
#define LOWMARK_BENCH_BARS_H

/* Call after bench_run. A bar is left out unless all of its figures were measured. */
void report_bars(void);

#endif
