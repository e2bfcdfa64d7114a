/* One axis of a window's geometry. Patches, plans and zones are all products of these. */
#ifndef PK_GEOMETRY_AXIS_H
#define PK_GEOMETRY_AXIS_H

#include "common/integer.h"
#include "patchkern/patch.h"

/* One cell, which a window leaves as it is. */
static const pk_axis PK_UNIT_AXIS = {1, 1, 1, 1, 1, 0, 0};

/* Checks a caller's window, and gives it with its defaults filled in. */
pk_status pk_window_resolve(const pk_window *given, int rank, pk_window *resolved);

/* Axis `a` of a resolved window over `input` cells. A window that does not fit has 0 outputs. */
pk_status pk_axis_resolve(const pk_window *window, int a, int64_t input, pk_axis *axis);

/* All axes, refusing a window that does not fit the padded input: for operators. */
pk_status pk_axes_resolve(const pk_window *window, int rank, const int64_t *input, pk_axis *axes);

static inline int64_t pk_range_size(pk_range range) {
    return range.end - range.begin;
}

/* The part of `range` inside `limit`; it has size 0 where there is none. */
static inline pk_range pk_range_clip(pk_range range, pk_range limit) {
    int64_t begin = pk_clamp(range.begin, limit.begin, limit.end);
    return (pk_range){begin, pk_clamp(range.end, begin, limit.end)};
}

/* The smallest range that holds both. One that is empty adds nothing. */
static inline pk_range pk_range_hull(pk_range a, pk_range b) {
    if (pk_range_size(a) <= 0 || pk_range_size(b) <= 0)
        return pk_range_size(a) <= 0 ? b : a;
    return (pk_range){pk_min(a.begin, b.begin), pk_max(a.end, b.end)};
}

static inline int64_t pk_axis_span(const pk_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* The input coordinate of tap 0, which may lie in the padding. */
static inline int64_t pk_axis_start(const pk_axis *axis, int64_t output) {
    return output * axis->stride - axis->pad_before;
}

/* Which of the cells start + i * step, for i below count, lie in 0..size. */
static inline pk_range pk_live_steps(int64_t start, int64_t step, int64_t count, int64_t size) {
    pk_range live = {0, count};
    if (start < 0)
        live.begin = pk_min(count, pk_ceil_div(-start, step));
    if (start + (count - 1) * step >= size)
        live.end = pk_max(live.begin, pk_ceil_div(size - start, step));
    return live;
}

static inline pk_range pk_axis_live_taps(const pk_axis *axis, int64_t output) {
    return pk_live_steps(pk_axis_start(axis, output), axis->dilation, axis->kernel, axis->input);
}

/* The taps that are live for some output. */
static inline pk_range pk_used_taps(const pk_axis *axis) {
    return (pk_range){pk_axis_live_taps(axis, axis->output - 1).begin,
                      pk_axis_live_taps(axis, 0).end};
}

/* The axis with only those taps, of which there is at least one. */
static inline pk_axis pk_axis_trimmed(pk_axis axis) {
    pk_range used = pk_used_taps(&axis);
    axis.pad_before -= used.begin * axis.dilation;
    axis.pad_after -= (axis.kernel - used.end) * axis.dilation;
    axis.kernel = pk_range_size(used);
    axis.dilation = axis.kernel > 1 ? axis.dilation : 1;
    return axis;
}

static inline pk_range pk_axis_live_outputs(const pk_axis *axis, int64_t tap) {
    return pk_live_steps(tap * axis->dilation - axis->pad_before, axis->stride, axis->output,
                         axis->input);
}

/* The region that holds `output`, from that output on. */
static inline pk_region pk_axis_region_from(const pk_axis *axis, int64_t output) {
    pk_region region = {{output, axis->output}, pk_axis_live_taps(axis, output)};
    int64_t *end = &region.outputs.end;
    if (region.taps.begin > 0) { /* until the last dead tap on the left enters the input */
        int64_t gap = axis->pad_before - (region.taps.begin - 1) * axis->dilation;
        *end = pk_min(*end, pk_ceil_div(gap, axis->stride));
    }
    if (region.taps.end > 0) { /* until the last tap not yet dead on the right leaves it */
        int64_t gap = axis->input + axis->pad_before - (region.taps.end - 1) * axis->dilation;
        *end = pk_min(*end, pk_ceil_div(gap, axis->stride));
    }
    return region;
}

/* The cells, padding included, that the windows of a non-empty range of outputs span. */
static inline pk_range pk_axis_reach(const pk_axis *axis, pk_range outputs) {
    return (pk_range){pk_axis_start(axis, outputs.begin),
                      pk_axis_start(axis, outputs.end - 1) + pk_axis_span(axis)};
}

/* Those of them that are inside the input. */
static inline pk_range pk_axis_inputs(const pk_axis *axis, pk_range outputs) {
    return pk_range_clip(pk_axis_reach(axis, outputs), (pk_range){0, axis->input});
}

/* The most input cells that any `count` neighbouring outputs read. */
static inline int64_t pk_axis_most_inputs(const pk_axis *axis, int64_t count) {
    return pk_min((count - 1) * axis->stride + pk_axis_span(axis), axis->input);
}

#endif
