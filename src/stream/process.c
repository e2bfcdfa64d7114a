/* Feeding a stream: frames join the history, and the outputs that they complete are computed. */
#include <string.h>

#include "kernels/copy/copy.h"
#include "src/staging/stage.h"
#include "src/stream/stream.h"
#include "src/system/system.h"

/* Moves a view, so that its frame 0 is that frame of the buffer. */
static const pk_view *view_at(const pk_stream *stream, pk_view *view, int64_t frame) {
    view->offset = frame * view->strides[stream->last];
    return view;
}

static const pk_view *history_at(pk_stream *stream, int64_t position) {
    return view_at(stream, &stream->history, position - stream->first);
}

static const pk_range *first_frames(const pk_stream *stream, pk_box *box, int64_t frames) {
    box->axes[stream->last] = (pk_range){0, frames};
    return box->axes;
}

/* Stages frames into the history. They are often one run of floats on both sides, or in a 1-D conv
 * one for each channel. A short call then saves the time that pk_stage takes to find that out. */
static void store(pk_stream *stream, int64_t position, int64_t frames, const pk_view *from,
                  bool is_alike) {
    const pk_kernels *kernels = stream->plan->kernels;
    const pk_view *to = history_at(stream, position);
    const pk_range *box = first_frames(stream, &stream->input_box, frames);
    int64_t size = sizeof(float);
    int64_t bytes = stream->frame_run * size;
    pk_copy_axis axes[] = {{1}, {frames, bytes, bytes}, {stream->frame_run, size, size}};
    bool in_runs = stream->last == PK_SPACE && to->strides[PK_SPACE] == 1 &&
                   from->strides[PK_SPACE] == 1 && frames > 1;
    for (int a = 0; in_runs && a <= PK_SPACE; a++)
        axes[a] = (pk_copy_axis){box[a].end, to->strides[a] * size, from->strides[a] * size};
    if (in_runs || (bytes >= PK_CACHE_LINE && is_alike))
        kernels->copy->rows(pk_view_at(to, 0), pk_view_at(from, 0), axes, size);
    else
        pk_stage(kernels, stream->last + 1, box, to, from);
}

/* Makes sure that so many frames fit after the history's end. */
static void make_room(pk_stream *stream, int64_t frames) {
    if (stream->end + frames - stream->first <= stream->room)
        return;
    pk_view kept = *history_at(stream, stream->end - stream->memory);
    stream->first = stream->end - stream->memory;
    store(stream, stream->first, stream->memory, &kept, true);
}

/* Writes the padding at those positions, which a border other than zeros makes from the signal. */
static void pad(pk_stream *stream, int64_t position, int64_t frames) {
    const pk_kernels *kernels = stream->plan->kernels;
    const pk_range *box = first_frames(stream, &stream->input_box, frames);
    pk_view signal = *history_at(stream, stream->time.lead);
    const pk_view *to = history_at(stream, position);
    pk_source source = {.border = stream->time.border};
    for (int a = PK_SPACE; a < stream->last; a++)
        source.axes[a - PK_SPACE] = (pk_source_axis){box[a].end, 1, 0};
    source.axes[stream->last - PK_SPACE] =
        (pk_source_axis){stream->taken, 1, stream->time.lead - position};
    if (source.border == PK_BORDER_ZEROS)
        pk_stage_value(kernels, stream->last + 1, box, to, &(float){0});
    else
        pk_stage_mapped(kernels, stream->last + 1, box, to, &signal, &source);
}

/* Computes the outputs up to `due`. Output o goes to frame o - `origin` of the caller's buffer. */
static void emit(pk_stream *stream, int64_t due, int64_t origin) {
    const pk_plan *plan = stream->plan;
    const pk_timeline *time = &stream->time;
    pk_box *box = &stream->output_box;
    while (stream->given < due) {
        int64_t group = pk_floor_div(stream->given + time->crop, time->up);
        int64_t skipped = stream->given + time->crop - group * time->up;
        int64_t count = pk_min(due - stream->given, stream->groups * time->up - skipped);
        const pk_view *to = view_at(stream, &stream->output.view, stream->given - origin);
        pk_pointers buffers = {.inputs = {pk_view_at(history_at(stream, group * time->step), 0)},
                               .output = stream->output.is_planned ? pk_view_at(to, 0)
                                                                   : stream->outputs.data,
                               .output_shift = skipped * stream->outputs.strides[stream->last]};
        box->axes[stream->last] = (pk_range){skipped, skipped + count};
        plan->ops->run(plan, &buffers, box, stream->scratch);
        if (!stream->output.is_planned)
            pk_stage(plan->kernels, stream->last + 1, first_frames(stream, box, count), to,
                     &stream->outputs);
        stream->given += count;
    }
}

