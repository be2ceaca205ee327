#include "set/bars.h"

#include "harness/bench.h"
#include "set/rows.h"

#include <math.h>
#include <string.h>

/* The lazy list's bar takes this many rows from the top of the core table. */
#define SMALL_CORE_ROWS 8

/* These stand for whichever baseline is fastest in a row. Only the slots cannot share a cursor. */
static const char best[] = "the best baseline", best_but_slots[] = "the best but slots";

static double cost(const row *of, const char *contender_name)
{
    if (contender_name != best && contender_name != best_but_slots)
        return bench_median(of->table, of->name, contender_name);
    double least = INFINITY;
    for (const contender *const *each = baselines; *each && !isnan(least); each++) {
        double median = bench_median(of->table, of->name, (*each)->name);
        bool counts = contender_name == best || *each != &slots_contender;
        if (counts && can_run(*each, &of->load) && !(median >= least))
            least = median;
    }
    return least;
}

/* Reports lowmark's speed over the chosen rows. A limit of 0 means that there is no such bar. */
static void report(const char *title, bool (*chosen)(const row *), const char *rival,
                   double mean_limit, double worst_limit)
{
    double log_sum = 0, count = 0, least = INFINITY;
    const row *worst = NULL;
    for (const row *each = all_rows(); rival && each->table; each++) {
        if (!chosen(each))
            continue;
        double speedup = cost(each, rival) / cost(each, lowmark_contender.name);
        log_sum += log(speedup);
        count++;
        if (speedup < least) {
            least = speedup;
            worst = each;
        }
    }
    if (!worst || isnan(log_sum))
        return;
    title = bench_text("%s, against %s", title, rival);
    if (mean_limit > 0)
        bench_bar(bench_text("%s%s", title, count > 1 ? ": geometric mean" : ""),
                  exp(log_sum / count), BENCH_AT_LEAST, mean_limit, "x");
    if (worst_limit > 0)
        bench_bar(bench_text("%s: worst is %s", title, worst->name), least, BENCH_AT_LEAST,
                  worst_limit, "x");
}

static bool is_in(const row *each, const char *table)
{
    return strcmp(each->table, table) == 0;
}

static bool is_core(const row *each)
{
    return is_in(each, "core");
}

static bool is_throughput(const row *each)
{
    return !is_in(each, "latency");
}

static bool has_100_cursors(const row *each)
{
    return is_throughput(each) && each->load.cursors >= 100;
}

static bool is_middling_trim(const row *each)
{
    return is_in(each, "trim") && each->load.trimmer == NO_TRIMMER &&
           (each->load.cursors == 500 || each->load.cursors == 10000);
}

static bool is_pins(const row *each)
{
    return each->load.pins && each->load.threads == 1;
}

static bool suits_lazy_list(const row *each)
{
    const row *first_core = all_rows();
    while (!is_core(first_core))
        first_core++;
    return (is_core(each) && each < first_core + SMALL_CORE_ROWS) || each->load.pattern == CHURN ||
           each->load.pattern == TAIL_SEEK;
}

static bool is_plain_churn(const row *each)
{
    return strcmp(each->name, "churn (500, 0)") == 0;
}

static bool is_large_catch_up(const row *each)
{
    return strcmp(each->name, "catch-up (100,000)") == 0;
}

void report_bars(void)
{
    static const char rank_row[] = "seek (10,000, 10): rank p50";
    const char *boost = boost_contender.name, *lazy = lazy_contender.name;
    const char *earlier = earlier_lowmark() ? earlier_lowmark()->name : NULL;
    report("trim, 500 and 10,000", is_middling_trim, heap_contender.name, 1.3, 1);
    report("snapshots by pins", is_pins, slots_contender.name, 0, 1);
    report("snapshots by pins", is_pins, lazy, 0, 2.5);
    report("first 8 core rows, churn and tail-seek", suits_lazy_list, lazy, 1.6, 0);
    report("core rows", is_core, boost, 7, 3);
    report("every row", is_throughput, best, 2, 0);
    report("rows of 100 cursors or more", has_100_cursors, best, 0, 0.6);
    report("(for comparison) every row", is_throughput, best_but_slots, 2, 0);
    report("(for comparison) 100 or more", has_100_cursors, best_but_slots, 0, 0.6);
    report("churn (500, 0)", is_plain_churn, lazy, 1, 0);
    bench_bar("rank p50 in seek (10,000, 10), against Boost",
              bench_median("latency", rank_row, boost) /
                  bench_median("latency", rank_row, lowmark_contender.name),
              BENCH_AT_LEAST, 1, "x");
    report("catch-up (100,000)", is_large_catch_up, earlier, 2, 0);
    report("every row", is_throughput, earlier, 0, 0.85);
}
