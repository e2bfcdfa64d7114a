/* One block of FFT filtering, as a list of short steps: a caller may run them all at once, or
 * spread them over time. The order is depth first, so each part is finished while it is cached. */
#ifndef PK_SIGNAL_TRANSFORM_H
#define PK_SIGNAL_TRANSFORM_H

#include "kernels/fft.h"
#include "kernels/table.h"
#include "patchkern/base.h"

typedef enum pk_fft_step_kind {
    PK_FFT_ENTER,
    PK_FFT_SPLIT,
    PK_FFT_FILTER, /* the rest of the transform, the products, and the inverse back up to here */
    PK_FFT_MERGE,
    PK_FFT_LEAVE
} pk_fft_step_kind;

typedef struct pk_fft_step {
    pk_fft_step_kind kind;
    pk_fft_nodes nodes;
    pk_range floats; /* of a work buffer, that the nodes hold */
    pk_range columns;
    double due; /* the share of the whole work that is done half way through this step */
} pk_fft_step;

typedef struct pk_transform {
    const pk_fft_kernels *kernels;
    int64_t samples;
    int64_t partitions;
    int64_t step_count;
    pk_fft_step steps[];
} pk_transform;

/* Planes of floats, a step apart. */
typedef struct pk_planes {
    float *data;
    int64_t step;
} pk_planes;

static inline float *pk_plane(pk_planes planes, int64_t index) {
    return planes.data + index * planes.step;
}

static inline pk_planes pk_planes_from(pk_planes planes, int64_t index, int64_t at) {
    return (pk_planes){pk_plane(planes, index) + at, planes.step};
}

/* A filter as a matrix of real ones. There is an output plane for each phase and part, which sums
 * a row of taps for each input plane. A phase has one row for real taps; for complex ones it has
 * their imaginary parts, their real parts, and for complex input minus their imaginary parts. */
typedef struct pk_matrix {
    int64_t phases;
    int parts, inputs;
} pk_matrix;

static inline int pk_matrix_rows_per_phase(const pk_matrix *matrix) {
    return matrix->parts + matrix->inputs - 1;
}

static inline int64_t pk_matrix_outputs(const pk_matrix *matrix) {
    return matrix->phases * matrix->parts;
}

/* The row for the first input; the second's follows it. */
static inline int64_t pk_matrix_row(const pk_matrix *matrix, int64_t phase, int part) {
    return phase * pk_matrix_rows_per_phase(matrix) + matrix->parts - 1 - part;
}

/* A plane of `spectra` holds `slots` of them, and a row of `taps` one for each partition; both are
 * stored step by step. Partition p meets slot (newest + p) % slots. */
typedef struct pk_fft_job {
    const pk_matrix *matrix;

    pk_planes first_half, second_half; /* of the window of samples */
    pk_planes input_work;
    pk_planes spectra; /* with one slot, this may be input_work */
    int64_t slots, newest;

    pk_planes taps;
    pk_planes output_work; /* the spectra again for one real filter of one partition; else apart */
    pk_planes output;
    pk_range kept; /* of the window; it starts on a whole vector */
} pk_fft_job;

/* The two sides of each step: from samples to their spectrum, and from spectra to outputs. */
enum { PK_FFT_ANALYSE = 1, PK_FFT_SYNTHESISE = 2 };

static inline int64_t pk_transform_min_samples(const pk_kernels *kernels) {
    return 2 * PK_FFT_MIN_PAIRS * kernels->lanes;
}

/* The planner's estimates: for a transform and its inverse, and for one product of spectra when a
 * filter's data come to `bytes`. */
double pk_transform_cycles(const pk_kernels *kernels, int64_t samples);
double pk_product_cycles(const pk_kernels *kernels, int64_t samples, double bytes);

/* `samples` is a power of two. A step takes at most about 1 / `shares` of the work. Returns NULL
 * when there is no memory; pk_free releases it. */
pk_transform *pk_transform_create(const pk_kernels *kernels, int64_t samples, int64_t partitions,
                                  int64_t shares);

void pk_transform_run(const pk_transform *transform, const pk_fft_job *job, pk_range steps,
                      int sides);

#endif
