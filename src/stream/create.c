/* Making a stream: its plan and its buffers. */
#include <math.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/planning/plan.h"
#include "src/stream/stream.h"

enum {
    USUAL_BLOCK = 256,
    LEAST_BLOCK = 16,
    MOST_BLOCK = 4096,
    BLOCK_FLOATS = 1 << 20, /* the most floats in a block, unless one frame has more */
    SHORT_MEMORY = 1 << 15, /* a history of up to this many floats gets more room, to move less */
    SPARE_BLOCKS = 4,       /* at least this many blocks fit between two moves of the history */
};
static const double TRANSFORM_MARGIN = 1.3;

pk_shape pk_stream_shape(const pk_shape *frame, int64_t frames, bool channels_last) {
    int64_t dims[PK_MAX_RANK];
    memcpy(dims, frame->dims, sizeof dims);
    dims[frame->rank - 1] = frames;
    return (channels_last ? pk_shape_channels_last : pk_shape_new)(frame->rank, dims);
}

static pk_status describe(const pk_conv *conv, const pk_shape *chunk, const pk_axis *axes,
                          pk_stream *stream) {
    pk_stream_info *info = &stream->info;
    pk_shape output = *chunk;
    output.dims[PK_CHANNEL] = conv->out_channels;
    for (int a = 0; a < conv->rank; a++)
        output.dims[PK_SPACE + a] = axes[a].output;
    info->channels_last =
        pk_is_channels_last(chunk) || (chunk->strides[PK_CHANNEL] == 1 &&
                                       pk_shape_size(chunk) > 0 && chunk->dims[stream->last] == 1);
    info->input = pk_stream_shape(chunk, 1, info->channels_last);
    info->output = pk_stream_shape(&output, 1, info->channels_last);
    info->delay = pk_timeline_delay(&stream->time);
    return pk_layout_check("output", &(pk_layout){info->output});
}

static void choose_sizes(int64_t hint, pk_stream *stream) {
    const pk_timeline *time = &stream->time;
    int64_t floats =
        pk_max(pk_shape_size(&stream->info.input), pk_shape_size(&stream->info.output));
    int64_t most = pk_clamp(BLOCK_FLOATS / pk_max(1, floats) / time->up, 1, MOST_BLOCK);
    stream->block = pk_even_piece(hint ? pk_max(hint, LEAST_BLOCK) : USUAL_BLOCK, most);
    stream->groups = pk_ceil_div(stream->block, time->step);
    stream->memory = pk_timeline_memory(time);
    stream->room = (stream->memory * floats <= SHORT_MEMORY ? 4 : 2) * stream->memory +
                   pk_max(time->trail, SPARE_BLOCKS * stream->block);
    stream->most_frames = PK_MAX_ELEMENTS / time->up;
}

/* A plan may read all of its input, and a vector more, from the last place where it can start. */
static pk_shape history_shape(const pk_stream *stream, const pk_axis *axis, bool channels_last) {
    int64_t frames = pk_pitch(stream->room + axis->input + PK_MAX_LANES, sizeof(float));
    return pk_stream_shape(&stream->info.input, frames, channels_last);
}

static pk_status plan_over(pk_conv *conv, const pk_wishes *wishes, const pk_stream *stream,
                           bool channels_last, pk_plan **plan) {
    const pk_axis *axis = &wishes->axes[conv->rank - 1];
    pk_conv_plan_desc desc = {
        {history_shape(stream, axis, channels_last)},
        {pk_stream_shape(&stream->info.output, axis->output, stream->info.channels_last)}};
    PK_TRY(pk_layout_check("the stream's history", &desc.input));
    desc.input.shape.dims[stream->last] = axis->input;
    return pk_conv_plan_with(conv, &desc, wishes, plan);
}

/* Chunks shorter than the block waste part of a Winograd tile, so Winograd must win clearly. */
static double cost_of(const pk_stream *stream, const pk_plan *plan, bool transposes) {
    double floats = (double)pk_shape_size(&stream->info.input) * (double)stream->block;
    return plan->info.cycles * (pk_plan_has_tiles(plan) ? TRANSFORM_MARGIN : 1) +
           pk_price(&plan->machine, PK_STREAM_TRANSPOSED_FLOAT, transposes ? floats : 0);
}

/* Tries a channels-first and a channels-last history. Under "auto", it tries "direct" on both too.
 */
