/* The error bounds where they are hardest to keep: long sums, and outputs that cancel. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void try_both_kinds_of_data(pk_test_problem shapes) {
    /* The emulator gets shorter sums. */
    if (pk_test_emulated() && shapes.inputs > 128)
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
        if (pk_test_emulated())
            problem = pk_test_cube(1, 2, 2, 3063, 3000);
        problem.desc.window.padding = PK_PAD_VALID;
        problem.desc.groups = groups;
        pk_test_try_all_ways(&problem);
    }
}

/* Each kernel sums to zero, over inputs that ride on a large offset. */
static void a_high_pass_filter_on_an_offset(void **state) {
    (void)state;
    const pk_test_problem shapes[] = {
        pk_test_cube(2, 1, 16, 50, 3),  pk_test_cube(2, 4, 16, 50, 3),
        pk_test_cube(2, 16, 32, 38, 3), pk_test_cube(2, 64, 64, 26, 3),
        pk_test_cube(2, 16, 32, 28, 5), pk_test_cube(1, 32, 32, 400, 7),
        pk_test_cube(3, 16, 16, 14, 3),
    };
    for (int i = 0; i < (pk_test_emulated() ? 3 : PK_COUNT(shapes)); i++) {
        pk_test_problem problem = shapes[i];
        problem.desc.window.padding = PK_PAD_VALID;
        problem.cancels = true;
        pk_test_problem_fill(&problem, NULL);
        for (int64_t j = 0; j < pk_shape_size(&problem.input_shape); j++)
            problem.input[j] += 1000;
        int64_t taps = problem.weight_shape.strides[1];
        for (int64_t j = 0; j < pk_shape_size(&problem.weight_shape); j += taps) {
            float sum = 0;
            for (int64_t k = 0; k < taps; k++)
                sum += problem.weights[j + k];
            problem.weights[j + taps / 2] -= sum;
        }
        pk_test_try_all_ways(&problem);
    }
}

/* Transforms multiply by constants, which must neither overflow nor vanish. */
static void very_large_and_very_small_data(void **state) {
    (void)state;
    const int exponents[][2] = {{124, -12}, {-12, 124}, {-100, 0}, {0, -100}, {60, 60}};
    for (int i = 0; i < PK_COUNT(exponents); i++) {
        pk_test_problem problem = pk_test_cube(2, 32, 32, pk_test_emulated() ? 12 : 24, 3);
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
        pk_unit_test(a_high_pass_filter_on_an_offset),
        pk_unit_test(very_large_and_very_small_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
