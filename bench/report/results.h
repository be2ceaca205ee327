/*
 * The results of the benchmark programs, and the forms they are shown in. A program writes lines
 * of tab-separated fields:
 *
 *     run     whole|partial  trials  machine
 *     table   id  title
 *     figure  table  row  contender  unit  median  least  most  samples
 *     bar     name  unit  least|most  limit  value
 */
#ifndef LOWMARK_BENCH_RESULTS_H
#define LOWMARK_BENCH_RESULTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define MAX_NAME 128
#define MAX_TABLES 32
#define MAX_ROWS 48
#define MAX_CONTENDERS 8
#define MAX_BARS 128

typedef struct figure {
    double median, least, most;
    size_t samples; /* 0: this contender has no figure in this row */
} figure;

typedef struct row {
    char name[MAX_NAME], unit[MAX_NAME];
    figure figures[MAX_CONTENDERS];
} row;

/* Ratios are to the first contender. */
typedef struct table {
    char id[MAX_NAME], title[2 * MAX_NAME], contenders[MAX_CONTENDERS][MAX_NAME];
    size_t contender_count, row_count;
    row rows[MAX_ROWS];
} table;

typedef struct bar {
    char name[MAX_NAME], unit[MAX_NAME];
    bool at_least, met;
    double limit, value;
} bar;

typedef struct results {
    char machine[4 * MAX_NAME];
    bool partial;
    size_t trials, table_count, bar_count;
    table tables[MAX_TABLES];
    bar bars[MAX_BARS];
} results;

typedef struct number_text {
    char text[32];
} number_text;

/* Adds a program's results. False, after a message, if the file is missing or malformed. */
bool results_read(results *all, const char *path);

/* About three significant digits, with commas between thousands. */
number_text format_number(double value);

/* How many times the first contender's cost this one's is; NaN if there is no such ratio. */
double row_ratio(const row *of, size_t contender);

/* Markdown, aligned so that it also reads on a terminal. */
void write_tables(const results *all, FILE *file);

void write_json(const results *all, FILE *file);

/* An SVG of the first table. */
void write_chart(const results *all, FILE *file);

#endif
