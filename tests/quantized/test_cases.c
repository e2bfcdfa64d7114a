/* Quantized layers at the edges: the largest sums, large maps, refusals and failing allocations. */
#include "tests/quantized/layer.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

/* 65793 x 255 x -128 is 128 above the lowest int32. Such a sum is taken in parts, too. */
static void the_deepest_sum_that_fits_is_exact(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    layer deep = plain_layer(pk_test_cube(1, 65793, 3, 2, 1), (pk_encoding){PK_UINT8}, PK_INT32,
                             WORST_PRODUCTS, &random);
    assert_int_equal(deep.want[0], INT32_MIN + 128);
    layer_expect_runs(&deep, (layer_way){NULL}, &random);

    pk_conv *conv = NULL;
    deep.shapes.has_bias = true;
    deep.bias[2] = -129;
    assert_refused(layer_create(&deep, NULL, NULL, &conv), PK_TOO_LARGE,
                   "output channel 2 could overflow int32");
    layer_free(&deep);
}

/* The layers are wider and longer than one block of such sums. */
static void a_bias_may_take_the_sum_past_int32(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    const pk_type outputs[] = {PK_UINT8, PK_INT8, PK_FLOAT32};
    for (int rank = 1; rank <= 3; rank++) {
        pk_test_problem shapes = pk_test_cube(rank, 8, 261, (int64_t[]){300, 14, 7}[rank - 1], 2);
        shapes.has_bias = true;
        layer wide = plain_layer(shapes, (pk_encoding){PK_UINT8, 1, 77}, outputs[rank - 1],
                                 HUGE_BIAS, &random);
        layer_expect_runs(&wide, (layer_way){NULL}, &random);
        layer_free(&wide);
    }
}

/* The products of the bytes as they are pass int32; those of the centred ones do not. */
static void sums_may_wrap_on_the_way(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    layer deep = plain_layer(pk_test_cube(1, 40000, 2, 4, 3), (pk_encoding){PK_UINT8, 1, 128},
                             PK_UINT8, WORST_PRODUCTS, &random);
    layer_expect_runs(&deep, (layer_way){NULL}, &random);
    layer_free(&deep);
}

static void inputs_of_many_strips(void **state) {
    (void)state;
    const struct {
        int rank;
        int64_t inputs, outputs, groups, size, kernel;
        const char *algorithm;
    } cases[] = {{2, 3, 4, 1, 190, 3, "broadcast"},
                 {2, 300, 300, 300, 27, 3, "lanewise"},
                 {2, 66, 33, 33, 50, 2, "lanewise"},
                 {1, 8, 2, 1, 40000, 3, "row"},
                 {2, 601, 2, 1, 24, 3, NULL}};
    pk_random random = pk_random_for_case(0);
    for (int i = 0; i < (pk_test_emulated() ? 1 : PK_COUNT(cases)); i++) {
        pk_test_problem shapes = pk_test_cube(cases[i].rank, cases[i].inputs, cases[i].outputs,
                                              cases[i].size, cases[i].kernel);
        shapes.desc.groups = cases[i].groups;
        layer large =
            plain_layer(shapes, (pk_encoding){PK_INT8, 1, -3}, PK_INT8, ANY_VALUES, &random);
        layer_expect_runs(&large, (layer_way){cases[i].algorithm}, &random);
        layer_free(&large);
    }
}

/* Only the input's own cells become words, however far the padding reaches. */
static void huge_padding_takes_no_scratch(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    for (int strided = 0; strided < 2; strided++) {
        pk_test_problem shapes = pk_test_cube(2, 8, 8, 5, 3);
        shapes.desc.groups = 8;
        shapes.desc.window.padding = PK_PAD_EXPLICIT;
        for (int a = 0; a < 2; a++) {
            pk_window *window = &shapes.desc.window;
            window->pad_before[a] = window->pad_after[a] = (int64_t)1 << 40;
            (strided ? window->stride : window->dilation)[a] = (int64_t)1 << 40;
        }
        layer sparse =
            plain_layer(shapes, (pk_encoding){PK_UINT8, 1, 9}, PK_UINT8, ANY_VALUES, &random);
        layer_expect_runs(&sparse, (layer_way){NULL}, &random);
        layer_free(&sparse);
    }
}

/* Blocks that reach no border must not take bytes at an odd pitch for words. */
static void a_reflected_input_may_have_any_pitch(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    pk_test_problem shapes = pk_test_cube(1, 8, 16, 40, 3);
    shapes.desc.border = PK_BORDER_REFLECT;
    layer pitched = plain_layer(shapes, (pk_encoding){PK_UINT8}, PK_INT32, ANY_VALUES, &random);
    pk_conv_plan_desc desc = pk_test_dense_trial(&pitched.shapes, PK_TEST_CHANNELS_LAST).desc;
    desc.input.shape.strides[2] = 9;
    pk_conv *conv = NULL;
    assert_ok(layer_create(&pitched, NULL, NULL, &conv));
    for (int i = 0; i < 10; i++)
        layer_check(&pitched, conv, desc, &random);
    pk_conv_destroy(conv);
    layer_free(&pitched);
}

static const int8_t weights[2] = {1, 2};
static const float scales[2] = {1, 2};

