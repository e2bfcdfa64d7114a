/* Arithmetic and activations, with the patterns that exporters write for some of them. */
#include <float.h>
#include <math.h>

#include "arguments.h"
#include "operators.h"

static pk_ort_step activation_step(pk_activation activation) {
    return (pk_ort_step){{PK_OP_ACTIVATION, .activation = activation}};
}

static pk_node combine(pk_ort_reader *reader, pk_op op, pk_node a, pk_node b) {
    return pk_ort_add(reader, (pk_ort_step){{op, .inputs = (pk_node[]){a, b}, .input_count = 2}});
}

static pk_node with_scalar(pk_ort_reader *reader, pk_op op, pk_node input, float scalar) {
    pk_node constant = PK_ORT_NO_STEP;
    float *data = pk_ort_add_constant(reader, &(pk_ort_form){.type = PK_FLOAT32}, &constant);
    if (data)
        *data = scalar;
    return combine(reader, op, input, constant);
}

static pk_node operand(pk_ort_reader *reader, int index) {
    return pk_ort_operand(reader, pk_ort_input(reader->node, index));
}

static void give(pk_ort_reader *reader, pk_node step) {
    pk_ort_require_float(reader);
    pk_ort_give(reader, reader->node->outputs[0], step);
}

static void activate(pk_ort_reader *reader, pk_activation activation) {
    give(reader, pk_ort_apply(reader, operand(reader, 0), activation_step(activation)));
}

/* Add, Sum and Mul. */
static void read_chain(pk_ort_reader *reader) {
    pk_op op = pk_ort_is(reader->node, "Mul") ? PK_OP_MULTIPLY : PK_OP_ADD;
    if (pk_ort_read_dim_arithmetic(reader, op))
        return;
    pk_node result = operand(reader, 0);
    for (int i = 1; i < reader->node->input_count; i++)
        result = combine(reader, op, result, operand(reader, i));
    give(reader, result);
}

static void read_pair(pk_ort_reader *reader, pk_op op) {
    if (pk_ort_read_dim_arithmetic(reader, op))
        return;
    pk_node first = operand(reader, 0);
    give(reader, combine(reader, op, first, operand(reader, 1)));
}

static void read_subtraction(pk_ort_reader *reader) {
    read_pair(reader, PK_OP_SUBTRACT);
}

static void read_sine(pk_ort_reader *reader) {
    give(reader, pk_ort_apply(reader, operand(reader, 0), (pk_ort_step){{PK_OP_SIN}}));
}

/* An exponent with axes adds them to the result. */
static void read_power(pk_ort_reader *reader) {
    const pk_ort_value *given = pk_ort_input(reader->node, 1);
    pk_node_desc power = {PK_OP_POWER, .exponent = pk_ort_scalar(reader, given, 1)};
    pk_node result = pk_ort_apply(reader, operand(reader, 0), (pk_ort_step){power});
    if (given && given->form.rank > 0) {
        pk_ort_step widened = {{PK_OP_EXPAND, .count = given->form.rank}};
        memcpy(widened.desc.dims, given->form.dims, sizeof widened.desc.dims);
        result = pk_ort_apply(reader, result, widened);
    }
    give(reader, result);
}

/* The `op` that alone uses a node's result, where its other input is `other`. */
static const pk_ort_node *next_with(const pk_ort_node *node, const char *op,
                                    const pk_ort_value *other) {
    const pk_ort_node *next = node ? pk_ort_only_user(node->outputs[0], op) : NULL;
    return next && next->input_count == 2 && (next->inputs[0] == other || next->inputs[1] == other)
               ? next
               : NULL;
}

/* How far an exporter's irrational or repeating constant may be from the true one, relatively. */
static const float FEW_DIGITS = 1e-6F;

static bool is_scalar(pk_ort_reader *reader, const pk_ort_value *value, float wanted,
                      float tolerance) {
    return pk_ort_is_number(value) &&
           fabsf(pk_ort_scalar(reader, value, 0) - wanted) <= tolerance * wanted;
}

/* The `op` that alone uses a node's result, where its other input is that number. */
static const pk_ort_node *next_with_scalar(pk_ort_reader *reader, const pk_ort_node *node,
                                           const char *op, float scalar) {
    const pk_ort_node *next = node ? pk_ort_only_user(node->outputs[0], op) : NULL;
    return next && (is_scalar(reader, pk_ort_input(next, 0), scalar, 0) ||
                    is_scalar(reader, pk_ort_input(next, 1), scalar, 0))
               ? next
               : NULL;
}

/* Reads the node and those after it as one activation, unless the last of them is NULL. */
static bool read_pattern(pk_ort_reader *reader, pk_activation_kind kind, int count,
                         const pk_ort_node *const *nodes) {
    if (!nodes[count - 1])
        return false;
    for (int i = 0; i < count; i++)
        pk_ort_absorb(reader, nodes[i]);
    pk_ort_require_float(reader);
    pk_ort_give(reader, nodes[count - 1]->outputs[0],
                pk_ort_apply(reader, operand(reader, 0), activation_step((pk_activation){kind})));
    return true;
}

/* Before opset 20, GELU is (erf(x / sqrt 2) + 1) * x * 0.5. */
static bool read_gelu_pattern(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    if (!is_scalar(reader, pk_ort_input(node, 1), (float)M_SQRT2, FEW_DIGITS))
        return false;
    const pk_ort_node *erf = pk_ort_only_user(node->outputs[0], "Erf");
    const pk_ort_node *sum = next_with_scalar(reader, erf, "Add", 1);
    const pk_ort_node *product = next_with(sum, "Mul", node->inputs[0]);
    const pk_ort_node *half = next_with_scalar(reader, product, "Mul", 0.5F);
    return read_pattern(reader, PK_ACT_GELU, 4, (const pk_ort_node *[]){erf, sum, product, half});
}

