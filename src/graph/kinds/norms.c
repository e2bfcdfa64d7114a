/* Softmax, and the norms that take their statistics from the data. */
#include <math.h>

#include "src/graph/lowering/lowering.h"
#include "src/normalize/normalize.h"
#include "src/shape/derive.h"
#include "src/shape/text.h"

enum { INPUT, SCALE, SHIFT };

static pk_status hold_norm(pk_node_desc *node) {
    if (!(node->epsilon >= 0) || isinf(node->epsilon))
        return pk_fail(PK_INVALID, "epsilon is %g; it must be finite, and 0 or more",
                       node->epsilon);
    return pk_check_count("groups", node->op == PK_OP_GROUP_NORM ? node->groups : 0, 0, INT64_MAX);
}

/* The axes that a softmax or a layer norm reduces. */
static pk_status find_axes(const pk_node_desc *node, int rank, pk_range *axes) {
    int first = 0;
    int last = 0;
    PK_TRY(pk_axis_index(node->axis, rank, &first));
    PK_TRY(pk_axis_index(node->op == PK_OP_SOFTMAX ? node->axis : node->last_axis, rank, &last));
    if (first > last)
        return pk_fail(PK_INVALID, "axis %d comes after the last axis, %d", first, last);
    *axes = (pk_range){first, last + 1};
    return PK_OK;
}

static pk_status infer_like_input(const pk_node_desc *node, const pk_layout *layouts,
                                  pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[INPUT]];
    for (int i = 0; i < node->input_count; i++)
        PK_TRY(pk_check_float(&layouts[node->inputs[i]]));
    *result = pk_dense_like(input, input->shape.rank, input->shape.dims);
    return PK_OK;
}

static pk_status infer_lines(const pk_node_desc *node, const pk_layout *layouts,
                             pk_layout *result) {
    PK_TRY(infer_like_input(node, layouts, result));
    PK_TRY(find_axes(node, result->shape.rank, &(pk_range){0}));
    for (int i = SCALE; i < node->input_count; i++) {
        const pk_shape *given = &layouts[node->inputs[i]].shape;
        pk_shape joint;
        if (pk_shape_broadcast(given, &result->shape, PK_MAX_RANK, &joint) != PK_OK ||
            !pk_same_dims(&joint, &result->shape))
            return pk_fail(PK_INVALID, "input %d is %s, which does not broadcast to %s", i,
                           pk_dims(given).text, pk_dims(&result->shape).text);
    }
    return PK_OK;
}

static pk_status infer_group_norm(const pk_node_desc *node, const pk_layout *layouts,
                                  pk_layout *result) {
    PK_TRY(infer_like_input(node, layouts, result));
    int64_t channels = result->shape.dims[PK_CHANNEL];
    if (result->shape.rank < PK_SPACE || (node->groups && channels % node->groups))
        return pk_fail(PK_INVALID,
                       "the input is %s; it needs channels that divide into %" PRId64 " groups",
                       pk_dims(&result->shape).text, pk_max(node->groups, 1));
    for (int i = SCALE; i < node->input_count; i++) {
        const pk_shape *given = &layouts[node->inputs[i]].shape;
        int64_t size = given->dims[0];
        if (given->rank != 1 || (size != channels && (size != node->groups || size == 0)))
            return pk_fail(PK_INVALID,
                           "input %d is %s; it must have a value for each channel or each group", i,
                           pk_dims(given).text);
    }
    return PK_OK;
}

static pk_status infer_moments(const pk_node_desc *node, const pk_layout *layouts,
                               pk_layout *result) {
    const int64_t *dims = layouts[node->inputs[INPUT]].shape.dims;
    *result = (pk_layout){
        pk_shape_channels_last(3, (int64_t[]){dims[PK_BATCH], dims[PK_CHANNEL], PK_MOMENTS})};
    return PK_OK;
}

static int64_t size_of(const pk_shape *shape, int64_t begin, int64_t end) {
    int64_t size = 1;
    for (int64_t a = begin; a < end; a++)
        size *= shape->dims[a];
    return size;
}

