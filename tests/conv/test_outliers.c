/* A NaN, an infinity or a huge value reaches only the outputs whose window holds it. */
#include <float.h>

#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

/* Under the planner's choice, its choice of transform, and for 3x3 each tile too. */
static void try_transforms(const pk_test_problem *problem, const char *isa, pk_test_order order) {
    pk_conv *conv = pk_test_conv_new(problem, isa, NULL);
    bool small = problem->rank == 2 && problem->weight_shape.strides[1] == 9;
    for (int way = 0; way < (small ? 5 : 2); way++) {
        pk_test_trial trial = pk_test_dense_trial(problem, order);
        trial.isa = isa;
        trial.desc.algorithm = way == 1 ? "winograd" : NULL;
        trial.desc.tile[0] = trial.desc.tile[1] = way > 1 ? 2 * way - 2 : 0;
        if (!pk_test_trial_start(&trial, conv))
            continue;
        pk_test_trial_run_parts(&trial, 3);
        pk_test_trial_finish(&trial);
    }
    pk_conv_destroy(conv);
}

static void try_outlier(pk_test_problem *problem, int64_t index, float value, pk_test_order order) {
    problem->outlier = index;
    problem->input[index] = value;
    pk_test_problem_solve(problem);
    for_each_isa(isa) try_transforms(problem, isa, order);
    pk_test_problem_free(problem);
}

static pk_test_problem near_one(pk_test_problem problem, pk_random *random) {
    problem.data = PK_TEST_NEAR_ONE;
    pk_test_problem_fill(&problem, random);
    return problem;
}

static void of_every_size(void **state) {
    (void)state;
    for (int exponent = 1; exponent <= 128; exponent += pk_test_brief() ? 16 : 1 + exponent / 24) {
        pk_test_problem problem = near_one(pk_test_cube(2, 8, 16, 13, 3), NULL);
        float value = fminf(ldexpf(1.9F, exponent), FLT_MAX);
        try_outlier(&problem, exponent * 101 % (8 * 13 * 13), exponent % 3 ? value : -value,
                    exponent % 2);
    }
}

static void in_every_cell_and_channel(void **state) {
    (void)state;
    const float values[] = {NAN, INFINITY, -FLT_MAX, 1e6F, -INFINITY};
    for (int cell = 0; cell < 81; cell += pk_test_brief() ? 11 : 1) {
        pk_test_problem problem = near_one(pk_test_cube(2, 19, 8, 9, 3), NULL);
        try_outlier(&problem, cell % 19 * 81 + cell, values[cell % PK_COUNT(values)], cell % 2);
    }
}

static pk_test_problem random_shapes(pk_random *random) {
    int rank = (int)pk_random_pick(random, 1, 2, 2, 2, 3);
    int64_t groups = pk_random_pick(random, 1, 1, 1, 2, 4);
    int64_t inputs = pk_random_pick(random, 1, 4, 8, 16, 24);
    int64_t size = pk_random_int(random, 6, rank == 1 ? 150 : 72 / rank / rank);
    int64_t kernel = rank == 3 ? 3 : pk_random_pick(random, 3, 3, 3, 4, 5, 7);
    pk_test_problem problem =
        pk_test_cube(rank, groups * inputs, groups * (inputs == 1 ? 1 : 16), size, kernel);
    problem.batch = pk_random_pick(random, 1, 1, 2);
    problem.desc.groups = groups;
    problem.desc.transposed = pk_random_chance(random, 20);
    int64_t stride = pk_random_pick(random, 1, 1, 1, 2);
    int64_t dilation = pk_random_pick(random, 1, 1, 1, 2);
    for (int a = 0; a < rank; a++) {
        problem.desc.window.stride[a] = stride;
        problem.desc.window.dilation[a] = dilation;
    }
    return problem;
}

static void check_case(pk_random *random) {
    pk_test_problem problem = near_one(random_shapes(random), random);
    int64_t count = pk_shape_size(&problem.input_shape);
    int64_t plane = problem.input_shape.strides[1];
    int64_t zeros = pk_random_chance(random, 40) ? pk_random_int(random, 1, plane - 1) : 0;
    for (int64_t i = 0; i < count; i++)
        problem.input[i] = i % plane < zeros ? 0 : problem.input[i];
    const float values[] = {NAN, -INFINITY, FLT_MAX, ldexpf(1, (int)pk_random_int(random, 4, 24))};
    float value = values[pk_random_int(random, 0, PK_COUNT(values) - 1)];
    int64_t index = pk_random_int(random, 0, count - 1);
    try_outlier(&problem, index, value, pk_random_int(random, 0, PK_TEST_BLOCKED_16));
}

static void in_any_geometry_and_beside_zeros(void **state) {
    (void)state;
    pk_test_run_cases(200, check_case);
}

static void under_every_algorithm(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind++) {
        problem.outlier = pk_shape_size(&problem.input_shape) * 3 / 7 + 5;
        problem.input[problem.outlier] = NAN;
        pk_test_try_all_ways(&problem);
    }
}

/* Each group has its own scale, so a loud one must not drown, or vouch for, a quiet one. */
static void a_loud_group_leaves_the_others_alone(void **state) {
    (void)state;
    for (int64_t width = 2; width <= 32; width *= 4) {
        pk_test_problem problem = pk_test_cube(2, 4 * width, 4 * width, 14, 3);
        problem.desc.groups = 4;
        problem = near_one(problem, NULL);
        int64_t group = width * 14 * 14;
        for (int64_t i = 0; i < group; i++)
            problem.input[i] *= 1e12F;
        for (int64_t i = 0; i < width * width * 9; i++)
            problem.weights[i] *= 1e-12F;
        try_outlier(&problem, group + 5 * 14 + 6, 1e12F, PK_TEST_CHANNELS_LAST);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(of_every_size),
        pk_unit_test(in_every_cell_and_channel),
        pk_unit_test(in_any_geometry_and_beside_zeros),
        pk_unit_test(under_every_algorithm),
        pk_unit_test(a_loud_group_leaves_the_others_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
