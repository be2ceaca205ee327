/* The cursor set's tables and bars. docs/performance.md explains them. */
#include "harness/bench.h"
#include "set/trials.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#define MAX_ROWS 128
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The lazy list's bar takes this many rows from the top of the core table. */
#define SMALL_CORE_ROWS 8

/* Past this, a contender that visits every cursor for each operation would take minutes. */
#define MOST_CURSORS_TO_SCAN 10000

/* Operations in a trial: about as many as the row's slowest contender does in half a second. */
enum {
    FEW = 40000,
    SOME = 400000,
    MANY = 1000000,
    THREADED = 2000000, /* enough that each of 10 threads is preempted in mid-call */
    QUICK_DIVISOR = 40
};

typedef struct row {
    const char *table, *name;
    workload load;
} row;

static row rows[MAX_ROWS];
static size_t row_count;

static const workload core[] = {
    {SEEK, 100, 1, .operations = MANY},
    {SEEK, 100, 10, .operations = MANY},
    {SEEK, 100, 100, .operations = MANY},
    {SEEK, 500, 100, .operations = MANY},
    {SEEK, 500, 0, .operations = MANY},
    {SEEK, 500, 10, .threads = 10, .shared = true, .operations = THREADED},
    {COHORT, 100, .operations = SOME},
    {COHORT, 500, .operations = SOME},
    {SEEK, 10000, 1, .operations = SOME},
    {SEEK, 10000, 100, .operations = SOME},
    {SEEK, 100000, 1, .operations = SOME},
    {TAILING, 500, .operations = SOME},
    {TAILING, 10000, .operations = FEW},
    {JUMP, 500, .operations = SOME},
    {JUMP, 10000, .operations = FEW},
};

static const workload membership[] = {
    {CHURN, 500, 0, .operations = SOME},
    {CHURN, 500, 10, .operations = SOME},
    {TAIL_SEEK, 100, .operations = SOME},
    {TAIL_SEEK, 500, .operations = SOME},
    {SLOWEST, 500, .operations = SOME},
    {SNAPSHOTS, 100, 100, .operations = SOME},
    {SNAPSHOTS, 10000, 100, .operations = SOME},
    {SNAPSHOTS, 100, 100, .threads = 2, .operations = SOME},
    {SNAPSHOTS, 100, 100, .threads = 10, .operations = SOME},
    {SEEK, 500, 0, .waiter = true, .operations = SOME},
};

static const workload in_each_shape[] = {
    {SEEK, 500, 10, .operations = SOME}, {SEEK, 10000, 1, .operations = SOME},
    {COHORT, 500, .operations = SOME},   {TAILING, 500, .operations = SOME},
    {JUMP, 500, .operations = SOME},     {JUMP, 10000, .operations = FEW},
};

static const workload sizes[] = {
    {SEEK, 2, 10, .operations = SOME},      {SEEK, 10, 10, .operations = SOME},
    {SEEK, 1000, 10, .operations = SOME},   {SEEK, 10000, 10, .operations = SOME},
    {SEEK, 100000, 10, .operations = SOME}, {SEEK, 1000000, 10, .operations = SOME},
    {TAILING, 2, .operations = SOME},       {TAILING, 10, .operations = SOME},
    {TAILING, 100000, .operations = SOME},  {TAILING, 1000000, .operations = MANY},
    {JUMP, 100000, .operations = SOME},     {JUMP, 1000000, .operations = SOME},
};

static const workload threads[] = {
    {SEEK, 500, 0, .operations = THREADED},
    {SEEK, 500, 0, .threads = 2, .operations = THREADED},
    {SEEK, 500, 0, .threads = 10, .operations = THREADED},
    {SEEK, 500, 0, .threads = 2, .shared = true, .operations = THREADED},
    {SEEK, 500, 10, .operations = THREADED},
    {SEEK, 500, 10, .threads = 2, .operations = THREADED},
    {SEEK, 500, 10, .threads = 10, .operations = THREADED},
    {SEEK, 500, 10, .threads = 2, .shared = true, .operations = THREADED},
};

