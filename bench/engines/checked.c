/* The baseline "checked": a register-tiled direct convolution that checks the bounds at every tap.
 */
#include <stdlib.h>

#include "engines/engines.h"
#include "loops/loops.h"
#include "timing/machine.h"

typedef struct {
    runner base;
    tensor output;
    checked_conv conv;
    team crew;
} checked_runner;

static void run(void *context) {
    run_team(&((checked_runner *)context)->crew);
}

static const tensor *output(void *context) {
    return &((checked_runner *)context)->output;
}

static void destroy(void *context) {
    checked_runner *self = context;
    free(self->output.data);
    free((void *)self->conv.weights);
    free((void *)self->conv.bias);
    free((void *)self->conv.zeros);
    free(self);
}

static void pack(checked_runner *self, const problem *given, int64_t block) {
    const layer *of = given->layer;
    int64_t taps = (int64_t)volume(of->rank, of->window.kernel);
    int64_t ins = of->in_channels / of->groups;
    int64_t outs = self->conv.depthwise ? of->out_channels : of->out_channels / of->groups;
    int64_t rounded = (outs + block - 1) / block * block;
    size_t slots = (size_t)(of->out_channels / outs * rounded);
    size_t bytes = slots * (size_t)(taps * ins) * sizeof(float);
    float *weights = memset(allocate_buffer(bytes), 0, bytes);
    float *bias = allocate(slots, sizeof(float));
    const float *from = given->weights.data;
    for (int64_t o = 0; o < of->out_channels; o++) {
        int64_t slot = o / outs * rounded + o % outs;
        float *to = weights + slot / block * block * taps * ins + slot % block;
        bias[slot] = ((const float *)given->bias.data)[o];
        for (int64_t c = 0; c < ins; c++)
            for (int64_t tap = 0; tap < taps; tap++)
                to[(tap * ins + c) * block] = *from++;
    }
    self->conv.weights = weights;
    self->conv.bias = bias;
    self->base.chosen.weight_bytes = bytes;
}

runner *new_checked_runner(problem *given, const variant *how) {
    const layer *of = given->layer;
    const loops *own = loops_for(how->isa);
    checked_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, output, destroy, .chosen = {"checked"}};
    self->output = new_tensor(output_layout(of, how->output, PK_FLOAT32));
    self->conv = (checked_conv){
        .layer = of,
        .input = problem_input(given, how->input),
        .output = &self->output,
        .depthwise = of->groups == of->in_channels && of->groups == of->out_channels,
        .zeros = allocate((size_t)(input_elements(of) / (double)of->batch), sizeof(float)),
        .threads = how->threads};
    self->crew = (team){own->run_checked, &self->conv, how->threads};
    pack(self, given, own->block);
    return &self->base;
}
