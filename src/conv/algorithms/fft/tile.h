/* One tile of one group, on its way through the transforms. */
#ifndef PK_CONV_ALGORITHMS_FFT_TILE_H
#define PK_CONV_ALGORITHMS_FFT_TILE_H

#include "src/conv/algorithms/fft/fft.h"

typedef struct pk_fft_tile {
    const pk_problem *problem;
    const pk_fft_setup *setup;
    const pk_operands *operands;
    pk_axis axes[PK_MAX_SPATIAL];
    int64_t strides[PK_MAX_SPATIAL]; /* in the window */
    int64_t floats;

    pk_box outputs;      /* the whole tile, in the channels to compute */
    int64_t first_input; /* the group's first channel */
    int64_t length;      /* of the window, up to the last output */

    /* An output lies in the window where its first tap does. Transforms read the window, and leave
     * their results in it. */
    float *window, *work, *spectra;
    int64_t loaded; /* the input channel that the window holds unchanged, or -1 */
    /* What the inputs that take the careful way add to each output channel: see careful.c. */
    float *sums;
    bool has_sums;
    /* A bit for each float of the window. */
    uint64_t *places; /* of the outputs, and those between them under a stride */
    uint64_t *marks, *pending;
} pk_fft_tile;

/* Puts one of the group's input channels in the window. */
void pk_fft_load(pk_fft_tile *tile, int64_t input);

/* Transforms the window, as that input channel. */
void pk_fft_analyse(pk_fft_tile *tile, int64_t input);

/* Leaves in the window what some input channels give an output channel, with a version of the
 * weights. In a depthwise conv, this transforms the window, and so works only once for each load.
 */
void pk_fft_synthesise(pk_fft_tile *tile, pk_range inputs, int64_t output, int version);

/* careful.c: whether the window of every output holds a sample that is loud enough for a transform
 * of the loaded channel, whose largest magnitude is `peak`. */
bool pk_is_even(const pk_fft_tile *tile, float peak, float spread);

/* careful.c: adds the loaded channel to the sums. */
void pk_add_carefully(pk_fft_tile *tile, int64_t input, float spread);

#endif
