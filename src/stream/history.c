/* Moving, padding, filling and emptying a history. */
#include <assert.h>

#include "kernels/copy/copy.h"
#include "src/staging/stage.h"
#include "src/stream/stream.h"

pk_shape pk_real_shape(const pk_shape *nominal, const pk_history *history, int64_t pitch,
                       int64_t frames) {
    pk_shape shape = *nominal;
    int64_t row = history->frame * PK_NOMINAL_FRAMES;
    int axis = pk_time_axis(nominal);
    if (axis >= 0)
        shape.dims[axis] = frames;
    for (int a = 0; row && a < shape.rank; a++)
        shape.strides[a] = shape.strides[a] / row * pitch + shape.strides[a] % row;
    if (row)
        shape.offset = shape.offset / row * pitch + shape.offset % row;
    return shape;
}

static float *frame_at(const pk_history *history, int64_t frame) {
    return history->data + (frame - history->first) * history->frame;
}

static void copy_rows(const pk_kernels *kernels, const pk_history *history, int64_t frames,
                      float *to, int64_t to_pitch, const float *from, int64_t from_pitch) {
    int64_t size = sizeof(float);
    pk_copy_axis axes[] = {{1},
                           {history->rows, to_pitch * size, from_pitch * size},
                           {frames * history->frame, size, size}};
    kernels->copy->rows((char *)to, (const char *)from, axes, size);
}

void pk_history_extend(const pk_kernels *kernels, pk_history *history) {
    int64_t end = pk_min(history->next_end, history->total);
    if (end <= history->end)
        return;
    bool is_full = end + history->pads.trail - history->first > history->room;
    if (!history->is_borrowed && (is_full || history->memory == 0)) {
        int64_t first = pk_max(history->first, history->end - history->memory);
        if (first < history->end && history->rows > 0)
            copy_rows(kernels, history, history->end - first, history->data, history->pitch,
                      frame_at(history, first), history->pitch);
        history->first = first;
    }
    assert(history->is_borrowed || end + history->pads.trail - history->first <= history->room);
    history->end = end;
}

/* As a conv's operand: the rows are its batch, and a frame's floats are its channels. */
static pk_view view_from(const pk_history *history, int64_t frame) {
    return (pk_view){history->data,
                     (frame - history->first) * history->frame,
                     {history->pitch, 1, history->frame}};
}

/* A border other than zeros is made from the signal, which has `length` frames so far. */
static void write_padding(const pk_kernels *kernels, const pk_history *history, int64_t begin,
                          int64_t frames, int64_t length) {
    pk_range box[] = {{0, history->rows}, {0, history->frame}, {0, frames}};
    pk_view to = view_from(history, begin);
    pk_view signal = view_from(history, 0);
    if (frames == 0 || history->rows == 0)
        return;
    if (history->pads.border == PK_BORDER_ZEROS)
        pk_stage_value(kernels, 3, box, &to, &history->pads.value);
    else
        pk_stage_mapped(kernels, 3, box, &to, &signal,
                        &(pk_source){{{length, 1, -begin}}, history->pads.border});
}

void pk_history_pad(const pk_kernels *kernels, pk_history *history) {
    const pk_pads *pads = &history->pads;
    int64_t length = pk_min(history->progress.due, history->total);
    bool has_ended = length == history->total;
    if (length == 0 && pads->border != PK_BORDER_ZEROS)
        return;
    if (!history->has_lead && (length >= pads->wait || has_ended)) {
        write_padding(kernels, history, -pads->lead, pads->lead, length);
        history->has_lead = true;
    }
    if (!history->has_trail && has_ended) {
        write_padding(kernels, history, length, pads->trail, length);
        history->has_trail = true;
    }
}

static void copy_strided(const pk_kernels *kernels, const pk_port *port, pk_range frames,
                         int64_t origin, bool is_output) {
    const pk_history *history = port->history;
    pk_layout kept = {pk_real_shape(&port->nominal, history, history->pitch, 2)};
    int last = kept.shape.rank - 1;
    pk_view views[] = {pk_view_of(&kept, frame_at(history, frames.begin), 0),
                       pk_view_of(&port->layout, port->data, 0)};
    views[1].offset = (frames.begin - origin) * views[1].strides[last];
    pk_range box[PK_MAX_RANK];
    for (int a = 0; a <= last; a++)
        box[a] = (pk_range){0, a < last ? kept.shape.dims[a] : pk_range_size(frames)};
    pk_stage(kernels, last + 1, box, &views[is_output], &views[!is_output]);
}

void pk_port_copy(const pk_kernels *kernels, const pk_port *port, pk_range frames, int64_t origin,
                  bool is_output) {
    const pk_history *history = port->history;
    int64_t count = pk_range_size(frames);
    if (count <= 0 || history->rows == 0)
        return;
    if (!port->pitch) {
        copy_strided(kernels, port, frames, origin, is_output);
        return;
    }
    float *kept = frame_at(history, frames.begin);
    float *given = port->data + (frames.begin - origin) * history->frame;
    if (is_output)
        copy_rows(kernels, history, count, given, port->pitch, kept, history->pitch);
    else
        copy_rows(kernels, history, count, kept, history->pitch, given, port->pitch);
}
