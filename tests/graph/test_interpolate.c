/* Bilinear interpolation reproduces a plane, held at the image's edges. */
#include <math.h>

#include "tests/graph/build.h"

enum { CHANNELS = 37, MOST_PIXELS = 11 * 140 };

/* Output i of `size` must lie at first + i * step in an input of `length`. */
typedef struct {
    int64_t length, size;
    double first, step;
} axis;

typedef struct {
    pk_resize_desc resize;
    axis images[2][2]; /* the rows and columns of two inputs */
} example;

static const example examples[] = {
    {{.size = {11, 0}, .scale = {0, 20}},
     {{{5, 11, -3 / 11., 5 / 11.}, {7, 140, -0.475, 0.05}},
      {{22, 11, 0.5, 2}, {2, 40, -0.475, 0.05}}}},
    {{.scale = {1.1, 0.4}},
     {{{5, 5, 0, 1}, {7, 2, 0.75, 2.5}}, {{12, 13, -1 / 22., 1 / 1.1}, {3, 1, 0.75, 2.5}}}},
    {{.size = {9, 0}, .scale = {0, 0.5}, PK_COORDINATES_ALIGN_CORNERS},
     {{{5, 9, 0, 0.5}, {7, 3, 0, 3}}, {{3, 9, 0, 0.25}, {2, 1, 0, 0}}}},
    {{.size = {4, 0}, .scale = {0, 2.5}, PK_COORDINATES_ASYMMETRIC},
     {{{5, 4, 0, 1.25}, {7, 17, 0, 0.4}}, {{2, 4, 0, 0.5}, {4, 10, 0, 0.4}}}},
    {{.size = {1, 2}, .coordinates = PK_COORDINATES_HALF_PIXEL_OR_FIRST},
     {{{5, 1, 0, 0}, {7, 2, 1.25, 3.5}}, {{2, 1, 0, 0}, {4, 2, 0.5, 2}}}},
    {{{0}}, {{{5, 5, 0, 1}, {7, 7, 0, 1}}, {{2, 2, 0, 1}, {9, 9, 0, 1}}}}};

static double position(axis along, int output) {
    return fmin(fmax(along.first + output * along.step, 0), (double)along.length - 1);
}

static double plane(int channel, double y, double x) {
    return channel + 3 * y - 2 * x;
}

static int64_t offset(const pk_layout *layout, int64_t c, int64_t y, int64_t x) {
    const int64_t *strides = layout->shape.strides;
    return c * strides[1] + y * strides[2] + x * strides[3];
}

/* The bits of `way` choose the two layouts, and strips. */
static void check(const pk_graph *graph, axis rows, axis columns, int way, const char *isa) {
    static float x[CHANNELS * MOST_PIXELS];
    static float y[CHANNELS * MOST_PIXELS];
    pk_layout from = {(way & 1 ? pk_nhwc : pk_nchw)(1, CHANNELS, rows.length, columns.length)};
    pk_layout to = {(way & 2 ? pk_nhwc : pk_nchw)(1, CHANNELS, rows.size, columns.size)};
    for (int c = 0; c < CHANNELS; c++)
        for (int i = 0; i < rows.length; i++)
            for (int j = 0; j < columns.length; j++)
                x[offset(&from, c, i, j)] = (float)plane(c, i, j);
    memset(y, 0xFF, sizeof y);
    pk_program *program = compile_one(
        graph, pk_graph_node_count(graph) - 1,
        (pk_compile_desc){.input_layouts = &from, &to, .strip_rows = way & 4 ? 2 : -1, .isa = isa});
    assert_ok(pk_program_run(program, (const void *[]){x}, (void *[]){y}, NULL));
    pk_program_destroy(program);
    for (int c = 0; c < CHANNELS; c++)
        for (int i = 0; i < rows.size; i++)
            for (int j = 0; j < columns.size; j++) {
                double want = plane(c, position(rows, i), position(columns, j));
                assert_true(fabs(y[offset(&to, c, i, j)] - want) < 2e-5);
            }
}

static pk_status add_resize(pk_graph *graph, pk_node x, pk_resize_desc resize) {
    pk_node_desc desc = {PK_OP_INTERPOLATE, .inputs = &x, .resize = resize};
    return pk_graph_add(graph, &desc, &(pk_node){0});
}

static void one_graph_is_right_at_two_sizes(void **state) {
    (void)state;
    for (size_t e = 0; e < sizeof examples / sizeof *examples; e++) {
        const axis(*images)[2] = examples[e].images;
        pk_graph *graph = new_graph();
        pk_node x = add_activation(graph, add_image(graph, CHANNELS, 5, 7), PK_ACT_NONE);
        assert_ok(add_resize(graph, x, examples[e].resize));
        for_each_isa(isa) {
            for (int way = 0; way < 16; way++)
                check(graph, images[way / 8][0], images[way / 8][1], way, isa);
        }
        pk_graph_destroy(graph);
    }
}

static int64_t scaled_rows(int64_t rows, double scale, bool float32_product) {
    pk_layout layout;
    pk_graph *graph = new_graph();
    pk_resize_desc resize = {.scale = {scale}, .float32_product = float32_product};
    assert_ok(add_resize(graph, add_image(graph, 1, rows, 1), resize));
    assert_ok(pk_graph_infer_shape(graph, NULL, 1, &layout));
    pk_graph_destroy(graph);
    return layout.shape.dims[2];
}

static void sizes_round_as_in_pytorch_or_onnx_runtime(void **state) {
    (void)state;
    assert_int_equal(scaled_rows(100, 2.3, false), 229);
    assert_int_equal(scaled_rows(10, 2.3F, false), 22);
    assert_int_equal(scaled_rows(10, 2.3F, true), 23);
    assert_int_equal(scaled_rows(3, 0.3, false), 0);
}

static void bad_nodes_are_refused(void **state) {
    (void)state;
    static const struct {
        pk_resize_desc resize;
        const char *message;
    } bad[] = {{{.size = {2, -1}}, "resize.size[1] is -1"},
               {{.scale = {NAN, 1}}, "resize.scale[0] is nan"},
               {{.scale = {1, -1}}, "resize.scale[1] is -1"},
               {{.scale = {1, INFINITY}}, "resize.scale[1] is inf"},
               {{{2, 2}, {0, 2}}, "resize.size[1] and resize.scale[1]"},
               {{.coordinates = 4}, "resize.coordinates is 4"}};
    pk_graph *graph = new_graph();
    pk_node image = add_image(graph, 1, 5, 7);
    pk_node empty = add_image(graph, 1, 0, 7);
    pk_node signal = add_node(graph, (pk_node_desc){.count = 3, .dims = {1, 1, 5}});
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_refused(add_resize(graph, image, bad[i].resize), PK_INVALID, bad[i].message);
    assert_refused(add_resize(graph, image, (pk_resize_desc){.scale = {1e300}}), PK_TOO_LARGE,
                   "resize.scale[0]");
    assert_refused(add_resize(graph, empty, (pk_resize_desc){{2}}), PK_INVALID, "axis 2 is empty");
    assert_refused(add_resize(graph, signal, (pk_resize_desc){0}), PK_INVALID, "rank 4");
    pk_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_graph_is_right_at_two_sizes),
                                       cmocka_unit_test(sizes_round_as_in_pytorch_or_onnx_runtime),
                                       cmocka_unit_test(bad_nodes_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
