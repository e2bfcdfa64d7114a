/* Packed weights that a provider keeps while a graph loads, so that none are packed twice. */
#ifndef PK_ORT_STORE_H
#define PK_ORT_STORE_H

#include "patchkern/conv.h"

/* Products with tied weights, as in ALBERT, share one packed copy across a graph's subgraphs. The
 * runtime's addresses identify the constants, so the list must not outlive one call of the
 * provider. */
typedef struct pk_ort_product {
    const void *weights, *bias;
    bool transposed;
    float gain;
    pk_conv *conv;
    struct pk_ort_product *next;
} pk_ort_product;

/* Starts zeroed. */
typedef struct pk_ort_store {
    pk_ort_product *products;
    /* Convs that were packed to be judged, and wait for their subgraphs to be compiled. */
    struct pk_ort_spare *spares;
} pk_ort_store;

/* A new reference to the conv of an equal product, or NULL. */
pk_conv *pk_ort_find_product(const pk_ort_store *store, const pk_ort_product *wanted);

/* Keeps a reference to the product's conv, unless memory runs out. */
void pk_ort_keep_product(pk_ort_store *store, const pk_ort_product *product);

void pk_ort_forget_products(pk_ort_store *store);

static inline int64_t pk_ort_out_channels(const pk_conv_desc *desc) {
    const int64_t *dims = desc->weight_shape.dims;
    return desc->transposed ? dims[1] * (desc->groups ? desc->groups : 1) : dims[0];
}

/* As pk_conv_create, but a conv that is slow to pack also becomes a spare of that name. */
pk_status pk_ort_pack_spare(pk_ort_store *store, const char *name, const pk_conv_desc *desc,
                            pk_conv **conv);

/* As pk_conv_create, but it takes a spare if one has that name, those fields and those contents. */
pk_status pk_ort_take_spare(pk_ort_store *store, const char *name, const pk_conv_desc *desc,
                            pk_conv **conv);

/* Forgets the products and the spares. */
void pk_ort_store_clear(pk_ort_store *store);

#endif
