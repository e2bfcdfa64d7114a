#include "engines/problem.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static pk_layout weight_layout(const layer *of) {
    if (of->op != OP_CONV)
        return (pk_layout){pk_shape_new(1, &(int64_t){(int64_t)weight_elements(of)})};
    int64_t dims[PK_MAX_RANK] = {of->transposed ? of->in_channels : of->out_channels,
                                 (of->transposed ? of->out_channels : of->in_channels) /
                                     of->groups};
    memcpy(dims + 2, of->window.kernel, (size_t)of->rank * sizeof *dims);
    return (pk_layout){pk_shape_new(2 + of->rank, dims)};
}

/* Outputs come out near 1. */
static void make_float_weights(problem *self, double terms) {
    const layer *of = self->layer;
    self->weights = random_tensor(weight_layout(of), 2, 3 / sqrt(terms));
    self->bias = random_tensor((pk_layout){pk_shape_new(1, &of->out_channels)}, 3, 0.5);
}

/* Gaussian, with the type's ends at 4.5 deviations, as in a trained network's usual channel. */
static int8_t draw_from_bell(unsigned short *state) {
    double size = 28 * sqrt(-2 * log(1 - erand48(state)));
    return (int8_t)fmax(-127, fmin(124, size * cos(2 * M_PI * erand48(state))));
}

/* Outputs come out some tens from the zero point. */
static void make_quantized_weights(problem *self, weight_spread spread_by, double terms) {
    const layer *of = self->layer;
    pk_layout layout = weight_layout(of);
    layout.type = PK_INT8;
    tensor weights = random_tensor(layout, 2, 0);
    uint8_t *bits = weights.data;
    unsigned short state[3] = {1, 2, 3};
    for (int64_t i = pk_shape_size(&layout.shape); i-- > 0;) {
        int weight = spread_by == BELL_WEIGHTS ? draw_from_bell(state) : (int8_t)bits[i];
        bits[i] = (uint8_t)(weight / (spread_by == NARROW_WEIGHTS ? 8 : 4) * 4);
    }
    self->weights = weights;
    double spread = 1e4 * sqrt(terms);
    self->bias = random_tensor((pk_layout){pk_shape_new(1, &of->out_channels), PK_INT32}, 3,
                               round(spread / 2));
    self->scales = allocate((size_t)of->out_channels, sizeof(float));
    for (int64_t c = 0; c < of->out_channels; c++)
        self->scales[c] = (float)((double)(40 + c % 13) / spread);
}

tensor seeded_input(const problem *self, layout_kind kind, int seed) {
    tensor drawn = random_tensor(input_layout(self->layer, NHWC, self->type), 1, 0);
    unsigned short state[3] = {4, 5, (unsigned short)seed};
    size_t size = pk_type_size(self->type);
    for (int64_t i = self->zeros > 0 ? pk_shape_size(&drawn.layout.shape) : 0; i-- > 0;)
        if (erand48(state) < self->zeros)
            memset((char *)drawn.data + (size_t)i * size, self->zero_point, size);
    if (kind == NHWC)
        return drawn;
    tensor made = new_tensor(input_layout(self->layer, kind, self->type));
    copy_tensor(&drawn, &made);
    free(drawn.data);
    return made;
}

problem *new_problem(const layer *of, const variant *how) {
    problem *self = allocate(1, sizeof *self);
    pk_type type = how->type;
    *self = (problem){of, type, .zero_point = how->zero_point, .zeros = how->zeros};
    self->inputs[NHWC] = seeded_input(self, NHWC, 0);
    double terms = terms_per_output(of);
    if (of->op == OP_CONV && type != PK_FLOAT32)
        make_quantized_weights(self, how->weights, terms);
    else
        make_float_weights(self, terms);
    compute_samples(self);
    return self;
}

void destroy_problem(problem *self) {
    if (!self)
        return;
    for (int kind = 0; kind < LAYOUT_COUNT; kind++)
        free(self->inputs[kind].data);
    free(self->weights.data);
    free(self->bias.data);
    free(self->scales);
    free(self);
}

const tensor *problem_input(problem *self, layout_kind kind) {
    tensor *input = &self->inputs[kind];
    if (!input->data)
        *input = seeded_input(self, kind, 0);
    return input;
}
