/* Bilinear interpolation reproduces a plane, held at the image's edges. */
#include <math.h>

#include "tests/support/test.h"

enum { CHANNELS = 37, ROWS = 5, COLUMNS = 7, NEW_ROWS = 11, NEW_COLUMNS = 140 };

static const pk_sampling samplings[] = {{NEW_ROWS, -0.3, 0.5}, {NEW_COLUMNS, -0.475, 0.05}};

static double plane(int64_t channel, double y, double x) {
    return (double)channel + 3 * fmin(fmax(y, 0), ROWS - 1) - 2 * fmin(fmax(x, 0), COLUMNS - 1);
}

static int64_t offset(const pk_layout *layout, int64_t c, int64_t y, int64_t x) {
    const int64_t *strides = layout->shape.strides;
    return c * strides[1] + y * strides[2] + x * strides[3];
}

static void check(const pk_graph *graph, pk_compile_desc desc) {
    static float x[CHANNELS * ROWS * COLUMNS];
    static float y[CHANNELS * NEW_ROWS * NEW_COLUMNS];
    for (int c = 0; c < CHANNELS; c++)
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < COLUMNS; j++)
                x[offset(desc.input_layouts, c, i, j)] = (float)plane(c, i, j);
    memset(y, 0xFF, sizeof y);
    pk_program *program = NULL;
    assert_ok(pk_graph_compile(graph, &desc, &program));
    assert_ok(pk_program_run(program, (const void *[]){x}, (void *[]){y}, NULL));
    pk_program_destroy(program);
    for (int c = 0; c < CHANNELS; c++)
        for (int i = 0; i < NEW_ROWS; i++)
            for (int j = 0; j < NEW_COLUMNS; j++) {
                double want = plane(c, samplings[0].first + i * samplings[0].step,
                                    samplings[1].first + j * samplings[1].step);
                assert_true(fabs(y[offset(desc.output_layouts, c, i, j)] - want) < 2e-5);
            }
}

static pk_graph *start(int rank) {
    pk_graph *graph = NULL;
    pk_node node = 0;
    pk_node_desc input = {PK_OP_INPUT, .count = rank, .dims = {1, CHANNELS, ROWS, COLUMNS}};
    assert_ok(pk_graph_create(&graph));
    assert_ok(pk_graph_add(graph, &input, &node));
    return graph;
}

static void every_layout_with_and_without_strips(void **state) {
    (void)state;
    pk_graph *graph = start(4);
    pk_node node = 0;
    pk_node_desc copy = {PK_OP_ACTIVATION, .inputs = (pk_node[]){0}};
    pk_node_desc resize = {PK_OP_INTERPOLATE, .inputs = (pk_node[]){1},
                           .sampling = {samplings[0], samplings[1]}};
    assert_ok(pk_graph_add(graph, &copy, &node));
    assert_ok(pk_graph_add(graph, &resize, &node));
    for (int isa = 0; pk_isa_name(isa); isa++)
        for (int way = 0; way < 8; way++) {
            pk_layout from = {(way & 1 ? pk_nhwc : pk_nchw)(1, CHANNELS, ROWS, COLUMNS)};
            pk_layout to = {(way & 2 ? pk_nhwc : pk_nchw)(1, CHANNELS, NEW_ROWS, NEW_COLUMNS)};
            check(graph, (pk_compile_desc){&node, 1, &from, &to, .strip_rows = way & 4 ? 2 : -1,
                                           .isa = pk_isa_name(isa)});
        }
    pk_graph_destroy(graph);
}

static void bad_nodes_are_refused(void **state) {
    (void)state;
    const pk_sampling bad[] = {{-1, 0, 1}, {2, NAN, 1}, {2, 0, -1}, {2, 0, INFINITY}};
    pk_graph *image = start(4);
    pk_graph *signal = start(3);
    pk_node node = 0;
    pk_node_desc resize = {PK_OP_INTERPOLATE, .inputs = (pk_node[]){0}};
    assert_int_equal(pk_graph_add(signal, &resize, &node), PK_INVALID);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        resize.sampling[1] = bad[i];
        assert_refused(pk_graph_add(image, &resize, &node), PK_INVALID, "sampling[1]");
    }
    pk_graph_destroy(image);
    pk_graph_destroy(signal);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layout_with_and_without_strips),
                                       cmocka_unit_test(bad_nodes_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
