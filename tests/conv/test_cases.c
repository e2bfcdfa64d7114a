/* Cases that convolution libraries have got wrong. Literal values pin the oracle itself. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void set(float *values, int count, const float *given) {
    memcpy(values, given, (size_t)count * sizeof *values);
}

/* The oracle gives these values, and the library agrees with it. */
static void expect(pk_test_problem *problem, int count, const float *want) {
    pk_test_problem_solve(problem);
    assert_int_equal(pk_shape_size(&problem->output_shape), count);
    assert_true(pk_test_l2_error(want, problem->want, count) == 0);
    pk_test_try_all_ways(problem);
}

static void fill_with_residues(pk_test_problem *problem) {
    problem->data = PK_TEST_INTEGERS;
    pk_test_problem_fill(problem, NULL);
    for (int64_t i = 0; i < pk_shape_size(&problem->input_shape); i++)
        problem->input[i] = (float)(i * 3 % 7 - 3);
    for (int64_t i = 0; i < pk_shape_size(&problem->weight_shape); i++)
        problem->weights[i] = (float)(i * 2 % 5 - 2);
}

/* The values of this test and the next were computed by PyTorch. */
static void groups_with_a_batch(void **state) {
    (void)state;
    pk_test_problem problem = {2, 2, 4, 2, {3, 4}, .desc = {.groups = 2}};
    problem.desc.window = (pk_window){{2, 3}, {1, 2}, {2, 1}, {1, 1}, {1, 1}};
    fill_with_residues(&problem);
    const float want[] = {0,  4,  -13, -19, 3, 4,  -5, -8, 0,  3,  -1, -8,
                          -5, -1, 1,   29,  1, -6, 0,  17, -6, -7, 2,  6};
    expect(&problem, PK_COUNT(want), want);
}

static void transposed_groups_with_a_batch(void **state) {
    (void)state;
    pk_test_problem problem = {1, 2, 4, 4, {3}, .desc = {.groups = 2, .transposed = true}};
    problem.desc.window = (pk_window){{3}, {2}, {1}, {1}, {1}};
    problem.desc.output_padding[0] = 1;
    fill_with_residues(&problem);
    const float want[] = {-2, -5, 4,  -8, -4, 8,  -1, 8,  -4, -5, 7,  -6, 2,  -10, 2,  -3,
                          2,  -4, 6,  5,  -2, -5, 4,  -2, 0,  -6, 6,  5,  -2, -5,  -2, 6,
                          -5, 0,  -1, 6,  -5, 4,  2,  -3, 2,  -5, -6, 11, 0,  -6,  6,  -1};
    expect(&problem, PK_COUNT(want), want);
}

static void same_padding_with_dilation(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 16, 16, 22, 3);
    problem.desc.window.dilation[0] = problem.desc.window.dilation[1] = 2;
    pk_test_problem_fill(&problem, NULL);
    assert_int_equal(problem.pad_before[0], 2);
    assert_int_equal(problem.output_shape.dims[2], 22);
    pk_test_try_all_ways(&problem);
}

static void transposed_same_padding_with_output_padding(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 2, 3, 3, 3);
    problem.desc.transposed = true;
    for (int a = 0; a < 2; a++) {
        problem.desc.window.stride[a] = 2;
        problem.desc.output_padding[a] = 1;
    }
    pk_test_problem_fill(&problem, NULL);
    assert_true(problem.output_shape.dims[2] == 6 && problem.output_shape.dims[3] == 6);
    pk_test_try_all_ways(&problem);
}

static void transposed_same_padding_with_a_short_kernel(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(1, 1, 1, 3, 1);
    problem.desc.transposed = true;
    problem.desc.window.stride[0] = 2;
    pk_test_problem_fill(&problem, NULL);
    set(problem.input, 3, (float[]){1, 2, 3});
    problem.weights[0] = 1;
    expect(&problem, 6, (float[]){1, 0, 2, 0, 3, 0});
}

static void padding_wider_than_the_kernel_and_the_input(void **state) {
    (void)state;
    pk_test_problem problem = {1, 1, 1, 1, {2}, .has_bias = true};
    problem.desc.window = (pk_window){.kernel = {3}, .pad_before = {5}, .pad_after = {5}};
    pk_test_problem_fill(&problem, NULL);
    set(problem.input, 2, (float[]){1, 2});
    set(problem.weights, 3, (float[]){1, 10, 100});
    problem.bias[0] = 7;
    expect(&problem, 10, (float[]){7, 7, 7, 107, 217, 28, 9, 7, 7, 7});
}

static void borders(void **state) {
    (void)state;
    const float want[][7] = {[PK_BORDER_ZEROS] = {0, 0, 1, 2, 3, 0, 0},
                             [PK_BORDER_REFLECT] = {3, 2, 1, 2, 3, 2, 1},
                             [PK_BORDER_REPLICATE] = {1, 1, 1, 2, 3, 3, 3},
                             [PK_BORDER_CIRCULAR] = {2, 3, 1, 2, 3, 1, 2}};
    for (int border = 0; border < PK_COUNT(want); border++) {
        pk_test_problem problem = {1, 1, 1, 1, {3}, .desc = {.border = border}};
        problem.desc.window = (pk_window){.pad_before = {2}, .pad_after = {2}};
        pk_test_problem_fill(&problem, NULL);
        set(problem.input, 3, (float[]){1, 2, 3});
        problem.weights[0] = 1;
        expect(&problem, 7, want[border]);
    }
}

