/* The output's size for an input. */
#include "src/conv/quantized/quantized.h"

static pk_status check_input(const pk_conv *conv, const pk_layout *input) {
    PK_TRY(pk_layout_check("input", input));
    pk_type type = conv->quantized ? conv->quantized->input.type : PK_FLOAT32;
    if (input->type != type)
        return pk_fail(PK_INVALID, "input: type is %s; it must be %s", pk_type_name(input->type),
                       pk_type_name(type));
    if (input->shape.rank != PK_SPACE + conv->rank)
        return pk_fail(PK_INVALID,
                       "input: rank is %d; it must be %d: batch, channels and %d spatial axes",
                       input->shape.rank, PK_SPACE + conv->rank, conv->rank);
    if (input->shape.dims[PK_CHANNEL] != conv->in_channels)
        return pk_fail(PK_INVALID, "input has %" PRId64 " channels; the weights take %" PRId64,
                       input->shape.dims[PK_CHANNEL], conv->in_channels);
    for (int a = 0; (conv->border || conv->transposed) && a < conv->rank; a++)
        PK_TRY(pk_check_element("input: dims", PK_SPACE + a, input->shape.dims[PK_SPACE + a], 1));
    return PK_OK;
}

/* As in ONNX, a given output size decides how much is cropped, in place of the padding. */
static pk_status transposed_axis(const pk_conv *conv, int a, int64_t input, pk_axis *axis) {
    const pk_window *window = &conv->window;
    if (input - 1 > PK_MAX_ELEMENTS / window->stride[a])
        return pk_fail(PK_TOO_LARGE, "stride[%d] is %" PRId64 ", so the output passes 2^56", a,
                       window->stride[a]);
    PK_TRY(pk_axis_resolve(window, a, input, axis));
    int64_t whole = (input - 1) * axis->stride + pk_axis_span(axis) + conv->output_padding[a];
    bool upper = window->padding == PK_PAD_SAME_UPPER;
    axis->output = whole - axis->pad_before - axis->pad_after;
    if (conv->output_size[a] || upper || window->padding == PK_PAD_SAME_LOWER) {
        axis->output = conv->output_size[a] ? conv->output_size[a] : input * axis->stride;
        int64_t crop = pk_max(0, whole - axis->output);
        axis->pad_before = upper ? crop / 2 : crop - crop / 2;
        axis->pad_after = crop - axis->pad_before;
    }
    if (axis->output < 1)
        return pk_fail(PK_INVALID,
                       "pad_before[%d] is %" PRId64 " and pad_after[%d] is %" PRId64
                       ", which crop all %" PRId64 " outputs",
                       a, axis->pad_before, a, axis->pad_after, whole);
    return PK_OK;
}

pk_status pk_conv_axes(const pk_conv *conv, const pk_layout *input, pk_axis *axes) {
    PK_TRY(check_input(conv, input));
    const int64_t *sizes = input->shape.dims + PK_SPACE;
    if (!conv->transposed)
        return pk_axes_resolve(&conv->window, conv->rank, sizes, axes);
    for (int a = 0; a < conv->rank; a++)
        PK_TRY(transposed_axis(conv, a, sizes[a], &axes[a]));
    return PK_OK;
}

pk_status pk_conv_output_layout(const pk_conv *conv, const pk_layout *input, pk_layout *output) {
    PK_REQUIRE(conv, input, output);
    pk_axis axes[PK_MAX_SPATIAL] = {0};
    PK_TRY(pk_conv_axes(conv, input, axes));
    int64_t dims[PK_BOX_RANK] = {input->shape.dims[PK_BATCH], conv->out_channels};
    for (int a = 0; a < conv->rank; a++)
        dims[PK_SPACE + a] = axes[a].output;
    pk_layout layout = pk_layout_like(input, dims);
    layout.type = conv->quantized ? conv->quantized->output.type : PK_FLOAT32;
    PK_TRY(pk_layout_check("output", &layout));
    *output = layout;
    return PK_OK;
}
