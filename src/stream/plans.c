/* Planning a stream's layers over its histories, and placing those in memory. */
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/planning/plan.h"
#include "src/normalize/normalize.h"
#include "src/stream/builder.h"

/* Chunks shorter than the block waste part of a Winograd tile, so Winograd must win clearly. */
static const double TRANSFORM_MARGIN = 1.3;

static double cost_of(const pk_plan *plan) {
    return plan->info.cycles * (pk_plan_has_tiles(plan) ? TRANSFORM_MARGIN : 1);
}

static pk_status plan_conv(const pk_builder *self, const pk_draft *draft, pk_plan **plan) {
    const pk_layer_desc *layer = &draft->desc;
    pk_conv *conv = layer->node->conv;
    pk_conv_plan_desc desc = {layer->plan.inputs[0], layer->plan.output,
                              layer->plan.inputs[PK_RESIDUAL],
                              .activation = layer->activation.kind ? &layer->activation : NULL};
    pk_wishes wishes = {self->algorithm ? self->algorithm : conv->algorithm,
                        .cold_weights = layer->cold_weights, .axes = draft->axes};
    pk_wishes direct = wishes;
    if (strcmp(wishes.algorithm, "auto") == 0) {
        pk_plan *estimates[2] = {NULL, NULL};
        PK_TRY(pk_algorithm_resolve("direct", &direct.algorithm));
        wishes.estimates = direct.estimates = true;
        PK_TRY(pk_conv_plan_with(conv, &desc, &wishes, &estimates[0]));
        pk_status status = pk_conv_plan_with(conv, &desc, &direct, &estimates[1]);
        if (status == PK_OK &&
            estimates[1]->info.cycles <= TRANSFORM_MARGIN * estimates[0]->info.cycles)
            wishes = direct;
        pk_plan_destroy(estimates[0]);
        pk_plan_destroy(estimates[1]);
        PK_TRY(status);
        wishes.estimates = false;
    }
    return pk_conv_plan_with(conv, &desc, &wishes, plan);
}

/* The pool gets the padding of its other axes in numbers, and none in time. */
static pk_status plan_pool(const pk_draft *draft, pk_timed_layer *timed, pk_plan **plan) {
    pk_layer_desc layer = draft->desc;
    pk_node_desc node = *layer.node;
    pk_window *window = &node.pool.window;
    if (window->padding != PK_PAD_POOL_CEIL)
        window->padding = PK_PAD_EXPLICIT;
    for (int a = 0; a < layer.plan.output.shape.rank - PK_SPACE; a++) {
        window->pad_before[a] = draft->axes[a].pad_before;
        window->pad_after[a] = draft->axes[a].pad_after;
    }
    if (node.pool.kind == PK_POOL_AVERAGE && !node.pool.count_include_pad &&
        pk_has_pads(&timed->time.pads)) {
        pk_formula scale = {1, {{PK_COMBINE_MULTIPLY, {0, 1}}}};
        pk_plan_desc desc = {layer.plan.kernels,
                             NULL,
                             layer.plan.output,
                             2,
                             {layer.plan.output, {pk_shape_new(0, NULL)}}};
        PK_TRY(pk_plan_formula(&scale, &desc, &timed->rescale));
    }
    layer.node = &node;
    return pk_plan_layer(&layer, NULL, plan);
}

/* Turns the draft's nominal layouts into those of its groups of frames in the histories. */
static pk_status fit_layouts(pk_draft *draft, const pk_timed_layer *layer) {
    const pk_timeline *time = &layer->time;
    pk_plan_desc *plan = &draft->desc.plan;
    int64_t frames = layer->groups * time->up;
    plan->output.shape =
        pk_real_shape(&plan->output.shape, layer->writes, layer->writes->pitch, frames);
    for (int r = 0; r < plan->input_count; r++) {
        const pk_history *input = layer->reads[r];
        plan->inputs[r].shape =
            pk_real_shape(&plan->inputs[r].shape, input, input->pitch,
                          r ? frames : (layer->groups - 1) * time->step + time->width);
        PK_TRY(pk_layout_check("the stream's history", &plan->inputs[r]));
    }
    return PK_OK;
}

