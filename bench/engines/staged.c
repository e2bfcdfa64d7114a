/* The baselines that first copy the whole input, so that the library's direct algorithm then meets
 * no border: "padded" into a larger image, and "im2col" into a matrix with a row for each tap. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engines/engines.h"
#include "timing/machine.h"

typedef struct {
    tensor from, to;
} copy;

typedef struct {
    runner base;
    layer staged_layer;
    problem staged; /* it owns only its input, whose padding is zeroed once */
    runner *inner;
    copy *copies;
    int count;
} staged_runner;

static void run(void *context) {
    const staged_runner *self = context;
    for (int i = 0; i < self->count; i++)
        copy_tensor(&self->copies[i].from, &self->copies[i].to);
    self->inner->run(self->inner);
}

static const tensor *output(void *context) {
    const staged_runner *self = context;
    return self->inner->output(self->inner);
}

static void destroy(void *context) {
    staged_runner *self = context;
    if (self->inner)
        self->inner->destroy(self->inner);
    for (int kind = 0; kind < LAYOUT_COUNT; kind++)
        free(self->staged.inputs[kind].data);
    free(self->copies);
    free(self);
}

static staged_runner *begin(const problem *given, const variant *how, layer staged) {
    double bytes = input_elements(&staged) * sizeof(float);
    if (bytes > memory_limit() / 4) {
        refuse("its copy would take %.3g GiB", bytes / 0x1p30);
        return NULL;
    }
    staged_runner *self = allocate(1, sizeof *self);
    *self = (staged_runner){{run, output, destroy}, staged};
    self->staged = (problem){&self->staged_layer, PK_FLOAT32, given->weights, given->bias};
    self->staged.inputs[how->input] =
        (tensor){input_layout(&staged, how->input, PK_FLOAT32),
                 memset(allocate_buffer((size_t)bytes), 0, (size_t)bytes)};
    return self;
}

static void add_copy(staged_runner *self, copy added) {
    self->copies = grow(self->copies, self->count, sizeof added);
    self->copies[self->count++] = added;
}

static runner *finish(staged_runner *self, const variant *how) {
    variant direct = *how;
    direct.algorithm = "direct";
    self->inner = new_library_runner(&self->staged, &direct);
    if (!self->inner) {
        destroy(self);
        return NULL;
    }
    choice *chosen = &self->base.chosen;
    (void)snprintf(chosen->algorithm, sizeof chosen->algorithm, "%s", how->algorithm);
    chosen->weight_bytes = self->inner->chosen.weight_bytes;
    chosen->scratch_bytes = self->inner->chosen.scratch_bytes +
                            pk_layout_bytes(&self->staged.inputs[how->input].layout);
    return &self->base;
}

runner *new_padded_runner(problem *given, const variant *how) {
    const layer *of = given->layer;
    layer padded = *of;
    for (int a = 0; a < of->rank; a++) {
        padded.input[a] += of->window.pad_before[a] + of->window.pad_after[a];
        padded.window.pad_before[a] = padded.window.pad_after[a] = 0;
    }
    staged_runner *self = begin(given, how, padded);
    if (!self)
        return NULL;
    copy inside = {*problem_input(given, how->input), self->staged.inputs[how->input]};
    pk_shape *to = &inside.to.layout.shape;
    for (int a = 0; a < of->rank; a++) {
        to->dims[2 + a] = of->input[a];
        to->offset += of->window.pad_before[a] * to->strides[2 + a];
    }
    add_copy(self, inside);
    return finish(self, how);
}

/* Narrows a copy between whole tensors to the outputs for which `tap` is live. */
static bool select_tap(const layer *of, int64_t tap, pk_shape *from, pk_shape *to) {
    const pk_window *w = &of->window;
    for (int a = of->rank - 1; a >= 0; tap /= w->kernel[a--]) {
        int64_t reach = tap % w->kernel[a] * w->dilation[a] - w->pad_before[a];
        int64_t first = reach < 0 ? (w->stride[a] - 1 - reach) / w->stride[a] : 0;
        int64_t end = (of->input[a] - reach + w->stride[a] - 1) / w->stride[a];
        end = end < of->output[a] ? end : of->output[a];
        if (first >= end)
            return false;
        from->dims[2 + a] = to->dims[2 + a] = end - first;
        from->offset += (first * w->stride[a] + reach) * from->strides[2 + a];
        from->strides[2 + a] *= w->stride[a];
        to->offset += first * to->strides[2 + a];
    }
    return true;
}

runner *new_im2col_runner(problem *given, const variant *how) {
    const layer *of = given->layer;
    int64_t taps = (int64_t)volume(of->rank, of->window.kernel);
    layer product = *of;
    product.window = (pk_window){.kernel = {1, 1, 1, 1}};
    memcpy(product.input, of->output, sizeof product.input);
    if (__builtin_mul_overflow(of->in_channels, taps, &product.in_channels))
        product.in_channels = INT64_MAX;
    staged_runner *self = begin(given, how, product);
    if (!self)
        return NULL;
    /* With one group the matrix is ordered by tap and then channel, so that copies are long. */
    bool by_tap = of->groups == 1;
    for (int64_t tap = 0; tap < taps; tap++) {
        copy rows = {*problem_input(given, how->input), self->staged.inputs[how->input]};
        pk_shape *to = &rows.to.layout.shape;
        to->dims[1] = of->in_channels;
        to->offset = tap * (by_tap ? of->in_channels : 1) * to->strides[1];
        to->strides[1] *= by_tap ? 1 : taps;
        if (select_tap(of, tap, &rows.from.layout.shape, to))
            add_copy(self, rows);
    }
    const pk_shape *given_shape = &given->weights.layout.shape;
    tensor weights = new_tensor((pk_layout){
        (by_tap ? pk_shape_channels_last : pk_shape_new)(given_shape->rank, given_shape->dims)});
    copy_tensor(&given->weights, &weights);
    int64_t dims[PK_MAX_RANK] = {of->out_channels, product.in_channels / of->groups, 1, 1, 1, 1};
    self->staged.weights = (tensor){{pk_shape_new(2 + of->rank, dims)}, weights.data};
    runner *made = finish(self, how);
    free(weights.data);
    return made;
}
