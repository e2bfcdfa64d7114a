/* A box of the full convolution of two images; a signal is an image of one row. */
#ifndef PK_SIGNAL_PRODUCT_H
#define PK_SIGNAL_PRODUCT_H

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
    pk_range box[2];
    float *output; /* dense */
} pk_product;

pk_status pk_product_run(const pk_product *product);

/* A copy in zeroed rows of `pitch` samples, for pk_free; its data are NULL without memory. */
pk_image pk_image_copy(const pk_kernels *kernels, const pk_image *image, int64_t pitch);

static inline int64_t pk_image_size(const pk_image *image) {
    return image->dims[0] * image->dims[1];
}

#endif
