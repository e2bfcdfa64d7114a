/* Feeding a stream: frames join the history, and the outputs that they complete are computed. */
#include <string.h>

#include "kernels/copy/copy.h"
#include "src/shape/copy.h"
#include "src/shape/layout.h"
#include "src/shape/overlap.h"
#include "src/stream/stream.h"
#include "src/system/system.h"

static const int64_t *history_strides(const pk_stream *stream) {
    return stream->plan->info.input.shape.strides;
}

static float *history_at(const pk_stream *stream, int64_t position) {
    return stream->history + (position - stream->first) * history_strides(stream)[stream->last];
}

static void copy_frames(const pk_stream *stream, const pk_shape *frame, int64_t frames, float *to,
                        const int64_t *to_strides, const float *from, const int64_t *from_strides) {
    int64_t dims[PK_MAX_RANK];
    memcpy(dims, frame->dims, sizeof dims);
    dims[stream->last] = frames;
    pk_copy_strided(stream->plan->kernels, sizeof(float), frame->rank, dims, to, to_strides, from,
                    from_strides);
}

static void store(const pk_stream *stream, int64_t position, int64_t frames, const float *from,
                  const int64_t *strides) {
    copy_frames(stream, &stream->info.input, frames, history_at(stream, position),
                history_strides(stream), from, strides);
}

/* The same for the caller's frames or the history's, which are often one run of floats. */
static void store_run(const pk_stream *stream, int64_t position, int64_t frames, const float *from,
                      const int64_t *strides, bool is_alike) {
    int64_t size = sizeof(float);
    int64_t bytes = stream->frame_run * size;
    pk_copy_axis axes[] = {{1}, {frames, bytes, bytes}, {stream->frame_run, size, size}};
    if (bytes >= PK_CACHE_LINE && is_alike)
        stream->plan->kernels->copy->rows((char *)history_at(stream, position), (const char *)from,
                                          axes, size);
    else
        store(stream, position, frames, from, strides);
}

/* Sees that a block of frames, or the trail, can follow the history's end. */
static void make_room(pk_stream *stream, int64_t frames) {
    if (stream->end + frames - stream->first <= stream->room)
        return;
    const float *kept = history_at(stream, stream->end - stream->memory);
    stream->first = stream->end - stream->memory;
    store_run(stream, stream->first, stream->memory, kept, history_strides(stream), true);
}

static void pad(const pk_stream *stream, int64_t position, int64_t frames) {
    static const int64_t no_strides[PK_MAX_RANK];
    static const float zero;
    const pk_timeline *time = &stream->time;
    if (time->border == PK_BORDER_ZEROS)
        store(stream, position, frames, &zero, no_strides);
    for (int64_t at = position; time->border != PK_BORDER_ZEROS && at < position + frames; at++) {
        int64_t source = time->lead + pk_timeline_source(time, at - time->lead, stream->taken);
        store(stream, at, 1, history_at(stream, source), history_strides(stream));
    }
}

/* Computes the outputs up to `due`. Output o goes to frame o - `origin` of the caller's. */
static void emit(pk_stream *stream, int64_t due, float *output, int64_t origin) {
    const pk_plan *plan = stream->plan;
    const pk_timeline *time = &stream->time;
    const int64_t *planned = plan->info.output.shape.strides;
    const int64_t *strides = stream->output.layout.shape.strides;
    pk_box box = stream->box;
    while (stream->given < due) {
        int64_t group = pk_floor_div(stream->given + time->crop, time->up);
        int64_t skipped = stream->given + time->crop - group * time->up;
        int64_t count = pk_min(due - stream->given, stream->groups * time->up - skipped);
        float *to = output + (stream->given - origin) * strides[stream->last];
        pk_pointers buffers = {.inputs = {history_at(stream, group * time->step)},
                               .output = stream->output.is_planned ? to : stream->outputs,
                               .output_shift = skipped * planned[stream->last]};
        box.axes[stream->last] = (pk_range){skipped, skipped + count};
        plan->ops->run(plan, &buffers, &box, stream->scratch);
        if (!stream->output.is_planned)
            copy_frames(stream, &stream->info.output, count, to, strides, stream->outputs, planned);
        stream->given += count;
    }
}

static void take(pk_stream *stream, const pk_stream_chunk *chunk) {
    const pk_timeline *time = &stream->time;
    const int64_t *strides = stream->input.layout.shape.strides;
    int64_t origin = stream->given;
    for (int64_t at = 0; at < chunk->frames; at += stream->block) {
        int64_t frames = pk_min(stream->block, chunk->frames - at);
        bool was_waiting = stream->taken < time->wait;
        make_room(stream, frames);
        store_run(stream, stream->end, frames, chunk->input + at * strides[stream->last], strides,
                  stream->input.is_planned);
        stream->end += frames;
        stream->taken += frames;
        if (was_waiting && stream->taken >= time->wait)
            pad(stream, 0, time->lead);
        emit(stream, pk_timeline_ready(time, stream->taken), chunk->output, origin);
    }
}

static void finish(pk_stream *stream, const pk_stream_chunk *chunk) {
    const pk_timeline *time = &stream->time;
    if (stream->taken < time->wait)
        pad(stream, 0, time->lead);
    make_room(stream, time->trail);
    pad(stream, stream->end, time->trail);
    emit(stream, pk_timeline_total(time, stream->taken), chunk->output, stream->given);
}

