/* A caller's chunks: checking them, and feeding them through the stream turn by turn. */
#include <string.h>

#include "src/stream/stream.h"
#include "src/system/system.h"

static bool repeats(const pk_port *port, int64_t frames, int64_t capacity, const int64_t *strides) {
    if (port->frames != frames || port->capacity != capacity || port->is_dense != !strides)
        return false;
    for (int a = 0; strides && a < port->layout.shape.rank; a++)
        if (strides[a] != port->layout.shape.strides[a])
            return false;
    return true;
}

/* The pitch with which the port's history would have those strides, or 0 if there is none. */
static int64_t pitch_of(const pk_port *port, const pk_shape *shape) {
    const pk_history *history = port->history;
    int64_t pitch = history->pitch;
    for (int a = 0; a < shape->rank - 1; a++)
        if (shape->dims[a] > 1 && port->nominal.strides[a] == history->frame * PK_NOMINAL_FRAMES)
            pitch = shape->strides[a];
    pk_shape alike = pk_real_shape(&port->nominal, history, pitch, 1);
    for (int a = 0; a < shape->rank; a++)
        if (shape->dims[a] > 1 && shape->strides[a] != alike.strides[a])
            return 0;
    return pitch;
}

static pk_status check_port(const pk_stream *stream, pk_port *port, int64_t frames,
                            int64_t capacity, const int64_t *strides) {
    bool is_output = port >= stream->outputs;
    pk_layout layout = {pk_stream_shape(&stream->frames[port - stream->inputs], capacity,
                                        stream->info.channels_last)};
    layout.shape.dims[layout.shape.rank - 1] = frames;
    if (strides)
        memcpy(layout.shape.strides, strides, (size_t)layout.shape.rank * sizeof *strides);
    PK_TRY(pk_layout_check(is_output ? "output" : "input", &layout));
    if (is_output)
        PK_TRY(pk_check_writable("output", &layout));
    port->frames = frames;
    port->capacity = capacity;
    port->is_dense = !strides;
    port->layout = layout;
    port->bytes = pk_byte_extent(&layout);
    port->pitch = pk_range_size(port->bytes) > 0 ? pitch_of(port, &layout.shape) : 0;
    return PK_OK;
}

/* Checks that a port shares no element with the outputs before `end`. */
static pk_status check_apart(const pk_stream *stream, const pk_port *port, const pk_port *end) {
    for (const pk_port *output = stream->outputs; output < end; output++)
        if (pk_extents_meet(port->bytes, port->data, output->bytes, output->data) &&
            pk_operands_overlap(&port->layout, port->data, &output->layout, output->data))
            return pk_fail(PK_INVALID, "output shares elements with %s",
                           port < stream->outputs ? "input" : "another output");
    return PK_OK;
}

/* Each output gets what is due under the forecast or, in a flush, all that is sure. */
static pk_status bind_outputs(pk_stream *stream, const pk_stream_chunk *chunk, bool flushes) {
    for (int i = 0; i < stream->info.output_count; i++, chunk++) {
        pk_port *port = &stream->outputs[i];
        const pk_progress *progress = &port->history->progress;
        int64_t frames = (flushes ? progress->sure : progress->due) - port->given;
        if (chunk->capacity < frames)
            return pk_fail(PK_INVALID,
                           "the output has room for %" PRId64 " frames; this call gives %" PRId64,
                           chunk->capacity, frames);
        if (!repeats(port, frames, chunk->capacity, chunk->output_strides))
            PK_TRY(check_port(stream, port, frames, chunk->capacity, chunk->output_strides));
        port->data = chunk->output;
        PK_TRY(pk_check_data("output", &port->layout, chunk->output));
        PK_TRY(check_apart(stream, port, port));
    }
    return PK_OK;
}

static pk_status bind_inputs(pk_stream *stream, const pk_stream_chunk *chunks) {
    for (int i = 0; i < stream->info.input_count; i++) {
        pk_port *port = &stream->inputs[i];
        const pk_stream_chunk *chunk = &chunks[i];
        if (chunk->frames != chunks->frames)
            return pk_fail(PK_INVALID, "input %d has %" PRId64 " frames, and input 0 has %" PRId64,
                           i, chunk->frames, chunks->frames);
        if (!repeats(port, chunk->frames, chunk->frames, chunk->input_strides))
            PK_TRY(check_port(stream, port, chunk->frames, chunk->frames, chunk->input_strides));
        port->data = (float *)chunk->input;
        PK_TRY(pk_check_data("input", &port->layout, chunk->input));
        PK_TRY(check_apart(stream, port, stream->outputs + stream->info.output_count));
    }
    return PK_OK;
}

/* Where the caller's buffer has a history's strides, the layers write straight to it. */
static void borrow_outputs(pk_stream *stream) {
    for (int i = 0; i < stream->info.output_count; i++) {
        pk_port *port = &stream->outputs[i];
        pk_history *history = port->history;
        history->is_borrowed = history->memory == 0 && port->pitch == history->pitch;
        history->data = history->is_borrowed ? port->data : port->own_data;
        history->first = history->memory == 0 ? history->end : history->first;
    }
}

/* Goes on from one length of the signal to another. After its end, the lengths only pace the
 * layers, so that no history outgrows its room. Returns whether all outputs have ended. */
