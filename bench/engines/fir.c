/* Runs a FIR filter, a chunk a run. Channels-first is planar, and channels-last interleaved. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "engines/engines.h"
#include "patchkern/fir.h"

typedef struct {
    runner base;
    pk_fir_desc desc;
    pk_fir *fir, *spare;
    pk_fir_chunk chunk;
    tensor output;
    pk_status status;
} fir_runner;

static void run(void *context) {
    fir_runner *self = context;
    self->status = pk_fir_process_strided(self->fir, &self->chunk, NULL);
}

static const tensor *output(void *context) {
    fir_runner *self = context;
    return succeeded(self->status) ? &self->output : NULL;
}

static void destroy(void *context) {
    fir_runner *self = context;
    pk_fir_destroy(self->fir);
    pk_fir_destroy(self->spare);
    free(self->output.data);
    free(self);
}

static void drop_spare(void *context) {
    fir_runner *self = context;
    pk_fir_destroy(self->spare);
    self->spare = NULL;
}

static void make_spare(void *context) {
    fir_runner *self = context;
    require(pk_fir_create(&self->desc, &self->spare));
}

static void time_phases(void *self, double seconds, phases *times) {
    times->pack = time_after((job){drop_spare, self}, (job){make_spare, self}, seconds);
}

static pk_fir_strides strides_of(const tensor *signal) {
    return (pk_fir_strides){signal->layout.shape.strides[2], signal->layout.shape.strides[1]};
}

runner *new_fir_runner(problem *given, const variant *how) {
    const layer *of = given->layer;
    if (how->type != PK_FLOAT32 || how->threads > 1 || how->input > NHWC || how->output > NHWC ||
        how->tile_count) {
        refuse("a FIR filter takes float32 in nchw or nhwc, on one thread, with no tile");
        return NULL;
    }
    fir_runner *self = allocate(1, sizeof *self);
    self->base = (runner){run, output, destroy, time_phases};
    self->desc = (pk_fir_desc){.taps = given->weights.data,
                               .tap_count = of->window.kernel[0],
                               .channels = of->in_channels,
                               .down = of->window.stride[0],
                               .block = of->input[0],
                               .interleaved = how->input == NHWC,
                               .algorithm = how->algorithm,
                               .isa = how->isa};
    size_t heap = mallinfo2().uordblks;
    if (!succeeded(pk_fir_create(&self->desc, &self->fir))) {
        destroy(self);
        return NULL;
    }
    self->base.chosen.weight_bytes = mallinfo2().uordblks - heap; /* with its history */
    const tensor *input = problem_input(given, how->input);
    self->output = new_tensor(output_layout(of, how->output, PK_FLOAT32));
    self->chunk = (pk_fir_chunk){input->data,       of->input[0],  strides_of(input),
                                 self->output.data, of->output[0], strides_of(&self->output)};
    const pk_fir_info *info = pk_fir_get_info(self->fir);
    choice *chosen = &self->base.chosen;
    (void)snprintf(chosen->algorithm, sizeof chosen->algorithm, "%s", info->algorithm);
    chosen->tile[0] = info->transform;
    return &self->base;
}
