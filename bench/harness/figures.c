/* Samples, their medians, and the bars. */
#include "harness/figures.h"

#include "harness/bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_TABLES 64
#define MAX_FIGURES 2048
#define MAX_BARS 64

typedef struct figure {
    const char *table, *row, *contender, *unit;
    size_t count;
    double samples[MAX_ROUNDS];
} figure;

static const char *table_lines[MAX_TABLES], *bar_lines[MAX_BARS];
static figure *figures[MAX_FIGURES];
static size_t table_count, bar_count, figure_count;

void bench_table(const char *id, const char *title)
{
    if (table_count == MAX_TABLES)
        bench_fail("more than %d tables", MAX_TABLES);
    table_lines[table_count++] = bench_text("table\t%s\t%s", id, title);
}

void bench_bar(const char *name, double value, bench_bound bound, double limit, const char *unit)
{
    if (isnan(value))
        return;
    if (bar_count == MAX_BARS)
        bench_fail("more than %d bars", MAX_BARS);
    bar_lines[bar_count++] = bench_text("bar\t%s\t%s\t%s\t%.9g\t%.9g", name, unit,
                                        bound == BENCH_AT_LEAST ? "least" : "most", limit, value);
}

static figure *find(const char *table, const char *row, const char *contender)
{
    for (size_t i = 0; i < figure_count; i++)
        if (strcmp(figures[i]->row, row) == 0 && strcmp(figures[i]->table, table) == 0 &&
            strcmp(figures[i]->contender, contender) == 0)
            return figures[i];
    return NULL;
}

void bench_record(const char *table, const char *row, const char *contender, const char *unit,
                  double value)
{
    figure *found = find(table, row, contender);
    if (!found) {
        if (figure_count == MAX_FIGURES)
            bench_fail("more than %d figures", MAX_FIGURES);
        found = figures[figure_count++] = bench_allocate(1, sizeof *found);
        *found = (figure){.table = table, .row = row, .contender = contender, .unit = unit};
    }
    if (found->count == MAX_ROUNDS)
        bench_fail("more than %d samples of %s", MAX_ROUNDS, row);
    found->samples[found->count++] = value;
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

double bench_median(const char *table, const char *row, const char *contender)
{
    figure *found = find(table, row, contender);
    return found ? bench_percentile(found->samples, found->count, 0.5) : NAN;
}

void figures_write(FILE *file)
{
    for (size_t i = 0; i < table_count; i++)
        fprintf(file, "%s\n", table_lines[i]);
    for (size_t i = 0; i < figure_count; i++) {
        figure *each = figures[i];
        double median = bench_percentile(each->samples, each->count, 0.5);
        fprintf(file, "figure\t%s\t%s\t%s\t%s\t%.9g\t%.9g\t%.9g\t%zu\n", each->table, each->row,
                each->contender, each->unit, median, each->samples[0],
                each->samples[each->count - 1], each->count);
        free(each);
    }
    for (size_t i = 0; i < bar_count; i++)
        fprintf(file, "%s\n", bar_lines[i]);
    table_count = figure_count = bar_count = 0;
}
