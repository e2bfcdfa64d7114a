#include "builder.h"

bool pk_ort_insist(pk_ort_builder *builder, bool condition, const char *reason) {
    if (!condition && !builder->failure)
        builder->failure = pk_ort_fail(ORT_INVALID_ARGUMENT, "'%s': %s", builder->name, reason);
    return condition && !builder->failure;
}

bool pk_ort_succeeds(pk_ort_builder *builder, pk_status status) {
    if (!builder->failure)
        builder->failure = pk_ort_status(status);
    return !builder->failure;
}

pk_node pk_ort_build(pk_ort_builder *builder, pk_node_desc desc) {
    pk_node node = 0;
    desc.name = builder->name;
    if (!builder->failure)
        pk_ort_succeeds(builder, pk_graph_add(builder->graph, &desc, &node));
    return node;
}

pk_node pk_ort_build_on(pk_ort_builder *builder, pk_node input, pk_node_desc desc) {
    desc.inputs = &input;
    desc.input_count = 1;
    return pk_ort_build(builder, desc);
}

pk_node pk_ort_build_reshape(pk_ort_builder *builder, pk_node input, int rank,
                             const int64_t *dims) {
    pk_node_desc desc = {PK_OP_RESHAPE, .count = rank};
    memcpy(desc.dims, dims, (size_t)rank * sizeof *dims);
    return pk_ort_build_on(builder, input, desc);
}

pk_shape pk_ort_shape_of(pk_ort_builder *builder, pk_node node) {
    pk_layout layout = {0};
    if (!builder->failure)
        pk_ort_succeeds(builder, pk_graph_infer_shape(builder->graph, NULL, node, &layout));
    return layout.shape;
}
