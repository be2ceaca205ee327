/*
 * What a benchmark program calls: bench_start, bench_table and bench_add, then bench_run, then
 * bench_bar, then bench_finish.
 *
 * A table has rows, and a row has one trial for each contender, lowmark's first. All trials run
 * once a round, so that noise falls on each alike, and a figure is the median over the rounds.
 * Strings are not copied. Only bench_fail and bench_now may be called from other threads.
 */
#ifndef LOWMARK_BENCH_H
#define LOWMARK_BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct bench_trial {
    const char *table, *row, *contender;
    uint64_t operations;  /* the time of run is divided by this */
    bool untimed;         /* its figures come from bench_record alone */
    const void *argument; /* for set_up */
    /* Only run is timed. finish frees the state and returns the answer: the same across a row. */
    void *(*set_up)(const struct bench_trial *trial);
    void (*run)(void *state, uint64_t operations);
    uint64_t (*finish)(void *state);
} bench_trial;

typedef enum bench_bound {
    BENCH_AT_LEAST,
    BENCH_AT_MOST
} bench_bound;

/* Reads the command line, and checks that the expected allocator is active. */
void bench_start(int argc, char **argv);

/* True if this run only checks answers: one round, no times kept. Use few operations. */
bool bench_quick(void);

/* True if the program is to add a contender with wrong answers, to show that they are noticed. */
bool bench_faulty(void);

/* Declares a table. Tables are shown in this order, and id is unique among all programs. */
void bench_table(const char *id, const char *title);

/* Copies the trial, unless the filter leaves it out. */
void bench_add(const bench_trial *trial);

/* Runs the rounds. Fails the program if the answers in a row differ. */
void bench_run(void);

/* Adds a sample of a cost other than run's time, such as bytes or a percentile. Less is better. */
void bench_record(const char *table, const char *row, const char *contender, const char *unit,
                  double value);

/* A figure, in ns per operation for a timed trial. NaN if it was not measured. */
double bench_median(const char *table, const char *row, const char *contender);

/* Reports a target and what was measured against it. A NaN value is left out. */
void bench_bar(const char *name, double value, bench_bound bound, double limit, const char *unit);

/* Writes the results, and returns main's exit status. */
int bench_finish(void);

/* Prints the message, with the trial in progress, and exits with status 1. */
_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A formatted string that lasts until bench_finish. */
const char *bench_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* calloc, aligned to a pair of cache lines, that fails the program rather than return NULL. */
void *bench_allocate(size_t count, size_t size);

/* The monotonic clock, in nanoseconds. */
int64_t bench_now(void);

/* Sorts the values, and returns the one that this fraction of them do not exceed. */
double bench_percentile(double *values, size_t count, double fraction);

#endif
