/* Following time through a graph's nodes, and lowering those that move along it. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "src/conv/conv.h"
#include "src/stream/builder.h"

static void freeze_window(pk_window *window, int a) {
    window->kernel[a] = window->stride[a] = window->dilation[a] = 1;
    window->pad_before[a] = window->pad_after[a] = 0;
}

/* The node with all that it does along time left out. `conv` is room for its conv, which then
 * serves only to infer shapes. */
static pk_node_desc frozen(const pk_node_desc *node, int rank, int axis, pk_conv *conv) {
    pk_node_desc still = *node;
    int a = axis - PK_SPACE;
    int listed = pk_listed_axis(node, rank, axis);
    bool is_spatial = a >= 0 && a < PK_MAX_SPATIAL;
    if (node->op == PK_OP_CONV && is_spatial && conv) {
        still.conv = memcpy(conv, node->conv, offsetof(pk_conv, references));
        freeze_window(&conv->window, a);
        conv->output_padding[a] = 0;
    }
    if (node->op == PK_OP_POOL && is_spatial)
        freeze_window(&still.pool.window, a);
    if (node->op == PK_OP_UPSAMPLE && is_spatial)
        still.dims[a] = 1;
    if (node->op == PK_OP_PAD && listed >= 0)
        still.pad.before[listed] = still.pad.after[listed] = 0;
    if (node->op == PK_OP_SLICE && listed >= 0)
        still.slices[listed] = (pk_slice){0, INT64_MAX, 1};
    return still;
}

/* Writes "time" for the nominal length in a failure's message. */
static pk_status name_time(pk_status status) {
    char number[24];
    int digits = snprintf(number, sizeof number, "%" PRId64, PK_NOMINAL_FRAMES);
    const char *at = NULL;
    while (status != PK_OK && (at = strstr(pk_last_error(), number)))
        pk_set_error("%.*stime%s", (int)(at - pk_last_error()), pk_last_error(), at + digits);
    return status;
}

static bool sums_over(const pk_node_desc *node, int rank, int axis) {
    int64_t first = node->axis + (node->axis < 0 ? rank : 0);
    int64_t last = node->last_axis + (node->last_axis < 0 ? rank : 0);
    return (node->op == PK_OP_SOFTMAX && axis == first) ||
           (node->op == PK_OP_LAYER_NORM && axis >= first && axis <= last) ||
           (node->op == PK_OP_GROUP_NORM && axis != PK_BATCH);
}

static int64_t size_before(const pk_shape *shape, int axis) {
    int64_t size = 1;
    for (int a = 0; a < axis; a++)
        size *= shape->dims[a];
    return size;
}

static pk_status refuse_regrouping(void) {
    return pk_fail(
        PK_INVALID,
        "it does not keep time as an axis of its own, frame by frame, so it cannot stream");
}

static pk_status check_result(const pk_node_desc *node, const pk_shape *input,
                              const pk_shape *result) {
    int axis = pk_time_axis(result);
    bool keeps = axis >= 0;
    for (int a = axis + 1; keeps && a < result->rank; a++)
        keeps = result->dims[a] != PK_NOMINAL_FRAMES;
    if (keeps && pk_kind_of(node->op)->role == PK_ROLE_RESHAPE)
        keeps = size_before(result, axis) == size_before(input, pk_time_axis(input));
    return keeps ? PK_OK : refuse_regrouping();
}

static pk_status infer(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    const pk_shape *signal = NULL;
    for (int i = node->input_count - 1; i >= 0; i--)
        if (pk_time_axis(&layouts[node->inputs[i]].shape) >= 0)
            signal = &layouts[node->inputs[i]].shape;
    if (!signal)
        return pk_infer_node(node, layouts, result);
    int axis = pk_time_axis(signal);
    pk_axis axes[PK_MAX_SPATIAL];
    pk_timeline time;
    pk_conv conv;
    if (sums_over(node, signal->rank, axis))
        return pk_fail(PK_INVALID, "it sums over the whole signal, so it cannot stream");
    PK_TRY(pk_node_timeline(node, signal, axis, axes, &time));
    pk_node_desc still = frozen(node, signal->rank, axis, &conv);
    pk_status status = pk_infer_node(&still, layouts, result);
    /* These would otherwise blame the nominal length, which nothing divides. */
    bool regroups = node->op == PK_OP_RESHAPE || node->op == PK_OP_SPACE_TO_DEPTH;
    if (status != PK_OK)
        return regroups && status == PK_INVALID ? refuse_regrouping() : status;
    if (result->type != PK_FLOAT32)
        return pk_fail(PK_UNSUPPORTED, "it gives %s, but a stream takes only float32",
                       pk_type_name(result->type));
    return check_result(node, signal, &result->shape);
}

