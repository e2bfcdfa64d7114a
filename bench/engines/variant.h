/* A variant is one way to ask for a layer to be computed. */
#ifndef BENCH_VARIANT_H
#define BENCH_VARIANT_H

#include "tensor.h"

/* How 8-bit weights are spread: evenly over all 8 bits or over 7, or on a bell as trained ones are.
 */
typedef enum { FULL_WEIGHTS, NARROW_WEIGHTS, BELL_WEIGHTS, WEIGHT_SPREADS } weight_spread;
extern const char *const spread_names[WEIGHT_SPREADS];

typedef struct {
    layout_kind input, output;
    const char *algorithm, *isa;
    int tile_count; /* 0 leaves it to the planner; 1 serves every axis that has a window */
    int64_t tile[PK_MAX_SPATIAL];
    pk_type type;
    int zero_point; /* of an 8-bit input and output */
    weight_spread weights;
    double zeros; /* the share of the inputs that are set to zero */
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
