#include "src/stream/timeline.h"

#include <math.h>

#include "patchkern/stream.h"
#include "src/conv/conv.h"

static pk_status check_reach(const char *what, int64_t frames) {
    if (frames > PK_STREAM_MAX_REACH)
        return pk_fail(PK_TOO_LARGE, "%s is %" PRId64 " frames; a stream's limit is 2^24", what,
                       frames);
    return PK_OK;
}

static pk_status check_window(const pk_window *window, int a, bool transposed) {
    bool same = window->padding == PK_PAD_SAME_UPPER || window->padding == PK_PAD_SAME_LOWER;
    if ((same || window->padding == PK_PAD_POOL_CEIL) && !transposed && window->stride[a] > 1)
        return pk_fail(
            PK_INVALID,
            "padding is %s and stride[%d] is %" PRId64
            ", so the pads depend on the signal's length; to stream, give them in numbers",
            same ? "same" : "in ceil mode", a, window->stride[a]);
    PK_TRY(check_reach("the window's span", (window->kernel[a] - 1) * window->dilation[a] + 1));
    return check_reach("the padding", pk_max(window->pad_before[a], window->pad_after[a]));
}

static pk_status set_pads(int64_t lead, int64_t trail, pk_border border, pk_pads *pads) {
    int64_t mirrored = border == PK_BORDER_REFLECT     ? lead + 1
                       : border == PK_BORDER_SYMMETRIC ? lead
                                                       : 0;
    *pads = (pk_pads){lead, trail, pk_max(1, mirrored), border};
    if (border == PK_BORDER_CIRCULAR && pk_has_pads(pads))
        return pk_fail(PK_INVALID, "border is circular, which needs the signal's end before its "
                                   "start, so it cannot stream");
    return PK_OK;
}

static pk_status ordinary_timeline(const pk_axis *axis, pk_border border, pk_timeline *time) {
    *time = (pk_timeline){axis->stride, pk_axis_span(axis), 1};
    return set_pads(axis->pad_before, axis->pad_after, border, &time->pads);
}

static pk_timeline transposed_timeline(const pk_axis *axis) {
    int64_t earlier = (pk_axis_span(axis) - 1) / axis->stride;
    int64_t excess = axis->output - axis->input * axis->stride;
    int64_t trail = pk_max(0, pk_ceil_div(excess + axis->pad_before, axis->stride));
    return (pk_timeline){.step = 1,
                         .width = earlier + 1,
                         .up = axis->stride,
                         .crop = axis->pad_before,
                         .pads = {earlier, trail, 1},
                         .excess = excess,
                         .transposed = true};
}

/* The input's dims, with a length that has an output, whether or not the window is transposed. */
static pk_layout fitting_input(const pk_shape *input, const pk_window *window, int a) {
    pk_layout signal = {{.rank = input->rank}};
    for (int i = 0; i < input->rank; i++)
        signal.shape.dims[i] = input->dims[i];
    signal.shape.dims[PK_SPACE + a] = (window->kernel[a] - 1) * window->dilation[a] + 1 +
                                      window->pad_before[a] + window->pad_after[a];
    return signal;
}

pk_status pk_conv_timeline(const pk_conv *conv, const pk_shape *input, int a, pk_axis *axes,
                           pk_timeline *time) {
    PK_TRY(check_window(&conv->window, a, conv->transposed));
    if (conv->output_size[a])
        return pk_fail(PK_INVALID, "output_size[%d] is %" PRId64 "; a stream's length is not known",
                       a, conv->output_size[a]);
    if (conv->transposed)
        PK_TRY(check_reach("the stride or the output padding",
                           pk_max(conv->window.stride[a], conv->output_padding[a])));
    pk_layout signal = fitting_input(input, &conv->window, a);
    PK_TRY(pk_conv_axes(conv, &signal, axes));
    if (conv->transposed)
        *time = transposed_timeline(&axes[a]);
    else
        PK_TRY(ordinary_timeline(&axes[a], conv->border, time));
    bool stores_zeros = pk_has_pads(&time->pads) && conv->border == PK_BORDER_ZEROS;
    for (int64_t i = 0; stores_zeros && i < conv->filter_count; i++)
        if (isinf(conv->filters[i].largest))
            return pk_fail(PK_UNSUPPORTED, "a weight is not finite, and a stream would multiply it "
                                           "by the zeros at the signal's ends");
    return PK_OK;
}

