#include "src/stream/timeline.h"

#include <math.h>

#include "patchkern/stream.h"
#include "src/base/error.h"
#include "src/geometry/box.h"

static pk_status check_reach(const char *what, int64_t frames) {
    if (frames > PK_STREAM_MAX_REACH)
        return pk_fail(PK_TOO_LARGE, "%s is %" PRId64 " frames; a stream's limit is 2^24", what,
                       frames);
    return PK_OK;
}

static pk_status check_window(const pk_conv *conv) {
    const pk_window *window = &conv->window;
    int a = conv->rank - 1;
    bool same = window->padding == PK_PAD_SAME_UPPER || window->padding == PK_PAD_SAME_LOWER;
    if (same && !conv->transposed && window->stride[a] > 1)
        return pk_fail(
            PK_INVALID,
            "padding is same and stride[%d] is %" PRId64
            ", so the pads depend on the signal's length; to stream, give them in numbers",
            a, window->stride[a]);
    if (conv->output_size[a])
        return pk_fail(PK_INVALID, "output_size[%d] is %" PRId64 "; a stream's length is not known",
                       a, conv->output_size[a]);
    PK_TRY(check_reach("the window's span", (window->kernel[a] - 1) * window->dilation[a] + 1));
    PK_TRY(check_reach("the padding", pk_max(window->pad_before[a], window->pad_after[a])));
    return conv->transposed ? check_reach("the stride or the output padding",
                                          pk_max(window->stride[a], conv->output_padding[a]))
                            : PK_OK;
}

static pk_status check_padding(const pk_conv *conv, const pk_timeline *time) {
    if (time->lead == 0 && time->trail == 0)
        return PK_OK;
    if (conv->border == PK_BORDER_CIRCULAR)
        return pk_fail(PK_INVALID, "border is circular, which needs the signal's end before its "
                                   "start, so it cannot stream");
    for (int64_t i = 0; conv->border == PK_BORDER_ZEROS && i < conv->filter_count; i++)
        if (isinf(conv->filters[i].largest))
            return pk_fail(PK_UNSUPPORTED, "a weight is not finite, and a stream would multiply it "
                                           "by the zeros at the signal's ends");
    return PK_OK;
}

static pk_timeline transposed_timeline(const pk_axis *axis) {
    int64_t earlier = (pk_axis_span(axis) - 1) / axis->stride;
    int64_t excess = axis->output - axis->input * axis->stride;
    return (pk_timeline){.step = 1,
                         .width = earlier + 1,
                         .up = axis->stride,
                         .crop = axis->pad_before,
                         .lead = earlier,
                         .trail = pk_max(0, pk_ceil_div(excess + axis->pad_before, axis->stride)),
                         .excess = excess,
                         .wait = 1,
                         .transposed = true};
}

/* An input size that has an output, whether or not the conv is transposed. */
static int64_t fitting_size(const pk_window *window, int a) {
    return (window->kernel[a] - 1) * window->dilation[a] + 1 + window->pad_before[a] +
           window->pad_after[a];
}

pk_status pk_timeline_of(const pk_conv *conv, const pk_shape *chunk, pk_axis *axes,
                         pk_timeline *time) {
    int last = conv->rank - 1;
    const pk_window *window = &conv->window;
    PK_TRY(check_window(conv));
    pk_layout signal = {{.rank = chunk->rank}};
    for (int a = 0; a < chunk->rank; a++)
        signal.shape.dims[a] = a == PK_SPACE + last ? fitting_size(window, last) : chunk->dims[a];
    PK_TRY(pk_conv_axes(conv, &signal, axes));
    const pk_axis *axis = &axes[last];
    int64_t mirrored = conv->border == PK_BORDER_REFLECT     ? axis->pad_before + 1
                       : conv->border == PK_BORDER_SYMMETRIC ? axis->pad_before
                                                             : 0;
    *time = conv->transposed ? transposed_timeline(axis)
                             : (pk_timeline){.step = axis->stride,
                                             .width = pk_axis_span(axis),
                                             .up = 1,
                                             .lead = axis->pad_before,
                                             .trail = axis->pad_after,
                                             .wait = pk_max(1, mirrored),
                                             .border = conv->border};
    return check_padding(conv, time);
}

void pk_timeline_axis(const pk_timeline *time, int64_t groups, pk_axis *axis) {
    axis->input = (groups - 1) * time->step + time->width;
    axis->output = groups * time->up;
    axis->pad_before = time->transposed ? time->lead * time->up : 0;
    axis->pad_after = 0;
}

int64_t pk_timeline_memory(const pk_timeline *time) {
    int64_t withheld = pk_ceil_div(pk_max(0, -time->excess - time->crop), time->up);
    return pk_max(time->width + withheld, pk_max(time->lead + time->wait, time->trail + 1));
}

int64_t pk_timeline_delay(const pk_timeline *time) {
    if (time->transposed)
        return pk_ceil_div(pk_max(time->crop, -time->excess), time->up);
    return pk_max(0, time->width - 1 - time->lead);
}

pk_status pk_stream_delay(const pk_conv *conv, int64_t *delay) {
    PK_REQUIRE(conv, delay);
    pk_shape chunk = {PK_SPACE + conv->rank, {1, conv->in_channels}};
    for (int a = 0; a < conv->rank; a++)
        chunk.dims[PK_SPACE + a] = fitting_size(&conv->window, a);
    pk_axis axes[PK_MAX_SPATIAL] = {0};
    pk_timeline time;
    PK_TRY(pk_timeline_of(conv, &chunk, axes, &time));
    *delay = pk_timeline_delay(&time);
    return PK_OK;
}
