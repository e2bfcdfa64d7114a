/* Exact Winograd: every tile and kind of layer, and both sides of each bound on overflow. */
#include "src/conv/algorithms/winograd/form.h"
#include "src/conv/conv.h"
#include "src/conv/quantized/quantized.h"
#include "tests/quantized/layer.h"
#include "tests/support/test.h"

static const pk_encoding inputs[] = {{PK_UINT8, 1, 0},   {PK_INT8, 1, 127}, {PK_UINT8, 1, 255},
                                     {PK_INT8, 1, -128}, {PK_INT8, 1, 0},   {PK_UINT8, 1, 131}};

/* Each call takes the next types, zero point and data. */
static void check_in_turn(pk_test_problem shapes, layer_way way, int turn, pk_random *random) {
    static const pk_type outputs[] = {PK_INT32, PK_UINT8, PK_INT32, PK_FLOAT32, PK_INT8};
    static const layer_data kinds[] = {EXTREMES, ANY_VALUES, BELL,      HUGE_BIAS,
                                       EXTREMES, SEVEN_BITS, ANY_VALUES};
    pk_quantization given = {inputs[turn % PK_COUNT(inputs)],
                             {outputs[turn % PK_COUNT(outputs)]},
                             .weight_scale_count = shapes.outputs};
    given.has_open_zero_point = turn % 11 % 4 == 1;
    layer_data data = kinds[turn % PK_COUNT(kinds)];
    shapes.desc.weight_type = PK_INT8;
    shapes.has_bias = data != HUGE_BIAS || given.output.type != PK_INT32;
    layer drawn = layer_new(shapes, given, data, random);
    layer_expect_runs(&drawn, way, random);
    layer_free(&drawn);
}

static void every_tile_is_exact(void **state) {
    (void)state;
    pk_random random = pk_random_for_case(0);
    int turn = 0;
    for (int taps = 2; taps <= 5; taps++)
        for (int tile = 2; tile <= 4 && tile + taps - 1 <= 6; tile++)
            for (int round = 0; round < PK_COUNT(inputs); round++, turn++)
                check_in_turn(pk_test_cube(1, 31 + round % 2, 32 + round / 2, 23, taps),
                              (layer_way){"winograd", {tile}}, turn, &random);
    for (int tiles = 1; tiles < 16; tiles++)
        for (int round = 0; round < 3; round++, turn++)
            check_in_turn(pk_test_cube(2, 32 - 13 * round, 32 - 7 * round, 13, 3),
                          (layer_way){"winograd", {tiles / 4 + 1, tiles % 4 + 1}}, turn, &random);
    for (int tiles = 1; tiles < 64; tiles++) {
        layer_way way = {"winograd", {tiles / 16 + 1, tiles / 4 % 4 + 1, tiles % 4 + 1}};
        int large = (way.tile[0] > 2) + (way.tile[1] > 2) + (way.tile[2] > 2);
        if (large < 2 || way.tile[0] == 1 || way.tile[1] == 1 || way.tile[2] == 1)
            check_in_turn(pk_test_cube(3, 5, 6, 5, 3), way, turn++, &random);
    }
}

static void every_kind_of_layer_is_exact(void **state) {
    (void)state;
    const struct {
        int rank;
        int64_t inputs, outputs, groups, size, kernel, stride, dilation;
    } cases[] = {
        {1, 18, 20, 1, 70, 3, 1, 5}, {2, 9, 17, 1, 15, 3, 1, 2}, {3, 4, 8, 1, 7, 3, 1, 2},
        {2, 24, 16, 4, 9, 3, 1, 1},  {2, 68, 70, 2, 7, 3, 1, 2}, {1, 80, 80, 20, 30, 7, 1, 1},
        {2, 3, 16, 1, 17, 7, 2, 1},  {2, 10, 8, 1, 14, 5, 2, 1}, {2, 1, 9, 1, 11, 3, 1, 1},
        {1, 2100, 5, 1, 9, 3, 1, 1}, {2, 6, 150, 1, 8, 5, 1, 1}};
    pk_random random = pk_random_for_case(0);
    for (int turn = 0; turn < PK_COUNT(cases) * (pk_test_emulated() ? 1 : 6); turn++) {
        int i = turn % PK_COUNT(cases);
        pk_test_problem shapes = pk_test_cube(cases[i].rank, cases[i].inputs, cases[i].outputs,
                                              cases[i].size, cases[i].kernel);
        shapes.desc.groups = cases[i].groups;
        for (int a = 0; a < shapes.rank; a++) {
            shapes.desc.window.stride[a] = cases[i].stride;
            shapes.desc.window.dilation[a] = cases[i].dilation;
        }
        check_in_turn(shapes, (layer_way){"winograd"}, turn + 7 * (turn / PK_COUNT(cases)),
                      &random);
    }
}

