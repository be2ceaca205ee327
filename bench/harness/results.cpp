#include "harness/results.h"

#include <benchmark/benchmark.h>
#include <cmath>
#include <fstream>
#include <vector>

namespace
{

using Run = benchmark::BenchmarkReporter::Run;

std::vector<Run> runs;

/* google-benchmark cannot interleave trials in rounds, so it has one that runs the current call. */
struct Call {
    void (*body)(void *, uint64_t);
    void *state;
} call;

void run_call(benchmark::State &timer)
{
    while (timer.KeepRunningBatch(timer.max_iterations))
        call.body(call.state, static_cast<uint64_t>(timer.max_iterations));
}

benchmark::internal::Benchmark *const trial =
    benchmark::RegisterBenchmark("trial", run_call)->Unit(benchmark::kNanosecond)->UseRealTime();

struct Collector : benchmark::BenchmarkReporter {
    Run run;

    bool ReportContext(const Context &) override
    {
        return true;
    }

    void ReportRuns(const std::vector<Run> &reported) override
    {
        run = reported.front();
    }
};

std::string name_of(const char *table, const char *row, const char *contender)
{
    return std::string(table) + '/' + row + '/' + contender;
}

Run &keep(Run run, const std::string &name, const char *unit, double value)
{
    run.run_name = {};
    run.run_name.function_name = name;
    run.report_label = unit;
    run.counters["value"] = value;
    return runs.emplace_back(run);
}

} // namespace

void bench_table(const char *id, const char *title)
{
    benchmark::AddCustomContext(std::string("table/") + id, title);
}

void bench_record(const char *table, const char *row, const char *contender, const char *unit,
                  double value)
{
    keep(Run(), name_of(table, row, contender), unit, value);
}

double bench_median(const char *table, const char *row, const char *contender)
{
    std::string name = name_of(table, row, contender);
    std::vector<double> samples;
    for (const Run &run : runs)
        if (run.run_name.function_name == name)
            samples.push_back(run.counters.at("value"));
    return bench_percentile(samples.data(), samples.size(), 0.5);
}

void bench_bar(const char *name, double value, bench_bound bound, double limit, const char *unit)
{
    if (!std::isnan(value))
        keep(Run(), std::string("bar/") + name, unit, value)
            .counters[bound == BENCH_AT_LEAST ? "at least" : "at most"] = limit;
}

void results_time(const char *table, const char *row, const char *contender,
                  void (*body)(void *state, uint64_t operations), void *state, uint64_t operations)
{
    call = {body, state};
    trial->Iterations(static_cast<benchmark::IterationCount>(operations));
    Collector collector;
    benchmark::RunSpecifiedBenchmarks(&collector, "trial");
    keep(collector.run, name_of(table, row, contender), "ns", collector.run.GetAdjustedRealTime());
}

void results_describe(const char *key, const char *value)
{
    benchmark::AddCustomContext(key, value);
}

void results_write(const char *path)
{
    std::ofstream file(path);
    benchmark::JSONReporter json;
    json.SetOutputStream(&file);
    json.ReportContext({});
    json.ReportRuns(runs);
    json.Finalize();
    if (!file.flush())
        bench_fail("cannot write %s", path);
}
