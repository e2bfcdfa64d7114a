#include "src/conv/running/stage.h"

#include "src/shape/copy.h"

/* Strides that are multiples of this would put a transpose's rows in the same few cache sets. */
enum { CROWDED = 256 };

int64_t pk_pixel_pitch(int64_t channels) {
    int64_t pitch = pk_round_up(channels, channels > PK_LINE_FLOATS ? PK_LINE_FLOATS : 1);
    return pitch + (pitch % (CROWDED / 2) ? 0 : PK_LINE_FLOATS);
}

int64_t pk_staged_strides(pk_order order, int rank, const pk_box *box, int64_t *strides) {
    int64_t channels = pk_range_size(box->axes[PK_CHANNEL]);
    int64_t size = order == PK_PIXELS ? pk_pixel_pitch(channels) : 1;
    for (int a = rank - 1; a >= PK_SPACE; a--) {
        strides[a] = size;
        size *= pk_range_size(box->axes[a]);
    }
    strides[PK_CHANNEL] = 1;
    if (order == PK_PLANES) {
        size = pk_round_up(size, PK_LINE_FLOATS);
        strides[PK_CHANNEL] = size + (size % CROWDED ? 0 : PK_LINE_FLOATS);
        size = channels * strides[PK_CHANNEL];
    }
    strides[PK_BATCH] = size;
    return size * pk_range_size(box->axes[PK_BATCH]);
}

pk_view pk_staged_view(const pk_view *given, pk_order order, int rank, const pk_box *box,
                       char *buffer) {
    pk_view view = {.data = buffer, .type = given->type};
    pk_staged_strides(order, rank, box, view.strides);
    for (int a = 0; a < rank; a++)
        view.offset -= box->axes[a].begin * view.strides[a];
    return view;
}

/* A copy between the scratch and a caller's tensor, with an axis to spare for a block's lanes. */
typedef struct {
    const pk_kernels *kernels;
    bool outward;
    int rank, channel_block;
    int64_t dims[PK_MAX_RANK];
    const pk_view *staged_view, *given_view;
    int64_t staged, given; /* the offsets of the box's corner, but for the channels */
    int64_t staged_strides[PK_MAX_RANK], given_strides[PK_MAX_RANK];
} transfer;

static transfer new_transfer(const pk_convolution *plan, const pk_layout *layout,
                             const pk_view *given, const pk_view *staged, const pk_box *box) {
    transfer move = {.kernels = plan->base.kernels,
                     .rank = layout->shape.rank,
                     .channel_block = layout->channel_block,
                     .staged_view = staged,
                     .given_view = given};
    for (int a = 0; a < move.rank; a++) {
        move.dims[a] = pk_range_size(box->axes[a]);
        move.staged_strides[a] = staged->strides[a];
        move.given_strides[a] = layout->shape.strides[a];
        if (a != PK_CHANNEL) {
            move.staged += box->axes[a].begin * move.staged_strides[a];
            move.given += box->axes[a].begin * move.given_strides[a];
        }
    }
    return move;
}

static void copy(const transfer *move, int rank, int64_t staged, int64_t given) {
    size_t size = pk_view_element(move->staged_view);
    void *inside = pk_view_at(move->staged_view, move->staged + staged);
    void *outside = pk_view_at(move->given_view, move->given + given);
    if (move->outward)
        pk_copy_strided(move->kernels, size, rank, move->dims, outside, move->given_strides, inside,
                        move->staged_strides);
    else
        pk_copy_strided(move->kernels, size, rank, move->dims, inside, move->staged_strides,
                        outside, move->given_strides);
}

/* Blocked channels go as part of a block, whole blocks, and part of a block. */
static void copy_channels(transfer move, pk_range channels) {
    int64_t block = move.channel_block;
    int64_t staged = move.staged_strides[PK_CHANNEL];
    int64_t given = move.given_strides[PK_CHANNEL];
    if (!block) {
        copy(&move, move.rank, channels.begin * staged, channels.begin * given);
        return;
    }
    move.staged_strides[PK_CHANNEL] *= block;
    move.staged_strides[move.rank] = staged;
    move.given_strides[move.rank] = 1;
    for (int64_t channel = channels.begin; channel < channels.end;) {
        int64_t lanes = pk_min(block - channel % block, channels.end - channel);
        move.dims[move.rank] = lanes;
        move.dims[PK_CHANNEL] = lanes == block ? (channels.end - channel) / block : 1;
        copy(&move, move.rank + 1, channel * staged, pk_blocked_offset(block, given, channel));
        channel += lanes * move.dims[PK_CHANNEL];
    }
}

