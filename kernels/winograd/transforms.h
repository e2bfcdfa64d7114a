/* The fast algorithms' transforms, one axis per pass, with vectors of channels.
 *
 * A transform of n points evaluates at infinity, at (n - 1) / 2 pairs +p and -p, and at 0 when n is
 * even. Its outputs are in the order 0, +p0, -p0, +p1, ..., infinity. */
#ifndef PK_KERNELS_WINOGRAD_TRANSFORMS_H
#define PK_KERNELS_WINOGRAD_TRANSFORMS_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/shared/epilogue.h"
#include "patchkern/window.h"

#define PK_MAX_POINTS 12
#define PK_MAX_PAIRS 5
#define PK_MAX_TILE 8

/* Smaller squares may vanish, so an energy never claims to be less. */
#define PK_LEAST_ENERGY 0x1p-100F

/* Whether there is a transform of that many points. Eleven would add little but code. */
static inline bool pk_has_points(int count) {
    return count == 1 || (count > 2 && count <= PK_MAX_POINTS && count != 11);
}

/* Polynomials are in x^2, by rising power, without their leading 1. */
typedef struct pk_points {
    int count;
    float all[PK_MAX_PAIRS];                  /* the product of x^2 - p^2 over the pairs */
    float others[PK_MAX_PAIRS][PK_MAX_PAIRS]; /* the same without one pair */
    float powers[PK_MAX_TILE][PK_MAX_PAIRS];  /* of each p */
    float gains[PK_MAX_POINTS]; /* the square of each point's largest weight in an output's error */
} pk_points;

typedef struct pk_pass_loop {
    int64_t count;
    int64_t from, to, residual;
} pk_pass_loop;

/* Transforms outer x inner lines of cells, at least one. The scratch's side of a pass, unlike a
 * tensor's, is touched in whole vectors. An inverse pass may work in place. */
typedef struct pk_pass {
    const pk_points *points;
    const float *from;
    float *to;
    int64_t channels;
    pk_pass_loop outer, inner;
    pk_pass_loop cells; /* along a line; the count is the tile's outputs */
    pk_range live;      /* cells of the first outer turn; they move back by a tile each turn */
    bool moves;

    /* Forward: when set, each outer turn gives its channels' energies, `energy_step` floats on from
     * the last turn's. An energy is PK_LEAST_ENERGY plus the square of every point, times the
     * point's gain and its line's. */
    float *energies;
    int64_t energy_step;
    const float *line_gains;
    int64_t long_channels; /* the others have a tap fewer, and no use for the point at infinity */

    bool finishes; /* inverse: `to` is the output, and gets the epilogue */
    pk_epilogue epilogue;
    uint32_t silent; /* a bit per cell whose sum is known to be 0 */
} pk_pass;

typedef struct pk_winograd_kernels {
    void (*forward)(const pk_pass *pass); /* cells that are not live count as 0 */
    void (*inverse)(const pk_pass *pass); /* and here they are not stored */
} pk_winograd_kernels;

#endif
