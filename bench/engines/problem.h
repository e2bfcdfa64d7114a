/* A layer with seeded data, and a sample of its outputs worked out in float64. */
#ifndef BENCH_PROBLEM_H
#define BENCH_PROBLEM_H

#include "engines/variant.h"

typedef struct {
    int64_t image, channel, pixel;
    double value;
} sample;

enum { SAMPLES = 320 };

typedef struct {
    const layer *layer;
    pk_type type;
    tensor weights; /* in the order of PyTorch and ONNX */
    tensor bias;
    /* An 8-bit convolution has a scale for each output channel, and none on its input or output.
     * Its weights are multiples of 4, which a peer can halve to keep its sums from saturating. */
    float *scales;
    int zero_point;
    double zeros;
    tensor inputs[LAYOUT_COUNT];
    sample samples[SAMPLES];
} problem;

/* It takes the variant's type, zero point, weights and zeros. */
problem *new_problem(const layer *of, const variant *how);
void destroy_problem(problem *self);

/* The same values in any layout; made on first use. */
const tensor *problem_input(problem *self, layout_kind kind);

/* Another input, with its zeros in other places. Seed 0 gives the problem's own. Free its data. */
tensor seeded_input(const problem *self, layout_kind kind, int seed);

/* Works out the samples: every corner, points on the borders, and points anywhere. */
void compute_samples(problem *self);

/* Compares an output with the samples. `error` is their relative L2 error. */
bool check_output(const problem *self, const tensor *output, double *error);

#endif