static pk_node reshaped(pk_lowering *lowering, pk_node input, int64_t a, int64_t b, int64_t c) {
    pk_shape shape = pk_shape_new(3, (int64_t[]){a, b, c});
    return pk_lower_reshape(lowering, input, &shape);
}

/* Combines (batch, channels, 1) with a vector that has a value for each channel or each group. */
static pk_node combine_vector(pk_lowering *lowering, pk_op op, pk_node moment, pk_node source) {
    pk_shape shape = pk_lowered_shape(lowering, moment);
    int64_t count = pk_source_shape(lowering, source)->dims[0];
    pk_node grouped =
        reshaped(lowering, moment, shape.dims[PK_BATCH], count, shape.dims[PK_CHANNEL] / count);
    pk_node vector = reshaped(lowering, pk_lowered(lowering, source), 1, count, 1);
    return pk_lower_reshape(lowering, pk_lower_pair(lowering, op, grouped, vector), &shape);
}

/* A pass that finds the moments, and terms that apply them. The norm's scale and shift, if it has
 * any, are folded into the moments. `norm` has the count of groups. */
static pk_node normalize_groups(pk_lowering *lowering, pk_node source, pk_node_desc norm) {
    pk_shape shape = *pk_source_shape(lowering, source);
    pk_node x = pk_lowered(lowering, source);
    pk_node planes = reshaped(lowering, x, shape.dims[PK_BATCH], shape.dims[PK_CHANNEL],
                              size_of(&shape, PK_SPACE, shape.rank));
    pk_node all =
        pk_lower_on(lowering, planes,
                    (pk_node_desc){PK_OP_MOMENTS, .groups = norm.groups, .epsilon = norm.epsilon});
    pk_node moments[PK_MOMENTS];
    for (int m = 0; m < PK_MOMENTS; m++) {
        moments[m] = pk_lower_slice(lowering, all, PK_SPACE, m, 1, 1);
        if (m != PK_CENTRE && norm.input_count > SCALE)
            moments[m] = combine_vector(lowering, PK_OP_MULTIPLY, moments[m], norm.inputs[SCALE]);
    }
    if (norm.input_count > SHIFT)
        moments[PK_SHIFT] =
            combine_vector(lowering, PK_OP_ADD, moments[PK_SHIFT], norm.inputs[SHIFT]);
    for (int a = PK_SPACE; a < shape.rank; a++)
        shape.dims[a] = 1;
    static const pk_op ops[PK_MOMENTS] = {PK_OP_SUBTRACT, PK_OP_MULTIPLY, PK_OP_ADD};
    for (int m = 0; m < PK_MOMENTS; m++)
        x = pk_lower_pair(lowering, ops[m], x, pk_lower_reshape(lowering, moments[m], &shape));
    return x;
}

/* Exporters spell a group norm as an instance norm of (batch, groups, the rest). That reshape would
 * copy a channels-last image, so the norm works on the image itself. */
static pk_node lower_group_norm(pk_lowering *lowering, const pk_node_desc *node) {
    const pk_shape *shape = pk_result_shape(lowering);
    const pk_node_desc *before = pk_source_node(lowering, node->inputs[INPUT]);
    pk_node source = node->inputs[INPUT];
    if (before->op == PK_OP_RESHAPE) {
        const pk_shape *image = pk_source_shape(lowering, before->inputs[0]);
        if (image->rank >= PK_SPACE && image->dims[PK_BATCH] == shape->dims[PK_BATCH] &&
            image->dims[PK_CHANNEL] % shape->dims[PK_CHANNEL] == 0)
            source = before->inputs[0];
    }
    pk_node_desc norm = *node;
    norm.groups = node->groups ? node->groups : shape->dims[PK_CHANNEL];
    return pk_lower_reshape(lowering, normalize_groups(lowering, source, norm), shape);
}

/* Applies a layer norm's scale and shift. */
static pk_node scale_and_shift(pk_lowering *lowering, const pk_node_desc *node, pk_node x,
                               bool on_columns) {
    for (int i = SCALE; i < node->input_count; i++)
        x = pk_lower_pair(lowering, i == SCALE ? PK_OP_MULTIPLY : PK_OP_ADD, x,
                          on_columns ? pk_columns_of(lowering, node->inputs[i])
                                     : pk_lowered(lowering, node->inputs[i]));
    return x;
}

