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

problem *new_problem(const layer *of, pk_type type) {
    problem *self = allocate(1, sizeof *self);
    self->layer = of;
    self->type = type;
    double terms =
        volume(of->rank, of->window.kernel) * (double)of->in_channels / (double)of->groups;
    self->inputs[NHWC] = random_tensor(input_layout(of, NHWC, type), 1, 0);
    self->weights = random_tensor(weight_layout(of), 2, 3 / sqrt(terms));
    self->bias = random_tensor((pk_layout){pk_shape_new(1, &of->out_channels)}, 3, 0.5).data;
    compute_samples(self);
    return self;
}

void destroy_problem(problem *self) {
    if (!self)
        return;
    for (int kind = 0; kind < LAYOUT_COUNT; kind++)
        free(self->inputs[kind].data);
    free(self->weights.data);
    free(self->bias);
    free(self);
}

const tensor *problem_input(problem *self, layout_kind kind) {
    tensor *input = &self->inputs[kind];
    if (!input->data) {
        *input = new_tensor(input_layout(self->layer, kind, self->type));
        copy_tensor(&self->inputs[NHWC], input);
    }
    return input;
}
