/* Quantized operators, in both of their forms: QOperator, where a node carries its scales, and QDQ,
 * where a float node stands between DequantizeLinear and QuantizeLinear. */
#include <math.h>
#include <stdlib.h>

#include "operators.h"
#include "windows.h"

/* A tensor with its scale and its zero point, any of which may be NULL. */
typedef struct {
    const pk_ort_value *data, *scale, *zero_point;
} encoded;

/* A quantized node's operands, whatever its form. */
typedef struct {
    encoded inputs[3], output;
    pk_activation clamp;
} operands;

static encoded inputs_from(const pk_ort_node *node, int first) {
    return (encoded){pk_ort_input(node, first), pk_ort_input(node, first + 1),
                     pk_ort_input(node, first + 2)};
}

static encoded output_with(const pk_ort_node *node, int scale) {
    return (encoded){node->outputs[0], pk_ort_input(node, scale), pk_ort_input(node, scale + 1)};
}

static bool has_8_bits(const pk_ort_value *value) {
    return value && value->form.usable &&
           (value->form.type == PK_INT8 || value->form.type == PK_UINT8);
}

static int32_t integer_at(const void *data, pk_type type, int64_t index) {
    return type == PK_INT8    ? ((const int8_t *)data)[index]
           : type == PK_UINT8 ? ((const uint8_t *)data)[index]
                              : ((const int32_t *)data)[index];
}

static pk_encoding read_encoding(pk_ort_reader *reader, encoded tensor) {
    if (!pk_ort_require(reader, has_8_bits(tensor.data), "it is not int8 or uint8"))
        return (pk_encoding){0};
    pk_encoding encoding = {tensor.data->form.type, pk_ort_scalar(reader, tensor.scale, 1)};
    pk_ort_require(reader, isnormal(encoding.scale) && encoding.scale > 0,
                   "a scale is not positive");
    const void *zero =
        tensor.zero_point ? pk_ort_elements(reader, tensor.zero_point, encoding.type, 1) : NULL;
    encoding.zero_point = zero ? integer_at(zero, encoding.type, 0) : 0;
    return encoding;
}

/* NULL for zeros; free the result. */
static int32_t *read_zero_points(pk_ort_reader *reader, encoded tensor, int64_t *count) {
    if (!tensor.zero_point)
        return NULL;
    pk_ort_tensor zeros = pk_ort_constant_of(reader, tensor.zero_point);
    int32_t *widened = calloc((size_t)zeros.count + 1, sizeof *widened);
    pk_ort_require(reader, tensor.data && zeros.form.type == tensor.data->form.type,
                   "a zero point has another type");
    if (pk_ort_require(reader, widened, "out of memory"))
        for (int64_t i = 0; i < zeros.count; i++)
            widened[i] = integer_at(zeros.data, zeros.form.type, i);
    *count = zeros.count;
    return widened;
}

static pk_ort_tensor read_scales(pk_ort_reader *reader, encoded tensor) {
    pk_ort_tensor scales = pk_ort_constant_of(reader, tensor.scale);
    pk_ort_require(reader, scales.form.type == PK_FLOAT32 && scales.form.rank <= 1 && scales.count,
                   "its scales are not a list of float32");
    return scales;
}

/* A QDQ bias has an encoding of its own, which must equal that of the int32 accumulators. */
static void check_bias(pk_ort_reader *reader, encoded bias, const pk_quantization *quantization) {
    pk_ort_tensor scales = read_scales(reader, bias);
    int64_t count = 0;
    int32_t *zeros = read_zero_points(reader, bias, &count);
    for (int64_t i = 0; i < count && !reader->declined; i++)
        pk_ort_require(reader, zeros[i] == 0, "its bias has a zero point");
    free(zeros);
    int64_t weight_scales = quantization->weight_scale_count;
    for (int64_t c = 0; (c < scales.count || c < weight_scales) && !reader->declined; c++) {
        float wanted = quantization->input.scale * quantization->weight_scales[c % weight_scales];
        float given = ((const float *)scales.data)[c % scales.count];
        pk_ort_require(reader, fabsf(given - wanted) <= 1e-6F * wanted,
                       "its bias has its own scale");
    }
}