static void read_division(pk_ort_reader *reader) {
    if (!read_gelu_pattern(reader))
        read_pair(reader, PK_OP_DIVIDE);
}

static void read_negation(pk_ort_reader *reader) {
    give(reader, with_scalar(reader, PK_OP_MULTIPLY, operand(reader, 0), -1));
}

static void read_leaky_relu(pk_ort_reader *reader) {
    float slope = pk_ort_float(reader->node, "alpha", 0.01F);
    pk_ort_require(reader, isfinite(slope), "alpha is not finite");
    activate(reader, (pk_activation){PK_ACT_LEAKY_RELU, .slope = slope});
}

pk_activation pk_ort_read_clamp(pk_ort_reader *reader, const pk_ort_node *node) {
    if (pk_ort_is(node, "Relu"))
        return (pk_activation){PK_ACT_RELU};
    float min = pk_ort_scalar(reader, pk_ort_input(node, 1), pk_ort_float(node, "min", -FLT_MAX));
    float max = pk_ort_scalar(reader, pk_ort_input(node, 2), pk_ort_float(node, "max", FLT_MAX));
    pk_ort_require(reader, min <= max, "min is not below max");
    return (pk_activation){PK_ACT_CLAMP, min, max};
}

static void read_clamp(pk_ort_reader *reader) {
    activate(reader, pk_ort_read_clamp(reader, reader->node));
}

static void read_tanh(pk_ort_reader *reader) {
    activate(reader, (pk_activation){PK_ACT_TANH});
}

static void read_sigmoid(pk_ort_reader *reader) {
    const pk_ort_node *product = next_with(reader->node, "Mul", reader->node->inputs[0]);
    if (!read_pattern(reader, PK_ACT_SILU, 1, &product))
        activate(reader, (pk_activation){PK_ACT_SIGMOID});
}

static void read_hard_sigmoid(pk_ort_reader *reader) {
    float alpha = pk_ort_float(reader->node, "alpha", 0.2F);
    float beta = pk_ort_float(reader->node, "beta", 0.5F);
    const pk_ort_node *product = next_with(reader->node, "Mul", reader->node->inputs[0]);
    /* With an alpha below 1/6, the hard sigmoid would not reach 0 at -3, nor 1 at 3. */
    if (alpha >= 1.0F / 6 && 6 * alpha < 1 + FEW_DIGITS && beta == 0.5F &&
        read_pattern(reader, PK_ACT_HARD_SWISH, 1, &product))
        return;
    pk_node scaled = with_scalar(reader, PK_OP_MULTIPLY, operand(reader, 0), alpha);
    pk_node line = with_scalar(reader, PK_OP_ADD, scaled, beta);
    give(reader, pk_ort_apply(reader, line, activation_step((pk_activation){PK_ACT_CLAMP, 0, 1})));
}

static void read_hard_swish(pk_ort_reader *reader) {
    activate(reader, (pk_activation){PK_ACT_HARD_SWISH});
}

static void read_gelu(pk_ort_reader *reader) {
    pk_ort_require(reader, pk_ort_says(reader->node, "approximate", "none", "none"),
                   "it is the approximate form");
    activate(reader, (pk_activation){PK_ACT_GELU});
}

/* max(x, 0) + slope * min(x, 0), in which one term is always 0. */
static void read_prelu(pk_ort_reader *reader) {
    pk_node input = operand(reader, 0);
    pk_node below =
        pk_ort_apply(reader, input, activation_step((pk_activation){PK_ACT_CLAMP, -INFINITY, 0}));
    pk_node sloped = combine(reader, PK_OP_MULTIPLY, below, operand(reader, 1));
    pk_node above = pk_ort_apply(reader, input, activation_step((pk_activation){PK_ACT_RELU}));
    give(reader, combine(reader, PK_OP_ADD, above, sloped));
}

const pk_ort_operator pk_ort_elementwise_operators[] = {
    {"Add", 7, PK_ORT_AFTER, read_chain},
    {"Sum", 8, PK_ORT_AFTER, read_chain},
    {"Mul", 7, PK_ORT_AFTER, read_chain},
    {"Sub", 7, PK_ORT_AFTER, read_subtraction},
    {"Div", 7, PK_ORT_AFTER, read_division},
    {"Pow", 7, PK_ORT_AFTER, read_power},
    {"Sin", 7, PK_ORT_AFTER, read_sine},
    {"Neg", 6, PK_ORT_AFTER, read_negation},
    {"Relu", 6, PK_ORT_BESIDE, read_clamp},
    {"LeakyRelu", 6, PK_ORT_BESIDE, read_leaky_relu, "alpha"},
    {"PRelu", 7, PK_ORT_AFTER, read_prelu},
    {"Clip", 6, PK_ORT_BESIDE, read_clamp, "min max"},
    {"Tanh", 6, PK_ORT_AFTER, read_tanh},
    {"Sigmoid", 6, PK_ORT_BESIDE, read_sigmoid},
    {"HardSigmoid", 6, PK_ORT_AFTER, read_hard_sigmoid, "alpha beta"},
    {"HardSwish", 14, PK_ORT_BESIDE, read_hard_swish},
    {"Gelu", 20, PK_ORT_AFTER, read_gelu, "approximate"},
    {"Gelu", 1, PK_ORT_AFTER, read_gelu, .domain = "com.microsoft"},
    {0}};
