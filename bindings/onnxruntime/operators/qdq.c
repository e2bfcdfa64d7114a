/* The QDQ form, where a float node stands between DequantizeLinear and QuantizeLinear. */
#include "arguments.h"
#include "encoded.h"

static bool is_dequantized(const pk_ort_value *value) {
    return value && pk_ort_is(value->producer, "DequantizeLinear");
}

void pk_ort_read_quantize(pk_ort_reader *reader) {
    const pk_ort_node *producer = reader->node->inputs[0]->producer;
    if (producer && is_dequantized(pk_ort_input(producer, 0)))
        reader->unit.worth = PK_ORT_AFTER;
    pk_ort_require_float(reader);
    pk_encoding to = pk_ort_read_encoding(reader, pk_ort_output_with(reader->node, 1));
    pk_ort_map(reader, (pk_ort_step){{PK_OP_QUANTIZE, .to = to}});
}

void pk_ort_read_dequantize(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    if (node->outputs[0]->is_output)
        reader->unit.worth = PK_ORT_AFTER;
    pk_ort_require(reader, node->outputs[0]->form.type == PK_FLOAT32, "it is not float32");
    pk_ort_require(reader, !node->inputs[0]->constant, "its input is constant");
    pk_encoding from = pk_ort_read_encoding(reader, pk_ort_inputs_from(node, 0));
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
    return next && next->inputs[0] == node->outputs[0] && pk_ort_has_8_bits(next->outputs[0])
               ? next
               : NULL;
}

/* The ReLU or the clip between the node and its QuantizeLinear, if there is one. */
static const pk_ort_node *clamp_of(const pk_ort_node *node) {
    const pk_ort_node *next = pk_ort_only_user(node->outputs[0], "Relu");
    next = next ? next : pk_ort_only_user(node->outputs[0], "Clip");
    return next && next->inputs[0] == node->outputs[0] && quantizer_of(next) ? next : NULL;
}

static pk_ort_encoded absorb_dequantizer(pk_ort_reader *reader, int input) {
    const pk_ort_node *dequantizer = reader->node->inputs[input]->producer;
    pk_ort_absorb(reader, dequantizer);
    return pk_ort_inputs_from(dequantizer, 0);
}

/* With no QuantizeLinear to follow, the output is the node's own. */
static pk_ort_operands absorb_operands(pk_ort_reader *reader, int inputs,
                                       const pk_ort_node *clamp) {
    pk_ort_operands found = {.output = {reader->node->outputs[0]}};
    for (int i = 0; i < inputs; i++)
        found.inputs[i] = absorb_dequantizer(reader, i);
    if (clamp) {
        pk_ort_absorb(reader, clamp);
        found.clamp = pk_ort_read_clamp(reader, clamp);
    }
    const pk_ort_node *quantizer = quantizer_of(clamp ? clamp : reader->node);
    if (quantizer) {
        pk_ort_absorb(reader, quantizer);
        found.output = pk_ort_output_with(quantizer, 1);
    }
    return found;
}

static void read_qdq_conv(pk_ort_reader *reader, int inputs) {
    const pk_ort_node *node = reader->node;
    pk_ort_operands found = absorb_operands(reader, inputs, clamp_of(node));
    const pk_ort_value *scale = found.inputs[1].scale;
    const pk_ort_value *weights = found.inputs[1].data;
    int64_t axis = pk_ort_int(node->inputs[1]->producer, "axis", 1);
    int64_t channel_axis = pk_ort_is(node, "ConvTranspose");
    if (pk_ort_require(reader,
                       scale && weights &&
                           (scale->form.dims[0] <= 1 || axis == channel_axis ||
                            axis + weights->form.rank == channel_axis),
                       "its weights' scales are not by output channel"))
        pk_ort_add_quantized_conv(reader, &found);
}

static bool is_one_number(const pk_ort_value *value, pk_type type) {
    return value && value->constant && value->form.usable && value->form.type == type &&
           (value->form.rank == 0 || (value->form.rank == 1 && value->form.dims[0] == 1));
}

static bool is_per_tensor(pk_ort_encoded tensor) {
    return pk_ort_has_8_bits(tensor.data) && is_one_number(tensor.scale, PK_FLOAT32) &&
           (!tensor.zero_point || is_one_number(tensor.zero_point, tensor.data->form.type));
}

static bool keeps_encoding(pk_ort_reader *reader, int inputs) {
    const pk_ort_node *quantizer = quantizer_of(reader->node);
    if (!quantizer || !is_per_tensor(pk_ort_output_with(quantizer, 1)))
        return false;
    pk_encoding to = pk_ort_read_encoding(reader, pk_ort_output_with(quantizer, 1));
    for (int i = 0; i < inputs; i++) {
        pk_ort_encoded input = pk_ort_inputs_from(reader->node->inputs[i]->producer, 0);
        pk_encoding from =
            is_per_tensor(input) ? pk_ort_read_encoding(reader, input) : (pk_encoding){0};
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
        pk_ort_operands found = absorb_operands(reader, inputs, clamp_of(node));
        pk_ort_add_quantized_sum(reader, &found);
    } else if (averages && quantizer_of(node)) {
        pk_ort_operands found = absorb_operands(reader, inputs, NULL);
        pk_ort_add_quantized_average(reader, &found);
    } else if (entry->picks_elements && pk_ort_says(node, "mode", "nearest", "nearest") &&
               keeps_encoding(reader, inputs)) {
        read_on_integers(reader, entry, inputs);
    } else {
        return false;
    }
    return true;
}