static void add_conv(pk_ort_reader *reader, const operands *given) {
    encoded weights = given->inputs[1];
    encoded bias = given->inputs[2];
    pk_ort_tensor packed = pk_ort_constant_of(reader, weights.data);
    pk_ort_require(reader, has_8_bits(weights.data), "its weights are not int8 or uint8");
    pk_conv_desc desc =
        pk_ort_describe_conv(reader, &packed, pk_ort_is(reader->node, "ConvTranspose"));
    encoded x = given->inputs[0];
    const pk_ort_value *open_zero =
        x.zero_point && !x.zero_point->constant && !x.scale ? x.zero_point : NULL;
    x.zero_point = open_zero ? NULL : x.zero_point;
    pk_quantization quantization = {read_encoding(reader, x),
                                    {given->output.data->form.type},
                                    (float[]){1},
                                    1,
                                    .has_open_zero_point = open_zero != NULL};
    if (given->output.scale)
        quantization.output = read_encoding(reader, given->output);
    if (weights.scale) {
        pk_ort_tensor scales = read_scales(reader, weights);
        quantization.weight_scales = scales.data;
        quantization.weight_scale_count = scales.count;
    }
    if (bias.data && !reader->declined)
        quantization.bias =
            pk_ort_elements(reader, bias.data, PK_INT32, pk_ort_out_channels(&desc));
    if (bias.scale)
        check_bias(reader, bias, &quantization);
    int32_t *zeros = read_zero_points(reader, weights, &quantization.weight_zero_point_count);
    quantization.weight_zero_points = zeros;
    desc.quantization = &quantization;
    desc.activation = given->clamp;
    pk_node input = pk_ort_operand(reader, given->inputs[0].data);
    if (open_zero) {
        pk_node inputs[] = {input, pk_ort_operand(reader, open_zero)};
        pk_node_desc conv = {PK_OP_CONV, .inputs = inputs, 2, .conv = pk_ort_pack(reader, &desc)};
        pk_ort_give(reader, given->output.data, pk_ort_add(reader, (pk_ort_step){conv}));
    } else {
        pk_ort_give(reader, given->output.data, pk_ort_add_conv(reader, &desc, input));
    }
    free(zeros);
}

static void add_sum(pk_ort_reader *reader, const operands *given) {
    pk_node inputs[2];
    pk_node_desc desc = {PK_OP_QUANTIZED_ADD, .inputs = inputs, .input_count = 2,
                         .activation = given->clamp, .to = read_encoding(reader, given->output)};
    for (int i = 0; i < 2; i++) {
        inputs[i] = pk_ort_operand(reader, given->inputs[i].data);
        desc.from[i] = read_encoding(reader, given->inputs[i]);
    }
    pk_ort_give(reader, given->output.data, pk_ort_add(reader, (pk_ort_step){desc}));
}

static void add_average(pk_ort_reader *reader, const operands *given) {
    pk_encoding from = read_encoding(reader, given->inputs[0]);
    pk_encoding to = read_encoding(reader, given->output);
    pk_ort_require(reader, from.type == to.type, "it changes the type");
    pk_ort_step step =
        pk_ort_describe_pool(reader, PK_POOL_AVERAGE, strstr(reader->node->op, "Global"));
    step.desc.pool.input_scale = from.scale;
    step.desc.pool.input_zero_point = from.zero_point;
    step.desc.pool.output_scale = to.scale;
    step.desc.pool.output_zero_point = to.zero_point;
    pk_node input = pk_ort_operand(reader, given->inputs[0].data);
    pk_ort_give(reader, given->output.data, pk_ort_apply(reader, input, step));
}

/* The QOperator form. */

static void read_linear_conv(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    add_conv(reader,
             &(operands){{inputs_from(node, 0), inputs_from(node, 3), {pk_ort_input(node, 8)}},
                         output_with(node, 6)});
}

/* A Cast to float32 that follows is the conv's own, with a scale of 1. */
static void read_integer_conv(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    const pk_ort_node *cast = pk_ort_only_user(node->outputs[0], "Cast");
    const pk_ort_node *last = node;
    if (cast && cast->outputs[0]->form.usable && !cast->outputs[0]->form.is_half &&
        cast->outputs[0]->form.type == PK_FLOAT32)
        pk_ort_absorb(reader, last = cast);
    add_conv(reader, &(operands){{{node->inputs[0], NULL, pk_ort_input(node, 2)},
                                  {pk_ort_input(node, 1), NULL, pk_ort_input(node, 3)}},
                                 {last->outputs[0]}});
}

static void read_linear_add(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    add_sum(reader,
            &(operands){{inputs_from(node, 0), inputs_from(node, 3)}, output_with(node, 6)});
}

/* Unlike AveragePool, this operator counts as padding what a window overhangs in ceil mode. */
static void read_linear_average(pk_ort_reader *reader) {
    pk_ort_require(reader,
                   !pk_ort_int(reader->node, "ceil_mode", 0) ||
                       !pk_ort_int(reader->node, "count_include_pad", 0),
                   "it counts padding in ceil mode");
    add_average(reader, &(operands){{inputs_from(reader->node, 0)}, output_with(reader->node, 3)});
}

