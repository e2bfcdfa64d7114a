/* How Winograd sees an axis. Outputs a dilation apart form a lattice, which is cut into
 * tiles. The kernel is cut into segments, by stride phase and then by length; each is a short,
 * dense filter, and their products are summed like extra input channels. An axis with no transform
 * has tiles of one output and segments of one tap.
 *
 * Every problem is lifted to four axes by leading ones of size 1. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_TILING_H
#define PK_CONV_ALGORITHMS_WINOGRAD_TILING_H

#include "src/conv/algorithms/algorithm.h"

enum { PK_W, PK_Z, PK_Y, PK_X };
enum { PK_MOST_JOINED = 4 };

typedef struct pk_tiling {
    pk_axis axis; /* without the taps that no output uses */
    int64_t first_tap;
    int points, taps, tile;
    int64_t lattices;
    int64_t cell_step; /* in the input, between the cells of a transform */
    int64_t phases, pieces;
} pk_tiling;

/* A segment's tap i is the axis's tap first + i * phases. It has as many taps as the transform,
 * or else is short, and has one fewer. */
typedef struct pk_segment {
    int64_t first, taps;
} pk_segment;

/* A transformed axis has stride 1 or dilation 1. */
static inline pk_tiling pk_tiling_of(const pk_axis *axis, pk_range live, int points, int taps) {
    pk_tiling tiling = {*axis, live.begin, points, taps, points - taps + 1, 1, axis->stride, 1, 1};
    tiling.axis.kernel = pk_range_size(live);
    tiling.axis.pad_before -= live.begin * axis->dilation;
    if (points > 1) {
        tiling.lattices = axis->dilation;
        tiling.cell_step *= axis->dilation;
        tiling.phases = axis->stride;
    }
    tiling.pieces = pk_ceil_div(pk_ceil_div(tiling.axis.kernel, tiling.phases), taps);
    return tiling;
}

static inline void pk_tilings_of(const pk_problem *problem, const pk_winograd_setup *setup,
                                 pk_tiling *tilings) {
    for (int a = 0, given = problem->rank - PK_MAX_SPATIAL; a < PK_MAX_SPATIAL; a++, given++)
        tilings[a] = pk_tiling_of(given < 0 ? &PK_UNIT_AXIS : &problem->axes[given],
                                  setup->axes[a].live, setup->axes[a].points, setup->axes[a].taps);
}

static inline int64_t pk_segments(const pk_tiling *tiling) {
    return tiling->phases * tiling->pieces;
}

/* Each phase is cut into `pieces` segments, which share its taps evenly, the longer ones
 * first. */
static inline pk_segment pk_segment_at(const pk_tiling *tiling, int64_t index) {
    int64_t phase = tiling->pieces > 1 ? index / tiling->pieces : index;
    int64_t piece = index - phase * tiling->pieces;
    int64_t taps = pk_ceil_div(tiling->axis.kernel - phase, tiling->phases);
    int64_t shorter = pk_floor_div(taps, tiling->pieces);
    int64_t longer = taps - shorter * tiling->pieces;
    return (pk_segment){phase + (piece * shorter + pk_min(piece, longer)) * tiling->phases,
                        shorter + (piece < longer)};
}

/* The products that a tile takes on this axis. A short segment needs none at the point at
 * infinity, where its transformed weight is 0. */
static inline int64_t pk_tiling_products(const pk_tiling *tiling) {
    return tiling->axis.kernel + pk_segments(tiling) * (tiling->tile - 1);
}

/* The last axis's phases are neighbours in a dense row, so with few channels one vector holds them
 * all. Returns how many segments go together. */
static inline int64_t pk_joined_phases(const pk_problem *problem, int64_t phases, int64_t pieces) {
    const pk_filter *filter = problem->filter;
    bool fit = phases <= PK_MOST_JOINED && phases * filter->inputs <= problem->kernels->lanes;
    return fit && pieces == 1 && filter->groups == 1 ? phases : 1;
}

/* How many outputs a lattice has from `output` on. */
static inline int64_t pk_outputs_left(const pk_tiling *tiling, int64_t output) {
    return pk_ceil_div(tiling->axis.output - output, tiling->lattices);
}

#endif
