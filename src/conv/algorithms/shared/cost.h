/* What several algorithms count in the same way. src/machine/prices/conv.def has the prices. */
#ifndef PK_CONV_ALGORITHMS_SHARED_COST_H
#define PK_CONV_ALGORITHMS_SHARED_COST_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/algorithm.h"

/* The least time in which that many bytes of weights come from memory. */
static inline double pk_cold_cycles(const pk_machine *machine, double bytes) {
    return pk_price(machine, PK_COLD_FETCH, bytes / PK_CACHE_LINE);
}

/* Counts the time for which `cycles` of arithmetic wait for weights from memory, as they do in a
 * large network. If the request does not say that the weights are cold, only those larger than L2
 * count, and at a lower price. */
void pk_count_cold(pk_work *work, const pk_request *request, double bytes, double cycles);

/* The cycles that a cut between rows duplicates, for weights of that size. */
double pk_row_cut(const pk_machine *machine, const pk_request *request, double bytes,
                  double cycles);

/* Whether the micro-kernel should take two steps of the depth in each vector, on a panel this
 * wide. That also needs input channels of stride 1. */
static inline bool pk_pairs_steps(const pk_problem *problem, int64_t width) {
    const pk_kernels *kernels = problem->kernels;
    return width <= PK_TILE_MAX_HALVES * kernels->lanes / 2 && problem->filter->inputs % 2 == 0 &&
           kernels->tile->max_paired_rows[1] > 0;
}

/* The width of a group's last panel, which alone may be narrow. */
static inline int64_t pk_last_width(const pk_filter *filter) {
    return filter->outputs - (filter->panels_per_bundle - 1) * filter->panel_width;
}

/* Calls of the GEMM micro-kernel, each on `rows` pixels, over `depth` steps in `runs` runs. */
typedef struct pk_tile_calls {
    double count;
    int64_t rows;
    double depth, runs;
} pk_tile_calls;

/* Adds the steps of a filter's excess, each of which is a run. */
static inline pk_tile_calls pk_with_excess(const pk_filter *filter, pk_tile_calls calls) {
    double steps = calls.depth * (double)filter->most_excess / (double)pk_filter_depth(filter);
    return (pk_tile_calls){calls.count, calls.rows, calls.depth + steps, calls.runs + steps};
}

/* Counts such calls, with `width` floats across. */
void pk_count_tiles(pk_work *work, const pk_kernels *kernels, pk_tile_calls calls, int64_t width,
                    bool paired);

/* Counts such calls for each of a group's panels. */
void pk_count_group(pk_work *work, const pk_problem *problem, pk_tile_calls calls, bool may_pair);

/* A summary of an axis's regions: its longest one, and then all the others together. */
typedef struct pk_axis_zones {
    struct pk_regions {
        double count, outputs, taps; /* the live taps are summed over the outputs */
    } kinds[2];
} pk_axis_zones;

pk_axis_zones pk_axis_zones_of(const pk_axis *axis);

/* The bytes of the packed weights whose taps are live for some output. */
double pk_used_weight_bytes(const pk_problem *problem);

/* The mean number of live taps of an axis's outputs. */
double pk_mean_live_taps(const pk_axis *axis);

/* Input cells that the outputs read, per channel. */
double pk_input_pixels(const pk_problem *problem);

/* The bytes of the input cells that are read and of the outputs, in float32. */
double pk_activation_bytes(const pk_problem *problem);

/* Whether the input and the output are likely to be in memory, where prefetching them pays. From L3
 * it costs more than it gains. */
bool pk_outgrows_caches(const pk_problem *problem);

#endif
