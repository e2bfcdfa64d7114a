#include "timing/shim.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

namespace {

const char *const RATE = "FLOP/s";

/* Google Benchmark takes its flags' defaults from BENCHMARK_ variables. Our laps must not depend on
 * those, so each flag that bears on a lap is set. A release ignores those that it does not know. */
void set_flags_for_laps() {
    static const char *words[] = {"patchkern",
                                  "--benchmark_list_tests=false",
                                  "--benchmark_dry_run=false",
                                  "--benchmark_repetitions=1",
                                  "--benchmark_min_warmup_time=0",
                                  "--benchmark_enable_random_interleaving=false",
                                  "--benchmark_report_aggregates_only=false",
                                  "--benchmark_display_aggregates_only=false",
                                  "--benchmark_perf_counters=",
                                  "--benchmark_format=console",
                                  "--benchmark_color=false",
                                  "--benchmark_time_unit=ns",
                                  "--benchmark_out=",
                                  "--benchmark_out_format=json",
                                  "--v=0",
                                  nullptr};
    int count = sizeof words / sizeof *words - 1;
    benchmark::Initialize(&count, const_cast<char **>(words));
}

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

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
/* Google's CSV reporter takes its columns from the first run, and aborts if a later one has more.
 * A skipped run has no counters, so this gives it the rate's. */
class CsvReporter : public benchmark::CSVReporter {
  public:
    void ReportRuns(const std::vector<Run> &runs) override {
        std::vector<Run> complete = runs;
        for (Run &run : complete)
            run.counters.emplace(RATE, benchmark::Counter());
        CSVReporter::ReportRuns(complete);
    }
};
#pragma GCC diagnostic pop

bool shows_csv, saves_csv;

/* What Google Benchmark will take a flag to be: its last value, or else its variable's. */
std::string flag_value(std::string name, int argc, char **argv) {
    const std::string prefix = "--" + name + "=";
    for (int i = argc - 1; i > 0; i--)
        if (prefix.compare(0, prefix.size(), argv[i], 0, prefix.size()) == 0)
            return argv[i] + prefix.size();
    std::transform(name.begin(), name.end(), name.begin(), ::toupper);
    const char *value = std::getenv(name.c_str());
    return value != nullptr ? value : "";
}

/* Google Benchmark would exit with status 0 after this. */
void reject_flags() {
    benchmark::PrintDefaultHelp();
    (void)std::fputs("patchkern: a --benchmark_ flag or BENCHMARK_ variable has a bad value\n",
                     stderr);
    std::exit(EXIT_FAILURE);
}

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
    state.counters[RATE] = {flops, benchmark::Counter::kIsIterationInvariantRate};
}

} // namespace

lap shim_time(job before, job timed, int64_t runs) {
    static std::once_flag once;
    std::call_once(once, set_flags_for_laps);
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
    shows_csv = flag_value("benchmark_format", *argc, argv) == "csv";
    saves_csv = flag_value("benchmark_out_format", *argc, argv) == "csv" &&
                !flag_value("benchmark_out", *argc, argv).empty();
    bool asks_help = std::find(argv, argv + *argc, std::string("--help")) != argv + *argc;
    benchmark::Initialize(argc, argv, asks_help ? benchmark::PrintDefaultHelp : reject_flags);
}

void shim_register(const char *name, double flops, job (*open)(void *, const char **),
                   void *context) {
    benchmark::RegisterBenchmark(name, open_and_time, flops, open, context)
        ->Unit(benchmark::kMicrosecond)
        ->UseRealTime()
        ->MeasureProcessCPUTime();
}

bool shim_run_registered(void) {
    CsvReporter shown;
    CsvReporter saved;
    return benchmark::RunSpecifiedBenchmarks(shows_csv ? &shown : nullptr,
                                             saves_csv ? &saved : nullptr) > 0;
}
