/* The direct algorithms on each kind of word: products that could saturate, the stencil, an open
 * zero point, dead channels and threads. Each test also checks that its path is the one taken. */
#include "src/conv/conv.h"
#include "src/conv/quantized/quantized.h"
#include "tests/quantized/layer.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

typedef enum { NO_EXCESS, SOME_EXCESS, WORDS_OF_TWO } packing;

/* At the levels whose words of four saturate. */
static void expect_packing(const layer *self, packing want) {
    for_each_level(level) {
        pk_conv *conv = NULL;
        assert_ok(layer_create(self, level, NULL, &conv));
        const pk_word_filter *words = conv->filters->words;
        if (conv->kernels->quads && conv->kernels->quads->saturates)
            assert_int_equal(!words->kind->saturates ? WORDS_OF_TWO
                             : words->filter.excess  ? SOME_EXCESS
                                                     : NO_EXCESS,
                             want);
        pk_conv_destroy(conv);
    }
}

static void expect_direct(layer *self, packing want, pk_random *random) {
    layer_solve(self, random);
    expect_packing(self, want);
    layer_expect_runs(self, (layer_way){"broadcast"}, random);
    if (self->shapes.inputs < 1000) /* it takes no deeper sums */
        layer_expect_runs(self, (layer_way){"row"}, random);
}

/* 255 x 128 fits int16, and 255 x 129 does not. */
static void pairs_may_sum_to_128_but_not_129(void **state) {
    (void)state;
    static const int32_t safe[][2] = {{64, 64},  {127, 1},   {1, 127},    {-64, -64}, {-128, 0},
                                      {0, -128}, {-1, -127}, {127, -128}, {-128, 127}};
    static const int32_t unsafe[][2] = {{65, 64},   {2, 127},   {127, 127},  {-64, -65},
                                        {-128, -1}, {-1, -128}, {-128, -128}};
    pk_random random = pk_random_for_case(0);
    for (int i = 0; i < PK_COUNT(unsafe); i++) {
        pk_encoding input = {i % 2 ? PK_INT8 : PK_UINT8, 1, i % 3 * 50};
        layer self = plain_layer(pk_test_cube(2, 64, 9, 5, 1), input, PK_INT32,
                                 i < 4 ? WORST_PRODUCTS : EXTREMES, &random);
        int64_t count = pk_shape_size(&self.shapes.weight_shape);
        for (int64_t k = 0; k < count; k++)
            self.weights[k] = safe[k / 2 % PK_COUNT(safe)][k % 2];
        expect_direct(&self, NO_EXCESS, &random);
        memcpy(self.weights + (i ? 82 * i : count - 2), unsafe[i], sizeof unsafe[i]);
        expect_direct(&self, SOME_EXCESS, &random);
        for (int64_t k = 0; k < count; k++)
            self.weights[k] = unsafe[i][k % 2];
        expect_direct(&self, WORDS_OF_TWO, &random);
        layer_free(&self);
    }
}

/* Every pair sums to 128, whichever weights share a word, until some grow. The channels that the
 * packer samples get few of those, and the later ones may get many. */
static void add_excess(layer *self, pk_random *random) {
    int64_t outputs = self->shapes.outputs;
    int64_t depth = self->shapes.weight_shape.strides[0];
    for (int64_t k = 0; k < outputs * depth; k++)
        self->weights[k] = k / depth % 2 ? -64 : 64;
    for (int64_t n = 0; n < pk_max(1, depth / 48); n++) {
        int32_t *weight = self->weights + pk_random_int(random, 0, outputs * depth - 1);
        *weight = *weight < 0 ? (n % 2 ? INT8_MIN : -65) : (n % 2 ? INT8_MAX : 65);
    }
    for (int64_t k = (outputs - 1) * depth; outputs > 64 && k < outputs * depth; k++)
        self->weights[k] = INT8_MIN;
}

static void the_excess_is_added_in_every_zone_and_chunk(void **state) {
    (void)state;
    const struct {
        int rank;
        int64_t inputs, outputs, groups, size, kernel, stride;
    } cases[] = {{2, 32, 40, 1, 9, 3, 1},   {2, 3, 20, 1, 21, 7, 2},   {1, 1, 3, 1, 300, 64, 1},
                 {3, 8, 70, 1, 4, 3, 1},    {2, 96, 40, 2, 6, 3, 2},   {2, 30, 100, 1, 2, 3, 1},
                 {1, 6000, 70, 1, 7, 3, 1}, {2, 256, 130, 1, 7, 1, 1}, {2, 12, 5, 1, 40, 5, 1}};
    pk_random random = pk_random_for_case(0);
    for (int n = 0; n < 2 * PK_COUNT(cases); n++) {
        int i = n / 2;
        pk_test_problem shapes = pk_test_cube(cases[i].rank, cases[i].inputs, cases[i].outputs,
                                              cases[i].size, cases[i].kernel);
        shapes.desc.groups = cases[i].groups;
        for (int a = 0; a < shapes.rank; a++)
            shapes.desc.window.stride[a] = cases[i].stride;
        pk_encoding input = {n % 2 ? PK_INT8 : PK_UINT8, 1, n % 3 * 60};
        layer self = plain_layer(shapes, input, PK_INT32, EXTREMES, &random);
        self.quantization.has_open_zero_point = n % 4 == 3;
        add_excess(&self, &random);
        expect_direct(&self, SOME_EXCESS, &random);
        if (shapes.desc.window.kernel[0] == 3 && shapes.inputs < 100) /* it reads the excess back */
            layer_expect_runs(&self, (layer_way){"winograd"}, &random);
        layer_free(&self);
    }
}

