/* The operators that the plugin reads. Each table ends with an empty record. */
#ifndef PK_ORT_OPERATORS_H
#define PK_ORT_OPERATORS_H

#include "reader.h"

typedef struct pk_ort_operator {
    const char *op;
    int since; /* the first version that `read` understands */
    pk_ort_worth worth;
    void (*read)(pk_ort_reader *reader);
    /* The attributes that `read` reads, or that cannot change its result; then those that it takes
     * only when they are 0. Spaces separate the names. Any other attribute declines the node. */
    const char *attributes, *zero_attributes;
    bool picks_elements; /* each output element is one of the input's, whatever their scale */
    const char *domain;  /* NULL for ONNX's own */
} pk_ort_operator;

extern const pk_ort_operator pk_ort_window_operators[];
extern const pk_ort_operator pk_ort_elementwise_operators[];
extern const pk_ort_operator pk_ort_shape_operators[];
extern const pk_ort_operator pk_ort_quantized_operators[];
extern const pk_ort_operator pk_ort_product_operators[];
extern const pk_ort_operator pk_ort_statistics_operators[];
extern const pk_ort_operator pk_ort_rearranging_operators[];
extern const pk_ort_operator pk_ort_dim_operators[];

/* Reads a float node with the quantization around it. Returns false if there is none to read. */
bool pk_ort_read_qdq(pk_ort_reader *reader, const pk_ort_operator *entry);

/* These take the node's axis, and the first the opset that defines it. */
pk_ort_step pk_ort_softmax_step(const pk_ort_node *node, int version);
pk_node pk_ort_add_concat(pk_ort_reader *reader, const pk_node *inputs, int count);

void pk_ort_read_mean(pk_ort_reader *reader);
void pk_ort_read_resize(pk_ort_reader *reader);

/* These return false if the node is something else: a ReduceMean that does not start a layer norm,
 * or arithmetic that is not on int64. */
bool pk_ort_read_spelled_norm(pk_ort_reader *reader);
bool pk_ort_read_dim_arithmetic(pk_ort_reader *reader, pk_op op);

/* The bounds of a Relu or a Clip. */
pk_activation pk_ort_read_clamp(pk_ort_reader *reader, const pk_ort_node *node);

/* Declines unless the node's first input is float32. */
static inline bool pk_ort_require_float(pk_ort_reader *reader) {
    const pk_ort_form *form = &reader->node->inputs[0]->form;
    return pk_ort_require(reader, form->usable && form->type == PK_FLOAT32, "it is not float32");
}

/* Declines unless a value is a short list that follows from the dims of tensors. Each content of
 * such a list needs a program of its own, so it must not depend on their elements. */
static inline bool pk_ort_require_dims(pk_ort_reader *reader, const pk_ort_value *value) {
    return pk_ort_require(reader,
                          value && (reader->options || value->constant || value->most_dims > 0),
                          "a parameter is neither constant nor made of dims");
}

#endif