static const workload latencies[] = {
    {SEEK, 10000, 10, .operations = SOME / 4},
    {SEEK, 500, 10, .threads = 2, .operations = SOME / 4},
};

static const row *new_row(const char *table, workload load)
{
    if (row_count == MAX_ROWS)
        bench_fail("more than %d rows", MAX_ROWS);
    load.threads = load.threads ? load.threads : 1;
    load.operations /= bench_quick() ? QUICK_DIVISOR : 1;
    rows[row_count] = (row){table, workload_name(&load), load};
    return &rows[row_count++];
}

static bool can_run(const contender *calls, const workload *load)
{
    bool scans = (calls == &lazy_contender || calls == &slots_contender) &&
                 (load->pattern == TAILING || load->pattern == JUMP);
    return (calls->rank || !workload_needs_ranked(load)) && (calls->wait || !load->waiter) &&
           (!scans || load->cursors <= MOST_CURSORS_TO_SCAN);
}

static void add_rows(const char *table, const workload *loads, size_t count, shape positions,
                     void (*add_trial)(const char *, const char *, const workload *,
                                       const contender *))
{
    static const contender *const contenders[] = {&lowmark_contender, &boost_contender,
                                                  &lazy_contender,    &heap_contender,
                                                  &slots_contender,   NULL};
    for (size_t i = 0; i < count; i++) {
        workload load = loads[i];
        load.shape = positions;
        const row *added = new_row(table, load);
        for (size_t c = 0; contenders[c]; c++)
            if (can_run(contenders[c], &added->load))
                add_trial(table, added->name, &added->load, contenders[c]);
    }
}

static void add_tables(void)
{
    bench_table("core", "Core workloads");
    add_rows("core", core, COUNT(core), ONE_SEGMENT, add_throughput_trial);
    bench_table("more", "Churn, snapshots and waiting");
    add_rows("more", membership, COUNT(membership), ONE_SEGMENT, add_throughput_trial);
    bench_table("shapes", "Other shapes of positions");
    for (shape positions = SEGMENTS; positions <= TIES; positions++)
        add_rows("shapes", in_each_shape, COUNT(in_each_shape), positions, add_throughput_trial);
    bench_table("sizes", "Other sizes");
    add_rows("sizes", sizes, COUNT(sizes), ONE_SEGMENT, add_throughput_trial);
    bench_table("threads", "Threads");
    add_rows("threads", threads, COUNT(threads), ONE_SEGMENT, add_throughput_trial);
    bench_table("latency", "Latency of single calls");
    add_rows("latency", latencies, COUNT(latencies), ONE_SEGMENT, add_latency_trial);
    add_floor_trials();
    add_memory_trial();

    bench_table("loop", "The benchmark's own share of each figure");
    const row *loop = new_row("loop", (workload){SEEK, 500, 10, .operations = SOME});
    add_throughput_trial("loop", loop->name, &loop->load, &nothing_contender);
    add_latency_trial("loop", loop->name, &loop->load, &nothing_contender);

    if (bench_faulty())
        add_throughput_trial(rows[0].table, rows[0].name, &rows[0].load, &faulty_contender);
}

typedef struct speedups {
    double log_sum, least;
    size_t count;
} speedups;

/* Over the rows that `counts` picks. A row that did not run makes the whole NaN. */
static speedups compare(const contender *baseline, bool (*counts)(const row *each))
{
    speedups all = {.least = INFINITY};
    for (const row *each = rows; each < rows + row_count; each++) {
        if (!counts(each))
            continue;
        double speedup = bench_median(each->table, each->name, baseline->name) /
                         bench_median(each->table, each->name, lowmark_contender.name);
        all.log_sum += log(speedup);
        all.least = isnan(all.log_sum) ? NAN : fmin(all.least, speedup);
        all.count++;
    }
    return all;
}

