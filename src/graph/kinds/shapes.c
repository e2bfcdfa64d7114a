/* The nodes that only name, view or join data. */
#include <string.h>

#include "src/base/memory.h"
#include "src/graph/lowering/lowering.h"
#include "src/shape/derive.h"
#include "src/shape/text.h"

static void print_dims(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "[");
    for (int a = 0; a < node->count; a++) {
        pk_text_add(text, "%s", a ? ", " : "");
        if (node->dims[a] == PK_SAME_DIM)
            pk_text_add(text, "same");
        else
            pk_text_add(text, "%" PRId64, node->dims[a]);
    }
    pk_text_add(text, "]");
}

static void print_axes(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "%s", node->count ? pk_list(node->count, node->axes).text : "None");
}

static void print_axis(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "axis=%" PRId64, node->axis);
}

static pk_status hold_input(pk_node_desc *node) {
    pk_fill *fill = &node->fill;
    bool real = fill->kind == PK_FILL_FLOAT_VALUES;
    const void *list = real ? (const void *)fill->float_values : fill->values;
    fill->values = NULL;
    fill->float_values = NULL;
    if ((!real && fill->kind != PK_FILL_VALUES) || !list || fill->count <= 0)
        return PK_OK;
    void *copy = pk_alloc((size_t)fill->count, sizeof(double));
    PK_TRY(pk_check_memory(copy));
    fill->values = memcpy(copy, list, (size_t)fill->count * sizeof(double));
    fill->float_values = copy;
    return PK_OK;
}

static void release_input(const pk_node_desc *node) {
    pk_free((void *)node->fill.values);
}

/* An unknown dim gives a rank of -1. */
static pk_status infer_input(const pk_node_desc *node, const pk_layout *layouts,
                             pk_layout *result) {
    (void)layouts;
    int64_t dims[PK_MAX_RANK] = {0};
    bool known = true;
    for (int a = 0; a < node->count; a++) {
        known &= node->dims[a] != -1;
        dims[a] = node->dims[a] == -1 ? 1 : node->dims[a];
    }
    *result = (pk_layout){pk_shape_new(node->count, dims), node->type, 0};
    PK_TRY(pk_layout_check("input", result));
    result->shape.rank = known ? node->count : -1;
    return PK_OK;
}

static pk_status hold_constant(pk_node_desc *node) {
    PK_TRY(pk_check_given("tensor", node->tensor));
    if (pk_tensor_layout(node->tensor)->channel_block)
        return pk_fail(PK_UNSUPPORTED, "tensor has a channel block, which a graph does not take");
    pk_tensor_retain(node->tensor);
    return PK_OK;
}

static void release_constant(const pk_node_desc *node) {
    pk_tensor_release(node->tensor);
}

static pk_status infer_constant(const pk_node_desc *node, const pk_layout *layouts,
                                pk_layout *result) {
    (void)layouts;
    *result = *pk_tensor_layout(node->tensor);
    return PK_OK;
}

static pk_status reshape(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    int64_t dims[PK_MAX_RANK] = {0};
    for (int a = 0; a < node->count; a++) {
        dims[a] = node->dims[a];
        if (dims[a] == PK_SAME_DIM)
            PK_TRY(pk_shape_at(input, a, &dims[a]));
    }
    return pk_shape_reshaped(input, node->count, dims, result);
}

static pk_node lower_reshape(pk_lowering *lowering, const pk_node_desc *node) {
    pk_keep_columns(lowering, node->inputs[0]);
    return pk_lower_reshape(lowering, pk_lowered(lowering, node->inputs[0]),
                            pk_result_shape(lowering));
}

