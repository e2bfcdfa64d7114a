#include "timing/shim.h"

#include <benchmark/benchmark.h>

namespace {

class LapReporter : public benchmark::BenchmarkReporter {
  public:
    explicit LapReporter(lap *total) : total_(total) {
    }
    bool ReportContext(const Context & /*context*/) override {
        return true;
    }
    void ReportRuns(const std::vector<Run> &runs) override {
        *total_ = {runs.front().real_accumulated_time, runs.front().cpu_accumulated_time};
    }

  private:
    lap *total_;
};

void time_job(benchmark::State &state, job before, job timed) {
    if (before.run != nullptr)
        before.run(before.context);
    while (state.KeepRunning())
        timed.run(timed.context);
}

void open_and_time(benchmark::State &state, double flops, job (*open)(void *, const char **),
                   void *context) {
    const char *problem = nullptr;
    job timed = open(context, &problem);
    if (problem != nullptr) {
        state.SkipWithError(problem);
        return;
    }
    timed.run(timed.context);
    time_job(state, job{}, timed);
    state.counters["FLOP/s"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
}

} // namespace

lap shim_time(job before, job timed, int64_t runs) {
    lap total{};
    LapReporter reporter(&total);
    benchmark::RegisterBenchmark("lap", time_job, before, timed)
        ->Iterations(runs)
        ->UseRealTime()
        ->MeasureProcessCPUTime();
    benchmark::RunSpecifiedBenchmarks(&reporter, "lap");
    benchmark::ClearRegisteredBenchmarks();
    return {total.real / static_cast<double>(runs), total.cpu / static_cast<double>(runs)};
}

void shim_take_flags(int *argc, char **argv) {
    benchmark::Initialize(argc, argv);
}

void shim_register(const char *name, double flops, job (*open)(void *, const char **),
                   void *context) {
    benchmark::RegisterBenchmark(name, open_and_time, flops, open, context)
        ->Unit(benchmark::kMicrosecond)
        ->UseRealTime()
        ->MeasureProcessCPUTime();
}

bool shim_run_registered(void) {
    return benchmark::RunSpecifiedBenchmarks() > 0;
}
