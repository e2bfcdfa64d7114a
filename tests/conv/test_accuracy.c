/* The error bounds where they are hardest to keep: long sums, and outputs that cancel. */
#include "src/geometry/axis.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void try_both_kinds_of_data(pk_test_problem shapes) {
    /* A brief run gets shorter sums. */
    if (pk_test_brief() && shapes.inputs > 128)
        shapes.inputs /= 16;
    for (pk_test_data data = PK_TEST_ZERO_MEAN; data <= PK_TEST_NON_NEGATIVE; data++) {
        pk_test_problem problem = shapes;
        problem.data = data;
        pk_test_try_all_ways(&problem);
    }
}

static void deep_channels(void **state) {
    (void)state;
    try_both_kinds_of_data(pk_test_cube(2, 512, 16, 24, 3));
    try_both_kinds_of_data(pk_test_cube(2, 4096, 16, 12, 3));
    try_both_kinds_of_data(pk_test_cube(2, 200000, 8, 3, 1));
}

static void deep_channels_with_large_kernels(void **state) {
    (void)state;
    try_both_kinds_of_data(pk_test_cube(2, 512, 16, 12, 5));
    try_both_kinds_of_data(pk_test_cube(2, 256, 16, 12, 7));
    try_both_kinds_of_data(pk_test_cube(1, 1024, 16, 140, 11));
}

static void volumes(void **state) {
    (void)state;
    try_both_kinds_of_data(pk_test_cube(3, 64, 16, 12, 3));
    try_both_kinds_of_data(pk_test_cube(3, 512, 8, 6, 3));
    try_both_kinds_of_data(pk_test_cube(4, 8, 16, 6, 3));
}

static void very_long_kernels(void **state) {
    (void)state;
    for (int64_t groups = 1; groups <= 2; groups++) {
        pk_test_problem problem = pk_test_cube(1, 2, 2, 300063, 300000);
        if (pk_test_brief())
            problem = pk_test_cube(1, 2, 2, 3063, 3000);
        problem.desc.window.padding = PK_PAD_VALID;
        problem.desc.groups = groups;
        pk_test_try_all_ways(&problem);
    }
}

/* Makes each kernel sum to zero, over inputs that ride on a large offset. */
static void make_high_pass(pk_test_problem *problem) {
    problem->cancels = PK_TEST_CANCELS;
    for (int64_t i = 0; i < pk_shape_size(&problem->input_shape); i++)
        problem->input[i] += 1000;
    int64_t taps = problem->weight_shape.strides[1];
    for (int64_t i = 0; i < pk_shape_size(&problem->weight_shape); i += taps) {
        float sum = 0;
        for (int64_t k = 0; k < taps; k++)
            sum += problem->weights[i + k];
        problem->weights[i + taps / 2] -= sum;
    }
}

enum { LARGEST_TILE = 8 };
static int64_t tiles_run[LARGEST_TILE + 1];

/* Any tile that the planner would allow, on maps that are a few tiles wide. */
static void check_tiles(pk_random *random) {
    int rank = (int)pk_random_pick(random, 1, 2, 2, 3);
    int64_t kernel = pk_random_int(random, 2, rank == 1 ? 24 : 11 - 2 * rank);
    int64_t size = kernel + pk_random_int(random, 7, rank == 1 ? 200 : 36 - 9 * rank);
    int64_t inputs = pk_random_pick(random, 4, 4, 8, 16, 128 / rank / rank);
    pk_test_problem problem = pk_test_cube(rank, inputs, 8, size, kernel);
    problem.desc.window.padding = PK_PAD_VALID;
    problem.desc.transform_limit = SIZE_MAX;
    problem.data = pk_random_int(random, PK_TEST_ZERO_MEAN, PK_TEST_NON_NEGATIVE);
    pk_test_problem_fill(&problem, random);
    if (pk_random_chance(random, 60))
        make_high_pass(&problem);
    pk_test_problem_solve(&problem);
    for_each_isa(isa) {
        pk_conv *conv = pk_test_conv_new(&problem, isa, NULL);
        for (int tile = 0; tile <= LARGEST_TILE; tile += tile ? 1 : 2) {
            pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
            /* The largest tiles are too inexact to serve two axes at once. */
            for (int a = 0; a < rank; a++)
                trial.desc.tile[a] = tile > 6 && a != kernel % rank ? 2 : tile;
            if (!pk_test_trial_start(&trial, conv))
                continue;
            tiles_run[tile]++;
            pk_test_trial_finish(&trial);
        }
        pk_conv_destroy(conv);
    }
    pk_test_problem_free(&problem);
}

static void every_tile_on_random_and_cancelling_data(void **state) {
    (void)state;
    pk_test_run_cases(100, check_tiles);
    /* A forced tile may decline, but not so often that it goes untested. */
    for (int tile = 2; tile <= LARGEST_TILE && pk_range_size(pk_test_cases(100)) >= 100; tile++)
        assert_in_range(tiles_run[tile], tiles_run[0] / 4, tiles_run[0]);
}

static void a_high_pass_filter_on_an_offset(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind += pk_test_brief() ? 3 : 1) {
        make_high_pass(&problem);
        pk_test_try_all_ways(&problem);
    }
}

/* Transforms multiply by constants, which must neither overflow nor vanish. */
static void very_large_and_very_small_data(void **state) {
    (void)state;
    const int exponents[][2] = {{124, -12}, {-12, 124}, {-100, 0}, {0, -100}, {60, 60}};
    for (int i = 0; i < PK_COUNT(exponents); i++) {
        pk_test_problem problem = pk_test_cube(2, 32, 32, pk_test_brief() ? 12 : 24, 3);
        pk_test_problem_fill(&problem, NULL);
        for (int64_t j = 0; j < pk_shape_size(&problem.input_shape); j++)
            problem.input[j] = ldexpf(problem.input[j], exponents[i][0]);
        for (int64_t j = 0; j < pk_shape_size(&problem.weight_shape); j++)
            problem.weights[j] = ldexpf(problem.weights[j], exponents[i][1]);
        pk_test_try_all_ways(&problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(deep_channels),
        pk_unit_test(deep_channels_with_large_kernels),
        pk_unit_test(volumes),
        pk_unit_test(very_long_kernels),
        pk_unit_test(every_tile_on_random_and_cancelling_data),
        pk_unit_test(a_high_pass_filter_on_an_offset),
        pk_unit_test(very_large_and_very_small_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