static bool take_turn(pk_stream *stream, pk_range frames, bool has_ended) {
    pk_forecast(stream, frames.end);
    for (int i = 0; !has_ended && i < stream->info.input_count; i++) {
        pk_history_extend(stream->kernels, stream->inputs[i].history);
        pk_port_copy(stream->kernels, &stream->inputs[i], frames, stream->taken, false);
    }
    pk_run_layers(stream);
    bool is_done = true;
    for (int i = 0; i < stream->info.output_count; i++) {
        pk_port *port = &stream->outputs[i];
        const pk_history *history = port->history;
        pk_range fresh = {port->copied, pk_min(history->progress.due, history->total)};
        if (!history->is_borrowed)
            pk_port_copy(stream->kernels, port, fresh, port->given, true);
        port->copied = fresh.end;
        is_done &= fresh.end == history->total;
    }
    return is_done;
}

/* Takes the bound inputs' frames, or ends the signal, in the stream's floating-point mode. */
static void run(pk_stream *stream, int64_t frames, bool flushes) {
    pk_float_mode own = pk_float_mode_get();
    pk_float_mode mode = stream->keeps_denormals ? own : pk_float_mode_flushing(own);
    int64_t end = flushes ? INT64_MAX : stream->taken + frames;
    pk_float_mode_change(own, mode);
    borrow_outputs(stream);
    for (int b = 0; flushes && b < stream->program->buffer_count; b++)
        stream->histories[b].total = stream->histories[b].progress.sure;
    for (int64_t at = stream->taken; at < end; at += stream->block)
        if (take_turn(stream, (pk_range){at, pk_min(at + stream->block, end)}, flushes))
            break;
    pk_float_mode_change(mode, own);
}

static void report(pk_stream *stream, int64_t *written) {
    for (int i = 0; i < stream->info.output_count; i++) {
        stream->outputs[i].given += stream->outputs[i].frames;
        if (written)
            written[i] = stream->outputs[i].frames;
    }
}

/* A forecast is only a cache, so a const stream may change it. */
static const pk_progress *progress_after(const pk_stream *stream, int output, int64_t frames) {
    if (!stream || output < 0 || output >= stream->info.output_count || frames < 0 ||
        frames > stream->most_frames - stream->taken)
        return NULL;
    pk_forecast((pk_stream *)stream, stream->taken + frames);
    return &stream->outputs[output].history->progress;
}

int64_t pk_stream_output_frames_at(const pk_stream *stream, int output, int64_t frames) {
    const pk_progress *progress = progress_after(stream, output, frames);
    return progress ? progress->due - stream->outputs[output].given : -1;
}

int64_t pk_stream_flush_frames_at(const pk_stream *stream, int output) {
    const pk_progress *progress = progress_after(stream, output, 0);
    return progress ? progress->sure - stream->outputs[output].given : -1;
}

int64_t pk_stream_output_frames(const pk_stream *stream, int64_t frames) {
    return pk_stream_output_frames_at(stream, 0, frames);
}

int64_t pk_stream_flush_frames(const pk_stream *stream) {
    return pk_stream_flush_frames_at(stream, 0);
}

pk_status pk_stream_process(pk_stream *stream, const pk_stream_chunk *chunk, int64_t *written) {
    PK_REQUIRE(stream, chunk);
    if (!progress_after(stream, 0, chunk->frames))
        return pk_fail(chunk->frames < 0 ? PK_INVALID : PK_TOO_LARGE,
                       "frames is %" PRId64 "; it must be 0 to %" PRId64, chunk->frames,
                       stream->most_frames - stream->taken);
    PK_TRY(bind_outputs(stream, chunk, false));
    PK_TRY(bind_inputs(stream, chunk));
    if (!stream->is_empty)
        run(stream, chunk->frames, false);
    stream->taken += chunk->frames;
    report(stream, written);
    return PK_OK;
}

pk_status pk_stream_flush(pk_stream *stream, const pk_stream_chunk *chunk, int64_t *written) {
    PK_REQUIRE(stream, chunk);
    pk_forecast(stream, stream->taken);
    PK_TRY(bind_outputs(stream, chunk, true));
    if (!stream->is_empty && stream->taken > 0)
        run(stream, 0, true);
    report(stream, written);
    pk_stream_reset(stream);
    return PK_OK;
}

/* A Winograd tile may read past a history's end, and stale frames there would change its rounding.
 */
void pk_stream_reset(pk_stream *stream) {
    if (!stream)
        return;
    if (stream->has_tiles)
        memset(stream->memory, 0, stream->memory_bytes);
    for (int b = 0; b < stream->program->buffer_count; b++) {
        pk_history *history = &stream->histories[b];
        history->first = -history->pads.lead;
        history->end = 0;
        history->total = INT64_MAX;
        history->has_lead = history->has_trail = false;
    }
    for (int s = 0; s < stream->layer_count; s++) {
        stream->layers[s].given = 0;
        pk_reset_filters(stream->layers[s].plan);
    }
    for (int i = 0; i < stream->info.output_count; i++)
        stream->outputs[i].given = stream->outputs[i].copied = 0;
    stream->taken = 0;
}
