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
    const float *gains; /* This is one more row of the same form. */
    int64_t inputs, width, pitch;
} pk_energy_table;

/* Windows along one axis. Each has `count` pixels, `step` floats apart, of which the first is at
 * from + offset. The maxima of window i lie at to + i * pitch, in whole vectors. */
typedef struct pk_maxima_job {
    const float *from;
    int64_t channels, step;
    const struct pk_window_cells { int64_t offset, count; } * windows;
    int64_t window_count; /* There are at most 32. */
    float *to;
    int64_t pitch;
} pk_maxima_job;

typedef struct pk_energy_kernels {
    int max_width;

    /* For each k below the pitch, sums[k] = factor * gains[k] * (the sum over c of weights[c][k] *
     * energies[c]). */
    void (*weigh)(const pk_energy_table *table, const float *energies, float factor, float *sums);

    /* Returns the first i at which, for some k, the sum over c of weights[c][k] * x[at[i] + c]^2 is
     * below least[k], or `count` if there is none. All values must be finite. */
    int64_t (*first_below)(const pk_energy_table *table, const float *x, const int64_t *at,
                           int64_t count, const float *least);

    /* Raises each window's maxima to its pixels' magnitudes, channel by channel, with NaN highest.
     * Returns a bit for each window whose maxima are not all zero. */
    uint32_t (*raise)(const pk_maxima_job *job);

    /* Returns a bit for each window in which less than that share of the values are nonzero. It
     * ignores `to`. */
    uint32_t (*find_sparse)(const pk_maxima_job *job, float share);
} pk_energy_kernels;

#endif