static pk_status pool_timeline(const pk_pool_desc *pool, const pk_shape *input, int a,
                               pk_axis *axes, pk_timeline *time) {
    int rank = input->rank - PK_SPACE;
    pk_window window;
    if (pool->global)
        return pk_fail(PK_INVALID, "a global pool needs the whole signal, so it cannot stream");
    PK_TRY(pk_window_resolve(&pool->window, rank, &window));
    PK_TRY(check_window(&window, a, false));
    pk_layout signal = fitting_input(input, &window, a);
    PK_TRY(pk_axes_resolve(&window, rank, signal.shape.dims + PK_SPACE, axes));
    PK_TRY(ordinary_timeline(&axes[a], PK_BORDER_ZEROS, time));
    time->pads.value = pool->kind == PK_POOL_MAX ? -INFINITY : 0;
    return PK_OK;
}

static pk_status pad_timeline(const pk_pad_desc *pad, int i, pk_timeline *time) {
    PK_TRY(check_reach("the padding", pk_max(pk_abs(pad->before[i]), pk_abs(pad->after[i]))));
    PK_TRY(set_pads(pad->before[i], pad->after[i], pad->border, &time->pads));
    time->pads.value = pad->value;
    return PK_OK;
}

/* Exporters spell "to the end" as the largest int32 or int64. */
static pk_status slice_timeline(pk_slice slice, pk_timeline *time) {
    int64_t start = slice.start <= INT32_MIN ? 0 : slice.start;
    int64_t stop = slice.stop >= INT32_MAX ? 0 : pk_max(slice.stop, -INT64_MAX);
    if (slice.step < 0 || start < 0 || (slice.stop >= 0 && slice.stop < INT32_MAX))
        return pk_fail(PK_INVALID, "to stream, a slice of time must go forward, count its start "
                                   "from the signal's start, and its stop from the end");
    PK_TRY(check_reach("what the slice drops", pk_max(pk_max(start, -stop), slice.step)));
    time->step = pk_max(slice.step, 1);
    return set_pads(-start, stop, PK_BORDER_ZEROS, &time->pads);
}

int pk_listed_axis(const pk_node_desc *node, int rank, int axis) {
    for (int i = 0; i < node->count; i++)
        if (node->axes[i] == axis || node->axes[i] == axis - rank)
            return i;
    return -1;
}

pk_status pk_node_timeline(const pk_node_desc *node, const pk_shape *input, int axis, pk_axis *axes,
                           pk_timeline *time) {
    int a = axis - PK_SPACE;
    int listed = pk_listed_axis(node, input->rank, axis);
    bool is_spatial = a >= 0 && input->rank <= PK_BOX_RANK;
    *time = PK_FRAME_BY_FRAME;
    if (node->op == PK_OP_CONV && is_spatial && a < node->conv->rank)
        return pk_conv_timeline(node->conv, input, a, axes, time);
    if (node->op == PK_OP_POOL && is_spatial)
        return pool_timeline(&node->pool, input, a, axes, time);
    if (node->op == PK_OP_PAD && listed >= 0)
        return pad_timeline(&node->pad, listed, time);
    if (node->op == PK_OP_SLICE && listed >= 0)
        return slice_timeline(node->slices[listed], time);
    if (node->op == PK_OP_RETIME) {
        time->step = node->slices[0].step;
        return pad_timeline(&node->pad, 0, time);
    }
    if (node->op == PK_OP_UPSAMPLE && a >= 0 && a < node->count) {
        time->up = node->dims[a];
        return check_reach("the factor", time->up);
    }
    return PK_OK;
}

void pk_timeline_axis(const pk_timeline *time, int64_t groups, pk_axis *axis) {
    axis->input = (groups - 1) * time->step + time->width;
    axis->output = groups * time->up;
    axis->pad_before = time->transposed ? time->pads.lead * time->up : 0;
    axis->pad_after = 0;
}

pk_status pk_stream_delay(const pk_conv *conv, int64_t *delay) {
    PK_REQUIRE(conv, delay);
    pk_shape chunk = {PK_SPACE + conv->rank, {1, conv->in_channels}};
    for (int a = 0; a < conv->rank; a++)
        chunk = fitting_input(&chunk, &conv->window, a).shape;
    pk_axis axes[PK_MAX_SPATIAL] = {0};
    pk_timeline time;
    PK_TRY(pk_conv_timeline(conv, &chunk, conv->rank - 1, axes, &time));
    *delay = time.transposed ? pk_ceil_div(pk_max(time.crop, -time.excess), time.up)
                             : pk_max(0, time.width - 1 - time.pads.lead);
    return PK_OK;
}
