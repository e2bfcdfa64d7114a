/* Inputs with many zeros: skipping them gives right answers, and the bits of the dense way. */
#include <fenv.h>

#include "src/conv/planning/plan.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void draw_window(pk_random *random, pk_test_problem *problem) {
    pk_window *window = &problem->desc.window;
    bool pointwise = pk_random_chance(random, 40);
    for (int a = 0; a < problem->rank; a++) {
        problem->size[a] = pk_random_int(random, 1, (int64_t[]){300, 24, 8}[problem->rank - 1]);
        window->kernel[a] = pointwise ? 1 : pk_random_pick(random, 1, 2, 3, 3, 3, 5);
        window->stride[a] = pk_random_pick(random, 1, 1, 2);
        window->dilation[a] = pk_random_pick(random, 1, 1, 1, 2);
    }
    window->padding = pk_random_chance(random, 70) ? PK_PAD_SAME_UPPER : PK_PAD_VALID;
    problem->desc.transposed = pk_random_chance(random, 10);
    if (!problem->desc.transposed && pk_random_chance(random, 10))
        problem->desc.border = PK_BORDER_REPLICATE;
}

/* A layer with enough channels for the skipping kernel. */
static pk_test_problem draw_layer(pk_random *random) {
    double most = pk_test_brief() ? 2e6 : 6e6;
    pk_test_problem problem;
    do {
        problem = (pk_test_problem){.rank = (int)pk_random_pick(random, 1, 2, 2, 2, 3)};
        int64_t groups = problem.desc.groups = pk_random_pick(random, 1, 1, 1, 2);
        problem.batch = pk_random_pick(random, 1, 1, 2, 3);
        problem.inputs = groups * pk_random_pick(random, 16, 23, 64, 70, 128, 200, 1100);
        problem.outputs = groups * pk_random_pick(random, 32, 48, 64, 70, 80, 96, 128, 200, 400);
        draw_window(random, &problem);
    } while (!pk_test_problem_measure(&problem) || pk_test_problem_work(&problem) > most ||
             (double)pk_shape_size(&problem.weight_shape) > most / 10);
    return problem;
}

/* Zeros of both signs, whose share differs between the two halves of each plane. */
static void add_zeros(pk_test_problem *problem, pk_random *random, int first, int second) {
    int64_t plane = problem->input_shape.strides[1];
    for (int64_t i = 0; i < pk_shape_size(&problem->input_shape); i++)
        if (i != problem->outlier &&
            pk_random_chance(random, 2 * (i % plane) < plane ? first : second))
            problem->input[i] = pk_random_chance(random, 30) ? -0.0F : 0;
}

static pk_test_problem draw_problem(pk_random *random) {
    pk_test_problem problem = draw_layer(random);
    pk_test_random_data(&problem, random);
    pk_test_problem_free_solution(&problem);
    if (problem.data == PK_TEST_NEAR_ONE) /* the check of an outlier needs ordinary neighbours */
        problem.input[problem.outlier] = NAN;
    int first = (int)pk_random_pick(random, 0, 30, 60, 75, 90);
    add_zeros(&problem, random, first, (int)pk_random_pick(random, 30, 60, 75, 100));
    for (int64_t i = 0; problem.bias && i < problem.outputs; i += 3)
        problem.bias[i] = -0.0F;
    pk_test_problem_solve(&problem);
    return problem;
}

static void check_ways(pk_random *random) {
    pk_test_problem problem = draw_problem(random);
    for_each_isa(isa) {
        pk_random ways = *random;
        pk_test_try_random_ways(&problem, isa, &ways);
    }
    pk_test_problem_free(&problem);
}

static void sparse_inputs_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(60, check_ways);
}

/* Makes a direct plan skip in every block that it can, or in none. */
static void force_skipping(pk_plan *base, bool skips) {
    for (pk_convolution *plan = (pk_convolution *)base; plan; plan = (pk_convolution *)plan->twin)
        for (pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
            float most = skips ? 2 : 1e-9F;
            part->choice.most_density = most;
            if (!plan->twin && part->choice.algorithm == &pk_broadcast &&
                part->choice.broadcast.skipping_span)
                part->choice.broadcast.most_density = skips ? most : 0;
        }
}

static int skipping_plans;

static void compare_ways(pk_test_trial *trial, pk_random *random) {
    int mode = (int)pk_random_pick(random, FE_TONEAREST, FE_TONEAREST, FE_DOWNWARD, FE_UPWARD);
    pk_run_options options = {.threads = 1, .flush_denormals = pk_random_chance(random, 30)};
    pk_buffers buffers = pk_test_trial_buffers(trial);
    force_skipping(trial->plan, false);
    fesetround(mode);
    assert_ok(pk_plan_run(trial->plan, &buffers, &options));
    pk_test_operand_take(&trial->output, trial->result);
    force_skipping(trial->plan, true);
    buffers = pk_test_trial_buffers(trial);
    assert_ok(pk_plan_run(trial->plan, &buffers, &options));
    fesetround(FE_TONEAREST);
    pk_test_trial_expect_same(trial, "skipping zeros");
    skipping_plans++;
}

