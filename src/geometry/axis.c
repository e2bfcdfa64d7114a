#include "src/geometry/axis.h"

#include "patchkern/shape.h"
#include "src/base/error.h"

static pk_status check_axis(const pk_window *window, int a) {
    PK_TRY(pk_check_element("kernel", a, window->kernel[a], 1));
    PK_TRY(pk_check_element("stride", a, window->stride[a], 1));
    PK_TRY(pk_check_element("dilation", a, window->dilation[a], 1));
    PK_TRY(pk_check_element("pad_before", a, window->pad_before[a], 0));
    PK_TRY(pk_check_element("pad_after", a, window->pad_after[a], 0));
    if (window->kernel[a] - 1 > PK_MAX_ELEMENTS / window->dilation[a])
        return pk_fail(PK_TOO_LARGE,
                       "kernel[%d] is %" PRId64 " and dilation[%d] is %" PRId64
                       "; the limit of their product is 2^56",
                       a, window->kernel[a], a, window->dilation[a]);
    bool takes_pads = window->padding == PK_PAD_EXPLICIT || window->padding >= PK_PAD_POOL_FLOOR;
    if (!takes_pads && (window->pad_before[a] || window->pad_after[a]))
        return pk_fail(PK_INVALID,
                       "pad_before[%d] is %" PRId64 " and pad_after[%d] is %" PRId64
                       "; both must be 0 with valid or same padding",
                       a, window->pad_before[a], a, window->pad_after[a]);
    return PK_OK;
}

pk_status pk_window_resolve(const pk_window *given, int rank, pk_window *resolved) {
    if (rank < 1 || rank > PK_MAX_SPATIAL)
        return pk_fail(PK_INVALID, "the spatial rank is %d; it must be 1 to %d", rank,
                       PK_MAX_SPATIAL);
    PK_TRY(pk_check_enum("padding", given->padding, PK_PAD_POOL_CEIL));
    pk_window window = *given;
    for (int a = 0; a < rank; a++) {
        window.stride[a] += window.stride[a] == 0;
        window.dilation[a] += window.dilation[a] == 0;
        PK_TRY(check_axis(&window, a));
    }
    *resolved = window;
    return PK_OK;
}

static void pad_to_same(pk_axis *axis, bool upper) {
    axis->output = pk_ceil_div(axis->input, axis->stride);
    int64_t total = pk_max(0, (axis->output - 1) * axis->stride + pk_axis_span(axis) - axis->input);
    axis->pad_before = upper ? total / 2 : total - total / 2;
    axis->pad_after = total - axis->pad_before;
}

pk_status pk_axis_resolve(const pk_window *window, int a, int64_t input, pk_axis *axis) {
    PK_TRY(pk_check_element("input size", a, input, 0));
    *axis = (pk_axis){.input = input,
                      .kernel = window->kernel[a],
                      .stride = window->stride[a],
                      .dilation = window->dilation[a],
                      .pad_before = window->pad_before[a],
                      .pad_after = window->pad_after[a]};
    int64_t room = input + axis->pad_before + axis->pad_after - pk_axis_span(axis);
    if (window->padding == PK_PAD_SAME_UPPER || window->padding == PK_PAD_SAME_LOWER) {
        pad_to_same(axis, window->padding == PK_PAD_SAME_UPPER);
    } else if (window->padding == PK_PAD_POOL_CEIL) {
        axis->output = pk_max(0, pk_ceil_div(room, axis->stride) + 1);
        if (axis->output > 0 && pk_axis_start(axis, axis->output - 1) >= input)
            axis->output--;
    } else {
        axis->output = pk_max(0, pk_floor_div(room, axis->stride) + 1);
    }
    return PK_OK;
}

pk_status pk_axes_resolve(const pk_window *window, int rank, const int64_t *input, pk_axis *axes) {
    for (int a = 0; a < rank; a++) {
        PK_TRY(pk_axis_resolve(window, a, input[a], &axes[a]));
        if (axes[a].output == 0)
            return pk_fail(PK_INVALID,
                           "the window does not fit on spatial axis %d: kernel %" PRId64
                           " with dilation %" PRId64 " spans %" PRId64 ", and the input is %" PRId64
                           " with padding %" PRId64 " and %" PRId64,
                           a, axes[a].kernel, axes[a].dilation, pk_axis_span(&axes[a]), input[a],
                           axes[a].pad_before, axes[a].pad_after);
    }
    return PK_OK;
}