static double geometric_mean(speedups all)
{
    return exp(all.log_sum / (double)all.count);
}

static bool is_core(const row *each)
{
    return strcmp(each->table, "core") == 0;
}

static bool is_shape(const row *each)
{
    return each->load.shape != ONE_SEGMENT;
}

static bool suits_lazy_list(const row *each)
{
    return each < rows + SMALL_CORE_ROWS || each->load.pattern == CHURN ||
           each->load.pattern == TAIL_SEEK;
}

static double cost(const char *table, const char *name)
{
    for (const row *each = rows; each < rows + row_count; each++)
        if (strcmp(each->table, table) == 0 && strcmp(each->name, name) == 0)
            return bench_median(table, name, lowmark_contender.name);
    bench_fail("a bar needs the row \"%s\", which is not in %s", name, table);
}

static void report_bars(void)
{
    speedups in_core = compare(&boost_contender, is_core);
    speedups in_shapes = compare(&boost_contender, is_shape);
    bench_bar("Speed against Boost, core workloads: geometric mean", geometric_mean(in_core),
              BENCH_AT_LEAST, 5, "x");
    bench_bar("Speed against Boost, core workloads: worst row", in_core.least, BENCH_AT_LEAST, 2,
              "x");
    bench_bar("Speed against Boost, other shapes: geometric mean", geometric_mean(in_shapes),
              BENCH_AT_LEAST, 3, "x");
    bench_bar("Speed against Boost, other shapes: worst row", in_shapes.least, BENCH_AT_LEAST, 1.5,
              "x");
    bench_bar("Speed against the lazy list, first 8 rows, churn, tail-seek: geometric mean",
              geometric_mean(compare(&lazy_contender, suits_lazy_list)), BENCH_AT_LEAST, 2, "x");
    report_floor_bars();

    bench_bar("Speed of 2 threads advancing their own cursors, against 1",
              cost("threads", "seek (500, 0)") / cost("threads", "seek (500, 0), 2 threads, own"),
              BENCH_AT_LEAST, 1.7, "x");
    bench_bar("Cost of seek (500, 10) with 10 threads, against 2: shared cursors",
              cost("core", "seek (500, 10), 10 threads, shared") /
                  cost("threads", "seek (500, 10), 2 threads, shared"),
              BENCH_AT_MOST, 1.5, "x");
    bench_bar("Cost of seek (500, 10) with 10 threads, against 2: own cursors",
              cost("threads", "seek (500, 10), 10 threads, own") /
                  cost("threads", "seek (500, 10), 2 threads, own"),
              BENCH_AT_MOST, 1.5, "x");

    const struct {
        const char *name;
        double large, small;
    } growth[] = {
        {"seek (n, 1)", cost("core", "seek (100,000, 1)"), cost("core", "seek (10,000, 1)")},
        {"seek (n, 10)", cost("sizes", "seek (100,000, 10)"), cost("sizes", "seek (10,000, 10)")},
        {"tailing", cost("sizes", "tailing (100,000)"), cost("core", "tailing (10,000)")},
        {"jump", cost("sizes", "jump (100,000)"), cost("core", "jump (10,000)")}};
    for (size_t i = 0; i < COUNT(growth); i++)
        bench_bar(bench_text("Cost with 100,000 cursors, against 10,000: %s", growth[i].name),
                  growth[i].large / growth[i].small, BENCH_AT_MOST, 3, "x");
    report_memory_bars();
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* glibc's mutexes skip their atomic operations until a process has had a second thread. */
static void become_multithreaded(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0)
        bench_fail("cannot start a thread");
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    bench_start(argc, argv);
    become_multithreaded();
    add_tables();
    bench_run();
    script_for(NULL);
    report_bars();
    return bench_finish();
}
