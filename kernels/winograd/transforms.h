/* The input and output transforms of Winograd's (Toom-Cook) F(m, r), which makes m outputs of r
 * taps from n = m + r - 1 points. A pass transforms one axis, with channels in the lanes.
 *
 * The points are infinity, (n - 1) / 2 pairs +p and -p, and 0 when n is even. They are stored in
 * the order 0, +p0, -p0, +p1, ..., infinity.
 *
 * The passes are also compiled for integers, with the pairs 1 and 2, and are then exact. A forward
 * pass works on words of two int16, which count as one channel, and an inverse pass on int32. Both
 * wrap. */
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

enum { PK_MAX_EXACT_POINTS = 6, PK_MAX_EXACT_TILE = 4 };

/* An exact transform gives a multiple of the sums, which clears its fractions. The weights take
 * each point's factor, but for what would widen them too much. The inverse pass takes that rest. */
typedef struct pk_exact_factors {
    int multiple;
    int first_pair, infinity; /* The inverse pass multiplies these points by them. */
} pk_exact_factors;

static inline pk_exact_factors pk_exact_factors_of(int count) {
    return count == 6   ? (pk_exact_factors){24, 2, 4}
           : count == 5 ? (pk_exact_factors){12, 1, 2}
                        : (pk_exact_factors){count > 1 ? 2 : 1, 1, 1};
}

/* The coefficients of both transforms. The integer passes read only the count. A polynomial is in
 * x^2, by rising power, and without its leading 1. */
typedef struct pk_points {
    int count;
    float all[PK_MAX_PAIRS];                  /* The product of x^2 - p^2 over all the pairs. */
    float others[PK_MAX_PAIRS][PK_MAX_PAIRS]; /* The same product without pair i. */
    float powers[PK_MAX_TILE][PK_MAX_PAIRS];  /* Entry [j][i] is the jth power of p_i. */
    float gains[PK_MAX_POINTS]; /* Each point's largest weight in an output's error, squared. */
} pk_points;

typedef struct pk_pass_loop {
    int64_t count;
    int64_t from, to, residual;
} pk_pass_loop;

/* Transforms outer x inner lines of cells, with at least one turn of `inner`. Scratch is read and
 * written in whole vectors, and a caller's tensor only within `channels`. An inverse pass may work
 * in place. */
typedef struct pk_pass {
    const pk_points *points;
    const float *from;
    float *to;
    int64_t channels;
    pk_pass_loop outer, inner;
    pk_pass_loop cells; /* This runs along a line, and its count is m. */
    pk_range live;      /* The cells that lie inside the tensor, in the first outer turn. */
    bool moves;         /* Each outer turn is the next Winograd tile, so `live` moves back by m. */

    /* If this is set, a forward pass writes an energy for each channel and outer turn, with
     * `energy_step` floats between turns. An energy is PK_LEAST_ENERGY plus the sum of each point's
     * square times its own gain and its line's. */
    float *energies;
    int64_t energy_step;
    const float *line_gains;
    int64_t long_channels; /* Later channels have a tap fewer, so their energy omits infinity. */

    /* An integer forward pass may read the tensor's bytes, and `from` then steps in bytes. Each
     * becomes (byte ^ flip) - zero. With `is_odd`, the last word has only its first byte. */
    bool widens, is_odd;
    uint8_t flip, zero;

    /* An inverse pass that finishes applies the epilogue, but no activation other than a clamp. */
    bool finishes;
    pk_epilogue epilogue;
    uint32_t silent; /* Bit j says that the sum of output j is known to be 0. */
    /* Integer sums are first divided, as (int32)(sum * reciprocal) >> shift. */
    uint32_t reciprocal;
    int shift;
} pk_pass;

typedef struct pk_winograd_kernels {
    void (*forward)(const pk_pass *pass); /* B^T d. Cells that are not live count as 0. */
    void (*inverse)(const pk_pass *pass); /* A^T y. If it finishes, only live cells are stored. */
} pk_winograd_kernels;

#endif
