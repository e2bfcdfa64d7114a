/* Runs a layer with patchkern. */
#include <stdio.h>
#include <stdlib.h>

#include "engines/engines.h"
#include "patchkern/patchkern.h"

typedef struct {
    runner base;
    pk_conv *conv;
    pk_plan *plan;
    tensor output;
    pk_buffers buffers;
    pk_run_options options;
    pk_status status;
} library_runner;

static void run(void *context) {
    library_runner *self = context;
    self->status = pk_plan_run(self->plan, &self->buffers, &self->options);
}

static const tensor *output(void *context) {
    library_runner *self = context;
    return succeeded(self->status) ? &self->output : NULL;
}

static void destroy(void *context) {
    library_runner *self = context;
    pk_plan_destroy(self->plan);
    pk_conv_destroy(self->conv);
    free(self->output.data);
    free(self);
}

static bool plan_conv(library_runner *self, const problem *given, const variant *how) {
    const layer *of = given->layer;
    pk_conv_desc desc = {.weights = given->weights.data,
                         .weight_shape = given->weights.layout.shape,
                         .bias = given->bias,
                         .window = of->window,
                         .groups = of->groups,
                         .transposed = of->transposed,
                         .algorithm = how->algorithm,
                         .isa = how->isa};
    pk_conv_plan_desc plan = {.input = input_layout(of, how->input, how->type),
                              .output = output_layout(of, how->output, how->type)};
    for (int a = 0; a < of->rank; a++) {
        desc.output_padding[a] = of->output_padding[a];
        if (how->tile_count)
            plan.tile[a] = (int)how->tile[how->tile_count > 1 ? a : 0];
        if (how->tile_count == 1 && of->window.kernel[a] == 1)
            plan.tile[a] = 1;
    }
    return succeeded(pk_conv_create(&desc, &self->conv)) &&
           succeeded(pk_conv_plan(self->conv, &plan, &self->plan));
}

runner *new_library_runner(problem *given, const variant *how) {
    library_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, output, destroy};
    if (!plan_conv(self, given, how)) {
        destroy(self);
        return NULL;
    }
    const pk_plan_info *info = pk_plan_get_info(self->plan);
    choice *chosen = &self->base.chosen;
    (void)snprintf(chosen->algorithm, sizeof chosen->algorithm, "%s", info->algorithm);
    for (int a = 0; a < given->layer->rank; a++)
        chosen->tile[a] = info->tile[a];
    if (volume(given->layer->rank, chosen->tile) <= 1)
        chosen->tile[0] = 0;
    chosen->cycles = info->cycles;
    chosen->scratch_bytes = pk_plan_scratch_bytes(self->plan, how->threads);
    chosen->weight_bytes = pk_conv_memory_bytes(self->conv);
    self->output = new_tensor(info->output);
    self->buffers = (pk_buffers){problem_input(given, how->input)->data, self->output.data};
    self->options.threads = how->threads;
    return &self->base;
}
