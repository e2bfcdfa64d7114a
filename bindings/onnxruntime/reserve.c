#include "reserve.h"

#include <stdlib.h>

/* The index of the node that gives an input, or -1. */
static int source_of(const pk_ort_model *model, const pk_ort_node *node, int input) {
    const pk_ort_value *value = pk_ort_input(node, input);
    return value && value->producer ? (int)(value->producer - model->nodes) : -1;
}

/* Speech synthesis predicts each sound's duration with 1-D convolutions, and rounds it. One last
 * bit can then change the output's length, and what follows magnifies rounding a hundredfold. */
static void reserve_duration_predictors(pk_ort_model *model, bool *is_rounded) {
    for (int n = model->node_count - 1; n >= 0; n--) {
        pk_ort_node *node = &model->nodes[n];
        bool rounds = pk_ort_is(node, "Ceil") || pk_ort_is(node, "Round");
        if ((!rounds && !is_rounded[n]) || pk_ort_is(node, "Shape"))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (source_of(model, node, i) >= 0)
                is_rounded[source_of(model, node, i)] = true;
        if (pk_ort_is(node, "Conv") && pk_ort_input(node, 1) && node->inputs[1]->form.rank == 3)
            node->reserved = "its results are rounded to durations";
    }
}

static bool dequantizes_int8(const pk_ort_model *model, int n) {
    const pk_ort_node *node = n < 0 ? NULL : &model->nodes[n];
    return pk_ort_is(node, "DequantizeLinear") && pk_ort_input(node, 0) &&
           node->inputs[0]->form.type == PK_INT8;
}

/* The runtime fuses an int8 QDQ node only after it has converted the node's inputs and output to
 * uint8, and for that it needs every QuantizeLinear and DequantizeLinear around the node. An
 * unfused matrix product is many times slower. So those nodes stay with the runtime around each
 * product, and around everything that depends on one. */
static void reserve_int8_products(pk_ort_model *model, bool *follows) {
    static const char reason[] = "the runtime needs it for an int8 matrix product";
    for (int n = 0; n < model->node_count; n++) {
        pk_ort_node *node = &model->nodes[n];
        follows[n] = (pk_ort_is(node, "Gemm") || pk_ort_is(node, "MatMul")) &&
                     dequantizes_int8(model, source_of(model, node, 0));
        for (int i = 0; i < node->input_count; i++)
            follows[n] |= source_of(model, node, i) >= 0 && follows[source_of(model, node, i)];
        for (int i = 0; follows[n] && i < node->input_count; i++) {
            int source = source_of(model, node, i);
            if (!dequantizes_int8(model, source))
                continue;
            model->nodes[source].reserved = reason;
            source = source_of(model, &model->nodes[source], 0);
            if (source >= 0 && pk_ort_is(&model->nodes[source], "QuantizeLinear"))
                model->nodes[source].reserved = reason;
        }
        if (follows[n])
            node->reserved = reason;
    }
}

OrtStatus *pk_ort_reserve_nodes(pk_ort_model *model) {
    bool *marks = calloc((size_t)model->node_count + 1, sizeof *marks);
    if (!marks)
        return pk_ort_no_memory();
    reserve_duration_predictors(model, marks);
    reserve_int8_products(model, marks);
    free(marks);
    return NULL;
}
