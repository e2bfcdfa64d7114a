/* A shape that was written without strides is refused, and one that repeats an element is not. */
#include "tests/support/test.h"

#define assert_lacks_strides(call) assert_refused(call, PK_INVALID, "strides are all 0")

static const float ramp[] = {1, 2, 3, 4, 5, 6, 7, 8};

/* Ones, but for the last axis. */
static pk_shape bare(int rank, int64_t length) {
    pk_shape shape = {.rank = rank, .dims = {1, 1, 1, 1, 1, 1}};
    shape.dims[rank - 1] = length;
    return shape;
}

static pk_shape dense(int rank, int64_t length) {
    return pk_shape_new(rank, bare(rank, length).dims);
}

static pk_conv *conv_of(pk_shape weights) {
    pk_conv *conv = NULL;
    assert_ok(pk_conv_create(&(pk_conv_desc){.weights = ramp, .weight_shape = weights}, &conv));
    return conv;
}

static void operators_refuse_it(void **state) {
    (void)state;
    for (int rank = 3; rank <= 2 + PK_MAX_SPATIAL; rank++) {
        pk_conv *conv = NULL;
        pk_plan *plan = NULL;
        pk_layout input = {bare(rank, 8)};
        pk_window window = {.kernel = {1, 1, 1, 1}};
        pk_conv_desc desc = {.weights = ramp, .weight_shape = bare(rank, 3)};
        assert_refused(pk_conv_create(&desc, &conv), PK_INVALID, "weight_shape: dims are");
        desc.transposed = true;
        assert_lacks_strides(pk_conv_create(&desc, &conv));
        conv = conv_of(dense(rank, 3));
        assert_lacks_strides(pk_conv_plan(conv, &(pk_conv_plan_desc){input}, &plan));
        assert_lacks_strides(
            pk_conv_plan(conv, &(pk_conv_plan_desc){input, .measure = true}, &plan));
        assert_lacks_strides(pk_pool_plan(&(pk_pool_desc){.window = window}, &input, NULL, &plan));
        pk_unfold_desc unfolding = {window};
        assert_lacks_strides(pk_unfold_plan(&unfolding, &input, NULL, &plan));
        pk_layout image = {dense(rank, 8)};
        pk_layout patches;
        assert_ok(pk_unfold_output_layout(&unfolding, &image, &patches));
        patches.shape = bare(patches.shape.rank, 8);
        assert_lacks_strides(pk_fold_plan(&unfolding, &image, &patches, &plan));
        assert_null(plan);
        pk_conv_destroy(conv);
    }
}

static void signals_and_tensors_refuse_it(void **state) {
    (void)state;
    float output[10];
    pk_layout layout = {bare(1, 8)};
    pk_tensor *tensor = NULL;
    assert_lacks_strides(pk_copy(&(pk_layout){dense(1, 8)}, output, &layout, ramp));
    assert_lacks_strides(pk_tensor_create(&layout, &tensor));
    assert_lacks_strides(pk_tensor_wrap(&layout, output, NULL, NULL, &tensor));
    pk_convolve_desc desc = {{ramp, bare(1, 8)}, {ramp, dense(1, 3)}};
    assert_lacks_strides(pk_convolve(&desc, output));
    desc = (pk_convolve_desc){{ramp, dense(2, 2)}, {ramp, bare(2, 3), .is_complex = true}};
    assert_lacks_strides(pk_correlate(&desc, output));
}

static void graphs_and_streams_refuse_it(void **state) {
    (void)state;
    pk_graph *graph = NULL;
    pk_program *program = NULL;
    pk_node node = 0;
    assert_ok(pk_graph_create(&graph));
    assert_ok(pk_graph_add(graph, &(pk_node_desc){.count = 3, .dims = {1, 1, 8}}, &node));
    pk_compile_desc desc = {&node, 1, &(pk_layout){bare(3, 8)}};
    assert_lacks_strides(pk_graph_compile(graph, &desc, &program));
    pk_graph_destroy(graph);

    pk_stream *stream = NULL;
    pk_conv *conv = conv_of(pk_shape_new(3, (int64_t[]){1, 2, 3}));
    assert_lacks_strides(pk_stream_create(conv, &(pk_stream_desc){{3, {1, 2, 8}}}, &stream));
    pk_conv_destroy(conv);
}

