/* What follows from the way that a model uses its values. */
#include "integers.h"

static bool has_weights(const pk_ort_node *node) {
    return pk_ort_is(node, "Conv") || pk_ort_is(node, "ConvTranspose") || pk_ort_is(node, "Gemm") ||
           pk_ort_is(node, "MatMul") || pk_ort_is(node, "BatchNormalization");
}

/* An input with a default counts as a constant if it is only used as weights. Whatever values a
 * run then gives it, the nodes that were claimed can take them. */
static void find_defaults(pk_ort_model *model) {
    for (pk_ort_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && (i == 0 || !has_weights(node)))
                node->inputs[i]->is_default = false;
    for (pk_ort_value *value = model->values; value < model->values + model->value_count; value++) {
        value->is_default &=
            !value->constant && value->form.usable && value->form.type == PK_FLOAT32;
        value->constant |= value->is_default;
        model->has_defaults |= value->is_default;
    }
}

/* Quantizing rounds, so it must see the float16 values that the runtime would. */
static void reserve_half_quantizers(pk_ort_model *model) {
    for (pk_ort_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        for (int i = 0;
             strstr(node->op, "uantizeLinear") && i < node->input_count + node->output_count; i++)
            if (node->inputs[i] && node->inputs[i]->form.is_half)
                node->reserved = "it converts between float16 and 8 bits";
}

void pk_ort_study(pk_ort_model *model) {
    for (const pk_ort_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        model->has_convs |= pk_ort_is(node, "Conv") || pk_ort_is(node, "ConvTranspose");
    find_defaults(model);
    reserve_half_quantizers(model);
    pk_ort_find_dims(model);
}
