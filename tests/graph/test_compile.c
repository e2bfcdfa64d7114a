/* What compiling saves, and what a run promises. */
#include "tests/graph/build.h"
#include "tests/support/workers.h"

static pk_node add_block(pk_graph *graph, pk_node x, int64_t wide, int64_t out, int64_t stride) {
    x = add_activation(graph, add_conv(graph, x, wide, 1, 1, 1), PK_ACT_RELU6);
    x = add_activation(graph, add_conv(graph, x, wide, 3, stride, wide), PK_ACT_RELU6);
    return add_conv(graph, x, out, 1, 1, 1);
}

static pk_node add_unet(pk_graph *graph) {
    pk_node skip = add_conv(graph, add_image(graph, 3, 32, 32), 16, 3, 1, 1);
    skip = add_activation(graph, skip, PK_ACT_RELU);
    pk_node x = add_node(graph, (pk_node_desc){PK_OP_POOL, .inputs = &skip,
                                               .pool.window = {{2, 2}, .stride = {2, 2}}});
    x = add_conv(graph, x, 32, 3, 1, 1);
    pk_conv *up = NULL;
    assert_ok(new_conv((pk_conv_desc){.window.stride = {2, 2}, .groups = 1, .transposed = true}, 2,
                       32, 16, 2, &up));
    x = add_node(graph, (pk_node_desc){PK_OP_CONV, .inputs = &x, .conv = up});
    pk_conv_destroy(up);
    return add_conv(graph, add_pair(graph, PK_OP_CONCATENATE, skip, x), 2, 3, 1, 1);
}

static void expect(pk_graph *graph, pk_node output, int plans) {
    pk_program *program = compile_one(graph, output, (pk_compile_desc){0});
    assert_int_equal(pk_program_get_info(program)->plans, plans);
    assert_int_equal(pk_program_get_info(program)->copied_bytes, 0);
    assert_non_null(pk_program_plan_info(program, 1));
    assert_null(pk_program_plan_info(program, 0));
    pk_program_destroy(program);
    pk_graph_destroy(graph);
}

static void skip_connections_copy_nothing(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    expect(graph, add_unet(graph), 5);
}

static void a_channel_split_copies_nothing(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_conv(graph, add_image(graph, 8, 9, 9), 32, 1, 1, 1);
    pk_node halves[2];
    for (int i = 0; i < 2; i++) {
        pk_node_desc half = {PK_OP_SLICE, .inputs = &x, .count = 1, .axes = {1},
                             .slices = {{16 * i, 16 * i + 16}}};
        halves[i] = add_conv(graph, add_node(graph, half), 16, 3, 1, 1);
    }
    x = add_pair(graph, PK_OP_CONCATENATE, halves[0], halves[1]);
    x = add_node(graph,
                 (pk_node_desc){PK_OP_PERMUTE, .inputs = &x, .count = 4, .axes = {0, 2, 3, 1}});
    x = add_node(graph, (pk_node_desc){PK_OP_FLATTEN, .inputs = &x, .axis = 1, .last_axis = -1});
    expect(graph, x, 3);
}

static void sums_and_activations_join_the_epilogue(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_image(graph, 16, 8, 8);
    pk_node y = add_activation(graph, add_conv(graph, x, 16, 3, 1, 1), PK_ACT_SILU);
    y = add_pair(graph, PK_OP_ADD, x, add_conv(graph, y, 16, 3, 1, 1));
    expect(graph, add_activation(graph, y, PK_ACT_RELU), 2);
}

static void the_arena_is_shared(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_image(graph, 16, 8, 8);
    for (int i = 0; i < 10; i++)
        x = add_pair(graph, PK_OP_ADD, x,
                     add_conv(graph, add_conv(graph, x, 16, 3, 1, 1), 16, 1, 1, 1));
    pk_program *program = compile_one(graph, x, (pk_compile_desc){.strip_rows = -1});
    assert_int_equal(pk_program_get_info(program)->arena_bytes, sizeof(float) * 2 * 16 * 8 * 8);
    pk_program_destroy(program);
    pk_graph_destroy(graph);
}

static const pk_cpu_info TINY = {.l1_bytes = 4 << 10, .l2_bytes = 128 << 10, .l3_bytes = 256 << 10};
static const pk_cpu_info USUAL = {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 32 << 20};
static const pk_cpu_info HUGE_CACHES = {
    .l1_bytes = 1 << 20, .l2_bytes = 1 << 30, .l3_bytes = 1 << 30};

