/* Collecting the compiler's layers, and connecting them through histories. */
#include "src/base/memory.h"
#include "src/stream/builder.h"

static void *constant_data(const pk_program *program, int buffer) {
    return pk_tensor_data(program->buffers[buffer].tensor);
}

/* Computes a layer that reads no signal, and makes its buffer a constant. */
static pk_status run_once(pk_program *program, const pk_draft *draft) {
    pk_buffer *output = &program->buffers[draft->layer.writes];
    if (!output->tensor)
        PK_TRY(pk_tensor_create(&(pk_layout){pk_shape_new(1, &output->bytes), PK_UINT8},
                                &output->tensor));
    output->home = PK_HOME_CONSTANT;
    pk_pointers buffers = {.output = pk_tensor_data(output->tensor)};
    for (int r = 0; r < draft->desc.plan.input_count; r++)
        if (program->buffers[draft->layer.reads[r]].tensor)
            buffers.inputs[r] = constant_data(program, draft->layer.reads[r]);
    pk_plan *plan = NULL;
    PK_TRY(pk_plan_layer(&draft->desc, draft->formula.count ? &draft->formula : NULL, &plan));
    pk_status status = pk_plan_execute(plan, &buffers, NULL, &(pk_run_options){.threads = 1});
    pk_plan_destroy(plan);
    return status;
}

static pk_status append(pk_builder *self, const pk_draft *draft) {
    PK_TRY(pk_reserve(&self->drafts, sizeof *draft, self->draft_count));
    self->drafts[self->draft_count++] = *draft;
    return PK_OK;
}

/* Makes the draft read a copy of its first input. */
static pk_status copy_input(pk_builder *self, pk_draft *draft) {
    pk_layout *input = &draft->desc.plan.inputs[0];
    pk_layout dense = pk_dense_like(input, input->shape.rank, input->shape.dims);
    pk_placement place;
    PK_TRY(pk_new_place(self->compiler.program, &dense, &place));
    pk_draft copy = {draft->layer, {.plan = draft->desc.plan}, .time = PK_FRAME_BY_FRAME};
    copy.layer.writes = draft->layer.reads[0] = place.buffer;
    copy.layer.node_count = copy.desc.plan.input_count = 1;
    copy.desc.plan.output = *input = dense;
    return append(self, &copy);
}

static pk_status list_pads(pk_builder *self) {
    for (; self->pad_count < self->compiler.program->buffer_count; self->pad_count++) {
        PK_TRY(pk_reserve(&self->pads, sizeof(pk_pads), self->pad_count));
        self->pads[self->pad_count] = PK_FRAME_BY_FRAME.pads;
    }
    return PK_OK;
}

/* The readers of a history share its padding. One that needs another kind gets its own history. */
static pk_status claim_pads(pk_builder *self, pk_draft *draft) {
    const pk_pads *own = &draft->time.pads;
    PK_TRY(list_pads(self));
    pk_pads *pads = &self->pads[draft->layer.reads[0]];
    if (pk_has_pads(pads) && (pads->border != own->border || pads->value != own->value)) {
        PK_TRY(copy_input(self, draft));
        PK_TRY(list_pads(self));
        pads = &self->pads[draft->layer.reads[0]];
    }
    *pads = (pk_pads){pk_max(pads->lead, own->lead), pk_max(pads->trail, own->trail),
                      pk_max(pads->wait, own->wait), own->border, own->value};
    return PK_OK;
}

pk_status pk_add_draft(pk_compiler *compiler, const pk_layer *layer, const pk_layer_desc *desc,
                       const pk_formula *formula) {
    pk_builder *self = pk_builder_of(compiler);
    pk_draft draft = {*layer, *desc, formula ? *formula : (pk_formula){0}, PK_FRAME_BY_FRAME};
    const pk_shape *input = &desc->plan.inputs[0].shape;
    int axis = pk_time_axis(&desc->plan.output.shape);
    if (axis < 0)
        return run_once(compiler->program, &draft);
    if (axis >= PK_BOX_RANK)
        return pk_fail(PK_UNSUPPORTED,
                       "time is its axis %d; to stream, it must be one of the first %d", axis,
                       PK_BOX_RANK);
    if (desc->node)
        PK_TRY(pk_node_timeline(desc->node, input, axis, draft.axes, &draft.time));
    if (pk_has_pads(&draft.time.pads))
        PK_TRY(claim_pads(self, &draft));
    return append(self, &draft);
}

/* Takes a history's rows and frame from a view of it. A buffer is dense, at the nominal length. */
static void shape_history(const pk_shape *view, int64_t floats, pk_history *history) {
    history->frame = pk_max(1, view->strides[pk_time_axis(view)]);
    history->rows = floats / PK_NOMINAL_FRAMES / history->frame;
}

static void connect_ports(pk_builder *self) {
    pk_stream *stream = self->stream;
    const pk_program *program = self->compiler.program;
    for (int b = 0; b < program->buffer_count; b++) {
        const pk_buffer *buffer = &program->buffers[b];
        pk_history *history = &stream->histories[b];
        history->pads = self->pads[b];
        history->progress = (pk_progress){INT64_MAX, INT64_MAX};
        if (buffer->home == PK_HOME_CONSTANT)
            history->data = constant_data(program, b);
        if (buffer->home != PK_HOME_INPUT && buffer->home != PK_HOME_OUTPUT)
            continue;
        int index = buffer->index + (buffer->home == PK_HOME_OUTPUT ? stream->info.input_count : 0);
        const pk_shape *nominal = &program->layouts[index].shape;
        stream->inputs[index] = (pk_port){history, *nominal, .frames = -1};
        shape_history(nominal, pk_shape_size(nominal), history);
    }
}

static void connect_layer(pk_builder *self, const pk_draft *draft, pk_timed_layer *layer) {
    pk_history *histories = self->stream->histories;
    const pk_buffer *buffer = &self->compiler.program->buffers[draft->layer.writes];
    const pk_shape *output = &draft->desc.plan.output.shape;
    *layer = (pk_timed_layer){.writes = &histories[draft->layer.writes],
                              .read_count = draft->desc.plan.input_count,
                              .time = draft->time,
                              .axis = pk_time_axis(output)};
    for (int r = 0; r < draft->desc.plan.input_count; r++) {
        layer->reads[r] = &histories[draft->layer.reads[r]];
        layer->has_clock |= layer->reads[r]->frame > 0;
    }
    if (pk_has_pads(&layer->time.pads))
        layer->time.pads.wait = histories[draft->layer.reads[0]].pads.wait;
    if (buffer->home == PK_HOME_ARENA)
        shape_history(output, buffer->bytes / (int64_t)sizeof(float), layer->writes);
}

pk_status pk_connect_drafts(pk_builder *self) {
    pk_stream *stream = self->stream;
    const pk_program *program = self->compiler.program;
    size_t ports = (size_t)stream->info.input_count + (size_t)stream->info.output_count;
    PK_TRY(list_pads(self));
    stream->histories = pk_alloc_zeroed((size_t)program->buffer_count, sizeof(pk_history));
    stream->layers = pk_alloc_zeroed((size_t)self->draft_count, sizeof(pk_timed_layer));
    stream->inputs = pk_alloc(ports, sizeof(pk_port));
    if (!stream->histories || !stream->layers || !stream->inputs)
        return PK_NO_MEMORY;
    stream->outputs = stream->inputs + stream->info.input_count;
    stream->layer_count = self->draft_count;
    connect_ports(self);
    for (int s = 0; s < self->draft_count; s++)
        connect_layer(self, &self->drafts[s], &stream->layers[s]);
    return PK_OK;
}
