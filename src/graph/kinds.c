/* Finding the kinds of node, and what they share. */
#include "src/graph/kind.h"
#include "src/shape/derive.h"

const pk_kind *pk_kind_of(pk_op op) {
    static const pk_kind *const tables[] = {pk_shape_kinds,      pk_window_kinds, pk_term_kinds,
                                            pk_quantized_kinds,  pk_resize_kinds, pk_norm_kinds,
                                            pk_rearranging_kinds};
    for (size_t t = 0; (unsigned)op < PK_OPS && t < sizeof tables / sizeof(const pk_kind *); t++)
        if (tables[t][op].name)
            return &tables[t][op];
    return NULL;
}

const char *pk_op_name(pk_op op) {
    return (unsigned)op < PK_PUBLIC_OPS ? pk_kind_of(op)->name : NULL;
}

pk_layout pk_dense_like(const pk_layout *like, int rank, const int64_t *dims) {
    bool last = like->shape.rank == rank && pk_is_channels_last(&like->shape);
    return (pk_layout){last ? pk_shape_channels_last(rank, dims) : pk_shape_new(rank, dims),
                       like->type, 0};
}

pk_status pk_check_float(const pk_layout *input) {
    if (input->type != PK_FLOAT32)
        return pk_fail(PK_INVALID, "an input's type is %s; it must be float32",
                       pk_type_name(input->type));
    return PK_OK;
}

/* The result follows an input of its own size, and is channels-last if any such input is. */
pk_status pk_infer_broadcast(const pk_node_desc *node, const pk_layout *layouts,
                             const pk_encoding *encodings, pk_layout *result) {
    for (int i = 0; i < node->input_count; i++) {
        pk_type given = layouts[node->inputs[i]].type;
        pk_type wanted = encodings ? encodings[i].type : PK_FLOAT32;
        if (given != wanted)
            return pk_fail(PK_INVALID, "an input's type is %s; it must be %s", pk_type_name(given),
                           pk_type_name(wanted));
    }
    const pk_layout *first = &layouts[node->inputs[0]];
    const pk_layout *last = &layouts[node->inputs[node->input_count - 1]];
    pk_shape joint;
    PK_TRY(pk_shape_broadcast(&first->shape, &last->shape, PK_MAX_RANK, &joint));
    bool follows_last = pk_same_dims(&last->shape, &joint) &&
                        (pk_is_channels_last(&last->shape) || !pk_same_dims(&first->shape, &joint));
    *result = pk_dense_like(follows_last ? last : first, joint.rank, joint.dims);
    return PK_OK;
}