static void deriving_from_it_does_not_hide_it(void **state) {
    (void)state;
    float output[8];
    pk_shape shapes[] = {bare(1, 8), bare(3, 8), bare(2, 8), bare(1, 8)};
    assert_ok(pk_shape_unsqueeze(&shapes[0], -1, &shapes[0]));
    assert_ok(pk_shape_transpose(&shapes[1], 0, 2, &shapes[1]));
    assert_ok(pk_shape_view(&shapes[2], 2, (int64_t[]){2, 4}, &shapes[2]));
    assert_ok(pk_shape_broadcast(&shapes[3], &shapes[3], PK_MAX_RANK, &shapes[3]));
    for (int i = 0; i < PK_COUNT(shapes); i++) {
        pk_layout to = {pk_shape_new(shapes[i].rank, shapes[i].dims)};
        assert_lacks_strides(pk_copy(&to, output, &(pk_layout){shapes[i]}, ramp));
    }
}

/* The one output of a conv over three elements of the ramp, plus the ramp's last. */
static float convolved(pk_shape weights, pk_shape input) {
    float output = 0;
    pk_conv *conv = conv_of(weights);
    pk_plan *plan = NULL;
    assert_ok(pk_conv_plan(conv, &(pk_conv_plan_desc){{input}, .residual = {bare(3, 1)}}, &plan));
    assert_ok(pk_plan_run(plan, &(pk_buffers){ramp, &output, ramp + 7}, NULL));
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return output;
}

static void an_element_can_be_repeated_on_purpose(void **state) {
    (void)state;
    pk_shape three = bare(3, 3);
    pk_shape shapes[] = {three, dense(3, 3), three, three, three};
    shapes[0].has_strides = true;
    memset(shapes[1].strides, 0, sizeof shapes[1].strides);
    assert_ok(pk_shape_broadcast(&(pk_shape){0}, &three, PK_MAX_RANK, &shapes[2]));
    assert_ok(pk_shape_strided(3, three.dims, three.strides, &shapes[3]));
    assert_ok(pk_shape_parse("Shape[1, 1, 3] strides [0, 0, 0]", &shapes[4]));
    for (int i = 0; i < PK_COUNT(shapes); i++) {
        assert_true(convolved(shapes[i], dense(3, 3)) == 6 + 8);
        assert_true(convolved(dense(3, 3), shapes[i]) == 6 + 8);
    }
    assert_true(convolved((pk_shape){3, {1, 1, 3}, {0, 0, 1}}, dense(3, 3)) == 14 + 8);
    assert_true(convolved(bare(3, 1), bare(3, 1)) == 1 + 8);
}

static void a_residual_needs_no_strides(void **state) {
    (void)state;
    float output[3];
    pk_conv *conv = conv_of(dense(3, 1));
    pk_plan *plan = NULL;
    pk_conv_plan_desc desc = {{dense(3, 3)}, .residual = {bare(3, 3)}};
    assert_ok(pk_conv_plan(conv, &desc, &plan));
    assert_ok(pk_plan_run(plan, &(pk_buffers){ramp, output, ramp + 4}, NULL));
    assert_memory_equal(output, ramp + 5, sizeof output);
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_refuse_it),
        cmocka_unit_test(signals_and_tensors_refuse_it),
        cmocka_unit_test(graphs_and_streams_refuse_it),
        cmocka_unit_test(deriving_from_it_does_not_hide_it),
        cmocka_unit_test(an_element_can_be_repeated_on_purpose),
        cmocka_unit_test(a_residual_needs_no_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
