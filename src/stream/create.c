/* Making a stream of a graph, or of a conv as a graph of one node. */
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/conv/conv.h"
#include "src/plan/tape.h"
#include "src/stream/builder.h"

enum { USUAL_BLOCK = 256 };

/* What all the candidates for a stream share. */
typedef struct {
    const pk_graph *graph;
    const pk_graph_stream_desc *desc;
    const char *algorithm;
    pk_layout *layouts; /* the inputs' and then the outputs', at the nominal length */
    int64_t hint;
    bool channels_last, is_empty;
    bool finds_delay;
} request;

pk_shape pk_stream_shape(const pk_shape *frame, int64_t frames, bool channels_last) {
    int64_t dims[PK_MAX_RANK];
    memcpy(dims, frame->dims, sizeof dims);
    dims[frame->rank - 1] = frames;
    bool has_channels = frame->rank > PK_SPACE;
    return (channels_last && has_channels ? pk_shape_channels_last : pk_shape_new)(frame->rank,
                                                                                   dims);
}

static bool is_channels_last(const pk_shape *chunk) {
    return chunk->rank > PK_SPACE &&
           (pk_is_channels_last(chunk) ||
            (chunk->strides[PK_CHANNEL] == 1 && pk_shape_size(chunk) > 0 &&
             chunk->dims[chunk->rank - 1] == 1));
}

static pk_status read_chunk(request *self, const pk_node_desc *node, int index) {
    pk_shape chunk = {node->count};
    memcpy(chunk.dims, node->dims, sizeof chunk.dims);
    for (int a = 0; !self->desc->chunks && a < chunk.rank; a++)
        if (chunk.dims[a] < 0 && a < chunk.rank - 1)
            return pk_fail(PK_INVALID, "a dim is unknown, and no chunk is given");
    if (self->desc->chunks)
        chunk = self->desc->chunks[index];
    else if (chunk.rank > 0)
        chunk = pk_stream_shape(&chunk, pk_max(chunk.dims[chunk.rank - 1], 0), false);
    PK_TRY(pk_layout_check("chunk", &(pk_layout){chunk}));
    if (chunk.rank == 0 || node->type != PK_FLOAT32)
        return pk_fail(PK_UNSUPPORTED, "it is %s of rank %d; a stream takes float32 signals",
                       pk_type_name(node->type), chunk.rank);
    if (index == 0) {
        self->hint = chunk.dims[chunk.rank - 1] ? chunk.dims[chunk.rank - 1] : USUAL_BLOCK;
        self->channels_last = is_channels_last(&chunk);
        self->is_empty = chunk.rank > 1 && chunk.dims[PK_BATCH] == 0;
    }
    chunk.dims[PK_BATCH] += self->is_empty && chunk.dims[PK_BATCH] == 0;
    pk_shape frame = pk_stream_shape(&chunk, 1, false);
    PK_TRY(pk_check_count("the size of a frame", pk_shape_size(&frame), 0, PK_NOMINAL_FRAMES - 1));
    self->layouts[index] = (pk_layout){pk_stream_shape(&chunk, PK_NOMINAL_FRAMES, false)};
    return PK_OK;
}

static pk_status read_output(const request *self, const pk_graph *timed, int index) {
    pk_node node = self->desc->outputs[index];
    pk_layout *layout = &self->layouts[timed->input_count + index];
    PK_TRY(pk_graph_infer_shape(timed, self->layouts, node, layout));
    if (pk_time_axis(&layout->shape) != layout->shape.rank - 1 || layout->shape.rank == 0)
        return pk_blame(timed->nodes[node], node,
                        pk_fail(PK_INVALID, "it is an output, so time must be its last axis"));
    if (pk_shape_size(&layout->shape) == 0)
        return pk_blame(timed->nodes[node], node, pk_fail(PK_INVALID, "its frames are empty"));
    layout->shape = pk_stream_shape(&layout->shape, PK_NOMINAL_FRAMES, self->channels_last);
    return PK_OK;
}

