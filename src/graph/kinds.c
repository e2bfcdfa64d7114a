/* The table of node kinds, and what they share. */
#include "src/graph/kind.h"
#include "src/shape/derive.h"
#include "src/shape/layout.h"

extern const pk_kind pk_kind_input, pk_kind_constant, pk_kind_reshape, pk_kind_flatten,
    pk_kind_squeeze, pk_kind_unsqueeze, pk_kind_transpose, pk_kind_permute, pk_kind_broadcast,
    pk_kind_expand, pk_kind_slice, pk_kind_concatenate, pk_kind_stack;
extern const pk_kind pk_kind_conv, pk_kind_pool, pk_kind_add, pk_kind_multiply, pk_kind_activation;
extern const pk_kind pk_kind_quantize, pk_kind_dequantize, pk_kind_quantized_add;
extern const pk_kind pk_kind_interpolate, pk_kind_divide;

static const pk_kind *const kinds[] = {
    [PK_OP_INPUT] = &pk_kind_input,
    [PK_OP_CONSTANT] = &pk_kind_constant,
    [PK_OP_RESHAPE] = &pk_kind_reshape,
    [PK_OP_FLATTEN] = &pk_kind_flatten,
    [PK_OP_SQUEEZE] = &pk_kind_squeeze,
    [PK_OP_UNSQUEEZE] = &pk_kind_unsqueeze,
    [PK_OP_TRANSPOSE] = &pk_kind_transpose,
    [PK_OP_PERMUTE] = &pk_kind_permute,
    [PK_OP_BROADCAST] = &pk_kind_broadcast,
    [PK_OP_EXPAND] = &pk_kind_expand,
    [PK_OP_SLICE] = &pk_kind_slice,
    [PK_OP_CONCATENATE] = &pk_kind_concatenate,
    [PK_OP_STACK] = &pk_kind_stack,
    [PK_OP_CONV] = &pk_kind_conv,
    [PK_OP_POOL] = &pk_kind_pool,
    [PK_OP_ADD] = &pk_kind_add,
    [PK_OP_MULTIPLY] = &pk_kind_multiply,
    [PK_OP_ACTIVATION] = &pk_kind_activation,
    [PK_OP_QUANTIZE] = &pk_kind_quantize,
    [PK_OP_DEQUANTIZE] = &pk_kind_dequantize,
    [PK_OP_QUANTIZED_ADD] = &pk_kind_quantized_add,
    [PK_OP_INTERPOLATE] = &pk_kind_interpolate,
    [PK_OP_DIVIDE] = &pk_kind_divide,
};

const pk_kind *pk_kind_of(pk_op op) {
    return (size_t)op < sizeof kinds / sizeof(const pk_kind *) ? kinds[op] : NULL;
}

const char *pk_op_name(pk_op op) {
    return pk_kind_of(op) ? pk_kind_of(op)->name : NULL;
}

pk_layout pk_dense_like(const pk_layout *like, int rank, const int64_t *dims) {
    bool last = like->shape.rank == rank && pk_is_channels_last(&like->shape);
    return (pk_layout){last ? pk_shape_channels_last(rank, dims) : pk_shape_new(rank, dims),
                       like->type, 0};
}

/* The result follows an input of its own size, and is channels-last if any such input is. */
pk_status pk_infer_broadcast(const pk_node_desc *node, const pk_layout *layouts,
                             pk_layout *result) {
    const pk_layout *first = &layouts[node->inputs[0]];
    const pk_layout *last = &layouts[node->inputs[node->input_count - 1]];
    pk_shape joint;
    PK_TRY(pk_shape_broadcast(&first->shape, &last->shape, PK_MAX_RANK, &joint));
    bool follows_last = pk_same_dims(&last->shape, &joint) &&
                        (pk_is_channels_last(&last->shape) || !pk_same_dims(&first->shape, &joint));
    *result = pk_dense_like(follows_last ? last : first, joint.rank, joint.dims);
    return PK_OK;
}
