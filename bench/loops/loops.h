/* The command's own inner loops, compiled once for each vector width. */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include <string.h>

#include "tensor.h"

enum { MOST_LANES = 16 };

/* A convolution for the baseline that checks every tap. */
typedef struct {
    const layer *layer;
    const tensor *input, *output;
    /* Both are in blocks of output channels, filled up with zeros. The weights' order is group,
     * block, tap, input channel, channel of the block. A depthwise layer counts as one group with
     * one input channel. */
    const float *weights, *bias;
    bool depthwise;
    const float *zeros; /* what a dead tap reads: as long as an image of the input */
    int threads;
} checked_conv;

typedef struct {
    int lanes;
    void (*peak_loop)(void *unused, int thread);
    double peak_loop_flops;
    int block; /* output channels */
    void (*run_checked)(void *conv, int thread);
} loops;

extern const loops loops_of_4, loops_of_8, loops_of_16;

static inline const loops *loops_for(const char *isa) {
#ifdef __x86_64__
    if (strncmp(isa, "avx", 3) == 0)
        return strncmp(isa, "avx2", 4) == 0 ? &loops_of_8 : &loops_of_16;
#endif
    (void)isa;
    return &loops_of_4;
}

#endif
