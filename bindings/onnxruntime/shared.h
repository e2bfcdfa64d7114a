/* Products with tied weights, as in ALBERT, share one packed copy across a graph's subgraphs. */
#ifndef PK_ORT_SHARED_H
#define PK_ORT_SHARED_H

#include "runtime.h"

/* The runtime's addresses identify the constants, so a list must not outlive one call of the
 * provider's Compile. */
typedef struct pk_ort_product {
    const void *weights, *bias;
    bool transposed;
    float gain;
    pk_conv *conv;
    struct pk_ort_product *next;
} pk_ort_product;

/* A new reference to the conv of an equal product, or NULL. */
pk_conv *pk_ort_find_product(const pk_ort_product *list, const pk_ort_product *wanted);

/* Keeps a reference to the product's conv, unless memory runs out. */
void pk_ort_keep_product(pk_ort_product **list, const pk_ort_product *product);

void pk_ort_forget_products(pk_ort_product **list);

#endif
