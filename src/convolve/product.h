/* pk_convolve and pk_correlate come down to a product: a box of the full convolution of two images.
 * A signal is an image of one row. */
#ifndef PK_CONVOLVE_PRODUCT_H
#define PK_CONVOLVE_PRODUCT_H

#include "patchkern/convolve.h"
#include "src/machine/machine.h"
#include "src/staging/stage.h"

/* An image's axes are its rows, its columns and a sample's parts: one float, or two if complex. */
enum { PK_PARTS = 2, PK_IMAGE_RANK };

typedef struct pk_image {
    pk_view view;
    int64_t dims[PK_IMAGE_RANK];
} pk_image;

typedef struct pk_product {
    const pk_convolve_desc *desc; /* for its options */
    const pk_kernels *kernels;
    pk_machine machine;
    pk_image signal, taps; /* the taps are dense */
    bool swapped;          /* the taps are the caller's input */
    pk_range box[2];
    float *output; /* dense */
} pk_product;

pk_status pk_product_run(const pk_product *product);

/* long_signal.c: the product through a FIR filter. */
pk_status pk_product_filter(const pk_product *product);
double pk_long_signal_cycles(const pk_product *product);

void pk_image_stage(const pk_kernels *kernels, const pk_image *to, const pk_image *from);

/* A copy in zero-padded rows of `pitch` samples, for pk_free. Its data are NULL without memory. */
pk_image pk_image_copy(const pk_kernels *kernels, const pk_image *image, int64_t pitch);

/* An image whose rows are dense, and lie `pitch` samples apart. */
static inline pk_image pk_image_over(float *data, int64_t rows, int64_t columns, int64_t parts,
                                     int64_t pitch) {
    return (pk_image){{data, .strides = {pitch * parts, parts, 1}}, {rows, columns, parts}};
}

static inline float *pk_sample_at(const pk_image *image, int64_t row, int64_t column) {
    const pk_view *view = &image->view;
    return (float *)view->data +
           (view->offset + row * view->strides[0] + column * view->strides[1]);
}

static inline int64_t pk_image_size(const pk_image *image) {
    return image->dims[0] * image->dims[1];
}

static inline pk_image pk_product_output(const pk_product *product) {
    int64_t columns = pk_range_size(product->box[1]);
    return pk_image_over(product->output, pk_range_size(product->box[0]), columns,
                         pk_max(product->signal.dims[PK_PARTS], product->taps.dims[PK_PARTS]),
                         columns);
}

static inline bool pk_product_is_1d(const pk_product *product) {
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
