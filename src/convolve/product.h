/* A box of the full convolution of two images; a signal is an image of one row. */
#ifndef PK_CONVOLVE_PRODUCT_H
#define PK_CONVOLVE_PRODUCT_H

#include "common/integer.h"
#include "kernels/table.h"
#include "patchkern/convolve.h"
#include "patchkern/window.h"

typedef struct pk_image {
    const float *data; /* its first sample */
    int64_t dims[2], strides[2];
    int parts; /* floats in a sample; strides count samples */
} pk_image;

typedef struct pk_product {
    const pk_convolve_desc *desc; /* for its options */
    const pk_kernels *kernels;
    pk_image signal, taps; /* the taps are dense */
    bool swapped;          /* the taps are the caller's input */
    pk_range box[2];
    float *output; /* dense */
} pk_product;

pk_status pk_product_run(const pk_product *product);

/* long_signal.c: the product through a FIR filter. */
pk_status pk_product_filter(const pk_product *product);
double pk_long_signal_cycles(const pk_product *product);

/* Copies an image to rows of `pitch` samples. */
void pk_image_store(const pk_kernels *kernels, const pk_image *image, float *to, int64_t pitch);

/* A copy in zeroed rows of `pitch` samples, for pk_free; its data are NULL without memory. */
pk_image pk_image_copy(const pk_kernels *kernels, const pk_image *image, int64_t pitch);

static inline int64_t pk_image_size(const pk_image *image) {
    return image->dims[0] * image->dims[1];
}

/* The floats in an output. */
static inline int pk_product_parts(const pk_product *product) {
    return (int)pk_max(product->signal.parts, product->taps.parts);
}

static inline bool pk_product_is_line(const pk_product *product) {
    return product->signal.dims[0] == 1 && product->taps.dims[0] == 1;
}

/* The length of a row of the full convolution. */
static inline int64_t pk_product_pitch(const pk_product *product) {
    return product->signal.dims[1] + product->taps.dims[1] - 1;
}

/* The input that the box needs on an axis, and the zeros on either side of it. */
typedef struct pk_reach {
    pk_range input;
    int64_t before, after;
} pk_reach;

static inline pk_reach pk_product_reach(const pk_product *product, int axis) {
    pk_range wanted = {product->box[axis].begin - product->taps.dims[axis] + 1,
                       product->box[axis].end};
    pk_range input = {pk_max(wanted.begin, 0), pk_min(wanted.end, product->signal.dims[axis])};
    return (pk_reach){input, input.begin - wanted.begin, wanted.end - input.end};
}

#endif
