/* A variant is one way to ask for a layer to be computed. */
#ifndef BENCH_VARIANT_H
#define BENCH_VARIANT_H

#include "tensor.h"

typedef struct {
    layout_kind input, output;
    const char *algorithm, *isa;
    int tile_count; /* 0 leaves it to the planner; 1 serves every axis that has a window */
    int64_t tile[PK_MAX_SPATIAL];
    pk_type type;
    int zero_point; /* of an 8-bit input and output */
    double zeros;   /* the share of the inputs that are set to zero */
    int threads;
} variant;

/* Such as nhwc, or nchw:nhwc. */
text variant_layout(const variant *self);

/* The flags that give this variant. */
text variant_flags(const variant *self);

typedef struct {
    bool algorithm, isa, type, threads;
} variant_differences;

variant_differences compare_variants(const variant *all, int count);

/* The layout, and whatever else tells it from the others. */
text variant_label(const variant *self, variant_differences differ);

#endif
