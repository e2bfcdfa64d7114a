/* Streamed graphs: random ones, what they refuse, and failing allocations. */
#include "tests/stream/graphs.h"
#include "tests/support/test.h"

static int cases, streamed;

static void check_case(pk_random *random) {
    cases++;
    streamed += pk_test_random_graph_stream(random);
}

static void random_graphs_match_their_programs_without_allocating(void **state) {
    (void)state;
    pk_test_run_cases(1000, check_case);
    assert_true(cases < 20 || streamed > cases * 3 / 4);
}

static pk_node add(pk_graph *graph, pk_node_desc desc) {
    pk_node node = 0;
    assert_ok(pk_graph_add(graph, &desc, &node));
    return node;
}

/* An average that leaves out its padding, a long conv, a repetition and a padding of the channels.
 */
static pk_graph *new_graph(pk_node *output) {
    enum { TAPS = 2000 };
    static float weights[TAPS];
    pk_random_fill(&(pk_random){1}, weights, TAPS, -1, 1);
    pk_conv_desc desc = {weights, pk_shape_new(3, (int64_t[]){1, 1, TAPS}), .bias = weights,
                         .window.pad_before = {TAPS - 1}};
    pk_graph *graph = NULL;
    pk_conv *conv = NULL;
    assert_ok(pk_graph_create(&graph));
    assert_ok(pk_conv_create(&desc, &conv));
    pk_node x = add(graph, (pk_node_desc){PK_OP_INPUT, .count = 3, .dims = {1, 1, -1}});
    pk_pool_desc mean = {PK_POOL_AVERAGE, {{3}, .pad_before = {1}, .pad_after = {1}}};
    x = add(graph, (pk_node_desc){PK_OP_POOL, .inputs = &x, .pool = mean});
    x = add(graph, (pk_node_desc){PK_OP_CONV, .inputs = &x, .conv = conv});
    x = add(graph, (pk_node_desc){PK_OP_UPSAMPLE, .inputs = &x, .count = 1, .dims = {2}});
    *output =
        add(graph, (pk_node_desc){PK_OP_PAD, .inputs = &x, .count = 1, .axes = {1}, .pad = {{1}}});
    pk_conv_destroy(conv);
    return graph;
}

static void a_stream_describes_itself(void **state) {
    (void)state;
    pk_node output = 0;
    pk_graph *graph = new_graph(&output);
    pk_stream *stream = NULL;
    char text[1000];
    assert_ok(pk_graph_stream(graph, &(pk_graph_stream_desc){&output, 1}, &stream));
    pk_graph_destroy(graph);
    const pk_stream_info *info = pk_stream_get_info(stream);
    assert_true(info->delay == 1 && info->output_count == 1 && info->outputs->dims[1] == 2);
    assert_int_equal(pk_stream_output_frames(stream, 10), 18);
    assert_int_equal(pk_stream_output_frames_at(stream, 1, 10), -1);
    assert_in_range(pk_stream_explain(stream, text, sizeof text), 1, sizeof text - 1);
    assert_non_null(strstr(text, "Conv 2: partitioned"));
    pk_stream_destroy(stream);
}

static void bad_descriptors_are_refused(void **state) {
    (void)state;
    pk_node output = 0;
    pk_graph *graph = new_graph(&output);
    pk_stream *stream = NULL;
    pk_shape stereo = pk_shape_new(3, (int64_t[]){1, 2, 64});
    pk_shape flat = pk_shape_new(1, (int64_t[]){64});
    pk_shape huge = pk_shape_new(3, (int64_t[]){1 << 28, 1, 64});
    const struct {
        pk_graph_stream_desc desc;
        pk_status status;
        const char *text;
    } refusals[] = {
        {{&output, 0}, PK_INVALID, "output_count is 0"},
        {{NULL, 1}, PK_INVALID, "outputs is NULL"},
        {{&(pk_node){99}, 1}, PK_INVALID, "node 99 is unknown"},
        {{&output, 1, &stereo}, PK_INVALID, "node 2 (Conv): input has 2 channels"},
        {{&output, 1, &flat}, PK_INVALID, "of rank 3"},
        {{&output, 1, &huge}, PK_TOO_LARGE, "the size of a frame"},
        {{&output, 1, .algorithm = "best"}, PK_INVALID, "best"},
    };
    for (int i = 0; i < PK_COUNT(refusals); i++)
        assert_refused(pk_graph_stream(graph, &refusals[i].desc, &stream), refusals[i].status,
                       refusals[i].text);
    assert_null(stream);
    pk_graph_destroy(graph);
}

static pk_status create(void *context) {
    pk_node last = pk_graph_node_count(context) - 1;
    pk_stream *stream = NULL;
    pk_status status = pk_graph_stream(context, &(pk_graph_stream_desc){&last, 1}, &stream);
    pk_stream_destroy(stream);
    return status;
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    pk_graph *graph = new_graph(&(pk_node){0});
    assert_true(pk_test_fail_each_allocation(create, graph) > 50);
    pk_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(random_graphs_match_their_programs_without_allocating),
        pk_unit_test(a_stream_describes_itself),
        pk_unit_test(bad_descriptors_are_refused),
        pk_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
