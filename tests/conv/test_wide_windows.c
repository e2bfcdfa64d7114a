/* Windows that span much of their input, on random problems against the oracle: large and separable
 * kernels, wide dilations, and transposed layers that are matrix products. */
#include "src/geometry/axis.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static const pk_cpu_info TINY = {.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1};

static void try_and_free(pk_test_problem *problem, pk_random *random) {
    for_each_isa(isa) {
        pk_random ways = *random;
        pk_test_try_random_ways(problem, isa, &ways);
    }
    pk_test_problem_free(problem);
}

static bool explains(const pk_plan *plan, const char *words) {
    char text[2048];
    pk_plan_explain(plan, text, sizeof text);
    return strstr(text, words) != NULL;
}

static pk_test_problem draw_filter(pk_random *random) {
    static const int64_t sizes[] = {900, 50, 16, 8};
    int rank = (int)pk_random_pick(random, 1, 2, 2, 2, 3, 4);
    int64_t channels = pk_random_pick(random, 1, 1, 2, 3);
    pk_test_problem problem = pk_test_cube(rank, channels, channels, 1, 1);
    problem.desc.groups = channels;
    problem.desc.transform_limit = SIZE_MAX;
    problem.desc.border = pk_random_int(random, PK_BORDER_ZEROS, PK_BORDER_SYMMETRIC);
    pk_window *window = &problem.desc.window;
    for (int a = 0; a < rank; a++) {
        problem.size[a] = pk_random_int(random, sizes[rank - 1] / 2, sizes[rank - 1]);
        window->kernel[a] = pk_random_int(random, 1, problem.size[a] / 2);
        window->stride[a] = pk_random_pick(random, 1, 1, 1, 1, 2, 3);
        window->dilation[a] = pk_random_pick(random, 1, 1, 1, 1, 2);
    }
    return problem;
}

static void check_large_kernel(pk_random *random) {
    pk_test_problem problem = draw_filter(random);
    problem.desc.groups = pk_random_chance(random, 50) ? 1 : problem.inputs;
    pk_test_random_data(&problem, random);
    try_and_free(&problem, random);
}

static void large_kernels_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(50, check_large_kernel);
}

/* Each axis gets a constant factor, or one of small whole numbers; all channels get the same. */
static void make_separable(pk_test_problem *problem, pk_random *random) {
    const pk_shape *shape = &problem->weight_shape;
    int64_t count = pk_shape_size(shape);
    for (int64_t i = 0; i < count; i++)
        problem->weights[i] = problem->data == PK_TEST_INTEGERS ? 1 : 0.37F;
    for (int a = 2; a < shape->rank; a++) {
        int64_t period = pk_random_pick(random, 1, 2, 3, 3);
        for (int64_t i = 0; i < count; i++)
            problem->weights[i] *= (float)(1 + i / shape->strides[a] % shape->dims[a] % period);
    }
}

static int64_t separated;

static void check_separable_kernel(pk_random *random) {
    pk_test_problem problem = draw_filter(random);
    problem.data = pk_random_int(random, PK_TEST_NON_NEGATIVE, PK_TEST_INTEGERS);
    problem.has_bias = pk_random_chance(random, 30);
    problem.has_residual = pk_random_chance(random, 30);
    pk_test_problem_fill(&problem, random);
    make_separable(&problem, random);
    if (problem.data == PK_TEST_NEAR_ONE) {
        problem.outlier = pk_random_int(random, 0, pk_shape_size(&problem.input_shape) - 1);
        problem.input[problem.outlier] = pk_random_chance(random, 50) ? NAN : 1e20F;
    }
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
    trial.desc.algorithm = "separable";
    if (pk_test_trial_start(&trial, conv)) {
        separated++;
        pk_test_trial_run_parts(&trial, 5);
        pk_test_trial_finish(&trial);
    }
    pk_conv_destroy(conv);
    try_and_free(&problem, random);
}

static void separable_kernels_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(80, check_separable_kernel);
    assert_true(2 * separated >= pk_range_size(pk_test_cases(80)));
}

