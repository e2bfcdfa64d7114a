/* Filtering one dense row of samples. No kernel reads outside its outputs' windows. */
#ifndef PK_KERNELS_SIGNAL_FIR_H
#define PK_KERNELS_SIGNAL_FIR_H

#include <stdbool.h>
#include <stdint.h>

/* Frames are `width` floats, filtered alike. Float i of the output is the sum of
 * weights[k] * input[i + k * width], for k below `taps`: at least 1. */
typedef struct pk_fir_row {
    const float *input, *weights;
    int64_t imaginary; /* from each weight to its imaginary part, for complex frames; else 0 */
    int64_t taps, width;
    float *output;
    int64_t frames;
    bool adds; /* to what the output holds */
} pk_fir_row;

/* A dot product for each output frame; `width` divides the lanes. Each moves `down` phases on from
 * the one before, and every `up` phases are one frame. Phase p has taps + (p < longer) weights,
 * which end at weights_end + p * phase_step, over the frames that end at `input_end`. A vector of
 * finite floats follows the weights. */
typedef struct pk_fir_dots {
    const float *input_end, *weights_end;
    int64_t imaginary, phase_step;
    int64_t taps, longer;
    int64_t phase, up, down;
    int64_t width;
    float *output;
    int64_t frames;
} pk_fir_dots;

typedef struct pk_fir_kernels {
    int tile;       /* the floats of `row`'s largest register tile */
    int small_tile; /* and of the next; fewer go a vector at a time */
    void (*row)(const pk_fir_row *job);
    void (*dots)(const pk_fir_dots *job);
    void (*add)(float *to, const float *from, int64_t count);
} pk_fir_kernels;

#endif
