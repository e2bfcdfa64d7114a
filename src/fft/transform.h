/* FFT filtering of one block, as a list of short steps that a caller may run all at once or spread
 * over time. Radix-4 passes split the block depth first, until a part fits in L1. That part is then
 * transformed, multiplied and transformed back, before further passes merge it with the others. */
#ifndef PK_FFT_TRANSFORM_H
#define PK_FFT_TRANSFORM_H

#include "kernels/signal/fft.h"
#include "kernels/table.h"
#include "src/machine/machine.h"

typedef enum pk_fft_step_kind {
    PK_FFT_ENTER,  /* the first forward pass, which reads the samples */
    PK_FFT_SPLIT,  /* a later forward pass */
    PK_FFT_FILTER, /* the remaining forward passes, the products, and those passes' inverses */
    PK_FFT_MERGE,  /* an inverse pass */
    PK_FFT_LEAVE   /* the last inverse pass, which writes the outputs */
} pk_fft_step_kind;

typedef struct pk_fft_step {
    pk_fft_step_kind kind;
    pk_fft_nodes nodes;
    pk_range floats; /* the part of a work buffer that the nodes occupy */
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

/* An array of dense buffers that lie `step` floats apart. */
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

/* The inputs of a job that sums several in the spectrum. The job describes the first, and the steps
 * lead from each one's buffers to the next one's. */
typedef struct pk_fft_inputs {
    int64_t count;
    int64_t window_step, work_step, spectra_step, taps_step;
    const int64_t *left_out; /* for each input, how many of the job's last partitions it skips */
    const bool *links;       /* [input][phase]: whether it adds to that output at all */
} pk_fft_inputs;

/* A job filters one window of samples, and has an output for each phase. `spectra` is a frequency-
 * domain delay line of `slots` spectra, and a plane of `taps` has a spectrum for each partition. In
 * both, the bins that one step needs lie together. The job's first partition is multiplied by the
 * slot `newest`, and each later one by the next slot, wrapping around. */
typedef struct pk_fft_job {
    bool is_complex;
    const float *first_half, *second_half; /* of the window */
    float *input_work;
    float *spectra; /* with one slot, this may be input_work */
    int64_t slots, newest;

    int64_t phases;
    pk_planes taps;
    pk_range partitions;
    pk_planes output_work; /* may be `spectra` too, if one phase runs both sides at once */
    pk_planes output;
    pk_range kept; /* the floats of the window to output; they start on a whole vector */

    const pk_fft_inputs *inputs; /* NULL for one */
} pk_fft_job;

/* A job of one phase and one partition, which does all its work in one buffer. The caller adds the
 * taps, the output and the range to keep. `width` is 1 for real samples and 2 for complex ones. */
static inline pk_fft_job pk_fft_job_over(const pk_transform *transform, int64_t width,
                                         const float *window, float *work) {
    return (pk_fft_job){.is_complex = width == 2,
                        .first_half = window,
                        .second_half = window + transform->floats / 2,
                        .input_work = work,
                        .spectra = work,
                        .slots = 1,
                        .phases = 1,
                        .partitions = {0, 1},
                        .output_work = {work}};
}

/* The two sides of each step: from samples to their spectrum, and from spectra to outputs. */
enum { PK_FFT_ANALYSE = 1, PK_FFT_SYNTHESISE = 2 };

static inline int64_t pk_transform_min_floats(const pk_kernels *kernels) {
    return 2 * PK_FFT_MIN_PAIRS * kernels->lanes;
}

/* The cycles of a transform and its inverse, and of one product of spectra in a filter whose
 * spectra come to `bytes` in all. */
double pk_transform_cycles(const pk_machine *machine, int64_t floats);
double pk_product_cycles(const pk_machine *machine, int64_t floats, double bytes);

/* The window has `floats`, a power of two. A step takes at most about 1 / `shares` of the work.
 * Returns NULL when there is no memory; pk_free releases it. */
pk_transform *pk_transform_create(const pk_kernels *kernels, const pk_machine *machine,
                                  int64_t floats, int64_t partitions, int64_t shares);

/* How many steps are due by that share of the work. The search starts at step `done`. */
static inline int64_t pk_steps_due(const pk_transform *transform, int64_t done, double share) {
    while (done < transform->step_count && transform->steps[done].due <= share)
        done++;
    return done;
}

void pk_transform_run(const pk_transform *transform, const pk_fft_job *job, pk_range steps,
                      int sides);

#endif