static pk_status plan_draft(const pk_builder *self, pk_draft *draft, pk_timed_layer *layer) {
    pk_layer_desc *desc = &draft->desc;
    pk_op op = desc->node ? desc->node->op : PK_OP_INPUT;
    pk_plan **plan = &draft->layer.plan;
    bool has_window = (op == PK_OP_CONV || op == PK_OP_POOL) && layer->axis >= PK_SPACE;
    PK_TRY(fit_layouts(draft, layer));
    if (has_window) {
        layer->window = draft->axes[layer->axis - PK_SPACE];
        pk_timeline_axis(&layer->time, layer->groups, &draft->axes[layer->axis - PK_SPACE]);
        return op == PK_OP_CONV ? plan_conv(self, draft, plan) : plan_pool(draft, layer, plan);
    }
    desc->algorithm = self->algorithm;
    if (op == PK_OP_FILTER)
        return pk_plan_filters(desc, plan);
    if (op == PK_OP_MOMENTS && layer->axis == PK_CHANNEL) /* each frame is a group */
        return pk_plan_moments(layer->groups, desc->node->epsilon, &desc->plan, plan);
    if (op == PK_OP_RETIME) {
        desc->plan.inputs[0].shape.dims[layer->axis] = layer->groups;
        desc->plan.inputs[0].shape.strides[layer->axis] *= layer->time.step;
        desc->node = NULL;
    }
    return pk_plan_layer(desc, draft->formula.count ? &draft->formula : NULL, plan);
}

static void count_plan(pk_stream *stream, pk_timed_layer *layer, const pk_plan *plan) {
    pk_program *program = stream->program;
    layer->plan = plan;
    layer->box = plan->whole;
    stream->cycles += cost_of(plan);
    stream->has_tiles |= pk_plan_has_tiles(plan);
    if (!stream->info.plan || plan->info.cycles > stream->info.plan->info.cycles)
        stream->info.plan = plan;
    program->scratch_bytes =
        (size_t)pk_max(pk_max((int64_t)program->scratch_bytes, (int64_t)plan->scratch_bytes),
                       layer->rescale ? (int64_t)layer->rescale->scratch_bytes : 0);
}

/* Points each history into the stream's memory, or from NULL only counts the bytes. Those that keep
 * nothing between turns share the arena. */
static size_t carve(pk_stream *stream, char *memory) {
    const pk_program *program = stream->program;
    char *cursor = memory;
    char *arena = pk_carve(&cursor, program->info.arena_bytes);
    stream->scratch = pk_carve(&cursor, program->scratch_bytes);
    for (int b = 0; b < program->buffer_count; b++) {
        const pk_buffer *buffer = &program->buffers[b];
        pk_history *history = &stream->histories[b];
        if (history->frame && buffer->home != PK_HOME_ARENA)
            history->data = pk_carve(&cursor, (size_t)buffer->bytes);
        else if (history->frame && arena)
            history->data = (float *)(arena + buffer->offset);
    }
    return (size_t)((uintptr_t)cursor - (uintptr_t)memory) + PK_CACHE_LINE;
}

pk_status pk_plan_drafts(pk_builder *self) {
    pk_stream *stream = self->stream;
    pk_program *program = stream->program;
    program->steps = pk_alloc((size_t)stream->layer_count, sizeof(pk_step));
    PK_TRY(pk_check_memory(program->steps));
    for (int s = 0; s < stream->layer_count; s++) {
        PK_TRY(pk_blame_draft(self, s, plan_draft(self, &self->drafts[s], &stream->layers[s])));
        PK_TRY(pk_list_layer(&self->compiler, self->drafts[s].layer));
        count_plan(stream, &stream->layers[s], program->layers[s].plan);
        program->steps[program->info.steps++] = (pk_step){s, 1};
    }
    PK_TRY(pk_pack_arena(program));
    stream->memory_bytes = carve(stream, NULL);
    stream->memory = pk_alloc_zeroed(1, stream->memory_bytes);
    PK_TRY(pk_check_memory(stream->memory));
    carve(stream, stream->memory);
    for (int o = 0; o < stream->info.output_count; o++)
        stream->outputs[o].own_data = stream->outputs[o].history->data;
    return PK_OK;
}
