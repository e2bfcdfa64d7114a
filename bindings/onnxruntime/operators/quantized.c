/* The quantized operators. In the QOperator form, a node carries its own scales. */
#include <math.h>
#include <stdlib.h>

#include "encoded.h"
#include "windows.h"

static void read_linear_conv(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_add_quantized_conv(reader, &(pk_ort_operands){{pk_ort_inputs_from(node, 0),
                                                          pk_ort_inputs_from(node, 3),
                                                          {pk_ort_input(node, 8)}},
                                                         pk_ort_output_with(node, 6)});
}

/* A Cast to float32 that follows is the conv's own, with a scale of 1. */
static void read_integer_conv(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    const pk_ort_node *cast = pk_ort_only_user(node->outputs[0], "Cast");
    const pk_ort_node *last = node;
    if (cast && cast->outputs[0]->form.usable && !cast->outputs[0]->form.is_half &&
        cast->outputs[0]->form.type == PK_FLOAT32)
        pk_ort_absorb(reader, last = cast);
    pk_ort_add_quantized_conv(
        reader, &(pk_ort_operands){{{node->inputs[0], NULL, pk_ort_input(node, 2)},
                                    {pk_ort_input(node, 1), NULL, pk_ort_input(node, 3)}},
                                   {last->outputs[0]}});
}

static void read_linear_add(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_add_quantized_sum(
        reader, &(pk_ort_operands){{pk_ort_inputs_from(node, 0), pk_ort_inputs_from(node, 3)},
                                   pk_ort_output_with(node, 6)});
}

/* Unlike AveragePool, this operator counts as padding what a window overhangs in ceil mode. */
static void read_linear_average(pk_ort_reader *reader) {
    pk_ort_require(reader,
                   !pk_ort_int(reader->node, "ceil_mode", 0) ||
                       !pk_ort_int(reader->node, "count_include_pad", 0),
                   "it counts padding in ceil mode");
    pk_ort_add_quantized_average(reader, &(pk_ort_operands){{pk_ort_inputs_from(reader->node, 0)},
                                                            pk_ort_output_with(reader->node, 3)});
}

/* The runtime's other operators compute in float32 between their encodings. */

static pk_node add_decoded(pk_ort_reader *reader, pk_ort_encoded tensor) {
    pk_node_desc desc = {PK_OP_DEQUANTIZE, .from = {pk_ort_read_encoding(reader, tensor)}};
    return pk_ort_apply(reader, pk_ort_operand(reader, tensor.data), (pk_ort_step){desc});
}

/* The encoding is the node's inputs from `scale` on. */
static void give_encoded(pk_ort_reader *reader, pk_node real, int scale) {
    pk_node_desc desc = {PK_OP_QUANTIZE, .to = pk_ort_read_encoding(
                                             reader, pk_ort_output_with(reader->node, scale))};
    pk_ort_give(reader, reader->node->outputs[0], pk_ort_apply(reader, real, (pk_ort_step){desc}));
}

static void read_linear_function(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_step step = {{PK_OP_ACTIVATION, .activation = {PK_ACT_SIGMOID}}};
    if (strstr(node->op, "LeakyRelu"))
        step.desc.activation =
            (pk_activation){PK_ACT_LEAKY_RELU, .slope = pk_ort_float(node, "alpha", 0.01F)};
    pk_ort_require(reader, isfinite(step.desc.activation.slope), "alpha is not finite");
    if (strstr(node->op, "Softmax"))
        step = pk_ort_softmax_step(node, (int)pk_ort_int(node, "opset", 1));
    give_encoded(reader,
                 pk_ort_apply(reader, add_decoded(reader, pk_ort_inputs_from(node, 0)), step), 3);
}

static void read_linear_product(pk_ort_reader *reader) {
    pk_node inputs[2];
    for (int i = 0; i < 2; i++)
        inputs[i] = add_decoded(reader, pk_ort_inputs_from(reader->node, 3 * i));
    give_encoded(reader, pk_ort_add(reader, (pk_ort_step){{PK_OP_MULTIPLY, .inputs = inputs, 2}}),
                 6);
}