pk_status pk_infer_over_time(const pk_node_desc *node, const pk_layout *layouts,
                             pk_layout *result) {
    return name_time(infer(node, layouts, result));
}

pk_status pk_infer_planes_over_time(const pk_node_desc *node, const pk_layout *layouts,
                                    pk_layout *result) {
    PK_TRY(pk_infer_over_time(node, layouts, result));
    if (node->op == PK_OP_CONV && pk_time_axis(&result->shape) >= PK_SPACE)
        result->shape = pk_shape_new(result->shape.rank, result->shape.dims);
    return PK_OK;
}

static pk_node add_retime(pk_lowering *lowering, pk_node input, int64_t lead, int64_t trail,
                          const pk_pads *pads, int64_t step) {
    if (lead == 0 && trail == 0 && step == 1)
        return input;
    return pk_lower_on(lowering, input,
                       (pk_node_desc){PK_OP_RETIME, .slices = {{.step = step}},
                                      .pad = {{lead}, {trail}, pads->border, pads->value}});
}

/* Padding is made from what the crops leave, so they come first. */
pk_node pk_lower_retime(pk_lowering *lowering, pk_node input, pk_pads pads, int64_t step) {
    if (!pk_has_pads(&pads))
        return add_retime(lowering, input, pads.lead, pads.trail, &(pk_pads){0}, step);
    input =
        add_retime(lowering, input, pk_min(pads.lead, 0), pk_min(pads.trail, 0), &(pk_pads){0}, 1);
    return add_retime(lowering, input, pk_max(pads.lead, 0), pk_max(pads.trail, 0), &pads, step);
}

/* Repeating each frame is a transposed depthwise conv whose weights are ones. */
static pk_node lower_repeat(pk_lowering *lowering, pk_node input, int axis, int64_t factor) {
    pk_shape shape = pk_lowered_shape(lowering, input);
    pk_conv_desc desc = {&(float){1},
                         {shape.rank, {shape.dims[PK_CHANNEL]}, .has_strides = true},
                         .groups = shape.dims[PK_CHANNEL],
                         .transposed = true,
                         .isa = lowering->compiler->kernels->isa};
    for (int a = 1; a < shape.rank; a++)
        desc.weight_shape.dims[a] = a == axis ? factor : 1;
    desc.window.stride[axis - PK_SPACE] = factor;
    pk_node_desc conv = {PK_OP_CONV};
    if (lowering->status != PK_OK ||
        !pk_lowering_check(lowering, pk_conv_create(&desc, &conv.conv)))
        return 0;
    pk_node result = pk_lower_on(lowering, input, conv);
    pk_conv_destroy(conv.conv);
    return result;
}

/* Lowers what a node does on the other axes, and then what it does along time. */
static pk_node lower_in_two(pk_lowering *lowering, const pk_node_desc *node, int rank, int axis,
                            const pk_timeline *time) {
    pk_node_desc still = frozen(node, rank, axis, NULL);
    pk_node x = pk_lowered(lowering, node->inputs[0]);
    if (node->count > 1)
        x = node->op == PK_OP_SLICE ? pk_lower_on(lowering, x, still)
                                    : pk_kind_of(node->op)->lower(lowering, &still);
    return time->up > 1 ? lower_repeat(lowering, x, axis, time->up)
                        : pk_lower_retime(lowering, x, time->pads, time->step);
}

pk_node pk_lower_over_time(pk_lowering *lowering, const pk_node_desc *node) {
    double *rates = pk_builder_of(lowering->compiler)->rates;
    double *rate = &rates[lowering->current];
    const pk_shape *input = node->input_count ? pk_source_shape(lowering, node->inputs[0]) : NULL;
    int axis = input ? pk_time_axis(input) : -1;
    pk_axis axes[PK_MAX_SPATIAL];
    pk_timeline time = PK_FRAME_BY_FRAME;
    if (axis >= 0 && !pk_lowering_check(lowering, pk_node_timeline(node, input, axis, axes, &time)))
        return 0;
    for (int i = 0; i < node->input_count; i++)
        *rate = pk_larger(*rate, rates[node->inputs[i]] * (double)time.up / (double)time.step);
    if (axis < 0 || pk_shape_size(pk_result_shape(lowering)) == 0)
        return PK_NO_NODE;
    if (node->op == PK_OP_CONV && axis == PK_SPACE && input->rank == PK_SPACE + 1)
        return pk_lower_to_filters(lowering, node, time);
    bool lists_time = (node->op == PK_OP_PAD || node->op == PK_OP_SLICE) &&
                      pk_listed_axis(node, input->rank, axis) >= 0;
    return lists_time || (node->op == PK_OP_UPSAMPLE && time.up > 1)
               ? lower_in_two(lowering, node, input->rank, axis, &time)
               : PK_NO_NODE;
}
