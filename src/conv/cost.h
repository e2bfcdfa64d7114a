/* The cost model's common terms, in cycles of a core that starts two vector FMAs and two loads per
 * cycle. */
#ifndef PK_CONV_COST_H
#define PK_CONV_COST_H

#include "patchkern/cpu.h"
#include "src/conv/algorithm.h"

static inline double pk_larger(double a, double b) {
    return a > b ? a : b;
}

static inline int64_t pk_l1_floats(void) {
    return (int64_t)(pk_cpu()->l1_bytes / sizeof(float));
}

/* Capped, so that scratch stays small on a CPU with a huge L2. */
static inline int64_t pk_l2_floats(void) {
    return pk_clamp((int64_t)pk_cpu()->l2_bytes, 128 << 10, 2 << 20) / (int64_t)sizeof(float);
}

/* Reading `floats` once, in order, from wherever a working set of `footprint` floats lives. */
double pk_stream_cycles(double floats, double footprint);

/* Work and prefetched traffic that run side by side. */
double pk_overlapped(double work, double traffic);

/* The broadcast kernel on `rows` x `width`, over `depth` steps in `runs` runs. */
double pk_tile_cycles(const pk_kernels *kernels, int64_t rows, int64_t width, double depth,
                      double runs);

/* The same, over all the panels of one group. */
double pk_group_cycles(const pk_problem *problem, int64_t rows, double depth, double runs);

/* The mean number of live taps of an axis's outputs. */
double pk_mean_live_taps(const pk_axis *axis);

/* Input cells that the outputs read, per channel. */
double pk_input_pixels(const pk_problem *problem);

/* A block of the output with all its channels and about `pixels` pixels, whole rows first. */
void pk_block_of_rows(const pk_problem *problem, int64_t pixels, int64_t *block);

#endif