static pk_status flatten(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    int first = 0;
    int last = 0;
    PK_TRY(pk_axis_index(node->axis, input->rank, &first));
    PK_TRY(pk_axis_index(node->last_axis, input->rank, &last));
    if (first > last)
        return pk_fail(PK_INVALID, "axis %d comes after the last axis, %d", first, last);
    int64_t dims[PK_MAX_RANK] = {0};
    int rank = 0;
    for (int a = 0; a < input->rank; a++) {
        if (a > first && a <= last)
            dims[rank - 1] *= input->dims[a];
        else
            dims[rank++] = input->dims[a];
    }
    *result = pk_shape_new(rank, dims);
    return PK_OK;
}

static void print_flatten(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "%" PRId64 "..%" PRId64, node->axis, node->last_axis);
}

static pk_status squeeze(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    return node->count ? pk_shape_squeeze(input, node->count, node->axes, result)
                       : pk_shape_squeeze_all(input, result);
}

static pk_status unsqueeze(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    int rank = input->rank + node->count;
    unsigned added = 0;
    PK_TRY(pk_axis_set(node->count, node->axes, rank, &added));
    for (int a = 0; a < rank; a++)
        if (added >> a & 1)
            PK_TRY(pk_shape_unsqueeze(result, a, result));
    return PK_OK;
}

void pk_permutation(const pk_node_desc *node, int rank, int64_t *axes) {
    for (int a = 0; a < rank; a++)
        axes[a] = node->count ? node->axes[a] : rank - 1 - a;
}

static pk_status permute(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    int64_t axes[PK_MAX_RANK] = {0};
    pk_permutation(node, input->rank, axes);
    return pk_shape_permute(input, node->count ? node->count : input->rank, axes, result);
}

static pk_status broadcast(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    pk_shape target = pk_shape_new(node->count, node->dims);
    for (int a = 0; a < target.rank; a++)
        if (node->op == PK_OP_EXPAND && target.dims[a] == -1)
            target.dims[a] = 1;
    PK_TRY(pk_shape_broadcast(input, &target, PK_MAX_RANK, result));
    if (node->op == PK_OP_BROADCAST && !pk_same_dims(result, &target))
        return pk_fail(PK_INVALID, "%s does not broadcast to %s", pk_dims(input).text,
                       pk_dims(&target).text);
    return PK_OK;
}

static int64_t slice_end(int64_t index, int64_t dim, bool backwards) {
    return pk_clamp(index < 0 ? index + dim : index, -backwards, dim - backwards);
}

static pk_status slice(const pk_node_desc *node, const pk_shape *input, pk_shape *result) {
    unsigned sliced = 0;
    PK_TRY(pk_axis_set(node->count, node->axes, input->rank, &sliced));
    for (int i = 0; i < node->count; i++) {
        int a = (int)(node->axes[i] + input->rank) % input->rank;
        pk_slice part = node->slices[i];
        int64_t step = part.step ? pk_max(part.step, -INT64_MAX) : 1;
        int64_t first = slice_end(part.start, input->dims[a], step < 0);
        int64_t span = slice_end(part.stop, input->dims[a], step < 0) - first;
        int64_t count = pk_ceil_div(pk_max(step < 0 ? -span : span, 0), pk_abs(step));
        pk_shape_take(result, a, first, count, step);
    }
    return PK_OK;
}

static void print_slice_end(int64_t end, pk_text *text) {
    if (end != INT64_MAX && end != INT64_MIN)
        pk_text_add(text, "%" PRId64, end);
}

static void print_slice(const pk_node_desc *node, pk_text *text) {
    for (int i = 0; i < node->count; i++) {
        pk_text_add(text, "%saxis %" PRId64 " = ", i ? ", " : "", node->axes[i]);
        print_slice_end(node->slices[i].start, text);
        pk_text_add(text, ":");
        print_slice_end(node->slices[i].stop, text);
        if (node->slices[i].step != 0 && node->slices[i].step != 1)
            pk_text_add(text, ":%" PRId64, node->slices[i].step);
    }
}

