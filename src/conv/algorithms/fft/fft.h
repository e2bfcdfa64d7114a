/* Convolution through FFTs, by overlap-save on a grid of tiles that is fixed when planning.
 *
 * A tile's inputs are laid out densely in one window, and the kernel with the same strides. The 1-D
 * transform of src/fft then convolves along all the axes at once, and a tile may have any sizes
 * whose product fits it. A group's input channels are that transform's partitions. */
#ifndef PK_CONV_ALGORITHMS_FFT_FFT_H
#define PK_CONV_ALGORITHMS_FFT_FFT_H

#include "src/conv/algorithms/algorithm.h"
#include "src/fft/guard.h"
#include "src/fft/transform.h"

/* A form of a filter's weights: their spectra, for one layout of the window. */
typedef struct pk_spectra {
    struct pk_spectra *next;
    pk_fft_layout layout;
    pk_transform *transform;
    float spread; /* as pk_fft_spread gives it, for inputs of both signs */
    /* [version][output channel][the group's input channels, as the transform lays out partitions].
     * Version 0 is the weights, and any others are their digits. */
    float *values;
} pk_spectra;

/* Whole weights are split into digits, unless they are small. */
pk_fft_digits pk_fft_digits_of(const pk_filter *filter);

const pk_spectra *pk_spectra_find(const pk_filter *filter, const pk_fft_layout *layout);
double pk_spectra_bytes(const pk_problem *problem, const pk_fft_setup *setup);

/* Makes them at the head of the list. */
pk_status pk_spectra_make(const pk_problem *problem, const pk_fft_setup *setup, pk_spectra **list);

/* The floats from a cell of the window to the next, on each axis. */
static inline void pk_window_strides(int rank, const pk_fft_layout *layout, int64_t *strides) {
    for (int64_t a = rank - 1, stride = 1; a >= 0; stride *= layout->cells[a--])
        strides[a] = stride;
}

/* Calls `visit` for each row of a channel's used taps: with their weights, which are the filter's
 * depth step apart, and the offset of the first in the window. */
typedef void pk_tap_row_visitor(void *context, const float *weights, int64_t offset);
void pk_each_tap_row(const pk_problem *problem, const pk_fft_layout *layout, int64_t output,
                     int64_t input, pk_tap_row_visitor *visit, void *context);

size_t pk_fft_scratch_bytes(const pk_problem *problem, const pk_choice *choice);

#endif