static pk_status choose_plan(pk_conv *conv, pk_wishes wishes, pk_stream *stream) {
    int candidates = strcmp(wishes.algorithm, "auto") == 0 ? 4 : 2;
    double least = INFINITY;
    pk_status status = PK_OK;
    for (int i = 0; i < candidates && status != PK_NO_MEMORY; i++) {
        bool channels_last = stream->info.channels_last != i % 2;
        pk_plan *plan = NULL;
        if (i == 2)
            PK_TRY(pk_algorithm_resolve("direct", &wishes.algorithm));
        status = plan_over(conv, &wishes, stream, channels_last, &plan);
        if (status != PK_OK || cost_of(stream, plan, i % 2) >= least) {
            pk_plan_destroy(plan);
            continue;
        }
        least = cost_of(stream, plan, i % 2);
        pk_plan_destroy(stream->plan);
        stream->info.plan = stream->plan = plan;
        stream->history_bytes = pk_layout_bytes(
            &(pk_layout){history_shape(stream, &wishes.axes[conv->rank - 1], channels_last)});
    }
    return stream->plan && status != PK_NO_MEMORY ? PK_OK : status;
}

static pk_status fill(pk_conv *conv, const pk_stream_desc *desc, pk_stream *stream) {
    pk_axis axes[PK_MAX_SPATIAL] = {0};
    pk_wishes wishes = {.algorithm = conv->algorithm, .axes = axes};
    if (conv->quantized)
        return pk_fail(PK_UNSUPPORTED, "conv is quantized, but a stream takes only float32");
    if (desc->algorithm)
        PK_TRY(pk_algorithm_resolve(desc->algorithm, &wishes.algorithm));
    PK_TRY(pk_layout_check("chunk", &(pk_layout){desc->chunk}));
    PK_TRY(pk_timeline_of(conv, &desc->chunk, axes, &stream->time));
    if (conv->in_channels > 1 || conv->out_channels > 1) /* the strides give the channels' place */
        PK_TRY(pk_check_strides("chunk", &desc->chunk));
    stream->last = desc->chunk.rank - 1;
    stream->keeps_denormals = desc->keep_denormals;
    stream->input.frames = stream->output.frames = -1;
    PK_TRY(describe(conv, &desc->chunk, axes, stream));
    choose_sizes(desc->chunk.dims[stream->last], stream);
    pk_timeline_axis(&stream->time, stream->groups, &axes[conv->rank - 1]);
    PK_TRY(choose_plan(conv, wishes, stream));

    const pk_plan_info *planned = &stream->plan->info;
    size_t output_bytes = pk_layout_bytes(&planned->output);
    char *cursor = pk_alloc_zeroed(1, stream->history_bytes + output_bytes +
                                          stream->plan->scratch_bytes + (size_t)2 * PK_CACHE_LINE);
    PK_TRY(pk_check_memory(cursor));
    stream->history = pk_view_of(&planned->input, pk_carve(&cursor, stream->history_bytes), 0);
    /* The history has more frames than the plan's input, which may have just one. */
    stream->history.strides[stream->last] = planned->input.shape.strides[stream->last];
    stream->outputs = pk_view_of(&planned->output, pk_carve(&cursor, output_bytes), 0);
    stream->scratch = cursor;
    int64_t floats = pk_shape_size(&stream->info.input);
    stream->frame_run = stream->history.strides[stream->last] == floats ? floats : 0;
    stream->input_box = pk_whole_box(&planned->input.shape);
    stream->output_box = pk_whole_box(&planned->output.shape);
    stream->end = stream->time.lead;
    return PK_OK;
}

pk_status pk_stream_create(pk_conv *conv, const pk_stream_desc *desc, pk_stream **stream) {
    PK_REQUIRE(conv, desc, stream);
    pk_stream *made = pk_alloc_zeroed(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    pk_status status = fill(conv, desc, made);
    if (status == PK_OK)
        *stream = made;
    else
        pk_stream_destroy(made);
    return status;
}

void pk_stream_destroy(pk_stream *stream) {
    if (!stream)
        return;
    pk_plan_destroy(stream->plan);
    pk_free(stream->history.data);
    pk_free(stream);
}

const pk_stream_info *pk_stream_get_info(const pk_stream *stream) {
    return stream ? &stream->info : NULL;
}
