/* Building, asking and printing, and what is refused. */
#include "tests/graph/build.h"

static void refused(pk_graph *graph, pk_node_desc desc, pk_status status, const char *text) {
    int count = pk_graph_node_count(graph);
    desc.inputs = desc.inputs ? desc.inputs : (pk_node[]){0, 1};
    assert_refused(pk_graph_add(graph, &desc, &(pk_node){0}), status, text);
    assert_int_equal(pk_graph_node_count(graph), count);
}

static void errors_name_the_node(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    add_image(graph, 2, 3, 4);
    add_image(graph, 2, 5, 4);
    const struct {
        pk_node_desc desc;
        const char *text;
    } cases[] = {
        {{PK_OP_RESHAPE, "flat", .count = 1, {25}}, "node 2 (Reshape \"flat\"): dims are [25]"},
        {{PK_OP_RESHAPE, .count = 2, {-1, -1}}, "only one may be"},
        {{PK_OP_TRANSPOSE, .count = 4, .axes = {0, 1, 2, -2}}, "(Transpose): axis 2 is repeated"},
        {{PK_OP_UNSQUEEZE, .count = 2, .axes = {1, 1}}, "(Unsqueeze): axis 1 is repeated"},
        {{PK_OP_SQUEEZE, .count = 1, .axes = {1}}, "axis 1 has size 2"},
        {{PK_OP_FLATTEN, .axis = 2, .last_axis = 1}, "node 2 (Flatten)"},
        {{PK_OP_BROADCAST, .count = 3, {2, 3, 4}}, "does not broadcast to [2, 3, 4]"},
        {{PK_OP_SLICE, .count = 1, .axes = {4}}, "axis is 4, but the rank is 4"},
        {{PK_OP_CONCATENATE, .axis = 1}, "input 1 is float32[1, 2, 5, 4]"},
        {{PK_OP_STACK}, "node 2 (Stack)"},
        {{PK_OP_ADD}, "do not broadcast"},
        {{PK_OP_ADD, .inputs = (pk_node[]){0, 2}}, "node 2 is unknown"},
        {{PK_OP_ADD, .input_count = 1}, "input_count is 1"},
        {{PK_OP_CONV}, "conv is NULL"},
        {{PK_OP_ACTIVATION, .activation = {PK_ACT_CLAMP, 1, 0}}, "activation.min"},
        {{.count = 9}, "count is 9"},
        {{(pk_op)99}, "op is 99"},
    };
    for (int i = 0; i < PK_COUNT(cases); i++)
        refused(graph, cases[i].desc, PK_INVALID, cases[i].text);
    refused(graph, (pk_node_desc){.count = 2, {1LL << 40, 1LL << 40}}, PK_TOO_LARGE, "2^56");
    assert_refused(pk_graph_infer_shape(graph, NULL, -1, &(pk_layout){0}), PK_INVALID, "unknown");
    pk_graph_destroy(graph);
}

static void unknown_dims_wait_for_compiling(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_node(graph, (pk_node_desc){.name = "x", .count = 2, {-1, 6}});
    pk_node y = add_node(graph, (pk_node_desc){PK_OP_RESHAPE, .inputs = &x, .count = 2, {4, -1}});
    pk_layout layout = {pk_shape_new(2, (int64_t[]){3, 6})};
    assert_refused(pk_graph_infer_shape(graph, NULL, y, &layout), PK_INVALID, "\"x\"");
    assert_refused(pk_graph_infer_shape(graph, &layout, y, &layout), PK_INVALID, "node 1");
    layout.shape.dims[0] = 2;
    assert_ok(pk_graph_infer_shape(graph, &layout, y, &layout));
    assert_int_equal(layout.shape.dims[1], 3);
    pk_graph_destroy(graph);
}

static void prints_text_and_dot(void **state) {
    (void)state;
    char text[512];
    pk_graph *graph = new_graph();
    pk_node x = add_node(graph, (pk_node_desc){.name = "a\"<&", .count = 2, {2, 3}});
    add_pair(graph, PK_OP_STACK, x, x);
    pk_graph_format(graph, text, sizeof text);
    assert_string_equal(text, "Node(0) \"a\\\"<&\" = Input([2, 3]) -> float32[2, 3]\n"
                              "Node(1) = Stack(axis=1, Node(0), Node(0)) -> float32[2, 2, 3]\n");
    pk_graph_dot(graph, text, sizeof text);
    assert_non_null(strstr(text, "n0 [label=\"0 a\\\"<&amp;\\nInput([2, 3])"));
    assert_non_null(strstr(text, "n0 -> n1;"));
    pk_graph_destroy(graph);
}

static void from_fills_refuses_an_external_input(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    int64_t values[] = {7, -8};
    pk_tensor *made[2] = {0};
    add_node(graph, (pk_node_desc){.count = 1,
                                   {2},
                                   .type = PK_INT8,
                                   .fill = {PK_FILL_VALUES, .values = values, .count = 2}});
    values[1] = 0;
    assert_ok(pk_graph_from_fills(graph, made));
    assert_memory_equal(pk_tensor_data(made[0]), ((int8_t[]){7, -8}), 2);
    pk_tensor_release(made[0]);
    made[0] = NULL;
    add_node(graph, (pk_node_desc){.name = "image"});
    assert_refused(pk_graph_from_fills(graph, made), PK_INVALID, "\"image\"): it is external");
    assert_null(made[0]);
    pk_graph_destroy(graph);
}

static void a_long_chain_needs_no_stack(void **state) {
    (void)state;
    enum { LENGTH = 100000 };
    pk_graph *graph = new_graph();
    pk_node node = add_node(graph, (pk_node_desc){.count = 2, {2, 3}});
    for (int i = 0; i < LENGTH; i++)
        node = i % 4 == 0 ? add_activation(graph, node, PK_ACT_RELU)
                          : add_node(graph, (pk_node_desc){PK_OP_TRANSPOSE, .inputs = &node});
    pk_node *order = pk_test_calloc(LENGTH + 1, sizeof *order);
    int count = 0;
    assert_ok(pk_graph_topological_sort(graph, node, order, &count));
    assert_int_equal(count, LENGTH + 1);
    free(order);
    pk_program *program = compile_one(graph, node, (pk_compile_desc){0});
    pk_graph_destroy(graph);
    float y[6];
    assert_ok(pk_program_run(program, (const void *[]){(float[]){1, -2, 3, 4, 5, -6}},
                             (void *[]){y}, NULL));
    assert_memory_equal(y, ((float[]){1, 0, 3, 4, 5, 0}), sizeof y);
    pk_program_destroy(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_node),
        cmocka_unit_test(unknown_dims_wait_for_compiling),
        cmocka_unit_test(prints_text_and_dot),
        cmocka_unit_test(from_fills_refuses_an_external_input),
        cmocka_unit_test(a_long_chain_needs_no_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