static pk_test_problem draw_dilated(pk_random *random) {
    int rank = (int)pk_random_pick(random, 1, 2, 2, 3);
    int64_t side = (const int64_t[]){4000, 64, 17}[rank - 1];
    pk_test_problem problem =
        pk_test_cube(rank, 24, 8, 1, rank == 3 ? 2 : pk_random_int(random, 2, 3));
    pk_window *window = &problem.desc.window;
    window->padding = PK_PAD_EXPLICIT;
    problem.desc.border = pk_random_int(random, PK_BORDER_ZEROS, PK_BORDER_SYMMETRIC);
    for (int a = 0; a < rank; a++) {
        problem.size[a] = side + pk_random_int(random, 0, 3);
        int64_t dilation = window->dilation[a] = pk_random_int(random, side / 5, side / 2);
        window->pad_before[a] = pk_random_pick(random, dilation, dilation, dilation / 2, 1);
        window->pad_after[a] = pk_random_pick(random, dilation, dilation, dilation / 3);
    }
    return problem;
}

static int64_t combed;

static void check_dilated(pk_random *random) {
    pk_test_problem problem = draw_dilated(random);
    pk_test_random_data(&problem, random);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    for (int i = 0; i < 3; i++) {
        pk_test_trial trial = pk_test_random_trial(&problem, random);
        trial.desc.cpu = &TINY;
        trial.desc.algorithm = (const char *[]){"auto", "broadcast", "winograd"}[i];
        if (!pk_test_trial_start(&trial, conv))
            continue;
        combed += explains(trial.plan, "combs");
        pk_box box = {0};
        for (int a = 0; a < problem.output_shape.rank; a++) {
            int64_t size = problem.output_shape.dims[a];
            box.axes[a].begin = pk_random_int(random, 0, size - 1);
            box.axes[a].end = pk_random_int(random, box.axes[a].begin + 1, size);
        }
        pk_test_trial_run_box(&trial, &box);
        pk_test_trial_run_parts(&trial, (int)pk_random_int(random, 2, 40));
        pk_test_trial_finish(&trial);
    }
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

static void wide_dilations_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(60, check_dilated);
    assert_true(combed > 0 || pk_range_size(pk_test_cases(60)) < 60);
}

static pk_plan *plan_of(pk_test_problem problem, pk_test_order order) {
    static const pk_cpu_info usual = {
        .l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 32 << 20};
    pk_test_problem_fill(&problem, NULL);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, order);
    trial.desc.cpu = &usual;
    assert_ok(pk_conv_plan(conv, &trial.desc, &trial.plan));
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
    return trial.plan;
}

static void a_reflected_halo_is_not_staged_whole(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 512, 32, 64, 3);
    problem.desc.border = PK_BORDER_REFLECT;
    problem.desc.window.dilation[0] = problem.desc.window.dilation[1] = 36;
    pk_plan *plan = plan_of(problem, PK_TEST_CHANNELS_LAST);
    assert_true(explains(plan, "combs") && pk_plan_scratch_bytes(plan, 1) < 16 << 20);
    pk_plan_destroy(plan);
}

static void an_image_from_one_pixel_is_a_matrix_product(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 50, 1, 1, 28);
    problem.batch = 20;
    problem.desc.transposed = problem.has_bias = true;
    problem.desc.window.padding = PK_PAD_VALID;
    pk_plan *plan = plan_of(problem, PK_TEST_CHANNELS_FIRST);
    assert_string_equal(pk_plan_get_info(plan)->algorithm, "scatter");
    pk_plan_destroy(plan);
    problem.batch = 2;
    pk_test_try_all_ways(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(large_kernels_match_the_oracle),
                                       pk_unit_test(separable_kernels_match_the_oracle),
                                       pk_unit_test(wide_dilations_match_the_oracle),
                                       pk_unit_test(a_reflected_halo_is_not_staged_whole),
                                       pk_unit_test(an_image_from_one_pixel_is_a_matrix_product)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
