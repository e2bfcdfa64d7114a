/* pk_convolve and pk_correlate come down to a product: a box of the full convolution of two arrays.
 */
#ifndef PK_CONVOLVE_PRODUCT_H
#define PK_CONVOLVE_PRODUCT_H

#include "patchkern/convolve.h"
#include "src/machine/machine.h"
#include "src/staging/stage.h"

/* After its own axes, an array has one for a sample's parts: one number, or two if it is complex.
 */
enum { PK_PARTS = PK_MAX_SPATIAL, PK_ARRAY_RANK };

/* The axes that it lacks come first, and have size 1. Strides count numbers. */
typedef struct pk_array {
    const void *data;
    pk_sample_type type;
    int64_t dims[PK_ARRAY_RANK], strides[PK_ARRAY_RANK];
} pk_array;

typedef struct pk_product {
    const pk_convolve_desc *desc; /* for its options */
    const pk_kernels *kernels;
    pk_array signal, taps;
    pk_array output; /* of floats; it starts at the box's corner */
    pk_range box[PK_MAX_SPATIAL];
    /* On these axes, which are not convolved, each place of the signal has taps of its own. */
    bool is_paired[PK_MAX_SPATIAL];
    bool has_border[PK_MAX_SPATIAL]; /* the descriptor's, other than zeros */
    bool swapped;                    /* the taps are the caller's input */
} pk_product;

/* product.c: computes a product whose taps are floats in adjacent rows. */
pk_status pk_product_run(const pk_product *whole);

/* The taps that an axis's outputs use: any of them, or with `by_all` every one. */
pk_range pk_product_taps(const pk_product *product, int a, pk_range outputs, bool by_all);

/* The product of a part of the box. Its operands have only what that part reads. */
pk_product pk_product_part(const pk_product *product, const pk_range *box);

/* as_conv.c. `transformed` is set if a transform mixed the taps. */
pk_status pk_product_as_conv(const pk_product *product, bool *transformed);

/* edges.c: after such a run, computes again the outputs that use no tap above `limit`. */
pk_status pk_mend_edges(const pk_product *product, float limit);

/* array.c */

/* A dense array of floats with those dims. */
pk_array pk_dense_array(const int64_t *dims, const float *data);

/* Copies an array to one of floats with the same dims. */
void pk_copy_array(const pk_kernels *kernels, const pk_array *to, const pk_array *from);

static inline int64_t pk_array_size(const pk_array *array) {
    int64_t size = 1;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        size *= array->dims[a];
    return size;
}

static inline int64_t pk_sample_bytes(pk_sample_type type) {
    return type == PK_SAMPLE_FLOAT32 ? 4 : type >= PK_SAMPLE_UINT16 ? 2 : 1;
}

/* Keeps a range of an axis. */
static inline void pk_narrow_array(pk_array *array, int a, pk_range range) {
    array->data =
        (const char *)array->data + range.begin * array->strides[a] * pk_sample_bytes(array->type);
    array->dims[a] = pk_range_size(range);
}

static inline void pk_reverse_array(pk_array *array, int a) {
    int64_t size = array->dims[a];
    pk_narrow_array(array, a, (pk_range){size - 1, size});
    array->dims[a] = size;
    array->strides[a] *= -1;
}

/* The taps from a place on. */
static inline const float *pk_tap_row(const pk_array *taps, const int64_t *at) {
    return (const float *)taps->data + pk_dot(PK_MAX_SPATIAL, at, taps->strides);
}

#endif
