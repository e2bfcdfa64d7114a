/* A layer as one of patchkern's plans. */
#ifndef BENCH_LIBRARY_H
#define BENCH_LIBRARY_H

#include "engines/engine.h"
#include "patchkern/patchkern.h"

typedef struct {
    const problem *given;
    variant how;
    pk_conv *conv;
    pk_plan *plan;
} planned;

/* Needs `given` and `how`. Release it even after a failure. */
bool plan_layer(planned *self);
void release_plan(planned *self);

/* The patch of a layer that is not transposed, with a variant's strides. */
bool make_patch(const layer *of, const variant *how, const pk_patch **patch);

#endif
