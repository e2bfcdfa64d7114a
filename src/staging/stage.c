#include "src/staging/stage.h"

#include "src/machine/machine.h"
#include "src/shape/copy.h"

pk_axis_order pk_channels_last(int rank) {
    pk_axis_order order = {rank, {PK_CHANNEL}, 1};
    for (int i = 1; i < rank - 1; i++)
        order.axes[i] = rank - i;
    return order;
}

pk_axis_order pk_channels_first(int rank) {
    pk_axis_order order = {rank, {0}, rank - PK_SPACE};
    for (int i = 0; i < rank; i++)
        order.axes[i] = rank - 1 - i;
    return order;
}

double pk_lay_out(pk_view *view, const pk_axis_order *order, const int64_t *sizes) {
    int64_t element = pk_view_element(view);
    double size = 1;
    view->block = 0;
    for (int i = 0; i < order->rank; i++) {
        view->strides[order->axes[i]] = size < 0x1p56 ? (int64_t)size : 0;
        size *= (double)sizes[order->axes[i]];
        if (i + 1 == order->pitched && size < 0x1p56)
            size = (double)pk_pitch((int64_t)size, element);
    }
    return size * (double)element;
}

/* One side of a copy. Its offset is of the box's corner, but for the channels, and it has a stride
 * to spare for the lanes of a channel block. */
typedef struct {
    const pk_view *view;
    int64_t offset;
    int64_t strides[PK_MAX_RANK];
} side;

typedef struct {
    const pk_kernels *kernels;
    int rank;
    pk_range channels;
    int64_t dims[PK_MAX_RANK];
    side to, from;
    bool is_reversed; /* the elements go from `to` to `from` */
} transfer;

static void add_axis(transfer *copy, int a, pk_range cells, int64_t first, int64_t step) {
    copy->dims[a] = pk_range_size(cells);
    copy->to.strides[a] = copy->to.view->strides[a];
    copy->from.strides[a] = copy->dims[a] > 1 ? step * copy->from.view->strides[a] : 0;
    if (a == PK_CHANNEL) {
        copy->channels = cells;
        return;
    }
    copy->to.offset += cells.begin * copy->to.view->strides[a];
    copy->from.offset += first * copy->from.view->strides[a];
}

/* A transfer with its first `count` axes added. */
static void start(transfer *copy, const pk_kernels *kernels, int rank, int count,
                  const pk_range *box, const pk_view *to, const pk_view *from) {
    copy->kernels = kernels;
    copy->rank = rank;
    copy->is_reversed = false;
    copy->channels = (pk_range){0, 1};
    copy->to.view = to;
    copy->from.view = from;
    copy->to.offset = copy->from.offset = 0;
    for (int a = 0; a < count; a++)
        add_axis(copy, a, box[a], box[a].begin, 1);
}

static void *address(const side *end, int64_t channel) {
    return pk_view_at(end->view, end->offset + pk_channel_at(end->view, channel));
}

static void copy_from(const transfer *copy, int rank, int64_t channel) {
    const side *to = copy->is_reversed ? &copy->from : &copy->to;
    const side *from = copy->is_reversed ? &copy->to : &copy->from;
    pk_copy_strided(copy->kernels, (size_t)pk_view_element(to->view), rank, copy->dims,
                    address(to, channel), to->strides, address(from, channel), from->strides);
}

static void split_channels(side *end, int rank, int64_t block) {
    end->strides[PK_CHANNEL] = pk_channel_at(end->view, block);
    end->strides[rank] = end->view->block ? 1 : end->view->strides[PK_CHANNEL];
}

/* Blocked channels go as part of a block, whole blocks, and part of a block. Where the two sides
 * have different blocks, one copy takes a narrow block from each of the wide ones. */
static void run(transfer *copy) {
    int64_t block = pk_max(copy->to.view->block, copy->from.view->block);
    pk_range channels = copy->channels;
    if (!block) {
        copy_from(copy, copy->rank, channels.begin);
        return;
    }
    split_channels(&copy->to, copy->rank, block);
    split_channels(&copy->from, copy->rank, block);
    int64_t narrow = pk_gcd(copy->to.view->block, copy->from.view->block);
    for (int64_t channel = channels.begin; channel < channels.end;) {
        int64_t whole = channel % block ? 0 : (channels.end - channel) / block;
        int64_t lanes = pk_min(narrow - channel % narrow, channels.end - channel);
        copy->dims[copy->rank] = lanes;
        copy->dims[PK_CHANNEL] = pk_max(whole, 1);
        for (int64_t lane = 0; lane < (whole ? block : lanes); lane += lanes)
            copy_from(copy, copy->rank + 1, channel + lane);
        channel += whole ? whole * block : lanes;
    }
}

