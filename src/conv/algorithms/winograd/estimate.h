/* Counting Winograd's work, and choosing its blocking by those counts. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_ESTIMATE_H
#define PK_CONV_ALGORITHMS_WINOGRAD_ESTIMATE_H

#include "src/conv/algorithms/algorithm.h"

/* Below this density, the guard doubts most tiles of a narrow layer. */
#define PK_SPARSE_DENSITY 0.2F

/* What a transform F(m, r) makes of one axis. For several axes, their counts multiply. */
typedef struct pk_tile_counts {
    double tiles;
    double tile;               /* outputs in a tile: m */
    double points;             /* m + r - 1 */
    double segments, products; /* the kernel's segments, and a tile's products over all of them */
    double growth;             /* how much the transform magnifies the rounding error */
    double mixes;              /* terms that the transform of the weights sums, for each point */
    double taps;               /* r */
    double forward, back;      /* terms that each transform sums, for each point */
    /* On the last axis alone: the points, the tiles in a line, and the segments that are
     * transformed in one vector. */
    double row_points, line, joined;
} pk_tile_counts;

/* The problem's rates, which no choice of transform changes. */
typedef struct pk_tile_rates {
    const pk_problem *problem;
    const pk_request *request;
    double step;   /* one tile's time for one step of the depth, in multiply-adds */
    double direct; /* the cycles of a direct algorithm that ran at that rate */
    double rows;   /* of a full register tile */
} pk_tile_rates;

pk_tile_rates pk_tile_rates_of(const pk_problem *problem, const pk_request *request);

/* Takes a choice whose setup has its bundle and chunk. If some blocking costs less than `bound`,
 * this sets the best, counts its work in place of what `work` held, and returns true. */
bool pk_estimate(const pk_tile_rates *rates, const pk_tile_counts *counts, double bound,
                 pk_choice *choice, pk_work *work);

/* error.c: the rounding error of Winograd's algorithm, and how its sums are cut to keep that in
 * bounds. */

/* Sets the setup's chunk, chain and risk, for a transform with those counts. Returns false if
 * nothing keeps the error in bounds. Short chains are slow, so they are tried only where the caller
 * forced the algorithm. A forced tile need only be in bounds on independent input channels. */
bool pk_bound_error(const pk_filter *filter, const pk_tile_counts *counts,
                    const pk_request *request, pk_winograd_setup *setup);

/* The same for unstored weights, whose chunk is set already. */
bool pk_bound_unstored_error(const pk_filter *filter, const pk_tile_counts *counts,
                             pk_winograd_setup *setup);

#endif