/* Consecutive cells of the problems' input that are evenly spaced in the caller's. */
typedef struct {
    int64_t first, step, count;
} stretch;

static stretch stretch_from(const pk_source_axis *axis, pk_border border, int64_t cell,
                            int64_t end) {
    int64_t at = cell * axis->step - axis->halo;
    int64_t size = axis->size;
    stretch found = {at, axis->step, pk_ceil_div(size - at, axis->step)};
    if (at < 0 || at >= size) {
        int64_t period = border == PK_BORDER_REFLECT ? 2 * size - 2 : size;
        int64_t phase = at - pk_round_down(at, period);
        if (border == PK_BORDER_REPLICATE || size == 1)
            found = at < 0 ? (stretch){0, 0, -at} : (stretch){size - 1, 0, end - cell};
        else if (phase < size)
            found = (stretch){phase, 1, size - phase};
        else
            found = (stretch){period - phase, -1, period - phase};
    }
    found.count = pk_min(found.count, end - cell);
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): once per spatial axis */
static void copy_stretches(const pk_convolution *plan, const transfer *move, const pk_box *box,
                           int a) {
    if (a == move->rank || a == PK_BOX_RANK) {
        copy_channels(*move, box->axes[PK_CHANNEL]);
        return;
    }
    for (int64_t cell = box->axes[a].begin; cell < box->axes[a].end;) {
        stretch cells =
            stretch_from(&plan->source[a - PK_SPACE], plan->conv->border, cell, box->axes[a].end);
        transfer piece = *move;
        piece.dims[a] = cells.count;
        piece.staged += cell * piece.staged_strides[a];
        piece.given += cells.first * piece.given_strides[a];
        piece.given_strides[a] *= cells.step;
        copy_stretches(plan, &piece, box, a + 1);
        cell += cells.count;
    }
}

void pk_stage_input(const pk_convolution *plan, const pk_view *input, const pk_box *box,
                    const pk_view *staged) {
    pk_box images = {{box->axes[PK_BATCH], box->axes[PK_CHANNEL]}};
    transfer move = new_transfer(plan, &plan->base.info.input, input, staged, &images);
    copy_stretches(plan, &move, box, PK_SPACE);
}

void pk_stage_residual(const pk_convolution *plan, const pk_view *residual, const pk_box *box,
                       const pk_view *staged) {
    copy_channels(new_transfer(plan, &plan->base.inputs[PK_RESIDUAL], residual, staged, box),
                  box->axes[PK_CHANNEL]);
}

void pk_unstage_output(const pk_convolution *plan, const pk_view *staged, const pk_box *box,
                       const pk_view *output) {
    const pk_layout *layout = &plan->base.info.output;
    transfer move = new_transfer(plan, layout, output, staged, box);
    move.outward = true;
    copy_channels(move, box->axes[PK_CHANNEL]);
}

bool pk_reaches_halo(const pk_convolution *plan, const pk_box *box) {
    for (int a = 0; a < plan->conv->rank; a++) {
        const pk_source_axis *axis = &plan->source[a];
        pk_range cells = box->axes[PK_SPACE + a];
        if (cells.begin < axis->halo || cells.end > axis->halo + axis->size)
            return true;
    }
    return false;
}

static pk_range source_range(const pk_source_axis *axis, pk_border border, pk_range cells) {
    pk_range range = {axis->size, 0};
    for (int64_t cell = cells.begin; cell < cells.end && pk_range_size(range) < axis->size;) {
        stretch piece = stretch_from(axis, border, cell, cells.end);
        int64_t last = piece.first + (piece.count - 1) * piece.step;
        range.begin = pk_min(range.begin, pk_min(piece.first, last));
        range.end = pk_max(range.end, pk_max(piece.first, last) + 1);
        cell += piece.count;
    }
    return pk_range_size(cells) > 0 ? range : cells;
}

pk_box pk_conv_input_box(const pk_plan *base, int index, const pk_box *output) {
    if (index == PK_RESIDUAL)
        return *output;
    const pk_convolution *plan = (const pk_convolution *)base;
    pk_box box = pk_lowered_input_box(plan, output);
    for (int a = 0; a < plan->conv->rank; a++)
        box.axes[PK_SPACE + a] =
            source_range(&plan->source[a], plan->conv->border, box.axes[PK_SPACE + a]);
    return box;
}