void pk_stage(const pk_kernels *kernels, int rank, const pk_range *box, const pk_view *to,
              const pk_view *from) {
    transfer copy;
    if (to->block || from->block) {
        start(&copy, kernels, rank, rank, box, to, from);
        run(&copy);
        return;
    }
    /* Streams and filters stage a few floats at a time, so this case has the least set-up. */
    int64_t to_corner = 0;
    int64_t from_corner = 0;
    for (int a = 0; a < rank; a++) {
        copy.dims[a] = pk_range_size(box[a]);
        to_corner += box[a].begin * to->strides[a];
        from_corner += box[a].begin * from->strides[a];
    }
    pk_copy_strided(kernels, (size_t)pk_view_element(to), rank, copy.dims,
                    pk_view_at(to, to_corner), to->strides, pk_view_at(from, from_corner),
                    from->strides);
}

void pk_stage_value(const pk_kernels *kernels, int rank, const pk_range *box, const pk_view *to,
                    const void *value) {
    pk_stage(kernels, rank, box, to, &(pk_view){(void *)value, .type = to->type});
}

/* Staged cells in a row that are evenly spaced in the source, or else all outside it. */
typedef struct {
    int64_t first, step, count;
    bool outside;
} stretch;

static stretch stretch_from(const pk_source *source, int a, int64_t cell, int64_t end) {
    const pk_source_axis *axis = &source->axes[a];
    int64_t at = cell * axis->step - axis->halo;
    int64_t size = axis->size;
    if (axis->tooth) {
        at += pk_floor_div(cell, axis->tooth) * axis->gap;
        end = pk_min(end, pk_round_down(cell, axis->tooth) + axis->tooth);
    }
    stretch found = {at, axis->step, pk_ceil_div(size - at, axis->step)};
    bool zeros = source->border == PK_BORDER_ZEROS;
    bool outside = at < 0 || at >= size;
    if (outside && (zeros || source->border == PK_BORDER_REPLICATE || size == 1)) {
        found = at < 0 ? (stretch){0, 0, pk_ceil_div(-at, axis->step), zeros}
                       : (stretch){size - 1, 0, end - cell, zeros};
    } else if (outside) {
        bool repeats_ends = source->border == PK_BORDER_SYMMETRIC;
        int64_t period =
            source->border == PK_BORDER_CIRCULAR ? size : 2 * (repeats_ends ? size : size - 1);
        int64_t place = at - pk_round_down(at, period);
        found = place < size ? (stretch){place, 1, size - place}
                             : (stretch){period - place - repeats_ends, -1, period - place};
    }
    found.count = pk_min(found.count, end - cell);
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): once per spatial axis */
static void run_stretches(transfer *copy, const pk_range *box, const pk_source *source, int a) {
    if (a == copy->rank || a == PK_BOX_RANK) {
        run(copy);
        return;
    }
    int64_t to = copy->to.offset;
    int64_t from = copy->from.offset;
    for (int64_t cell = box[a].begin; cell < box[a].end;) {
        stretch cells = stretch_from(source, a - PK_SPACE, cell, box[a].end);
        if (!cells.outside) {
            add_axis(copy, a, (pk_range){cell, cell + cells.count}, cells.first, cells.step);
            run_stretches(copy, box, source, a + 1);
            copy->to.offset = to;
            copy->from.offset = from;
        }
        cell += cells.count;
    }
}

void pk_stage_mapped(const pk_kernels *kernels, int rank, const pk_range *box, const pk_view *to,
                     const pk_view *from, const pk_source *source) {
    transfer copy;
    start(&copy, kernels, rank, PK_SPACE, box, to, from);
    run_stretches(&copy, box, source, PK_SPACE);
}

void pk_unstage_mapped(const pk_kernels *kernels, int rank, const pk_range *box,
                       const pk_view *staged, const pk_view *target, const pk_source *map) {
    transfer copy;
    start(&copy, kernels, rank, PK_SPACE, box, staged, target);
    copy.is_reversed = true;
    run_stretches(&copy, box, map, PK_SPACE);
}

int64_t pk_source_cell(const pk_source *source, int a, int64_t cell) {
    stretch found = stretch_from(source, a, cell, cell + 1);
    return found.outside ? -1 : found.first;
}

pk_range pk_source_range(const pk_source *source, int a, pk_range cells) {
    int64_t size = source->axes[a].size;
    pk_range range = {0, 0};
    for (int64_t cell = cells.begin; cell < cells.end && pk_range_size(range) < size;) {
        stretch piece = stretch_from(source, a, cell, cells.end);
        int64_t last = piece.first + (piece.count - 1) * piece.step;
        range = pk_range_hull(range,
                              (pk_range){pk_min(piece.first, last), pk_max(piece.first, last) + 1});
        cell += piece.count;
    }
    return pk_range_size(cells) > 0 ? range : cells;
}