static pk_program_info outcome(pk_graph *graph, pk_node output, const pk_cpu_info *cpu,
                               int strip_rows) {
    pk_program *program = compile_one(
        graph, output, (pk_compile_desc){.threads = 1, .strip_rows = strip_rows, .cpu = cpu});
    pk_program_info info = *pk_program_get_info(program);
    pk_program_destroy(program);
    return info;
}

static void a_wide_tensor_is_never_whole(void **state) {
    (void)state;
    size_t narrowest = sizeof(float) * 96 * 112 * 64;
    pk_graph *graph = new_graph();
    pk_node x = add_block(graph, add_image(graph, 16, 224, 128), 96, 24, 2);
    x = add_pair(graph, PK_OP_ADD, x, add_block(graph, x, 144, 24, 1));
    assert_in_range(outcome(graph, x, &USUAL, 0).arena_bytes, 0, narrowest - 1);
    assert_true(outcome(graph, x, &USUAL, -1).arena_bytes > narrowest);
    pk_graph_destroy(graph);
}

/* Each inner tensor takes 384 KiB, in rows of 3 KiB. */
static void strips_are_for_tensors_that_outgrow_the_cache(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_block(graph, add_image(graph, 8, 128, 16), 48, 8, 1);
    assert_int_equal(outcome(graph, x, &TINY, 0).steps, 1);
    assert_int_equal(outcome(graph, x, &HUGE_CACHES, 0).steps, 3);
    pk_graph_destroy(graph);
}

/* An activation may overwrite its input, and a conv may not. */
static void the_arena_overwrites_only_what_a_plan_allows(void **state) {
    (void)state;
    for (int allows = 0; allows < 2; allows++) {
        pk_graph *graph = new_graph();
        pk_node y = add_conv(graph, add_image(graph, 16, 8, 8), 16, 3, 1, 1);
        y = add_activation(graph, y, PK_ACT_RELU);
        y = allows ? add_activation(graph, y, PK_ACT_TANH) : add_conv(graph, y, 16, 3, 1, 1);
        y = add_conv(graph, y, 16, 3, 1, 1);
        assert_int_equal(outcome(graph, y, &USUAL, -1).arena_bytes,
                         sizeof(float) * (2 - allows) * 16 * 8 * 8);
        pk_graph_destroy(graph);
    }
}

static void new_sizes_pack_nothing(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_conv(graph, add_image(graph, 256, 8, 8), 256, 1, 1, 1);
    pk_program *first = compile_one(graph, x, (pk_compile_desc){0});
    const pk_node_desc *node = NULL;
    assert_ok(pk_graph_node(graph, x, &node));
    size_t held = pk_conv_memory_bytes(node->conv);
    pk_layout input = {pk_nhwc(2, 256, 5, 11)};
    pk_program *second = compile_one(graph, x, (pk_compile_desc){.input_layouts = &input});
    assert_true(pk_shape_equal(&pk_program_get_info(second)->outputs->shape, &input.shape));
    assert_int_equal(pk_conv_memory_bytes(node->conv), held);
    pk_program_destroy(first);
    pk_program_destroy(second);
    pk_graph_destroy(graph);
}

enum { CALLERS = 4, OUTPUT_FLOATS = 2 * 32 * 32 };

typedef struct {
    pk_program *program;
    const void *input;
    float outputs[CALLERS + 1][OUTPUT_FLOATS];
} callers;

static void call(void *context, size_t index) {
    callers *all = context;
    pk_run_options options = {.threads = 1 + (int)index % 2, .parallel_for = pk_test_pthread_for};
    (void)pk_program_run(all->program, &all->input, (void *[]){all->outputs[index]}, &options);
}

static void runs_allocate_nothing_and_may_be_concurrent(void **state) {
    (void)state;
    static callers all;
    pk_graph *graph = new_graph();
    pk_tensor *input = NULL;
    all.program =
        compile_one(graph, add_unet(graph), (pk_compile_desc){.threads = 2, .strip_rows = 4});
    assert_ok(pk_graph_from_fills(graph, &input));
    pk_graph_destroy(graph);
    all.input = pk_tensor_data(input);
    pk_test_allocator_trap();
    for (int threads = 1; threads <= 2; threads++)
        assert_ok(pk_program_run(all.program, &all.input, (void *[]){all.outputs[CALLERS]},
                                 &(pk_run_options){.threads = threads}));
    pk_test_allocator_restore();
    pk_test_pthread_for(NULL, call, &all, CALLERS);
    for (int i = 0; i < CALLERS; i++)
        assert_memory_equal(all.outputs[i], all.outputs[CALLERS], sizeof all.outputs[i]);
    pk_program_destroy(all.program);
    pk_tensor_release(input);
}