static void check_bits(pk_random *random) {
    pk_test_problem problem = draw_problem(random);
    for_each_isa(isa) {
        pk_random ways = *random;
        pk_conv *conv = pk_test_conv_new(&problem, isa, NULL);
        for (int i = 0; i < 3; i++) {
            pk_test_trial trial =
                i < 2 ? pk_test_dense_trial(&problem, i) : pk_test_random_trial(&problem, &ways);
            trial.isa = isa;
            trial.desc.algorithm = "direct";
            assert_true(pk_test_trial_start(&trial, conv));
            if (pk_plan_get_info(trial.plan)->skips_zeros)
                compare_ways(&trial, &ways);
            pk_test_trial_finish(&trial);
        }
        pk_conv_destroy(conv);
    }
    pk_test_problem_free(&problem);
}

static void skipping_changes_no_bit(void **state) {
    (void)state;
    pk_test_run_cases(120, check_bits);
    assert_true(skipping_plans > 0);
}

static pk_test_problem sparse_cube(int64_t channels, int64_t size, int64_t kernel, int first,
                                   int second) {
    pk_test_problem problem = pk_test_cube(2, channels, 128, size, kernel);
    problem.desc.window.stride[0] = problem.desc.window.stride[1] = kernel > 1 ? 2 : 1;
    pk_test_problem_fill(&problem, NULL);
    pk_random random = pk_random_for_case(0);
    add_zeros(&problem, &random, first, second);
    return problem;
}

/* Zero times such a weight is NaN, as the oracle says. */
static void weights_that_are_not_finite_meet_every_zero(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        pk_test_problem problem = sparse_cube(64, 9, 1, 90, 90);
        problem.weights[70] = i ? INFINITY : NAN;
        pk_test_try_all_ways(&problem);
    }
}

static void both_layouts_skip_on_a_pointwise_layer(void **state) {
    (void)state;
    pk_test_problem problem = sparse_cube(128, 24, 1, 0, 90);
    pk_test_problem_solve(&problem);
    for_each_isa(isa) {
        pk_conv *conv = pk_test_conv_new(&problem, isa, NULL);
        for (pk_test_order order = 0; order <= PK_TEST_CHANNELS_LAST; order++) {
            pk_test_trial trial = pk_test_dense_trial(&problem, order);
            assert_true(pk_test_trial_start(&trial, conv));
            assert_true(pk_plan_get_info(trial.plan)->skips_zeros);
            pk_test_trial_run_parts(&trial, 6);
            pk_test_trial_finish(&trial);
        }
        pk_conv_destroy(conv);
    }
    pk_test_problem_free(&problem);
}

/* Near the threshold, Winograd's tiles and direct ones are mixed, and each must be of one kind in
 * every box. */
static void a_strided_layer_sums_its_sparse_tiles_directly(void **state) {
    (void)state;
    for (int zeros = 50; zeros <= 90; zeros += pk_test_brief() ? 25 : 5) {
        pk_test_problem problem = sparse_cube(64, 40, 3, zeros - 8, zeros);
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        pk_test_trial trial = pk_test_dense_trial(&problem, zeros % 2);
        assert_true(pk_test_trial_start(&trial, conv));
        pk_test_trial_run_parts(&trial, 16);
        pk_test_trial_run_box(&trial, &(pk_box){{{0, 1}, {5, 99}, {3, 18}, {7, 19}}});
        pk_test_trial_finish(&trial);
        pk_conv_destroy(conv);
        pk_test_problem_free(&problem);
    }
}

static void expected_zeros_turn_the_planner_to_a_direct_sum(void **state) {
    (void)state;
    pk_test_problem problem = sparse_cube(128, 56, 3, 0, 0);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_conv_plan_desc desc = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST).desc;
    for (int sparse = 0; sparse < 2; sparse++) {
        pk_plan *plan = NULL;
        desc.input_zeros = sparse ? 0.9F : 0;
        assert_ok(pk_conv_plan(conv, &desc, &plan));
        assert_string_equal(pk_plan_get_info(plan)->algorithm, sparse ? "broadcast" : "winograd");
        pk_plan_destroy(plan);
    }
    desc.input_zeros = 60;
    assert_refused(pk_conv_plan(conv, &desc, &(pk_plan *){NULL}), PK_INVALID, "input_zeros is 60");
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(sparse_inputs_match_the_oracle),
        pk_unit_test(skipping_changes_no_bit),
        pk_unit_test(weights_that_are_not_finite_meet_every_zero),
        pk_unit_test(both_layouts_skip_on_a_pointwise_layer),
        pk_unit_test(a_strided_layer_sums_its_sparse_tiles_directly),
        pk_unit_test(expected_zeros_turn_the_planner_to_a_direct_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