/* The runtime's other operators compute in float32 between their encodings. */

static pk_node add_decoded(pk_ort_reader *reader, encoded tensor) {
    pk_node_desc desc = {PK_OP_DEQUANTIZE, .from = {read_encoding(reader, tensor)}};
    return pk_ort_apply(reader, pk_ort_operand(reader, tensor.data), (pk_ort_step){desc});
}

/* The encoding is the node's inputs from `scale` on. */
static void give_encoded(pk_ort_reader *reader, pk_node real, int scale) {
    pk_node_desc desc = {PK_OP_QUANTIZE,
                         .to = read_encoding(reader, output_with(reader->node, scale))};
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
    give_encoded(reader, pk_ort_apply(reader, add_decoded(reader, inputs_from(node, 0)), step), 3);
}

static void read_linear_product(pk_ort_reader *reader) {
    pk_node inputs[2];
    for (int i = 0; i < 2; i++)
        inputs[i] = add_decoded(reader, inputs_from(reader->node, 3 * i));
    give_encoded(reader, pk_ort_add(reader, (pk_ort_step){{PK_OP_MULTIPLY, .inputs = inputs, 2}}),
                 6);
}

static void read_linear_concat(pk_ort_reader *reader) {
    int count = (reader->node->input_count - 2) / 3;
    pk_node *inputs = count > 0 ? calloc((size_t)count, sizeof *inputs) : NULL;
    if (pk_ort_require(reader, inputs, "out of memory")) {
        for (int i = 0; i < count; i++)
            inputs[i] = add_decoded(reader, inputs_from(reader->node, 2 + 3 * i));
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

/* The QDQ form. */

static bool is_dequantized(const pk_ort_value *value) {
    return value && pk_ort_is(value->producer, "DequantizeLinear");
}

static void read_quantize(pk_ort_reader *reader) {
    const pk_ort_node *producer = reader->node->inputs[0]->producer;
    if (producer && is_dequantized(pk_ort_input(producer, 0)))
        reader->unit.worth = PK_ORT_AFTER;
    pk_ort_require_float(reader);
    pk_encoding to = read_encoding(reader, output_with(reader->node, 1));
    pk_ort_map(reader, (pk_ort_step){{PK_OP_QUANTIZE, .to = to}});
}

static void read_dequantize(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    if (node->outputs[0]->is_output)
        reader->unit.worth = PK_ORT_AFTER;
    pk_ort_require(reader, node->outputs[0]->form.type == PK_FLOAT32, "it is not float32");
    pk_ort_require(reader, !node->inputs[0]->constant, "its input is constant");
    pk_encoding from = read_encoding(reader, inputs_from(node, 0));
    if (!reader->declined)
        pk_ort_map(reader, (pk_ort_step){{PK_OP_DEQUANTIZE, .from = {from}}});
}

/* Whether the node alone uses its first inputs, and they are all dequantized. */
static bool takes_dequantized(const pk_ort_node *node, int count) {
    for (int i = 0; i < count; i++)
        if (!is_dequantized(pk_ort_input(node, i)) || node->inputs[i]->uses != 1)
            return false;
    return node->output_count == 1 && node->outputs[0]->form.type == PK_FLOAT32;
}

static const pk_ort_node *quantizer_of(const pk_ort_node *node) {
    const pk_ort_node *next = pk_ort_only_user(node->outputs[0], "QuantizeLinear");
    return next && next->inputs[0] == node->outputs[0] && has_8_bits(next->outputs[0]) ? next
                                                                                       : NULL;
}

/* The ReLU or the clip between the node and its QuantizeLinear, if there is one. */
static const pk_ort_node *clamp_of(const pk_ort_node *node) {
    const pk_ort_node *next = pk_ort_only_user(node->outputs[0], "Relu");
    next = next ? next : pk_ort_only_user(node->outputs[0], "Clip");
    return next && next->inputs[0] == node->outputs[0] && quantizer_of(next) ? next : NULL;
}

static encoded absorb_dequantizer(pk_ort_reader *reader, int input) {
    const pk_ort_node *dequantizer = reader->node->inputs[input]->producer;
    pk_ort_absorb(reader, dequantizer);
    return inputs_from(dequantizer, 0);
}

/* With no QuantizeLinear to follow, the output is the node's own. */
static operands absorb_operands(pk_ort_reader *reader, int inputs, const pk_ort_node *clamp) {
    operands found = {.output = {reader->node->outputs[0]}};
    for (int i = 0; i < inputs; i++)
        found.inputs[i] = absorb_dequantizer(reader, i);
    if (clamp) {
        pk_ort_absorb(reader, clamp);
        found.clamp = pk_ort_read_clamp(reader, clamp);
    }
    const pk_ort_node *quantizer = quantizer_of(clamp ? clamp : reader->node);
    if (quantizer) {
        pk_ort_absorb(reader, quantizer);
        found.output = output_with(quantizer, 1);
    }
    return found;
}

static void read_qdq_conv(pk_ort_reader *reader, int inputs) {
    const pk_ort_node *node = reader->node;
    operands found = absorb_operands(reader, inputs, clamp_of(node));
    const pk_ort_value *scale = found.inputs[1].scale;
    const pk_ort_value *weights = found.inputs[1].data;
    int64_t axis = pk_ort_int(node->inputs[1]->producer, "axis", 1);
    int64_t channel_axis = pk_ort_is(node, "ConvTranspose");
    if (pk_ort_require(reader,
                       scale && weights &&
                           (scale->form.dims[0] <= 1 || axis == channel_axis ||
                            axis + weights->form.rank == channel_axis),
                       "its weights' scales are not by output channel"))
        add_conv(reader, &found);
}

static bool is_one_number(const pk_ort_value *value, pk_type type) {
    return value && value->constant && value->form.usable && value->form.type == type &&
           (value->form.rank == 0 || (value->form.rank == 1 && value->form.dims[0] == 1));
}

static bool is_per_tensor(encoded tensor) {
    return has_8_bits(tensor.data) && is_one_number(tensor.scale, PK_FLOAT32) &&
           (!tensor.zero_point || is_one_number(tensor.zero_point, tensor.data->form.type));
}

static bool keeps_encoding(pk_ort_reader *reader, int inputs) {
    const pk_ort_node *quantizer = quantizer_of(reader->node);
    if (!quantizer || !is_per_tensor(output_with(quantizer, 1)))
        return false;
    pk_encoding to = read_encoding(reader, output_with(quantizer, 1));
    for (int i = 0; i < inputs; i++) {
        encoded input = inputs_from(reader->node->inputs[i]->producer, 0);
        pk_encoding from = is_per_tensor(input) ? read_encoding(reader, input) : (pk_encoding){0};
        if (from.type != to.type || from.scale != to.scale || from.zero_point != to.zero_point)
            return false;
    }
    return true;
}

/* An operator that only moves or picks elements works on the integers themselves. */
static void read_on_integers(pk_ort_reader *reader, const pk_ort_operator *entry, int inputs) {
    const pk_ort_node *node = reader->node;
    for (int i = 0; i < inputs; i++)
        pk_ort_give(reader, node->inputs[i],
                    pk_ort_operand(reader, absorb_dequantizer(reader, i).data));
    entry->read(reader);
    pk_ort_absorb(reader, quantizer_of(node));
    pk_ort_give(reader, quantizer_of(node)->outputs[0], pk_ort_step_of(reader, node->outputs[0]));
}

bool pk_ort_read_qdq(pk_ort_reader *reader, const pk_ort_operator *entry) {
    const pk_ort_node *node = reader->node;
    bool convolves = pk_ort_is(node, "Conv") || pk_ort_is(node, "ConvTranspose");
    bool adds = pk_ort_is(node, "Add");
    bool averages = pk_ort_is(node, "AveragePool") || pk_ort_is(node, "GlobalAveragePool");
    int inputs = convolves                           ? 2 + (pk_ort_input(node, 2) != NULL)
                 : adds || pk_ort_is(node, "Concat") ? node->input_count
                                                     : 1;
    if (inputs + 2 > PK_ORT_UNIT_NODES || !takes_dequantized(node, inputs))
        return false;
    if (convolves) {
        read_qdq_conv(reader, inputs);
    } else if (adds && inputs == 2 && (quantizer_of(node) || clamp_of(node))) {
        operands found = absorb_operands(reader, inputs, clamp_of(node));
        add_sum(reader, &found);
    } else if (averages && quantizer_of(node)) {
        operands found = absorb_operands(reader, inputs, NULL);
        add_average(reader, &found);
    } else if (entry->picks_elements && pk_ort_says(node, "mode", "nearest", "nearest") &&
               keeps_encoding(reader, inputs)) {
        read_on_integers(reader, entry, inputs);
    } else {
        return false;
    }
    return true;
}

const pk_ort_operator pk_ort_quantized_operators[] = {
    {"QuantizeLinear", 10, PK_ORT_BESIDE, read_quantize, "axis saturate output_dtype",
     "block_size precision"},
    {"DequantizeLinear", 10, PK_ORT_BEFORE, read_dequantize, "axis output_dtype", "block_size"},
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
