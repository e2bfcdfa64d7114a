/* Google Benchmark, for C. */
#ifndef BENCH_SHIM_H
#define BENCH_SHIM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    void (*run)(void *context);
    void *context;
} job;

/* Seconds per run: on the wall, and on the CPU summed over the process's threads. */
typedef struct {
    double real, cpu;
} lap;

/* Runs `before`, if it has a function, and then times `runs` runs of `timed` as one. No flag or
 * variable of Google Benchmark's affects it, so it does not go with the functions below. */
lap shim_time(job before, job timed, int64_t runs);

/* Takes the --benchmark_ flags out of the arguments. */
void shim_take_flags(int *argc, char **argv);

/* Adds a benchmark for shim_run_registered. `open` gives its job, or else sets `problem`. */
void shim_register(const char *name, double flops, job (*open)(void *context, const char **problem),
                   void *context);

/* Runs and reports as the flags say. Returns whether any benchmark matched them. */
bool shim_run_registered(void);

#ifdef __cplusplus
}
#endif
#endif
