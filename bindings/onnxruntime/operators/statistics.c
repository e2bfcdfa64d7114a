/* Softmax, and the norms that take their statistics from the data. */
#include <math.h>

#include "arguments.h"
#include "operators.h"

static void read_norm(pk_ort_reader *reader, pk_node_desc desc) {
    const pk_ort_node *node = reader->node;
    pk_node inputs[3];
    pk_ort_require_float(reader);
    pk_ort_require(reader, pk_ort_int(node, "stash_type", 1) == 1,
                   "its statistics are not float32");
    for (int i = 1; i < node->output_count; i++)
        pk_ort_require(reader, !node->outputs[i], "it gives its statistics");
    for (; desc.input_count < 3 && pk_ort_input(node, desc.input_count); desc.input_count++)
        inputs[desc.input_count] = pk_ort_operand(reader, node->inputs[desc.input_count]);
    desc.inputs = inputs;
    desc.epsilon = pk_ort_float(node, "epsilon", 1e-5F);
    pk_ort_require(reader, desc.epsilon >= 0 && isfinite(desc.epsilon), "epsilon is out of range");
    pk_ort_give(reader, node->outputs[0], pk_ort_add(reader, (pk_ort_step){desc}));
}

static void read_layer_norm(pk_ort_reader *reader) {
    read_norm(reader, (pk_node_desc){PK_OP_LAYER_NORM, .axis = pk_ort_int(reader->node, "axis", -1),
                                     .last_axis = -1});
}

/* An InstanceNormalization has no num_groups. */
static void read_group_norm(pk_ort_reader *reader) {
    int64_t groups = pk_ort_int(reader->node, "num_groups", 0);
    pk_ort_require(reader, groups >= 0, "num_groups is negative");
    read_norm(reader, (pk_node_desc){PK_OP_GROUP_NORM, .groups = groups});
}

/* Before opset 13, a softmax takes all the axes from its own on as one. */
static pk_node flattened_softmax(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape shape = pk_ort_shape_of(builder, desc->inputs[0]);
    pk_node rows =
        pk_ort_build_on(builder, desc->inputs[0],
                        (pk_node_desc){PK_OP_FLATTEN, .axis = desc->axis, .last_axis = -1});
    rows = pk_ort_build_on(builder, rows, (pk_node_desc){PK_OP_SOFTMAX, .axis = -1});
    return pk_ort_build_reshape(builder, rows, shape.rank, shape.dims);
}

pk_ort_step pk_ort_softmax_step(const pk_ort_node *node, int version) {
    bool flattens = version < 13;
    pk_node_desc desc = {PK_OP_SOFTMAX, .axis = pk_ort_int(node, "axis", flattens ? 1 : -1)};
    return (pk_ort_step){desc, .expand = flattens ? flattened_softmax : NULL};
}

static void read_softmax(pk_ort_reader *reader) {
    pk_ort_require_float(reader);
    pk_ort_map(reader, pk_ort_softmax_step(reader->node, reader->node->version));
}

/* As pk_ort_source, where that input has no other use. */
static const pk_ort_node *sole_source(const pk_ort_node *node, int input, const char *op) {
    const pk_ort_node *source = pk_ort_source(node, input, op);
    return source && node->inputs[input]->uses == 1 ? source : NULL;
}

/* The axes of a mean that keeps them, if they are neighbours. */
static bool find_mean_axes(pk_ort_reader *reader, const pk_ort_node *mean, pk_node_desc *desc) {
    const pk_ort_value *given = pk_ort_input(mean, 1);
    if (pk_ort_int(mean, "keepdims", 1) != 1 || (given && !given->constant))
        return false;
    pk_ort_list axes = pk_ort_ints_of(reader, mean, "axes", 1);
    if (axes.count == 0 || axes.items[0] < -PK_MAX_RANK || axes.items[0] > PK_MAX_RANK)
        return false;
    for (int i = 1; i < axes.count; i++)
        if (axes.items[i] != axes.items[0] + i || axes.items[i] == 0)
            return false;
    desc->axis = axes.items[0];
    desc->last_axis = axes.items[axes.count - 1];
    return true;
}

/* The node that squares `value` for a mean, as a power or as a product. */
static const pk_ort_node *square_before(pk_ort_reader *reader, const pk_ort_node *mean,
                                        const pk_ort_value *value) {
    const pk_ort_node *product = sole_source(mean, 0, "Mul");
    if (product)
        return product->inputs[0] == value && product->inputs[1] == value && value->uses == 3
                   ? product
                   : NULL;
    const pk_ort_node *power = sole_source(mean, 0, "Pow");
    return power && power->inputs[0] == value && value->uses == 2 &&
                   pk_ort_is_number(power->inputs[1]) &&
                   pk_ort_scalar(reader, power->inputs[1], 0) == 2
               ? power
               : NULL;
}

/* Before opset 17, a layer norm is d / sqrt(mean(d^2) + epsilon), with d = x - mean(x). */
bool pk_ort_read_spelled_norm(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    const pk_ort_node *centred = pk_ort_only_user(node->outputs[0], "Sub");
    const pk_ort_node *quotient = centred ? centred->outputs[0]->last_consumer : NULL;
    if (!pk_ort_is(quotient, "Div") || centred->inputs[0] != node->inputs[0] ||
        quotient->inputs[0] != centred->outputs[0])
        return false;
    const pk_ort_node *root = sole_source(quotient, 1, "Sqrt");
    const pk_ort_node *sum = sole_source(root, 0, "Add");
    const pk_ort_node *variance = sole_source(sum, 0, "ReduceMean");
    const pk_ort_node *square = square_before(reader, variance, centred->outputs[0]);
    pk_node_desc desc = {PK_OP_LAYER_NORM};
    pk_node_desc second = desc;
    if (!square || !pk_ort_is_number(sum->inputs[1]) || !find_mean_axes(reader, node, &desc) ||
        !find_mean_axes(reader, variance, &second) || desc.axis != second.axis ||
        desc.last_axis != second.last_axis)
        return false;
    desc.epsilon = pk_ort_scalar(reader, sum->inputs[1], 0);
    if (!(desc.epsilon >= 0 && isfinite(desc.epsilon)))
        return false;
    const pk_ort_node *rest[] = {centred, square, variance, sum, root, quotient};
    for (size_t i = 0; i < sizeof rest / sizeof(const pk_ort_node *); i++)
        pk_ort_absorb(reader, rest[i]);
    pk_ort_require_float(reader);
    pk_ort_give(reader, quotient->outputs[0],
                pk_ort_apply(reader, pk_ort_operand(reader, node->inputs[0]), (pk_ort_step){desc}));
    return true;
}

const pk_ort_operator pk_ort_statistics_operators[] = {
    {"LayerNormalization", 1, PK_ORT_AFTER, read_layer_norm, "axis epsilon stash_type"},
    {"GroupNormalization", 18, PK_ORT_BESIDE, read_group_norm, "epsilon num_groups stash_type"},
    {"InstanceNormalization", 6, PK_ORT_BESIDE, read_group_norm, "epsilon"},
    {"Softmax", 1, PK_ORT_AFTER, read_softmax, "axis"},
    {0}};
