/* Element-wise arithmetic and activations, in float32. */
#include <math.h>

#include "src/base/activation.h"
#include "src/graph/lowering/lowering.h"

void pk_print_activation(const pk_activation *activation, pk_text *text) {
    static const char *const names[] = {"none",    "relu", "relu6", "clamp",      "leaky_relu",
                                        "sigmoid", "tanh", "silu",  "hard_swish", "gelu"};
    pk_text_add(text, "%s", names[activation->kind]);
    if (activation->kind == PK_ACT_CLAMP)
        pk_text_add(text, " %g..%g", activation->min, activation->max);
    if (activation->kind == PK_ACT_LEAKY_RELU)
        pk_text_add(text, " %g", activation->slope);
}

static pk_status infer(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    return pk_infer_broadcast(node, layouts, NULL, result);
}

static pk_status hold_activation(pk_node_desc *node) {
    pk_activation resolved;
    return pk_activation_resolve(&node->activation, &resolved);
}

static void print_activation(const pk_node_desc *node, pk_text *text) {
    pk_print_activation(&node->activation, text);
}

static void print_power(const pk_node_desc *node, pk_text *text) {
    pk_text_add(text, "%g", node->exponent);
}

/* Squares and cubes are products, as they are in PyTorch and in ONNX Runtime. */
static pk_node add_term(pk_lowering *lowering, pk_node_desc node) {
    if (node.op != PK_OP_POWER || (node.exponent != 2 && node.exponent != 3))
        return pk_lower_node(lowering, node);
    pk_node x = node.inputs[0];
    pk_node square = pk_lower_pair(lowering, PK_OP_MULTIPLY, x, x);
    return node.exponent == 2 ? square : pk_lower_pair(lowering, PK_OP_MULTIPLY, square, x);
}

/* A term that follows a matrix product works on its columns, so that no view keeps the two from
 * being fused. */
static pk_node lower(pk_lowering *lowering, const pk_node_desc *node) {
    bool on_columns = pk_suits_columns(lowering, node);
    pk_node inputs[2];
    pk_node_desc copy = *node;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = on_columns ? pk_columns_of(lowering, node->inputs[i])
                               : pk_lowered(lowering, node->inputs[i]);
    copy.inputs = inputs;
    pk_node result = add_term(lowering, copy);
    return on_columns ? pk_from_columns(lowering, result) : result;
}

#define TERM(inputs, op) PK_ROLE_TERM, inputs, .infer = infer, .lower = lower, .combine = op
#define ACTIVATED(inputs, op) TERM(inputs, op), .epilogue = PK_TAKES_ACTIVATION

const pk_kind pk_term_kinds[PK_OPS] = {
    [PK_OP_ADD] = {"Add", ACTIVATED(2, PK_COMBINE_ADD)},
    [PK_OP_SUBTRACT] = {"Subtract", ACTIVATED(2, PK_COMBINE_SUBTRACT)},
    [PK_OP_MULTIPLY] = {"Multiply", ACTIVATED(2, PK_COMBINE_MULTIPLY)},
    [PK_OP_DIVIDE] = {"Divide", ACTIVATED(2, PK_COMBINE_DIVIDE)},
    [PK_OP_SIN] = {"Sin", ACTIVATED(1, PK_COMBINE_SINE)},
    [PK_OP_POWER] = {"Power", ACTIVATED(1, PK_COMBINE_POWER), .print = print_power},
    [PK_OP_ACTIVATION] = {"Activation", TERM(1, PK_COMBINE_FIRST), .hold = hold_activation,
                          .print = print_activation},
};
