/* Quantized operands, and the layers that take them. They are the same in both forms of a model:
 * QOperator (quantized.c) and QDQ (qdq.c). */
#ifndef PK_ORT_ENCODED_H
#define PK_ORT_ENCODED_H

#include "operators.h"

/* A tensor with its scale and its zero point, any of which may be NULL. */
typedef struct {
    const pk_ort_value *data, *scale, *zero_point;
} pk_ort_encoded;

/* A quantized node's operands, whatever its form. */
typedef struct {
    pk_ort_encoded inputs[3], output;
    pk_activation clamp;
} pk_ort_operands;

static inline pk_ort_encoded pk_ort_inputs_from(const pk_ort_node *node, int first) {
    return (pk_ort_encoded){pk_ort_input(node, first), pk_ort_input(node, first + 1),
                            pk_ort_input(node, first + 2)};
}

static inline pk_ort_encoded pk_ort_output_with(const pk_ort_node *node, int scale) {
    return (pk_ort_encoded){node->outputs[0], pk_ort_input(node, scale),
                            pk_ort_input(node, scale + 1)};
}

static inline bool pk_ort_has_8_bits(const pk_ort_value *value) {
    return value && value->form.usable &&
           (value->form.type == PK_INT8 || value->form.type == PK_UINT8);
}

pk_encoding pk_ort_read_encoding(pk_ort_reader *reader, pk_ort_encoded tensor);

/* Each takes its attributes from the reader's node, and gives the output its value. */
void pk_ort_add_quantized_conv(pk_ort_reader *reader, const pk_ort_operands *given);
void pk_ort_add_quantized_sum(pk_ort_reader *reader, const pk_ort_operands *given);
void pk_ort_add_quantized_average(pk_ort_reader *reader, const pk_ort_operands *given);

/* qdq.c: a QuantizeLinear or a DequantizeLinear that no other node has absorbed. */
void pk_ort_read_quantize(pk_ort_reader *reader);
void pk_ort_read_dequantize(pk_ort_reader *reader);

#endif
