/* Graphs that find their encoding in each run, against plain loops. */
#include "tests/quantized/layer.h"
#include "tests/support/test.h"

static pk_node add(pk_graph *graph, pk_node_desc desc, int count, const pk_node *inputs) {
    pk_node added = 0;
    desc.inputs = inputs;
    desc.input_count = count;
    assert_ok(pk_graph_add(graph, &desc, &added));
    return added;
}

/* ONNX's DynamicQuantizeLinear and ConvInteger. The outputs are the encoding and the sums. */
static pk_program *compile(const layer *self, const char *level, const pk_layout *input,
                           int strip_rows) {
    pk_graph *graph = NULL;
    pk_conv *conv = NULL;
    assert_ok(pk_graph_create(&graph));
    assert_ok(layer_create(self, level, NULL, &conv));
    pk_node_desc image = {PK_OP_INPUT, .count = input->shape.rank};
    memcpy(image.dims, input->shape.dims, sizeof image.dims);
    pk_node inputs[3] = {add(graph, image, 0, NULL)};
    pk_node outputs[2] = {add(graph, (pk_node_desc){PK_OP_FIND_ENCODING}, 1, inputs)};
    for (int i = 0; i < 2; i++)
        inputs[1 + i] =
            add(graph, (pk_node_desc){PK_OP_SLICE, .count = 1, .slices = {{i, i + 1}}}, 1, outputs);
    pk_node_desc quantize = {PK_OP_QUANTIZE, .to = {PK_UINT8, 1}};
    inputs[2] = add(graph, quantize, 1, &inputs[2]);
    inputs[1] = add(graph, quantize, 3, inputs);
    pk_node refused = 0;
    assert_refused(pk_graph_add(graph,
                                &(pk_node_desc){PK_OP_CONV, .inputs = inputs + 1, 1, .conv = conv},
                                &refused),
                   PK_INVALID, "open zero point");
    assert_refused(
        pk_graph_add(graph, &(pk_node_desc){PK_OP_QUANTIZE, .inputs = inputs, 2, .to = quantize.to},
                     &refused),
        PK_INVALID, "needs a zero point");
    outputs[1] = add(graph, (pk_node_desc){PK_OP_CONV, .conv = conv}, 2, inputs + 1);
    pk_layout results[] = {{pk_shape_new(1, (int64_t[]){2})},
                           {self->shapes.output_shape, PK_INT32}};
    pk_compile_desc desc = {outputs,
                            2,
                            input,
                            .output_layouts = results,
                            .isa = level,
                            .threads = 2,
                            .strip_rows = strip_rows};
    pk_program *program = NULL;
    assert_ok(pk_graph_compile(graph, &desc, &program));
    pk_conv_destroy(conv);
    pk_graph_destroy(graph);
    return program;
}

/* Quantizes x into the layer's input, and solves it. Returns the scale. */
static float solve(layer *self, const float *x) {
    int64_t count = pk_shape_size(&self->shapes.input_shape);
    float low = 0;
    float high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = fminf(low, x[i]);
        high = fmaxf(high, x[i]);
    }
    float scale = low == high ? 1 : (high - low) / UINT8_MAX;
    float zero = rintf(-low / scale);
    for (int64_t i = 0; i < count; i++)
        self->input[i] = (int32_t)fminf(fmaxf(rintf(x[i] / scale) + zero, 0), UINT8_MAX);
    self->quantization.input.zero_point = (int32_t)zero;
    layer_solve(self, NULL);
    return scale;
}

static void check_runs(layer *self, pk_program *program, pk_random *random) {
    static const float ranges[][2] = {{-1, 3}, {0, 0},   {-5, -2},        {2, 5},
                                      {7, 7},  {-7, -7}, {-1e30F, 1e29F}, {-1e-30F, 3e-30F}};
    int64_t inputs = pk_shape_size(&self->shapes.input_shape);
    size_t bytes = (size_t)pk_shape_size(&self->shapes.output_shape) * sizeof(int32_t);
    float *x = pk_guard_alloc((size_t)inputs * sizeof *x, PK_GUARD_AFTER);
    void *sums = pk_guard_alloc(bytes, PK_GUARD_AFTER);
    for (int i = 0; i < PK_COUNT(ranges); i++) {
        float encoding[2];
        pk_random_fill(random, x, inputs, ranges[i][0], ranges[i][1]);
        assert_ok(pk_program_run(program, (const void *[]){x}, (void *[]){encoding, sums}, NULL));
        assert_true(encoding[0] == solve(self, x));
        assert_true(encoding[1] == (float)self->quantization.input.zero_point);
        assert_memory_equal(sums, self->want, bytes);
    }
    pk_guard_free(x);
    pk_guard_free(sums);
}

static void each_run_has_its_own_encoding(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    for (int n = 0; n < 6; n++) {
        int rank = 1 + n / 2;
        layer self = plain_layer(pk_test_cube(rank, 3 + 9 * (n % 2), 10, 35 - 10 * rank, 3),
                                 (pk_encoding){PK_UINT8, 1}, PK_INT32, BELL, &random);
        self.quantization.has_open_zero_point = true;
        for_each_level(level) {
            pk_program *program =
                compile(&self, level, &(pk_layout){self.shapes.input_shape}, n % 2 ? 2 : -1);
            check_runs(&self, program, &random);
            pk_program_destroy(program);
        }
        layer_free(&self);
    }
}

/* The layer before it could run in strips, but a range needs the whole tensor. */
static void an_encoding_is_never_found_in_strips(void **state) {
    (void)state;
    pk_node_desc image = {PK_OP_INPUT, .count = 4, .dims = {1, 4, 8, 8}};
    pk_layout layout = {pk_shape_channels_last(4, image.dims)};
    pk_graph *graph = NULL;
    assert_ok(pk_graph_create(&graph));
    pk_node node = add(graph, image, 0, NULL);
    node = add(graph, (pk_node_desc){PK_OP_ACTIVATION, .activation = {PK_ACT_CLAMP, -51, 204}}, 1,
               &node);
    node = add(graph, (pk_node_desc){PK_OP_FIND_ENCODING}, 1, &node);
    pk_program *program = NULL;
    assert_ok(
        pk_graph_compile(graph, &(pk_compile_desc){&node, 1, &layout, .strip_rows = 2}, &program));
    const float x[4 * 8 * 8] = {-100, [255] = 300};
    float encoding[2] = {0};
    assert_ok(pk_program_run(program, (const void *[]){x}, (void *[]){encoding}, NULL));
    assert_true(encoding[0] == 1 && encoding[1] == 51);
    pk_program_destroy(program);
    pk_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(each_run_has_its_own_encoding),
                                       pk_unit_test(an_encoding_is_never_found_in_strips)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
