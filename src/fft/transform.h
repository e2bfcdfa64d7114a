/* One block of FFT filtering, as a list of short steps: a caller may run them all at once, or
 * spread them over time. The order is depth first, so each part is finished while it is cached. */
#ifndef PK_FFT_TRANSFORM_H
#define PK_FFT_TRANSFORM_H

#include "kernels/signal/fft.h"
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
    int64_t floats;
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

static inline pk_planes pk_planes_at(pk_planes planes, int64_t at) {
    return (pk_planes){planes.data + at, planes.step};
}

/* A job has one input, and an output for each phase. `spectra` holds `slots` of them, and a plane
 * of `taps` one for each partition; both are stored step by step. The job's partitions meet the
 * slots in turn, from `newest` on and around. */
typedef struct pk_fft_job {
    bool is_complex;
    const float *first_half, *second_half; /* of the window */
    float *input_work;
    float *spectra; /* with one slot, this may be input_work */
    int64_t slots, newest;

    int64_t phases;
    pk_planes taps;
    pk_range partitions;
    pk_planes output_work; /* may be the spectra and input_work, for one phase and both sides */
    pk_planes output;
    pk_range kept; /* floats of the window, from a whole vector on */
} pk_fft_job;

/* The two sides of each step: from samples to their spectrum, and from spectra to outputs. */
enum { PK_FFT_ANALYSE = 1, PK_FFT_SYNTHESISE = 2 };

static inline int64_t pk_transform_min_floats(const pk_kernels *kernels) {
    return 2 * PK_FFT_MIN_PAIRS * kernels->lanes;
}

/* The planner's estimates: for a transform and its inverse, and for one product of spectra when a
 * filter's data come to `bytes`. */
double pk_transform_cycles(const pk_kernels *kernels, int64_t floats);
double pk_product_cycles(const pk_kernels *kernels, int64_t floats, double bytes);

/* `floats`, of the window, is a power of two. A step takes at most about 1 / `shares` of the work.
 * Returns NULL when there is no memory; pk_free releases it. */
pk_transform *pk_transform_create(const pk_kernels *kernels, int64_t floats, int64_t partitions,
                                  int64_t shares);

/* The end of the steps that are due by that share of the work, given that those before `done` are.
 */
static inline int64_t pk_steps_due(const pk_transform *transform, int64_t done, double share) {
    while (done < transform->step_count && transform->steps[done].due <= share)
        done++;
    return done;
}

void pk_transform_run(const pk_transform *transform, const pk_fft_job *job, pk_range steps,
                      int sides);

#endif
