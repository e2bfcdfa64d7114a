/* For few output channels and many taps, such as a transposed layer that makes an image from a
 * small map. One matrix product gives each input pixel's share of every output in its reach, with
 * the taps across the vectors. Those products are then added to the outputs, pixel by pixel.
 *
 * A group's matrix has a row for each input channel. Its columns are the taps, from the last to the
 * first, times the output channels: that is the order of the outputs that they go to. It lies in
 * panels, which are as wide as the micro-kernel's tile. */
#ifndef PK_CONV_ALGORITHMS_SCATTER_SCATTER_H
#define PK_CONV_ALGORITHMS_SCATTER_SCATTER_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/algorithm.h"

enum { PK_SCATTER_MOST_PIXELS = 96, PK_SCATTER_MOST_RANK = 3 };

typedef struct pk_matrix_shape {
    int64_t columns;
    int64_t panel_width;
    int64_t pitch; /* the columns, in whole panels */
} pk_matrix_shape;

static inline pk_matrix_shape pk_matrix_shape_of(const pk_problem *problem) {
    int64_t lanes = problem->kernels->lanes;
    int64_t columns = problem->filter->taps * problem->filter->outputs;
    int64_t width =
        lanes * pk_even_piece(pk_ceil_div(columns, lanes), problem->kernels->tile->max_vectors);
    return (pk_matrix_shape){columns, width, pk_round_up(columns, width)};
}

/* The floats from one pixel's products to the next one's. */
static inline int64_t pk_products_pitch(const pk_problem *problem) {
    return pk_pitch(pk_matrix_shape_of(problem).pitch, sizeof(float));
}

#endif