static void take(pk_stream *stream, const pk_stream_chunk *chunk) {
    const pk_timeline *time = &stream->time;
    int64_t origin = stream->given;
    for (int64_t at = 0; at < chunk->frames; at += stream->block) {
        int64_t frames = pk_min(stream->block, chunk->frames - at);
        bool was_waiting = stream->taken < time->wait;
        make_room(stream, frames);
        store(stream, stream->end, frames, view_at(stream, &stream->input.view, at),
              stream->input.is_planned);
        stream->end += frames;
        stream->taken += frames;
        if (was_waiting && stream->taken >= time->wait)
            pad(stream, 0, time->lead);
        emit(stream, pk_timeline_ready(time, stream->taken), origin);
    }
}

static void finish(pk_stream *stream) {
    const pk_timeline *time = &stream->time;
    if (stream->taken < time->wait)
        pad(stream, 0, time->lead);
    make_room(stream, time->trail);
    pad(stream, stream->end, time->trail);
    emit(stream, pk_timeline_total(time, stream->taken), stream->given);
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

static pk_status check_side(const pk_stream *stream, pk_stream_side *side, int64_t frames,
                            int64_t capacity, const int64_t *strides) {
    bool is_output = side == &stream->output;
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
    *side = (pk_stream_side){frames, capacity, .is_dense = !strides, .is_planned = true, layout};
    side->bytes = pk_byte_extent(&layout);
    side->view = pk_view_of(&layout, NULL, 0);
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
        PK_TRY(check_side(stream, &stream->output, frames, chunk->capacity, chunk->output_strides));
    stream->output.view.data = chunk->output;
    return pk_check_data("output", &stream->output.layout, chunk->output);
}

static pk_status bind_input(pk_stream *stream, const pk_stream_chunk *chunk) {
    pk_stream_side *input = &stream->input;
    const pk_stream_side *output = &stream->output;
    if (!repeats(input, chunk->frames, chunk->frames, chunk->input_strides))
        PK_TRY(check_side(stream, input, chunk->frames, chunk->frames, chunk->input_strides));
    input->view.data = (float *)chunk->input;
    PK_TRY(pk_check_data("input", &input->layout, chunk->input));
    if (pk_extents_meet(input->bytes, chunk->input, output->bytes, chunk->output) &&
        pk_operands_overlap(&input->layout, chunk->input, &output->layout, chunk->output))
        return pk_fail(PK_INVALID, "output shares elements with input");
    return PK_OK;
}

/* Takes a chunk, or ends the signal if that is NULL, in the stream's floating-point mode. */
static void run(pk_stream *stream, const pk_stream_chunk *chunk) {
    pk_float_mode own = pk_float_mode_get();
    pk_float_mode mode = stream->keeps_denormals ? own : pk_float_mode_flushing(own);
    pk_float_mode_change(own, mode);
    if (chunk)
        take(stream, chunk);
    else
        finish(stream);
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
    PK_REQUIRE(stream, chunk);
    int64_t frames = pk_stream_output_frames(stream, chunk->frames);
    if (frames < 0)
        return pk_fail(chunk->frames < 0 ? PK_INVALID : PK_TOO_LARGE,
                       "frames is %" PRId64 "; it must be 0 to %" PRId64, chunk->frames,
                       stream->most_frames - stream->taken);
    PK_TRY(bind_output(stream, chunk, frames));
    PK_TRY(bind_input(stream, chunk));
    if (stream->info.input.dims[PK_BATCH] > 0) {
        run(stream, chunk);
    } else {
        stream->taken += chunk->frames;
        stream->given += frames;
    }
    if (written)
        *written = frames;
    return PK_OK;
}

pk_status pk_stream_flush(pk_stream *stream, const pk_stream_chunk *chunk, int64_t *written) {
    PK_REQUIRE(stream, chunk);
    int64_t frames = pk_stream_flush_frames(stream);
    PK_TRY(bind_output(stream, chunk, frames));
    if (pk_range_size(stream->output.bytes) > 0)
        run(stream, NULL);
    pk_stream_reset(stream);
    if (written)
        *written = frames;
    return PK_OK;
}

/* A Winograd tile may read past the history's end, and stale frames there would change its
 * rounding. */
void pk_stream_reset(pk_stream *stream) {
    if (!stream)
        return;
    if (pk_plan_has_tiles(stream->plan))
        memset(stream->history.data, 0, stream->history_bytes);
    stream->first = stream->taken = stream->given = 0;
    stream->end = stream->time.lead;
}
