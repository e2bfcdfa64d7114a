/* The nodes that make, read, add and look up 8-bit tensors. */
#include <math.h>

#include "common/fused.h"
#include "src/base/activation.h"
#include "src/base/encoding.h"
#include "src/elementwise/elementwise.h"
#include "src/graph/lowering/lowering.h"
#include "src/normalize/normalize.h"

static bool decodes(const pk_node_desc *node) {
    return node->op != PK_OP_QUANTIZE;
}

static bool encodes(const pk_node_desc *node) {
    return node->op != PK_OP_DEQUANTIZE;
}

/* Moves the zero points and the result's scale into a sum's constants. Every rounding is that of
 * ONNX Runtime's QLinearAdd, since one value off by a step spreads through the rest of a network.
 */
static pk_status fold_sum(const pk_encoding *to, pk_recoding *how) {
    pk_encoding *a = &how->from[0];
    pk_encoding *b = &how->from[1];
    a->scale /= to->scale;
    b->scale /= to->scale;
    if (isinf(1024 * (a->scale + b->scale)))
        return pk_fail(PK_INVALID, "output_scale is %g, which with the others overflows float32",
                       to->scale);
    how->shift = (float)to->zero_point -
                 pk_fused(a->scale, (float)a->zero_point, b->scale * (float)b->zero_point);
    a->zero_point = b->zero_point = 0;
    int32_t low = to->zero_point - how->narrowing.offset[0];
    how->narrowing = pk_narrowing_to(0, low, low + how->narrowing.span[0]);
    return PK_OK;
}

static pk_status read_recoding(const pk_node_desc *node, pk_recoding *how) {
    static const char *const names[] = {"input", "second_input"};
    bool adds = decodes(node) && encodes(node);
    *how = (pk_recoding){adds            ? PK_RECODE_ADD
                         : encodes(node) ? PK_RECODE_QUANTIZE
                                         : PK_RECODE_DEQUANTIZE};
    for (int i = 0; i < decodes(node) + adds; i++) {
        PK_TRY(pk_check_encoding(names[i], &node->from[i]));
        how->from[i] = node->from[i];
    }
    if (!encodes(node))
        return PK_OK;
    if (!adds && node->input_count > 1)
        return node->input_count == 3 && node->activation.kind == PK_ACT_NONE
                   ? pk_check_zero_point("output", node->to.type, 0)
                   : pk_fail(PK_INVALID,
                             "a scale as an input needs a zero point too, and no activation");
    pk_activation activation;
    how->scale = node->to.scale;
    PK_TRY(pk_check_encoding("output", &node->to));
    PK_TRY(pk_activation_resolve(&node->activation, &activation));
    PK_TRY(pk_narrowing_for(&node->to, &activation, &how->narrowing));
    return adds ? fold_sum(&node->to, how) : PK_OK;
}

static pk_status hold(pk_node_desc *node) {
    pk_recoding unused;
    return read_recoding(node, &unused);
}

static pk_status infer(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    pk_node_desc data = *node;
    if (!decodes(node) && node->input_count > 1) {
        PK_TRY(pk_check_scalar("scale", &layouts[node->inputs[1]], PK_FLOAT32));
        PK_TRY(pk_check_scalar("zero point", &layouts[node->inputs[2]], node->to.type));
        data.input_count = 1;
    }
    PK_TRY(pk_infer_broadcast(&data, layouts, decodes(node) ? node->from : NULL, result));
    result->type = encodes(node) ? node->to.type : PK_FLOAT32;
    return PK_OK;
}

static void print(const pk_node_desc *node, pk_text *text) {
    const pk_encoding *shown = encodes(node) ? &node->to : node->from;
    pk_text_add(text, "%s", pk_type_name(shown->type));
    if (decodes(node) || node->input_count == 1)
        pk_text_add(text, ", scale=%g, zero_point=%d", shown->scale, shown->zero_point);
}

static pk_status plan(const pk_layer_desc *layer, pk_plan **result) {
    pk_recoding how;
    PK_TRY(read_recoding(layer->node, &how));
    return pk_plan_recode(&how, &layer->plan, result);
}

static pk_node lower_quantize(pk_lowering *lowering, const pk_node_desc *node) {
    pk_node inputs[3] = {pk_lowered(lowering, node->inputs[0])};
    pk_shape scalar = pk_shape_new(0, NULL);
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = pk_lower_reshape(lowering, pk_lowered(lowering, node->inputs[i]), &scalar);
    pk_node_desc copy = *node;
    copy.inputs = inputs;
    return node->input_count > 1 ? pk_lower_node(lowering, copy)
                                 : pk_lower_quantize(lowering, copy);
}

static pk_status infer_encoding(const pk_node_desc *node, const pk_layout *layouts,
                                pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    *result = (pk_layout){pk_shape_new(1, (int64_t[]){2}), PK_FLOAT32, 0};
    return pk_check_float(input);
}

/* A plan takes only some ranks, and no empty input. */
static pk_node lower_encoding(pk_lowering *lowering, const pk_node_desc *node) {
    const pk_shape *shape = pk_source_shape(lowering, node->inputs[0]);
    pk_node input = pk_lowered(lowering, node->inputs[0]);
    pk_layout flat = {pk_shape_new(1, (int64_t[]){pk_max(1, pk_shape_size(shape))}), PK_FLOAT32, 0};
    if (pk_shape_size(shape) == 0)
        input = pk_lower_filled(lowering, &flat, 0);
    else if (shape->rank < 1 || shape->rank > PK_BOX_RANK)
        input = pk_lower_reshape(lowering, input, &flat.shape);
    return pk_lower_on(lowering, input, *node);
}

static pk_status plan_encoding(const pk_layer_desc *layer, pk_plan **result) {
    return pk_plan_encoding(&layer->plan, result);
}

static pk_status hold_table(pk_node_desc *node) {
    pk_tensor_retain(node->tensor);
    return PK_OK;
}

static void release_table(const pk_node_desc *node) {
    pk_tensor_release(node->tensor);
}

static pk_status infer_table(const pk_node_desc *node, const pk_layout *layouts,
                             pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    *result = pk_dense_like(input, input->shape.rank, input->shape.dims);
    result->type = node->to.type;
    return PK_OK;
}

static pk_status plan_table(const pk_layer_desc *layer, pk_plan **result) {
    pk_recoding how = {PK_RECODE_TABLE, .table = pk_tensor_data(layer->node->tensor)};
    return pk_plan_recode(&how, &layer->plan, result);
}

const pk_kind pk_quantized_kinds[PK_OPS] = {
    [PK_OP_QUANTIZE] = {"Quantize", PK_ROLE_COMPUTE, 1, hold, .infer = infer, .print = print,
                        .plan = plan, lower_quantize, .optional_inputs = 2},
    [PK_OP_FIND_ENCODING] = {"FindEncoding", PK_ROLE_COMPUTE, 1, .infer = infer_encoding,
                             .plan = plan_encoding, lower_encoding},
    [PK_OP_TABLE] = {"Table", PK_ROLE_COMPUTE, 1, hold_table, release_table, infer_table,
                     .plan = plan_table},
    [PK_OP_DEQUANTIZE] = {"Dequantize", PK_ROLE_COMPUTE, 1, hold, .infer = infer, .print = print,
                          .plan = plan},
    [PK_OP_QUANTIZED_ADD] = {"QuantizedAdd", PK_ROLE_COMPUTE, 2, hold, .infer = infer,
                             .print = print, .plan = plan},
};
