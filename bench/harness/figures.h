/* The harness's own side of the figures that a program collects. */
#ifndef LOWMARK_BENCH_FIGURES_H
#define LOWMARK_BENCH_FIGURES_H

#include <stdio.h>

#define MAX_ROUNDS 1000

/* Writes the tables, figures and bars in the format of report/results.h, and frees them. */
void figures_write(FILE *file);

#endif