static void bad_buffers_are_refused(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node y = add_activation(graph, add_image(graph, 1, 2, 2), PK_ACT_RELU);
    pk_program *program = compile_one(graph, y, (pk_compile_desc){0});
    float data[8] = {0};
    const void *input = data;
    assert_refused(pk_program_run(program, &input, (void *[]){data + 3}, NULL), PK_INVALID,
                   "output 0 shares elements with input 0");
    assert_refused(pk_program_run(program, &input, (void *[]){NULL}, NULL), PK_INVALID, "NULL");
    assert_refused(pk_program_run(program, &input, (void *[]){data + 4},
                                  &(pk_run_options){.scratch = data, .scratch_bytes = 1}),
                   PK_INVALID, "scratch_bytes");
    pk_layout wrong = {pk_nchw(1, 1, 2, 3)};
    assert_refused(
        pk_graph_compile(graph, &(pk_compile_desc){&y, 1, .output_layouts = &wrong}, &program),
        PK_INVALID, "node 1 (Activation): output: dims");
    pk_program_destroy(program);
    pk_graph_destroy(graph);
}

static void outputs_may_interleave_but_not_overlap(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_image(graph, 1, 1, 2);
    pk_node outputs[] = {add_activation(graph, x, PK_ACT_RELU), x};
    pk_layout spaced[] = {{pk_nchw(1, 1, 1, 2)}, {pk_nchw(1, 1, 1, 2)}};
    spaced[0].shape.strides[3] = spaced[1].shape.strides[3] = 2;
    pk_program *program = NULL;
    assert_ok(pk_graph_compile(graph, &(pk_compile_desc){outputs, 2, NULL, spaced}, &program));
    const void *input = (const float[]){-1, 2};
    float data[5] = {0};
    assert_refused(pk_program_run(program, &input, (void *[]){data, data + 2}, NULL), PK_INVALID,
                   "output 1 shares elements with output 0");
    assert_ok(pk_program_run(program, &input, (void *[]){data, data + 1}, NULL));
    assert_true(data[0] == 0 && data[1] == -1 && data[2] == 2 && data[3] == 2);
    pk_program_destroy(program);
    pk_graph_destroy(graph);
}

/* Copies a graph node by node, then does all else that allocates. */
static pk_status copy_and_run(void *context) {
    const pk_graph *model = context;
    static float output[OUTPUT_FLOATS];
    pk_graph *graph = NULL;
    pk_program *program = NULL;
    pk_tensor *input = NULL;
    pk_node last = 0;
    pk_status status = pk_graph_create(&graph);
    for (pk_node n = 0; status == PK_OK && n < pk_graph_node_count(model); n++) {
        const pk_node_desc *node = NULL;
        assert_ok(pk_graph_node(model, n, &node));
        status = pk_graph_add(graph, node, &last);
    }
    status = status ? status : pk_graph_from_fills(graph, &input);
    status = status ? status
                    : pk_graph_infer_shape(graph, pk_tensor_layout(input), last, &(pk_layout){0});
    status = status
                 ? status
                 : pk_graph_compile(graph, &(pk_compile_desc){&last, 1, .strip_rows = 2}, &program);
    status = status ? status
                    : pk_program_run(program, (const void *[]){pk_tensor_data(input)},
                                     (void *[]){output}, NULL);
    pk_program_destroy(program);
    pk_tensor_release(input);
    pk_graph_destroy(graph);
    return status;
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    pk_graph *graph = new_graph();
    pk_node x = add_unet(graph);
    for (int i = 0; i < 12; i++)
        x = add_pair(graph, PK_OP_MULTIPLY, x, x);
    assert_ok(copy_and_run(graph)); /* the convs keep their transformed weights */
    assert_true(pk_test_fail_each_allocation(copy_and_run, graph) > 40);
    pk_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(skip_connections_copy_nothing),
        cmocka_unit_test(a_channel_split_copies_nothing),
        cmocka_unit_test(sums_and_activations_join_the_epilogue),
        cmocka_unit_test(the_arena_is_shared),
        cmocka_unit_test(a_wide_tensor_is_never_whole),
        cmocka_unit_test(strips_are_for_tensors_that_outgrow_the_cache),
        cmocka_unit_test(the_arena_overwrites_only_what_a_plan_allows),
        cmocka_unit_test(new_sizes_pack_nothing),
        cmocka_unit_test(runs_allocate_nothing_and_may_be_concurrent),
        cmocka_unit_test(bad_buffers_are_refused),
        cmocka_unit_test(outputs_may_interleave_but_not_overlap),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
