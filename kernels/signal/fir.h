/* Filtering one dense row of samples. No kernel reads outside its outputs' windows. */
#ifndef PK_KERNELS_SIGNAL_FIR_H
#define PK_KERNELS_SIGNAL_FIR_H

#include <stdbool.h>
#include <stdint.h>

#include "patchkern/fir.h"

/* A frame is `width` floats, which all have the same filter. Float i of the output is the sum of
 * weights[k] * input[i + k * width], for k below `taps`, which is at least 1. */
typedef struct pk_fir_row {
    const float *input, *weights;
    int64_t
        imaginary; /* The floats from a complex weight to its imaginary part, or 0 for real ones. */
    int64_t taps, width;
    float *output;
    int64_t frames;
    bool adds; /* The sums are added to what the output holds. */
} pk_fir_row;

/* A polyphase resampler, with one dot product for each output frame. `width` must divide the lanes.
 * Each output is `down` phases after the one before, and `up` phases make one input frame. Phase p
 * has taps + (p < longer) weights, which end at weights_end + p * phase_step. The first output's
 * window ends at `input_end`. A vector of finite floats must follow the weights, and a zero must
 * precede those of each shorter phase. */
typedef struct pk_fir_dots {
    const float *input_end, *weights_end;
    int64_t imaginary, phase_step;
    int64_t taps, longer;
    int64_t phase, up, down;
    int64_t width;
    float *output;
    int64_t frames;
} pk_fir_dots;

/* The most outputs in a tile of `slide`, the vectors of weights that it takes at once, and the most
 * periods that a window may span. */
enum { PK_FIR_SLIDE_TILE = 8, PK_FIR_SLIDE_TAPS = 4, PK_FIR_SLIDE_PERIODS = 128 };

/* Converts dense complex samples to floats, without scaling them, and multiplies by an oscillator.
 * A vector has lanes / 2 frames, and frame j of vector v is multiplied by
 * start * within[j] * across[v]. The output may be the input, if that is of floats. */
typedef struct pk_fir_tune {
    const void *input;
    pk_iq_type type; /* PK_IQ_NONE for floats */
    float *output;
    int64_t frames;
    float start[2];
    const float *within; /* The real part, and then the imaginary part, of each. */
    const float *across; /* The real part, the imaginary part negated, and the imaginary part. */
} pk_fir_tune;

typedef struct pk_fir_kernels {
    int tile;       /* The floats in the largest register tile of `row`. */
    int small_tile; /* Those in its next largest. What is left goes a vector at a time. */
    void (*row)(const pk_fir_row *job);
    void (*dots)(const pk_fir_dots *job);
    /* The same job, for a width of 1 or 2, where decimation leaves many outputs of each phase. A
     * period is `spacing` * down frames, and at least a vector. Outputs a period apart have the
     * same weights and mostly the same inputs, so a tile of them loads each only once. */
    void (*slide)(const pk_fir_dots *job, int64_t spacing);
    void (*tune)(const pk_fir_tune *job);
    void (*add)(float *to, const float *from, int64_t count);
} pk_fir_kernels;

#endif