static pk_conv_desc tiny_desc(pk_quantization *quantization) {
    *quantization = (pk_quantization){{PK_UINT8, 1}, {PK_UINT8, 1}, scales, 2};
    return (pk_conv_desc){.weights = weights,
                          .weight_shape = pk_shape_new(3, (int64_t[]){2, 1, 1}),
                          .weight_type = PK_INT8,
                          .quantization = quantization};
}

/* Refuses the tiny descriptor `desc`, with its quantization `q`, after that change. */
#define assert_create_refused(change, text)                                                        \
    do {                                                                                           \
        pk_quantization q;                                                                         \
        pk_conv_desc desc = tiny_desc(&q);                                                         \
        pk_conv *conv = NULL;                                                                      \
        (void)(change);                                                                            \
        assert_refused(pk_conv_create(&desc, &conv), PK_INVALID, text);                            \
    } while (0)

static void scales_must_be_positive_and_finite(void **state) {
    (void)state;
    const float bad[] = {0, -1, NAN, INFINITY};
    for (int i = 0; i < PK_COUNT(bad); i++) {
        const float pair[] = {1, bad[i]};
        assert_create_refused(q.input.scale = bad[i], "input_scale is");
        assert_create_refused(q.output.scale = bad[i], "output_scale is");
        assert_create_refused(q.weight_scales = pair, "positive and finite");
    }
    assert_create_refused(q.output.scale = 1e-39F, "overflows float32");
}

static void other_bad_fields_are_named(void **state) {
    (void)state;
    const int32_t zero_point = 128;
    assert_create_refused(q.input.type = PK_FLOAT32, "input_type is float32");
    assert_create_refused(q.output.type = PK_INT64, "output_type is int64");
    assert_create_refused(desc.weight_type = PK_BFLOAT16, "weight_type is bfloat16");
    assert_create_refused(desc.quantization = NULL, "unless quantization is given");
    assert_create_refused(desc.bias = scales, "quantization.bias");
    assert_create_refused(q.input.zero_point = -1, "input_zero_point is -1");
    assert_create_refused(q.output.zero_point = 256, "output_zero_point is 256");
    assert_create_refused(q.weight_scale_count = 3, "weight_scale_count is 3");
    assert_create_refused(q.weight_scales = NULL, "weight_scales is NULL");
    assert_create_refused(q.weight_zero_points = &zero_point, "weight_zero_point_count is 0");
    assert_create_refused((q.weight_zero_points = &zero_point, q.weight_zero_point_count = 1),
                          "weight_zero_point is 128");
    assert_create_refused(desc.activation.kind = PK_ACT_TANH, "relu, relu6 or a clamp");
    assert_create_refused((desc.activation.kind = PK_ACT_RELU, q.output.type = PK_INT32),
                          "int32 output takes none");
}

static void plans_check_their_types(void **state) {
    (void)state;
    pk_quantization quantization;
    pk_conv_desc desc = tiny_desc(&quantization);
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    pk_stream *stream = NULL;
    assert_ok(pk_conv_create(&desc, &conv));
    pk_layout input = {pk_shape_new(3, (int64_t[]){1, 1, 4}), PK_UINT8};
    pk_layout output = {pk_shape_new(3, (int64_t[]){1, 2, 4}), PK_UINT8};
    const struct {
        pk_conv_plan_desc desc;
        pk_status status;
        const char *text;
    } cases[] = {{{{input.shape, PK_INT8}}, PK_INVALID, "it must be uint8"},
                 {{input, {output.shape, PK_INT32}}, PK_INVALID, "uint8"},
                 {{input, output, output}, PK_INVALID, "residual is given"},
                 {{input, .algorithm = "fft"}, PK_UNSUPPORTED, "only float32"}};
    for (int i = 0; i < PK_COUNT(cases); i++)
        assert_refused(pk_conv_plan(conv, &cases[i].desc, &plan), cases[i].status, cases[i].text);
    assert_refused(pk_stream_create(conv, &(pk_stream_desc){.chunk = input.shape}, &stream),
                   PK_UNSUPPORTED, "quantized");
    pk_conv_destroy(conv);
}

static pk_status create_and_measure(void *context) {
    const layer *self = context;
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    pk_conv_plan_desc desc = {{self->shapes.input_shape, PK_UINT8}, .measure = true};
    pk_status status = layer_create(self, NULL, NULL, &conv);
    if (status == PK_OK)
        status = pk_conv_plan(conv, &desc, &plan);
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    pk_test_problem shapes = pk_test_cube(2, 6, 5, 4, 3);
    shapes.has_bias = shapes.desc.transposed = true;
    shapes.desc.window.stride[0] = 2;
    layer small = plain_layer(shapes, (pk_encoding){PK_UINT8, 1, 9}, PK_UINT8, ANY_VALUES, &random);
    assert_true(pk_test_fail_each_allocation(create_and_measure, &small) >= 12);
    layer_free(&small);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(the_deepest_sum_that_fits_is_exact),
        pk_unit_test(a_bias_may_take_the_sum_past_int32),
        pk_unit_test(sums_may_wrap_on_the_way),
        pk_unit_test(inputs_of_many_strips),
        pk_unit_test(huge_padding_takes_no_scratch),
        pk_unit_test(a_reflected_input_may_have_any_pitch),
        pk_unit_test(scales_must_be_positive_and_finite),
        pk_unit_test(other_bad_fields_are_named),
        pk_unit_test(plans_check_their_types),
        pk_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
