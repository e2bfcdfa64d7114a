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

#endif
