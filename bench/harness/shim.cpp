#include "harness/shim.h"

#include <benchmark/benchmark.h>
#include <cmath>
#include <vector>

namespace
{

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
    double nanoseconds = NAN;

    bool ReportContext(const Context &) override
    {
        return true;
    }

    void ReportRuns(const std::vector<Run> &runs) override
    {
        nanoseconds = runs.front().GetAdjustedRealTime();
    }
};

} // namespace

double shim_time(void (*body)(void *state, uint64_t operations), void *state, uint64_t operations)
{
    call = {body, state};
    trial->Iterations(static_cast<benchmark::IterationCount>(operations));
    Collector collector;
    benchmark::RunSpecifiedBenchmarks(&collector, "trial");
    return collector.nanoseconds;
}