static bool has_only_vectors(const pk_lowering *lowering, const pk_node_desc *node) {
    bool vectors = true;
    for (int i = SCALE; i < node->input_count; i++)
        vectors &= pk_source_shape(lowering, node->inputs[i])->rank <= 1;
    return vectors;
}

/* The plans take lines along the channel axis, so the reduced axes are viewed as that one. A layer
 * norm over the pixels of a channels-last image is an instance norm. */
static pk_node lower_lines(pk_lowering *lowering, const pk_node_desc *node) {
    pk_node source = node->inputs[INPUT];
    pk_node x = pk_lowered(lowering, source);
    const pk_shape *shape = pk_result_shape(lowering);
    pk_range axes = {0};
    pk_lowering_check(lowering, find_axes(node, shape->rank, &axes));
    pk_node_desc lines = {node->op, .axis = 1, .last_axis = 1, .epsilon = node->epsilon};
    if (node->op == PK_OP_LAYER_NORM && axes.begin == PK_SPACE && axes.end == shape->rank &&
        pk_lowered_shape(lowering, x).strides[shape->rank - 1] > 1) {
        lines.groups = shape->dims[PK_CHANNEL];
        x = normalize_groups(lowering, source, lines);
    } else if (axes.begin == shape->rank - 1 && has_only_vectors(lowering, node)) {
        x = pk_lower_on(lowering, pk_columns_of(lowering, source), lines);
        return pk_from_columns(lowering, scale_and_shift(lowering, node, x, true));
    } else if (axes.begin == PK_CHANNEL && axes.end == PK_SPACE && shape->rank <= PK_BOX_RANK) {
        x = pk_lower_on(lowering, x, lines);
    } else {
        x = reshaped(lowering, x, size_of(shape, 0, axes.begin),
                     size_of(shape, axes.begin, axes.end), size_of(shape, axes.end, shape->rank));
        x = pk_lower_reshape(lowering, pk_lower_on(lowering, x, lines), shape);
    }
    return scale_and_shift(lowering, node, x, false);
}

static void print_lines(const pk_node_desc *node, pk_text *text) {
    if (node->op == PK_OP_SOFTMAX)
        pk_text_add(text, "axis=%" PRId64, node->axis);
    else
        pk_text_add(text, "%" PRId64 "..%" PRId64 ", epsilon=%g", node->axis, node->last_axis,
                    node->epsilon);
}

static void print_group_norm(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "groups=%" PRId64 ", epsilon=%g", node->groups, node->epsilon);
}

static pk_status plan(const pk_layer_desc *layer, pk_plan **result) {
    const pk_node_desc *node = layer->node;
    if (node->op == PK_OP_MOMENTS)
        return pk_plan_moments(node->groups, node->epsilon, &layer->plan, result);
    return node->op == PK_OP_SOFTMAX ? pk_plan_softmax(&layer->plan, result)
                                     : pk_plan_standardize(node->epsilon, &layer->plan, result);
}

const pk_kind pk_norm_kinds[PK_OPS] = {
    [PK_OP_SOFTMAX] = {"Softmax", PK_ROLE_COMPUTE, 1, .infer = infer_lines, .print = print_lines,
                       .plan = plan, lower_lines},
    [PK_OP_LAYER_NORM] = {"LayerNorm", PK_ROLE_COMPUTE, 1, hold_norm, .infer = infer_lines,
                          .print = print_lines, .plan = plan, lower_lines, .optional_inputs = 2},
    [PK_OP_GROUP_NORM] = {"GroupNorm", PK_ROLE_COMPOSITE, 1, hold_norm, .infer = infer_group_norm,
                          .print = print_group_norm, .lower = lower_group_norm,
                          .optional_inputs = 2},
    [PK_OP_MOMENTS] = {"Moments", PK_ROLE_COMPUTE, 1, .infer = infer_moments, .plan = plan},
};