static void read_linear_concat(pk_ort_reader *reader) {
    int count = (reader->node->input_count - 2) / 3;
    pk_node *inputs = count > 0 ? calloc((size_t)count, sizeof *inputs) : NULL;
    if (pk_ort_require(reader, inputs, "out of memory")) {
        for (int i = 0; i < count; i++)
            inputs[i] = add_decoded(reader, pk_ort_inputs_from(reader->node, 2 + 3 * i));
        give_encoded(reader, pk_ort_add_concat(reader, inputs, count), 0);
    }
    free(inputs);
}

/* Dynamic quantization, whose scale and zero point are found in each run. */

static pk_node element_of(pk_ort_reader *reader, pk_node vector, int64_t index) {
    pk_ort_step slice = {{PK_OP_SLICE, .count = 1, .slices = {{index, index + 1}}}};
    return pk_ort_apply(reader, pk_ort_apply(reader, vector, slice),
                        (pk_ort_step){{PK_OP_RESHAPE}});
}

static void read_dynamic_quantize(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    if (!pk_ort_require_float(reader) ||
        !pk_ort_require(reader, node->output_count == 3, "an output is missing"))
        return;
    pk_node inputs[3] = {pk_ort_operand(reader, node->inputs[0])};
    pk_node encoding = pk_ort_apply(reader, inputs[0], (pk_ort_step){{PK_OP_FIND_ENCODING}});
    pk_node_desc quantize = {PK_OP_QUANTIZE, .to = {PK_UINT8, 1}};
    inputs[1] = element_of(reader, encoding, 0);
    inputs[2] = pk_ort_apply(reader, element_of(reader, encoding, 1), (pk_ort_step){quantize});
    quantize.inputs = inputs;
    quantize.input_count = 3;
    pk_ort_give(reader, node->outputs[0], pk_ort_add(reader, (pk_ort_step){quantize}));
    pk_ort_give(reader, node->outputs[1], inputs[1]);
    pk_ort_give(reader, node->outputs[2], inputs[2]);
    /* Before a matrix product, the runtime fuses it into that. */
    bool feeds_conv = node->outputs[0]->last_consumer &&
                      pk_ort_is(node->outputs[0]->last_consumer, "ConvInteger");
    reader->unit.worth = feeds_conv ? PK_ORT_ALONE : PK_ORT_ON_REQUEST;
}

const pk_ort_operator pk_ort_quantized_operators[] = {
    {"QuantizeLinear", 10, PK_ORT_BESIDE, pk_ort_read_quantize, "axis saturate output_dtype",
     "block_size precision"},
    {"DequantizeLinear", 10, PK_ORT_BEFORE, pk_ort_read_dequantize, "axis output_dtype",
     "block_size"},
    {"QLinearConv", 10, PK_ORT_ALONE, read_linear_conv, PK_ORT_WINDOW "dilations group"},
    {"ConvInteger", 10, PK_ORT_ALONE, read_integer_conv, PK_ORT_WINDOW "dilations group"},
    {"DynamicQuantizeLinear", 11, PK_ORT_ALONE, read_dynamic_quantize},
    {"QLinearSigmoid", 1, PK_ORT_BESIDE, read_linear_function, .domain = "com.microsoft"},
    {"QLinearLeakyRelu", 1, PK_ORT_BESIDE, read_linear_function, "alpha",
     .domain = "com.microsoft"},
    {"QLinearSoftmax", 1, PK_ORT_AFTER, read_linear_function, "axis opset",
     .domain = "com.microsoft"},
    {"QLinearMul", 1, PK_ORT_AFTER, read_linear_product, .domain = "com.microsoft"},
    {"QLinearConcat", 1, PK_ORT_BESIDE, read_linear_concat, "axis", .domain = "com.microsoft"},
    {"QLinearAdd", 1, PK_ORT_AFTER, read_linear_add, .domain = "com.microsoft"},
    {"QLinearAveragePool", 1, PK_ORT_BESIDE, read_linear_average,
     PK_ORT_WINDOW "ceil_mode count_include_pad", "channels_last", .domain = "com.microsoft"},
    {"QLinearGlobalAveragePool", 1, PK_ORT_BESIDE, read_linear_average, NULL, "channels_last",
     .domain = "com.microsoft"},
    {0}};
