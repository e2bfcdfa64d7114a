/* The fast algorithms' transforms, one axis per pass, with vectors of channels.
 *
 * A transform of n points evaluates at infinity, at (n - 1) / 2 pairs +p and -p, and at 0 when n is
 * even. Its outputs are in the order 0, +p0, -p0, +p1, ..., infinity. */
#ifndef PK_KERNELS_WINOGRAD_H
#define PK_KERNELS_WINOGRAD_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/epilogue.h"
#include "patchkern/window.h"

#define PK_MAX_POINTS 12
#define PK_MAX_PAIRS 5
#define PK_MAX_TILE 8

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

    int32_t *largest; /* forward: when set, a vector of magnitudes to raise to those read */

    bool finishes; /* inverse: `to` is the output, and gets the epilogue */
    pk_epilogue epilogue;
    uint32_t silent; /* a bit per cell whose sum is known to be 0 */
} pk_pass;

typedef struct pk_winograd_kernels {
    void (*forward)(const pk_pass *pass); /* cells that are not live count as 0 */
    void (*inverse)(const pk_pass *pass); /* and here they are not stored */

    /* The largest magnitude, as bits, which order as the floats do with NaN highest. */
    int32_t (*magnitude)(const float *x, int64_t count);

    /* Whether each of some pixels has a channel whose magnitude is at least that. */
    bool (*all_reach)(const float *x, int64_t pixels, int64_t step, int64_t channels,
                      int32_t magnitude);
} pk_winograd_kernels;

#endif
