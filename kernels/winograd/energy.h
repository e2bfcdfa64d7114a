/* Weighted sums of squares over the input channels, for Winograd's guard. Each sum takes the
 * channels in the same order, so that larger operands never give a smaller result. */
#ifndef PK_KERNELS_WINOGRAD_ENERGY_H
#define PK_KERNELS_WINOGRAD_ENERGY_H

#include <stdint.h>

#include "patchkern/window.h"

#define PK_MAX_ENERGY_WIDTH 64

/* A weight for each input channel and each of `width` output channels; none is negative. Rows are
 * `pitch` floats apart and padded with zeros. The pitch is a power of two, at least a vector. */
typedef struct pk_energy_table {
    const float *weights;
    const float *gains; /* one more such row */
    int64_t inputs, width, pitch;
} pk_energy_table;

/* Windows along one axis. Each has `count` pixels, `step` floats apart, of which the first is at
 * from + offset. The maxima of window i lie at to + i * pitch, in whole vectors. */
typedef struct pk_maxima_job {
    const float *from;
    int64_t channels, step;
    const struct pk_window_cells { int64_t offset, count; } * windows;
    int64_t window_count; /* at most 32 */
    float *to;
    int64_t pitch;
} pk_maxima_job;

typedef struct pk_energy_kernels {
    int max_width;

    /* sums[k] = factor * gains[k] * (the sum over c of weights[c][k] * energies[c]), for a pitch of
     * k. */
    void (*weigh)(const pk_energy_table *table, const float *energies, float factor, float *sums);

    /* The first pixel i, at x + at[i], for which some k has the sum over c of weights[c][k] *
     * x[c]^2 below least[k]; or else `count`. All must be finite. */
    int64_t (*first_below)(const pk_energy_table *table, const float *x, const int64_t *at,
                           int64_t count, const float *least);

    /* Raises each window's maxima to its pixels' magnitudes, channel by channel, with NaN highest.
     * Returns a bit for each window whose maxima are not all zero. */
    uint32_t (*raise)(const pk_maxima_job *job);

    /* A bit for each window in which less than a fifth of the values are other than zero. It has no
     * use for `to`. */
    uint32_t (*find_sparse)(const pk_maxima_job *job);
} pk_energy_kernels;

#endif