/* A layer that is one tile, with no padding, and int32 sums. */
static layer one_tile(int rank, int64_t channels, int64_t outputs, int taps, const int *tile,
                      int64_t batch, pk_encoding input, pk_random *random) {
    pk_test_problem shapes = pk_test_cube(rank, channels, outputs, 1, taps);
    shapes.desc.window.padding = PK_PAD_EXPLICIT;
    shapes.desc.transform_limit = (size_t)1 << 30;
    shapes.batch = batch;
    for (int a = 0; a < rank; a++)
        shapes.size[a] = tile[a] + taps - 1;
    return plain_layer(shapes, input, PK_INT32, SEVEN_BITS, random);
}

/* The sign of an element in a product of square waves, one for each spatial axis. Its first index
 * gives two bits to each axis: the wave's phase if its period is 4, and else whether it has one. */
static bool is_crest(const pk_shape *shape, int64_t element, int period) {
    int64_t waves = element / shape->strides[0];
    int64_t flips = 0;
    for (int a = 2; a < shape->rank; a++, waves /= 4) {
        int64_t cell = element / shape->strides[a] % shape->dims[a];
        flips += period == 4 ? (cell + waves) / 2 : cell * waves + waves / 2;
    }
    return flips % 2 == 0;
}

/* Each row of an input transform has the signs of a square wave of period 4, and each row of a
 * weight transform is constant or alternates. So some image and some output channel take each
 * transformed value to its extreme. */
static layer worst_waves(int rank, int taps, const int *tile, pk_encoding input, int32_t weight,
                         pk_random *random) {
    int64_t waves = (int64_t)1 << 2 * rank;
    layer self = one_tile(rank, 2, waves, taps, tile, waves, input, random);
    int32_t lowest = input.type == PK_INT8 ? INT8_MIN : 0;
    for (int64_t i = 0; i < pk_shape_size(&self.shapes.input_shape); i++)
        self.input[i] = lowest + is_crest(&self.shapes.input_shape, i, 4) * UINT8_MAX;
    /* A weight past 127 needs a zero point, which leaves less room on its other side. */
    int32_t magnitude = abs(weight);
    int32_t other = (int32_t)pk_min(magnitude, UINT8_MAX - magnitude) * (weight < 0 ? 1 : -1);
    self.quantization.weight_zero_point_count = 1;
    self.zero_points[0] = weight < 0 ? INT8_MIN + magnitude : INT8_MAX - magnitude;
    for (int64_t i = 0; i < pk_shape_size(&self.shapes.weight_shape); i++)
        self.weights[i] =
            self.zero_points[0] + (is_crest(&self.shapes.weight_shape, i, 2) ? weight : other);
    layer_solve(&self, random);
    return self;
}

static void check_bound(layer self, layer_way way, bool fits, const char *reason,
                        pk_random *random) {
    if (fits)
        layer_expect_runs(&self, way, random);
    else
        layer_expect_declines(&self, way, reason, random);
    layer_free(&self);
}

/* A large tile multiplies the inputs by up to 10 on its axis, and a small one by 2. So 4x4 takes
 * any input, 4x4x2 takes those within 163 of the zero point, and 4x4x4 takes none. */
static void transformed_inputs_fit_16_bits(void **state) {
    (void)state;
    const struct {
        int rank, tile[3], below;
        bool is_open, fits;
    } cases[] = {{2, {4, 4}, 0, false, true},       {2, {4, 3}, 255, false, true},
                 {2, {4, 4}, 255, true, true},      {3, {2, 4, 2}, 255, false, true},
                 {3, {4, 4, 2}, 163, false, true},  {3, {4, 4, 2}, 164, false, false},
                 {3, {2, 3, 4}, 92, false, true},   {3, {2, 3, 4}, 91, false, false},
                 {3, {4, 2, 4}, 255, false, false}, {3, {4, 2, 4}, 128, true, false},
                 {3, {3, 3, 3}, 128, false, false}};
    pk_random random = pk_random_for_case(0);
    for (int n = 0; n < 2 * PK_COUNT(cases); n++) {
        int i = n / 2;
        pk_encoding input = {n % 2 ? PK_INT8 : PK_UINT8, 1, cases[i].below + n % 2 * INT8_MIN};
        layer_way way = {"winograd", {cases[i].tile[0], cases[i].tile[1], cases[i].tile[2]}};
        layer worst = worst_waves(cases[i].rank, 3, way.tile, input, 50, &random);
        worst.quantization.has_open_zero_point = cases[i].is_open;
        check_bound(worst, way, cases[i].fits, "overflow 16 bits", &random);
    }
}

static bool is_transformed_whole(const layer *self, layer_way way) {
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    pk_conv_plan_desc desc = {{self->shapes.input_shape, self->quantization.input.type}};
    memcpy(desc.tile, way.tile, sizeof desc.tile);
    assert_ok(layer_create(self, NULL, NULL, &conv));
    assert_ok(pk_conv_plan(conv, &desc, &plan));
    const pk_form *form = conv->filters->words->pairs.forms.winograd;
    bool is_whole = form->axes[PK_MAX_SPATIAL - 1].taps * form->axes[PK_MAX_SPATIAL - 2].taps ==
                    conv->filters->taps;
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return is_whole;
}

