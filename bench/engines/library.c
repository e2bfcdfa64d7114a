#include "engines/library.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engines/engines.h"

/* Inputs with zeros take turns, so that the branch predictor cannot learn where those are. There
 * are two, or as many as hold about this many elements. */
enum { CHANGING_ELEMENTS = 1 << 18, MOST_INPUTS = 64 };

typedef struct {
    runner base;
    planned made;
    tensor output;
    void *inputs[MOST_INPUTS]; /* the first is the problem's */
    int input_count, turn;
    pk_buffers buffers;
    pk_status status;
} library_runner;

static bool pack_weights(planned *self) {
    const problem *given = self->given;
    const layer *of = given->layer;
    if (of->op != OP_CONV)
        return (strcmp(self->how.algorithm, "auto") == 0 && !self->how.tile_count) ||
               refuse("pooling has no algorithms or tiles to choose from");
    pk_encoding encoding = {given->type, 1, given->zero_point};
    pk_quantization quantization = {encoding, encoding, given->scales, of->out_channels,
                                    .bias = given->bias.data};
    pk_conv_desc desc = {.weights = given->weights.data,
                         .weight_shape = given->weights.layout.shape,
                         .bias = given->scales ? NULL : given->bias.data,
                         .weight_type = given->weights.layout.type,
                         .quantization = given->scales ? &quantization : NULL,
                         .window = of->window,
                         .groups = of->groups,
                         .transposed = of->transposed,
                         .algorithm = self->how.algorithm,
                         .isa = self->how.isa};
    memcpy(desc.output_padding, of->output_padding, sizeof desc.output_padding);
    return succeeded(pk_conv_create(&desc, &self->conv));
}

static bool make_plan(planned *self) {
    const layer *of = self->given->layer;
    const variant *how = &self->how;
    pk_conv_plan_desc desc = {.input = input_layout(of, how->input, how->type),
                              .output = output_layout(of, how->output, how->type)};
    if (of->op != OP_CONV) {
        pk_pool_desc pool = {.kind = of->op == OP_MAX_POOL ? PK_POOL_MAX : PK_POOL_AVERAGE,
                             .window = of->window,
                             .isa = how->isa};
        return succeeded(pk_pool_plan(&pool, &desc.input, &desc.output, &self->plan));
    }
    if (how->tile_count > 1 && how->tile_count != of->rank)
        return refuse("the tile has %d sizes, but the input has %d spatial axes", how->tile_count,
                      of->rank);
    for (int a = 0; a < of->rank && how->tile_count; a++)
        desc.tile[a] = how->tile_count == of->rank ? (int)how->tile[a]
                       : of->window.kernel[a] > 1  ? (int)how->tile[0]
                                                   : 1;
    return succeeded(pk_conv_plan(self->conv, &desc, &self->plan));
}

bool plan_layer(planned *self) {
    return pack_weights(self) && make_plan(self);
}

static void drop_plan(void *context) {
    planned *self = context;
    pk_plan_destroy(self->plan);
    self->plan = NULL;
}

void release_plan(planned *self) {
    drop_plan(self);
    pk_conv_destroy(self->conv);
    self->conv = NULL;
}

/* The patch of a layer that is not transposed, with a variant's strides. */
static bool make_patch(const layer *of, const variant *how, const pk_patch **patch) {
    pk_layout input = input_layout(of, how->input, how->type);
    pk_layout output = output_layout(of, how->output, how->type);
    pk_patch_spec spec = {.rank = of->rank,
                          .window = of->window,
                          .input_storage_strides = input.shape.strides + 2,
                          .output_storage_strides = output.shape.strides + 2};
    memcpy(spec.input_shape, of->input, sizeof spec.input_shape);
    return succeeded(pk_patch_create(&spec, patch));
}

static void change_input(library_runner *self) {
    self->turn = self->turn + 1 < self->input_count ? self->turn + 1 : 0;
    self->base.activations[1].start = self->buffers.input = self->inputs[self->turn];
}

static void run(void *context) {
    library_runner *self = context;
    self->status = pk_plan_run(self->made.plan, &self->buffers,
                               &(pk_run_options){.threads = self->made.how.threads});
    change_input(self);
}

static void run_share(void *context, int index, int count) {
    library_runner *self = context;
    require(pk_plan_run_part(self->made.plan, &self->buffers, index, count, NULL));
    change_input(self);
}