static bool repeats(const pk_stream_side *side, int64_t frames, int64_t capacity,
                    const int64_t *strides) {
    if (side->frames != frames || side->capacity != capacity || side->is_dense != !strides)
        return false;
    for (int a = 0; strides && a < side->layout.shape.rank; a++)
        if (strides[a] != side->layout.shape.strides[a])
            return false;
    return true;
}

static pk_status bind_side(const pk_stream *stream, bool is_output, int64_t frames,
                           int64_t capacity, const int64_t *strides, pk_stream_side *side) {
    const pk_stream_info *info = &stream->info;
    const pk_plan_info *plan = &stream->plan->info;
    const pk_shape *planned = is_output ? &plan->output.shape : &plan->input.shape;
    pk_layout layout = {
        pk_stream_shape(is_output ? &info->output : &info->input, capacity, info->channels_last)};
    layout.shape.dims[stream->last] = frames;
    if (strides)
        memcpy(layout.shape.strides, strides, (size_t)layout.shape.rank * sizeof *strides);
    PK_TRY(pk_layout_check(is_output ? "output" : "input", &layout));
    if (is_output)
        PK_TRY(pk_check_writable("output", &layout));
    *side = (pk_stream_side){frames, capacity, !strides, true, layout, pk_byte_extent(&layout)};
    for (int a = 0; a < planned->rank; a++)
        side->is_planned &=
            layout.shape.dims[a] == 1 || layout.shape.strides[a] == planned->strides[a];
    return PK_OK;
}

static pk_status bind_output(pk_stream *stream, const pk_stream_chunk *chunk, int64_t frames) {
    if (chunk->capacity < frames)
        return pk_fail(PK_INVALID,
                       "the output has room for %" PRId64 " frames; this call gives %" PRId64,
                       chunk->capacity, frames);
    if (!repeats(&stream->output, frames, chunk->capacity, chunk->output_strides))
        PK_TRY(bind_side(stream, true, frames, chunk->capacity, chunk->output_strides,
                         &stream->output));
    return pk_check_data("output", &stream->output.layout, chunk->output);
}

static pk_status bind_input(pk_stream *stream, const pk_stream_chunk *chunk) {
    const pk_stream_side *input = &stream->input;
    const pk_stream_side *output = &stream->output;
    if (!repeats(input, chunk->frames, chunk->frames, chunk->input_strides))
        PK_TRY(bind_side(stream, false, chunk->frames, chunk->frames, chunk->input_strides,
                         &stream->input));
    PK_TRY(pk_check_data("input", &input->layout, chunk->input));
    int64_t distance = pk_bytes_between(chunk->input, chunk->output);
    if (pk_extents_meet(input->bytes, output->bytes, distance) &&
        pk_layouts_overlap(&input->layout, &output->layout, distance))
        return pk_fail(PK_INVALID, "output shares elements with input");
    return PK_OK;
}

static void run_in_mode(void (*step)(pk_stream *, const pk_stream_chunk *), pk_stream *stream,
                        const pk_stream_chunk *chunk) {
    pk_float_mode own = pk_float_mode_get();
    pk_float_mode mode = stream->keeps_denormals ? own : pk_float_mode_flushing(own);
    pk_float_mode_change(own, mode);
    step(stream, chunk);
    pk_float_mode_change(mode, own);
}

int64_t pk_stream_output_frames(const pk_stream *stream, int64_t frames) {
    if (!stream || frames < 0 || frames > stream->most_frames - stream->taken)
        return -1;
    return pk_timeline_ready(&stream->time, stream->taken + frames) - stream->given;
}

int64_t pk_stream_flush_frames(const pk_stream *stream) {
    return stream ? pk_timeline_total(&stream->time, stream->taken) - stream->given : -1;
}

pk_status pk_stream_process(pk_stream *stream, const pk_stream_chunk *chunk, int64_t *written) {
    if (!stream || !chunk)
        return pk_fail(PK_INVALID, "%s is NULL", stream ? "chunk" : "stream");
    int64_t frames = pk_stream_output_frames(stream, chunk->frames);
    if (frames < 0)
        return pk_fail(chunk->frames < 0 ? PK_INVALID : PK_TOO_LARGE,
                       "frames is %" PRId64 "; it must be 0 to %" PRId64, chunk->frames,
                       stream->most_frames - stream->taken);
    PK_TRY(bind_output(stream, chunk, frames));
    PK_TRY(bind_input(stream, chunk));
    if (stream->info.input.dims[PK_BATCH] > 0) {
        run_in_mode(take, stream, chunk);
    } else {
        stream->taken += chunk->frames;
        stream->given += frames;
    }
    if (written)
        *written = frames;
    return PK_OK;
}

pk_status pk_stream_flush(pk_stream *stream, const pk_stream_chunk *chunk, int64_t *written) {
    if (!stream || !chunk)
        return pk_fail(PK_INVALID, "%s is NULL", stream ? "chunk" : "stream");
    int64_t frames = pk_stream_flush_frames(stream);
    PK_TRY(bind_output(stream, chunk, frames));
    if (pk_range_size(stream->output.bytes) > 0)
        run_in_mode(finish, stream, chunk);
    pk_stream_reset(stream);
    if (written)
        *written = frames;
    return PK_OK;
}

/* A transform's tile may reach past the history's end, and its rounding follows what lies there. */
void pk_stream_reset(pk_stream *stream) {
    if (!stream)
        return;
    if (pk_plan_has_tiles(stream->plan))
        memset(stream->history, 0, stream->history_bytes);
    stream->first = stream->taken = stream->given = 0;
    stream->end = stream->time.lead;
}