static bool has_wide_vectors(void) {
    const char *isa = NULL;
    assert_ok(pk_isa_resolve(NULL, &isa));
    return strstr(isa, "avx");
}

/* At the point 2, a transform of r taps multiplies the weights by 2^r - 1. */
static void transformed_weights_fit_16_bits(void **state) {
    (void)state;
    const struct {
        int rank, taps;
        layer_way way;
        int32_t gain;
    } cases[] = {{2, 5, {"winograd", {2, 2}}, 31 * 31},
                 {2, 4, {"winograd", {3, 3}}, 15 * 15},
                 {3, 3, {"winograd", {4, 2, 4}}, 7 * 3 * 7}};
    pk_random random = pk_random_for_case(0);
    for (int i = 0; i < PK_COUNT(cases); i++)
        for (int n = 0; n < 4; n++) {
            int32_t weight = (INT16_MAX / cases[i].gain + n / 2) * (n % 2 ? -1 : 1);
            layer worst = worst_waves(cases[i].rank, cases[i].taps, cases[i].way.tile,
                                      (pk_encoding){PK_UINT8, 1, 128}, weight, &random);
            /* A long kernel is cut into shorter ones instead, which fit. With vectors of 4 floats,
             * the planner may cut it in any case. */
            if (cases[i].taps > 3 && (n >= 2 || has_wide_vectors()))
                assert_int_equal(is_transformed_whole(&worst, cases[i].way), n < 2);
            check_bound(worst, cases[i].way, n < 2 || cases[i].taps > 3, "overflow 16 bits",
                        &random);
        }
}

/* The weights of each channel add up to `total` or to minus that. One image is all the lowest
 * value, and the other all the highest. */
static layer deepest_sum(int rank, const int *tile, pk_encoding input, int64_t total,
                         pk_random *random) {
    int64_t taps = rank == 1 ? 3 : rank == 2 ? 9 : 27;
    int64_t channels = pk_ceil_div(total, taps * INT8_MAX);
    layer self = one_tile(rank, channels, 4, 3, tile, 2, input, random);
    int64_t image = self.shapes.input_shape.strides[0];
    for (int64_t i = 0; i < 2 * image; i++)
        self.input[i] = (input.type == PK_INT8 ? INT8_MIN : 0) + (i < image ? 0 : UINT8_MAX);
    int64_t depth = channels * taps;
    for (int64_t i = 0; i < 4 * depth; i++)
        self.weights[i] =
            (int32_t)pk_clamp(total - i % depth * INT8_MAX, 0, INT8_MAX) * (i / depth % 2 ? -1 : 1);
    layer_solve(&self, random);
    return self;
}

/* The transforms give 2, 12 or 24 times the sum on an axis, and each factor of 2 costs a bit. */
static void transformed_sums_fit_32_bits(void **state) {
    (void)state;
    const struct {
        int rank, lost_bits;
        layer_way way;
        pk_encoding input;
        int64_t reach;
    } cases[] = {{2, 6, {"winograd", {4, 4}}, {PK_UINT8, 1, 0}, 255},
                 {2, 6, {"winograd", {4, 4}}, {PK_INT8, 1, 0}, 128},
                 {2, 4, {"winograd", {3, 3}}, {PK_INT8, 1, 127}, 255},
                 {3, 7, {"winograd", {2, 4, 4}}, {PK_UINT8, 1, 127}, 128},
                 {1, 3, {"winograd", {4}}, {PK_UINT8, 1, 255}, 255},
                 {2, 2, {"winograd", {2, 2}}, {PK_INT8, 1, -128}, 255}};
    pk_random random = pk_random_for_case(0);
    for (int i = 0; i < PK_COUNT(cases); i++)
        for (int past = 0; past < 2; past++) {
            int64_t most = INT32_MAX >> cases[i].lost_bits;
            layer deep = deepest_sum(cases[i].rank, cases[i].way.tile, cases[i].input,
                                     most / cases[i].reach + past, &random);
            int64_t reached = 0;
            for (int64_t k = 0; k < pk_shape_size(&deep.shapes.output_shape); k++)
                reached = pk_max(reached, deep.want[k]);
            assert_in_range(reached - past * cases[i].reach, most - cases[i].reach + 1, most);
            check_bound(deep, cases[i].way, !past, "overflow 32 bits", &random);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(every_tile_is_exact),
        pk_unit_test(every_kind_of_layer_is_exact),
        pk_unit_test(transformed_inputs_fit_16_bits),
        pk_unit_test(transformed_weights_fit_16_bits),
        pk_unit_test(transformed_sums_fit_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
