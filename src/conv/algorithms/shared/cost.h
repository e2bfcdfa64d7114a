/* The cost model's common terms, in cycles of a core that starts two vector FMAs and two loads per
 * cycle. */
#ifndef PK_CONV_ALGORITHMS_SHARED_COST_H
#define PK_CONV_ALGORITHMS_SHARED_COST_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/machine/machine.h"

static inline int64_t pk_l1_floats(void) {
    return (int64_t)(pk_cpu()->l1_bytes / sizeof(float));
}

/* Capped, so that scratch stays small on a CPU with a huge L2. */
static inline int64_t pk_l2_floats(void) {
    return pk_clamp((int64_t)pk_cpu()->l2_bytes, 128 << 10, 2 << 20) / (int64_t)sizeof(float);
}

/* Reading `floats` once, in order, from wherever a working set of `footprint` floats lives. */
double pk_stream_cycles(double floats, double footprint);

/* The least time in which weights come from memory. */
double pk_cold_cycles(double weights);

/* How long `work` would wait for weights that come from memory, as they do in a large network.
 * Unless the request says that they do, only a share of it: a hedge against a layer that runs
 * alone. */
double pk_cold_penalty(const pk_request *request, double weights, double work);

/* What a cut between rows repeats. */
double pk_row_cut(const pk_request *request, double weights, double work);

/* Whether the tile kernel should pair its steps on a panel this wide, where the input's channels
 * have stride 1. */
static inline bool pk_pairs_steps(const pk_problem *problem, int64_t width) {
    const pk_kernels *kernels = problem->kernels;
    return width <= PK_TILE_MAX_HALVES * kernels->lanes / 2 && problem->filter->inputs % 2 == 0 &&
           kernels->tile->max_paired_rows[1] > 0;
}

/* The width of a group's last panel, which alone may be narrow. */
static inline int64_t pk_last_width(const pk_filter *filter) {
    return filter->outputs - (filter->panels_per_bundle - 1) * filter->panel_width;
}

/* The broadcast kernel on `rows` x `width`, over `depth` steps in `runs` runs. */
double pk_tile_cycles(const pk_kernels *kernels, int64_t rows, int64_t width, bool paired,
                      double depth, double runs);

/* The same, over all the panels of one group. */
double pk_group_cycles(const pk_problem *problem, int64_t rows, bool may_pair, double depth,
                       double runs);

/* An axis's longest region, and all its others together. */
typedef struct pk_axis_zones {
    struct pk_regions {
        double count, outputs, taps; /* live ones, summed over the outputs */
    } kinds[2];
} pk_axis_zones;

pk_axis_zones pk_axis_zones_of(const pk_axis *axis);

/* The mean number of live taps of an axis's outputs. */
double pk_mean_live_taps(const pk_axis *axis);

/* Input cells that the outputs read, per channel. */
double pk_input_pixels(const pk_problem *problem);

/* Whether the input and the output are likely to be in memory, where prefetching them pays. From L3
 * it costs more than it gains. */
bool pk_outgrows_caches(const pk_problem *problem);

/* A block of the output with all its channels and about `pixels` pixels, whole rows first. */
void pk_block_of_rows(const pk_problem *problem, int64_t pixels, int64_t *block);

#endif