/* Blocks away from the border read the caller's input, which here is unlike the staged copy. */
static void a_border_around_one_channel_whose_rows_are_not_dense(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 1, 1, 20, 3);
    problem.desc.border = PK_BORDER_REPLICATE;
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    for (int i = 0; pk_test_algorithm(i); i++) {
        pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_FIRST);
        trial.desc.input.shape.strides[2] = 1;
        trial.desc.input.shape.strides[3] = 20;
        trial.desc.algorithm = pk_test_algorithm(i);
        if (!pk_test_trial_start(&trial, conv))
            continue;
        pk_test_trial_run_box(&trial, &(pk_box){{{0, 1}, {0, 1}, {5, 9}, {5, 9}}});
        pk_test_trial_finish(&trial);
    }
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

static void absurd_strides_and_dilations(void **state) {
    (void)state;
    for (int i = 0; i < 8; i++) {
        pk_test_problem problem = pk_test_cube(2, 8, 8, 9, 3);
        problem.desc.groups = i & 1 ? 8 : 1;
        int64_t *field = i & 2 ? problem.desc.window.dilation : problem.desc.window.stride;
        field[0] = field[1] = (int64_t)1 << (i & 4 ? 54 : 32);
        pk_test_problem_fill(&problem, NULL);
        assert_int_equal(problem.output_shape.dims[3], i & 2 ? 9 : 1);
        pk_test_try_all_ways(&problem);
    }
}

static void an_empty_batch_needs_no_buffers(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 4, 4, 8, 3);
    problem.empty_batch = true;
    pk_test_problem_fill(&problem, NULL);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_plan *plan = NULL;
    assert_ok(pk_conv_plan(conv, &(pk_conv_plan_desc){.input = {problem.input_shape}}, &plan));
    assert_int_equal(pk_plan_get_info(plan)->output.shape.dims[0], 0);
    assert_ok(pk_plan_run(plan, &(pk_buffers){0}, NULL));
    assert_ok(pk_plan_run_part(plan, &(pk_buffers){0}, 1, 2, NULL));
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    pk_test_try_all_ways(&problem);
}

static void every_activation_keeps_nan_in_every_lane(void **state) {
    (void)state;
    for (int64_t channels = 1; channels <= 33; channels++) {
        for (int depthwise = 0; depthwise < 2; depthwise++) {
            pk_test_problem problem = pk_test_cube(1, channels, channels, 5, 3);
            problem.desc.groups = depthwise ? channels : 1;
            problem.desc.activation = (pk_activation){1 + channels % PK_ACT_GELU, -1, 1, 0.5F};
            pk_test_problem_fill(&problem, NULL);
            for (int64_t c = 0; c < channels; c++)
                problem.input[c * 5 + 1] = NAN;
            pk_test_try_all_ways(&problem);
        }
    }
}

/* The first tap of the first kernel is dead for the first row and the first column. */
static void an_infinite_weight_on_a_dead_tap_contributes_nothing(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind++) {
        problem.weights[0] = kind % 2 ? INFINITY : -INFINITY;
        problem.weights[pk_shape_size(&problem.weight_shape) - 1] = NAN;
        pk_test_try_all_ways(&problem);
    }
    problem = pk_test_cube(1, 1, 1, 2, 3);
    pk_test_problem_fill(&problem, NULL);
    set(problem.input, 2, (float[]){1, 2});
    set(problem.weights, 3, (float[]){INFINITY, 10, 100});
    expect(&problem, 2, (float[]){210, INFINITY});
}

static float from_16_bits(pk_type type, int bits) {
    int fraction_bits = type == PK_FLOAT16 ? 10 : 7;
    int top = 0x7fff >> fraction_bits;
    int exponent = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    double size = exponent ? ldexp(fraction + (1 << fraction_bits), exponent - 1) : fraction;
    size = exponent < top ? ldexp(size, 1 - top / 2 - fraction_bits) : fraction ? NAN : INFINITY;
    return (float)(bits >> 15 ? -size : size);
}

static void every_16_bit_weight(void **state) {
    (void)state;
    enum { COUNT = 1 << 16 };
    static uint16_t weights[COUNT];
    static float got[COUNT];
    for (int i = 0; i < COUNT; i++)
        weights[i] = (uint16_t)i;
    for (pk_type type = PK_FLOAT16; type <= PK_BFLOAT16; type++) {
        pk_conv *conv = NULL;
        pk_plan *plan = NULL;
        assert_ok(pk_conv_create(&(pk_conv_desc){weights, pk_nchw(COUNT, 1, 1, 1), type}, &conv));
        assert_ok(pk_conv_plan(conv, &(pk_conv_plan_desc){{pk_nchw(1, 1, 1, 1)}}, &plan));
        assert_ok(pk_plan_run(plan, &(pk_buffers){&(float){1}, got}, &(pk_run_options){1}));
        for (int i = 0; i < COUNT; i++)
            assert_true(pk_test_l2_error(&got[i], &(double){from_16_bits(type, i)}, 1) == 0);
        pk_plan_destroy(plan);
        pk_conv_destroy(conv);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(groups_with_a_batch),
        pk_unit_test(transposed_groups_with_a_batch),
        pk_unit_test(same_padding_with_dilation),
        pk_unit_test(transposed_same_padding_with_output_padding),
        pk_unit_test(transposed_same_padding_with_a_short_kernel),
        pk_unit_test(padding_wider_than_the_kernel_and_the_input),
        pk_unit_test(borders),
        pk_unit_test(a_border_around_one_channel_whose_rows_are_not_dense),
        pk_unit_test(every_16_bit_weight),
        pk_unit_test(absurd_strides_and_dilations),
        pk_unit_test(an_empty_batch_needs_no_buffers),
        pk_unit_test(every_activation_keeps_nan_in_every_lane),
        pk_unit_test(an_infinite_weight_on_a_dead_tap_contributes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
