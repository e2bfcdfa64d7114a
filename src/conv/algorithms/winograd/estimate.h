/* The fast algorithms' cost model. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_ESTIMATE_H
#define PK_CONV_ALGORITHMS_WINOGRAD_ESTIMATE_H

#include "src/conv/algorithms/algorithm.h"

/* What a transform makes of one axis, or several of the product of theirs. */
typedef struct pk_tile_counts {
    double tiles, tile; /* and outputs in one */
    double points, segments, products;
    double growth;        /* of the rounding error */
    double forward, back; /* cycles per point and vector */
    double row_points, strip,
        joined; /* of the last axis; tiles in a strip; segments that go together */
} pk_tile_counts;

/* The problem's rates, which no choice of transform changes. */
typedef struct pk_tile_rates {
    const pk_problem *problem;
    const pk_request *request;
    double step;   /* cycles per tile and step of the depth, in full register tiles */
    double direct; /* cycles of the live taps at that rate */
    double rows;   /* of a full register tile */
} pk_tile_rates;

pk_tile_rates pk_tile_rates_of(const pk_problem *problem, const pk_request *request);

/* Takes a choice whose setup has its bundle and chunk. If some blocking costs less than `bound`,
 * sets the best, with the choice's costs, and returns true. */
bool pk_estimate(const pk_tile_rates *rates, const pk_tile_counts *counts, double bound,
                 pk_choice *choice);

#endif