static void trained_weights_take_words_of_four(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    for (layer_data data = SEVEN_BITS; data <= BELL; data++) {
        layer self = plain_layer(pk_test_cube(2, 64, 48, 6, 3), (pk_encoding){PK_UINT8, 1, 7},
                                 PK_UINT8, data, &random);
        expect_direct(&self, data == BELL ? SOME_EXCESS : NO_EXCESS, &random);
        layer_free(&self);
    }
}

static pk_test_problem depthwise(int64_t channels, int64_t size) {
    pk_test_problem shapes = pk_test_cube(2, channels, channels, size, 3);
    shapes.desc.groups = channels;
    shapes.desc.weight_type = PK_INT8;
    shapes.has_bias = true;
    return shapes;
}

static void check_stencil(pk_random *random) {
    pk_test_problem shapes = depthwise(pk_random_pick(random, 2, 7, 16, 24, 33, 80), 1);
    pk_window *window = &shapes.desc.window;
    int64_t stride = pk_random_int(random, 1, 2);
    window->padding = PK_PAD_EXPLICIT;
    shapes.batch = pk_random_int(random, 1, 2);
    for (int a = 0; a < 2; a++) {
        window->stride[a] = stride;
        window->dilation[a] = stride == 1 ? pk_random_pick(random, 1, 1, 2) : 1;
        window->pad_before[a] = pk_random_int(random, 0, 2);
        window->pad_after[a] = pk_random_int(random, 0, 2);
        shapes.size[a] = pk_random_int(random, 5, a && pk_random_chance(random, 15) ? 80 : 14);
    }
    pk_quantization given = {draw_encoding(random), .weight_scale_count = shapes.outputs};
    given.output = draw_encoding(random);
    given.weight_zero_point_count = pk_random_pick(random, 0, 0, shapes.outputs);
    given.has_open_zero_point = pk_random_chance(random, 30);
    layer self = layer_new(shapes, given, pk_random_pick(random, ANY_VALUES, EXTREMES), random);
    layer_expect_runs(&self, (layer_way){"stencil"}, random);
    layer_free(&self);
}

static void the_stencil_runs_on_bytes(void **state) {
    (void)state;
    pk_test_run_cases(60, check_stencil);
}

static void one_conv_takes_any_open_zero_point(void **state) {
    (void)state;
    const char *const algorithms[] = {"broadcast", "row", "winograd", "lanewise", "stencil"};
    pk_random random = pk_random_for_case(0);
    for (int n = 0; n < 2 * PK_COUNT(algorithms); n++) {
        pk_test_problem shapes = n / 2 < 3 ? pk_test_cube(2, 12, 20, 7, 3) : depthwise(20, 7);
        pk_encoding input = {n % 2 ? PK_INT8 : PK_UINT8, 1, 0};
        layer self = plain_layer(shapes, input, input.type, SEVEN_BITS, &random);
        self.quantization.has_open_zero_point = true;
        pk_conv_plan_desc desc = pk_test_dense_trial(&self.shapes, PK_TEST_CHANNELS_LAST).desc;
        desc.algorithm = algorithms[n / 2];
        for_each_level(level) {
            pk_conv *conv = NULL;
            assert_ok(layer_create(&self, level, NULL, &conv));
            for (int32_t zero = 0; zero <= UINT8_MAX; zero += 85) {
                self.quantization.input.zero_point = zero + n % 2 * INT8_MIN;
                layer_solve(&self, NULL);
                assert_true(layer_check(&self, conv, desc, &random));
            }
            pk_conv_destroy(conv);
        }
        layer_free(&self);
    }
}