static pk_status read_request(request *self) {
    const pk_graph *graph = self->graph;
    pk_graph timed = *graph;
    timed.infer = pk_infer_over_time;
    if (self->desc->algorithm)
        PK_TRY(pk_algorithm_resolve(self->desc->algorithm, &self->algorithm));
    for (pk_node n = 0, index = 0; n < graph->count; n++)
        if (graph->nodes[n]->op == PK_OP_INPUT)
            PK_TRY(pk_blame(graph->nodes[n], n, read_chunk(self, graph->nodes[n], index++)));
    for (int i = 0; i < self->desc->output_count; i++)
        PK_TRY(read_output(self, &timed, i));
    return PK_OK;
}

static pk_status describe(const request *self, pk_stream *stream) {
    pk_stream_info *info = &stream->info;
    *info = (pk_stream_info){.channels_last = self->channels_last,
                             .input_count = self->graph->input_count,
                             .output_count = self->desc->output_count};
    int count = info->input_count + info->output_count;
    stream->frames = pk_alloc((size_t)count, sizeof(pk_shape));
    PK_TRY(pk_check_memory(stream->frames));
    for (int i = 0; i < count; i++) {
        pk_shape frame = self->layouts[i].shape;
        frame.dims[PK_BATCH] *= !self->is_empty;
        stream->frames[i] = pk_stream_shape(&frame, 1, self->channels_last);
    }
    info->inputs = stream->frames;
    info->outputs = stream->frames + info->input_count;
    info->input = *info->inputs;
    info->output = *info->outputs;
    stream->is_empty = self->is_empty;
    stream->keeps_denormals = self->desc->keep_denormals;
    stream->forecast = -1;
    return PK_OK;
}

static pk_status run_passes(const request *self, pk_builder *builder) {
    const pk_graph *graph = self->graph;
    pk_stream *stream = builder->stream;
    PK_TRY(describe(self, stream));
    builder->rates = pk_alloc((size_t)graph->count, sizeof(double));
    PK_TRY(pk_check_memory(builder->rates));
    for (pk_node n = 0; n < graph->count; n++)
        builder->rates[n] = graph->nodes[n]->op == PK_OP_INPUT;
    pk_status status = pk_compile_layers(&builder->compiler);
    stream->program = builder->compiler.program;
    stream->kernels = builder->compiler.kernels;
    PK_TRY(status);
    PK_TRY(pk_connect_drafts(builder));
    PK_TRY(pk_size_histories(builder));
    if (self->finds_delay)
        PK_TRY(pk_find_delay(builder));
    PK_TRY(pk_plan_drafts(builder));
    return pk_record_layers(stream);
}

/* Makes a candidate whose histories are channels-last or channels-first. Destroy it in any case. */
static pk_status build(const request *self, bool channels_last, pk_stream **stream) {
    static const pk_stream_hooks hooks = {pk_lower_over_time, pk_add_draft};
    pk_graph timed = *self->graph;
    timed.infer = channels_last ? pk_infer_over_time : pk_infer_planes_over_time;
    double floats = 0;
    for (int i = 0; i < timed.input_count; i++) {
        pk_shape *shape = &self->layouts[i].shape;
        *shape = pk_stream_shape(shape, PK_NOMINAL_FRAMES, channels_last);
        if (shape->rank > PK_SPACE && shape->dims[PK_CHANNEL] > 1)
            floats += (double)pk_shape_size(shape) / PK_NOMINAL_FRAMES;
    }
    pk_compile_desc desc = {self->desc->outputs,
                            self->desc->output_count,
                            self->layouts,
                            self->layouts + timed.input_count,
                            1,
                            .isa = self->desc->isa};
    *stream = pk_alloc_zeroed(1, sizeof **stream);
    PK_TRY(pk_check_memory(*stream));
    pk_builder builder = {{&hooks, &timed, .desc = &desc}, *stream, self->algorithm, self->hint};
    pk_status status = run_passes(self, &builder);
    if (status == PK_OK && channels_last != self->channels_last)
        (*stream)->cycles += pk_price(&(*stream)->program->machine, PK_STREAM_TRANSPOSED_FLOAT,
                                      floats * (double)(*stream)->block);
    pk_compiler_release(&builder.compiler);
    pk_free(builder.rates);
    pk_free(builder.drafts);
    pk_free(builder.pads);
    pk_free(builder.paces);
    return status;
}