/* Checks that input i has the first one's type, and its dims but on `axis`, which may be -1. */
static pk_status check_part(const pk_layout *first, const pk_layout *part, int i, int axis) {
    pk_shape wanted = first->shape;
    if (axis >= 0)
        wanted.dims[axis] = part->shape.dims[axis];
    if (part->type != first->type || !pk_same_dims(&part->shape, &wanted))
        return pk_fail(PK_INVALID, "input %d is %s%s, which does not join %s%s", i,
                       pk_type_name(part->type), pk_dims(&part->shape).text,
                       pk_type_name(first->type), pk_dims(&first->shape).text);
    return PK_OK;
}

static pk_status infer_concatenate(const pk_node_desc *node, const pk_layout *layouts,
                                   pk_layout *result) {
    const pk_layout *first = &layouts[node->inputs[0]];
    const pk_layout *like = first;
    pk_shape joined = first->shape;
    int axis = 0;
    PK_TRY(pk_axis_index(node->axis, joined.rank, &axis));
    for (int i = 1; i < node->input_count; i++) {
        const pk_layout *part = &layouts[node->inputs[i]];
        PK_TRY(check_part(first, part, i, axis));
        joined.dims[axis] = pk_min(joined.dims[axis] + part->shape.dims[axis], 2 * PK_MAX_ELEMENTS);
        like = pk_is_channels_last(&part->shape) ? part : like;
    }
    *result = pk_dense_like(like, joined.rank, joined.dims);
    return PK_OK;
}

static pk_status infer_stack(const pk_node_desc *node, const pk_layout *layouts,
                             pk_layout *result) {
    pk_shape stacked;
    *result = layouts[node->inputs[0]];
    PK_TRY(pk_shape_unsqueeze(&result->shape, node->axis, &stacked));
    for (int i = 1; i < node->input_count; i++)
        PK_TRY(check_part(result, &layouts[node->inputs[i]], i, -1));
    stacked.dims[(node->axis + stacked.rank) % stacked.rank] = node->input_count;
    result->shape = pk_shape_new(stacked.rank, stacked.dims);
    return PK_OK;
}

const pk_kind pk_shape_kinds[PK_OPS] = {
    [PK_OP_INPUT] = {"Input", PK_ROLE_SOURCE, 0, hold_input, release_input, infer_input,
                     .print = print_dims},
    [PK_OP_CONSTANT] = {"Constant", PK_ROLE_SOURCE, 0, hold_constant, release_constant,
                        infer_constant},
    [PK_OP_RESHAPE] = {"Reshape", PK_ROLE_RESHAPE, 1, .derive = reshape, print_dims,
                       .lower = lower_reshape},
    [PK_OP_FLATTEN] = {"Flatten", PK_ROLE_RESHAPE, 1, .derive = flatten, print_flatten},
    [PK_OP_SQUEEZE] = {"Squeeze", PK_ROLE_RESHAPE, 1, .derive = squeeze, print_axes},
    [PK_OP_UNSQUEEZE] = {"Unsqueeze", PK_ROLE_RESHAPE, 1, .derive = unsqueeze, print_axes},
    [PK_OP_TRANSPOSE] = {"Transpose", PK_ROLE_PERMUTE, 1, .derive = permute, print_axes},
    [PK_OP_PERMUTE] = {"Permute", PK_ROLE_PERMUTE, 1, .derive = permute, print_axes},
    [PK_OP_BROADCAST] = {"Broadcast", PK_ROLE_VIEW, 1, .derive = broadcast, print_dims},
    [PK_OP_EXPAND] = {"Expand", PK_ROLE_VIEW, 1, .derive = broadcast, print_dims},
    [PK_OP_SLICE] = {"Slice", PK_ROLE_VIEW, 1, .derive = slice, print_slice},
    [PK_OP_CONCATENATE] = {"Concatenate", PK_ROLE_JOIN, 2, .infer = infer_concatenate,
                           .print = print_axis},
    [PK_OP_STACK] = {"Stack", PK_ROLE_JOIN, 2, .infer = infer_stack, .print = print_axis},
};