static void an_open_zero_point_is_checked(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    layer self = plain_layer(pk_test_cube(1, 65794, 1, 1, 1), (pk_encoding){PK_UINT8, 1, 128},
                             PK_INT32, WORST_PRODUCTS, &random);
    layer_expect_runs(&self, (layer_way){0}, &random);
    pk_conv *conv = NULL;
    self.quantization.has_open_zero_point = true;
    assert_refused(layer_create(&self, NULL, NULL, &conv), PK_TOO_LARGE, "could overflow int32");
    self.weights[0] = 0;
    assert_ok(layer_create(&self, NULL, NULL, &conv));
    pk_plan *plan = NULL;
    pk_conv_plan_desc desc = {{self.shapes.input_shape, PK_UINT8}};
    assert_refused(pk_conv_plan(conv, &desc, &plan), PK_INVALID, "the input's zero point");
    desc.residual = (pk_layout){pk_shape_new(1, (int64_t[]){1}), PK_INT8};
    assert_refused(pk_conv_plan(conv, &desc, &plan), PK_INVALID, "zero point");
    desc.residual = (pk_layout){pk_shape_new(1, (int64_t[]){2}), PK_UINT8};
    assert_refused(pk_conv_plan(conv, &desc, &plan), PK_INVALID, "zero point");
    desc.residual.shape.dims[0] = 1;
    desc.measure = true;
    assert_ok(pk_conv_plan(conv, &desc, &plan));
    int32_t sum = 0;
    assert_refused(pk_plan_run(plan, &(pk_buffers){self.input, &sum}, NULL), PK_INVALID, "NULL");
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    layer_free(&self);
}

static void expect_wide(const layer *self, bool is_wide) {
    for_each_level(level) {
        pk_conv *conv = NULL;
        assert_ok(layer_create(self, level, NULL, &conv));
        assert_int_equal(conv->filters->words->filter.wide_bias != NULL, is_wide);
        pk_conv_destroy(conv);
    }
}

/* Two channels in three have a bias of about 2^31, which their scale takes to `steps`. They are
 * dead unless their sums straddle a rounding. */
static void dead_channels_need_no_wide_bias(void **state) {
    (void)state;
    const float steps[] = {40, 4000, 40.5F};
    pk_random random = pk_random_for_case(0);
    for (int n = 0; n < 4 * PK_COUNT(steps); n++) {
        bool is_dense = n % 2;
        bool is_dead = n / 4 < 2;
        pk_test_problem shapes = depthwise(20, 8);
        shapes.desc.groups = is_dense ? 1 : 20;
        pk_quantization given = {{PK_UINT8, 1, 100}, {PK_INT8, 1, -3}, .weight_scale_count = 20};
        given.has_open_zero_point = n / 2 % 2;
        layer self = layer_new(shapes, given, HUGE_BIAS, &random);
        self.quantization.input.scale = self.quantization.output.scale = 1;
        for (int i = 0; i < 20; i++)
            self.scales[i] = i % 3 == 2 ? 0x1p-11F : steps[n / 4] * 0x1p-31F;
        layer_solve(&self, NULL);
        expect_wide(&self, !is_dead);
        layer_expect_runs(&self, (layer_way){is_dense ? "broadcast" : "lanewise"}, &random);
        if (is_dense || is_dead)
            layer_expect_runs(&self, (layer_way){is_dense ? "winograd" : "stencil"}, &random);
        else
            layer_expect_declines(&self, (layer_way){"stencil"}, "past int32", &random);
        layer_free(&self);
    }
}

static int64_t units_of(pk_conv *conv, pk_conv_plan_desc desc) {
    pk_plan *plan = NULL;
    desc.input.type = desc.output.type = PK_UINT8;
    assert_ok(pk_conv_plan(conv, &desc, &plan));
    int64_t units = plan->units;
    pk_plan_destroy(plan);
    return units;
}

/* Broadcast has units only where it takes the input's own bytes as words. */
static void threads_share_a_small_map_by_units(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    for (int n = 0; n < (pk_test_emulated() ? 2 : 6); n++) {
        pk_test_problem shapes = pk_test_cube(2, 96, 80, 7 + n / 2 * 3, n == 2 ? 1 : 3);
        shapes.batch = 1 + n / 4;
        layer self = plain_layer(shapes, (pk_encoding){PK_UINT8, 1, 9}, PK_UINT8, BELL, &random);
        pk_conv_plan_desc desc = pk_test_dense_trial(&self.shapes, PK_TEST_CHANNELS_LAST).desc;
        desc.algorithm = n % 2 ? "winograd" : "broadcast";
        for_each_level(level) {
            pk_conv *conv = NULL;
            assert_ok(layer_create(&self, level, NULL, &conv));
            const pk_word_kernels *kind = conv->filters->words->kind;
            if (n % 2 || (n == 2 && kind->slots == 4 && !kind->is_signed))
                assert_true(units_of(conv, desc) > 1);
            for (int round = 0; round < 4; round++)
                assert_true(layer_check(&self, conv, desc, &random));
            pk_conv_destroy(conv);
        }
        layer_free(&self);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(pairs_may_sum_to_128_but_not_129),
        pk_unit_test(the_excess_is_added_in_every_zone_and_chunk),
        pk_unit_test(trained_weights_take_words_of_four),
        pk_unit_test(the_stencil_runs_on_bytes),
        pk_unit_test(one_conv_takes_any_open_zero_point),
        pk_unit_test(an_open_zero_point_is_checked),
        pk_unit_test(dead_channels_need_no_wide_bias),
        pk_unit_test(threads_share_a_small_map_by_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
