/* The nodes that make, read and add 8-bit tensors. */
#include <math.h>

#include "src/base/activation.h"
#include "src/base/encoding.h"
#include "src/elementwise/elementwise.h"
#include "src/graph/kind.h"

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
                 fmaf(a->scale, (float)a->zero_point, b->scale * (float)b->zero_point);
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
    PK_TRY(pk_infer_broadcast(node, layouts, decodes(node) ? node->from : NULL, result));
    result->type = encodes(node) ? node->to.type : PK_FLOAT32;
    return PK_OK;
}

static void print(const pk_node_desc *node, pk_text *text) {
    const pk_encoding *shown = encodes(node) ? &node->to : node->from;
    pk_text_add(text, "%s, scale=%g, zero_point=%d", pk_type_name(shown->type), shown->scale,
                shown->zero_point);
}

static pk_status plan(const pk_layer_desc *layer, pk_plan **result) {
    pk_recoding how;
    PK_TRY(read_recoding(layer->node, &how));
    return pk_plan_recode(&how, &layer->plan, result);
}

const pk_kind pk_quantized_kinds[PK_OPS] = {
    [PK_OP_QUANTIZE] = {"Quantize", PK_ROLE_COMPUTE, 1, hold, .infer = infer, .print = print,
                        .plan = plan},
    [PK_OP_DEQUANTIZE] = {"Dequantize", PK_ROLE_COMPUTE, 1, hold, .infer = infer, .print = print,
                          .plan = plan},
    [PK_OP_QUANTIZED_ADD] = {"QuantizedAdd", PK_ROLE_COMPUTE, 2, hold, .infer = infer,
                             .print = print, .plan = plan},
};