static const tensor *output(void *context) {
    library_runner *self = context;
    return succeeded(self->status) ? &self->output : NULL;
}

static void destroy(void *context) {
    library_runner *self = context;
    release_plan(&self->made);
    for (int i = 1; i < self->input_count; i++)
        free(self->inputs[i]);
    free(self->output.data);
    free(self);
}

/* The steps of planning as jobs. They have all succeeded before. */
static void release_job(void *self) {
    release_plan(self);
}

static void pack_job(void *self) {
    (void)pack_weights(self);
}

static void repack_job(void *self) {
    release_plan(self);
    (void)pack_weights(self);
}

static void plan_job(void *self) {
    (void)make_plan(self);
}

typedef struct {
    const library_runner *owner;
    const pk_range (*boxes)[PK_MAX_SPATIAL];
    int count;
} zone_run;

static void run_zones(void *context) {
    const zone_run *self = context;
    const layer *of = self->owner->made.given->layer;
    pk_box box = {{{0, of->batch}, {0, of->out_channels}}};
    for (int i = 0; i < self->count; i++) {
        memcpy(box.axes + 2, self->boxes[i], sizeof self->boxes[i]);
        require(pk_plan_run_box(self->owner->made.plan, &self->owner->buffers, &box, NULL));
    }
}

static void time_zones(const library_runner *self, double seconds, phases *times) {
    const layer *of = self->made.given->layer;
    const pk_patch *patch = NULL;
    if (of->transposed || !make_patch(of, &self->made.how, &patch))
        return;
    pk_zone valid;
    if (pk_patch_valid_zone(patch, &valid)) {
        zone_run inside = {self, &patch->valid_output_zone, 1};
        race(&(lane){{run_zones, &inside}, &times->valid}, 1, seconds);
        times->valid_share = volume(of->rank, valid.output_shape) / (double)patch->output_count;
    }
    zone_run around = {self, patch->invalid_output_zones, patch->invalid_output_zone_count};
    if (around.count)
        race(&(lane){{run_zones, &around}, &times->border}, 1, seconds);
    pk_patch_destroy(patch);
}

static void time_phases(void *context, double seconds, phases *times) {
    const library_runner *self = context;
    planned spare = {self->made.given, self->made.how};
    if (self->made.conv) {
        times->pack = time_after((job){release_job, &spare}, (job){pack_job, &spare}, seconds);
        times->first_plan = time_after((job){repack_job, &spare}, (job){plan_job, &spare}, seconds);
    }
    times->plan = time_after((job){drop_plan, &spare}, (job){plan_job, &spare}, seconds);
    release_plan(&spare);
    time_zones(self, seconds, times);
}

static void make_inputs(library_runner *self, problem *given) {
    layout_kind kind = self->made.how.input;
    double wanted =
        given->zeros > 0 ? fmax(2, CHANGING_ELEMENTS / input_elements(given->layer)) : 1;
    self->input_count = (int)fmin(wanted, MOST_INPUTS);
    self->inputs[0] = problem_input(given, kind)->data;
    for (int i = 1; i < self->input_count; i++)
        self->inputs[i] = seeded_input(given, kind, i).data;
}

runner *new_library_runner(problem *given, const variant *how) {
    library_runner *self = allocate(1, sizeof *self);
    *self = (library_runner){{run, output, destroy, time_phases, run_share}, {given, *how}};
    if (!plan_layer(&self->made)) {
        destroy(self);
        return NULL;
    }
    const pk_plan_info *info = pk_plan_get_info(self->made.plan);
    choice *chosen = &self->base.chosen;
    (void)snprintf(chosen->algorithm, sizeof chosen->algorithm, "%s", info->algorithm);
    for (int a = 0; a < given->layer->rank; a++)
        chosen->tile[a] = info->tile[a];
    if (volume(given->layer->rank, chosen->tile) <= 1)
        memset(chosen->tile, 0, sizeof chosen->tile);
    chosen->cycles = info->cycles;
    for (int item = 0; item < MOST_ITEMS && pk_item_name(item); item++)
        chosen->counts[item] = info->counts[item];
    chosen->scratch_bytes = pk_plan_scratch_bytes(self->made.plan, how->threads);
    chosen->weight_bytes = self->made.conv ? pk_conv_memory_bytes(self->made.conv) : 0;
    self->output = new_tensor(info->output);
    make_inputs(self, given);
    self->buffers = (pk_buffers){self->inputs[0], self->output.data};
    return &self->base;
}