/* Takes the cheaper candidate. A forced algorithm, or a norm, may suit only one of them. */
static pk_status choose(const request *self, pk_stream **stream) {
    pk_stream *best = NULL;
    pk_status status = PK_OK;
    for (int flips = 0; flips < 2 && status != PK_NO_MEMORY; flips++) {
        pk_stream *made = NULL;
        status = build(self, self->channels_last != flips, &made);
        bool wins = status == PK_OK && (!best || made->cycles < best->cycles);
        pk_stream_destroy(wins ? best : made);
        best = wins ? made : best;
    }
    if (best && status != PK_NO_MEMORY)
        status = PK_OK;
    if (status != PK_OK) {
        pk_stream_destroy(best);
        return status;
    }
    pk_stream_reset(best);
    *stream = best;
    return PK_OK;
}

static pk_status create(const pk_graph *graph, const pk_graph_stream_desc *desc, bool finds_delay,
                        pk_stream **stream) {
    PK_TRY(pk_check_count("output_count", desc->output_count, 1, INT64_MAX));
    PK_TRY(pk_check_given("outputs", desc->outputs));
    if (graph->input_count == 0)
        return pk_fail(PK_INVALID, "the graph has no input to stream");
    request self = {graph, desc, .finds_delay = finds_delay};
    self.layouts =
        pk_alloc((size_t)graph->input_count + (size_t)desc->output_count, sizeof(pk_layout));
    PK_TRY(pk_check_memory(self.layouts));
    pk_status status = read_request(&self);
    if (status == PK_OK)
        status = choose(&self, stream);
    pk_free(self.layouts);
    return status;
}

pk_status pk_graph_stream(const pk_graph *graph, const pk_graph_stream_desc *desc,
                          pk_stream **stream) {
    PK_REQUIRE(graph, desc, stream);
    return create(graph, desc, true, stream);
}

static pk_status stream_conv(pk_graph *graph, pk_conv *conv, const pk_stream_desc *desc,
                             pk_stream **stream) {
    pk_node_desc input = {PK_OP_INPUT, .count = desc->chunk.rank};
    pk_node nodes[2] = {0};
    memset(input.dims, -1, sizeof input.dims);
    PK_TRY(pk_graph_add(graph, &input, &nodes[0]));
    PK_TRY(
        pk_graph_add(graph, &(pk_node_desc){PK_OP_CONV, .inputs = nodes, .conv = conv}, &nodes[1]));
    return create(graph,
                  &(pk_graph_stream_desc){&nodes[1], 1, &desc->chunk, desc->algorithm,
                                          conv->kernels->isa, desc->keep_denormals},
                  false, stream);
}

pk_status pk_stream_create(pk_conv *conv, const pk_stream_desc *desc, pk_stream **stream) {
    PK_REQUIRE(conv, desc, stream);
    if (conv->quantized)
        return pk_fail(PK_UNSUPPORTED, "conv is quantized, but a stream takes only float32");
    pk_axis axes[PK_MAX_SPATIAL];
    int64_t delay = 0;
    PK_TRY(pk_layout_check("chunk", &(pk_layout){desc->chunk}));
    PK_TRY(pk_conv_timeline(conv, &desc->chunk, conv->rank - 1, axes, &(pk_timeline){0}));
    PK_TRY(pk_stream_delay(conv, &delay));
    if (conv->in_channels > 1 || conv->out_channels > 1) /* the strides give the channels' place */
        PK_TRY(pk_check_strides("chunk", &desc->chunk));
    pk_graph *graph = NULL;
    PK_TRY(pk_graph_create(&graph));
    pk_status status = stream_conv(graph, conv, desc, stream);
    pk_graph_destroy(graph);
    if (status == PK_OK)
        (*stream)->info.delay = delay;
    return status;
}

void pk_stream_destroy(pk_stream *stream) {
    if (!stream)
        return;
    for (int s = 0; s < stream->layer_count; s++) {
        pk_plan_destroy(stream->layers[s].rescale);
        pk_tape_destroy(stream->layers[s].tape);
    }
    pk_program_destroy(stream->program);
    pk_free(stream->histories);
    pk_free(stream->layers);
    pk_free(stream->inputs);
    pk_free(stream->frames);
    pk_free(stream->memory);
    pk_free(stream);
}

const pk_stream_info *pk_stream_get_info(const pk_stream *stream) {
    return stream ? &stream->info : NULL;
}

size_t pk_stream_explain(const pk_stream *stream, char *text, size_t size) {
    return pk_program_explain(stream ? stream->program : NULL, text, size);
}
