#include "tests/graph/build.h"

pk_graph *new_graph(void) {
    pk_graph *graph = NULL;
    assert_ok(pk_graph_create(&graph));
    return graph;
}

pk_node add_node(pk_graph *graph, pk_node_desc desc) {
    pk_node node = 0;
    assert_ok(pk_graph_add(graph, &desc, &node));
    return node;
}

pk_node add_image(pk_graph *graph, int64_t channels, int64_t height, int64_t width) {
    return add_node(graph, (pk_node_desc){.count = 4,
                                          .dims = {1, channels, height, width},
                                          .fill = {.kind = PK_FILL_RANDOM}});
}

pk_node add_pair(pk_graph *graph, pk_op op, pk_node a, pk_node b) {
    return add_node(graph, (pk_node_desc){op, .inputs = (pk_node[]){a, b}, .axis = 1});
}

pk_node add_activation(pk_graph *graph, pk_node x, pk_activation_kind kind) {
    return add_node(graph, (pk_node_desc){PK_OP_ACTIVATION, .inputs = &x,
                                          .activation = {kind, -0.5F, 0.25F, 0.1F}});
}

pk_status new_conv(pk_conv_desc desc, int rank, int64_t in, int64_t out, int64_t kernel,
                   pk_conv **conv) {
    int64_t dims[] = {desc.transposed ? in : out, (desc.transposed ? out : in) / desc.groups,
                      kernel, kernel, kernel};
    desc.weight_shape = pk_shape_new(rank + 2, dims);
    int64_t count = pk_shape_size(&desc.weight_shape);
    double limit = sqrt(3.0 * (double)out / (double)count);
    float *values = pk_test_calloc(count + out, sizeof(float));
    assert_ok(pk_fill_random(values, count + out, (uint64_t)count, -limit, limit));
    desc.weights = values;
    desc.bias = values + count;
    pk_status status = pk_conv_create(&desc, conv);
    free(values);
    return status;
}

pk_node add_conv(pk_graph *graph, pk_node x, int64_t out, int64_t kernel, int64_t stride,
                 int64_t groups) {
    pk_layout input;
    pk_conv *conv = NULL;
    pk_conv_desc desc = {.window = {.stride = {stride, stride}, .padding = PK_PAD_SAME_UPPER},
                         .groups = groups};
    assert_ok(pk_graph_infer_shape(graph, NULL, x, &input));
    assert_ok(new_conv(desc, 2, input.shape.dims[1], out, kernel, &conv));
    pk_node node = add_node(graph, (pk_node_desc){PK_OP_CONV, .inputs = &x, .conv = conv});
    pk_conv_destroy(conv);
    return node;
}

pk_program *compile_one(const pk_graph *graph, pk_node output, pk_compile_desc desc) {
    pk_program *program = NULL;
    desc.outputs = &output;
    desc.output_count = 1;
    assert_ok(pk_graph_compile(graph, &desc, &program));
    return program;
}
