/* A plan says what it chose and why, and obeys what is forced. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void check_explanation(const pk_plan *plan, const char *isa) {
    const pk_plan_info *info = pk_plan_get_info(plan);
    size_t length = pk_plan_explain(plan, NULL, 0);
    char *text = pk_guard_alloc(length + 1, PK_GUARD_AFTER);
    assert_int_equal(pk_plan_explain(plan, text + length - 4, 5), length);
    assert_int_equal(strlen(text + length - 4), 4);
    assert_int_equal(pk_plan_explain(plan, text, length + 1), length);
    assert_int_equal(strlen(text), length);
    assert_string_equal(info->isa, isa);
    assert_non_null(strstr(text, isa));
    assert_ptr_equal(strstr(text, info->algorithm), text);
    for (int i = 0; pk_algorithm_name(i); i++)
        if (!strstr(text, pk_algorithm_name(i)))
            pk_test_fail("the explanation leaves out %s", pk_algorithm_name(i));
    pk_guard_free(text);
}

/* Returns a bit for each algorithm that could be forced. */
static unsigned check_choices(const pk_test_problem *problem, const char *isa,
                              pk_test_order order) {
    pk_conv *conv = pk_test_conv_new(problem, isa, NULL);
    unsigned forced = 0;
    for (int i = 0; pk_test_algorithm(i); i++) {
        pk_test_trial trial = pk_test_dense_trial(problem, order);
        const char *name = trial.desc.algorithm = pk_test_algorithm(i);
        pk_test_trial_note(&trial);
        pk_status status = pk_conv_plan(conv, &trial.desc, &trial.plan);
        if (i >= 2 && status != PK_OK) {
            assert_refused(status, PK_UNSUPPORTED, name);
            continue;
        }
        assert_ok(status);
        pk_test_trial_note(&trial);
        const pk_plan_info *info = pk_plan_get_info(trial.plan);
        if (i == 0)
            check_explanation(trial.plan, isa);
        for (int a = 0; i == 1 && a < problem->rank; a++)
            assert_int_equal(info->tile[a], 1);
        if (i >= 2) {
            assert_string_equal(info->algorithm, name);
            forced |= 1U << (i - 2);
        }
        pk_plan_destroy(trial.plan);
    }
    pk_conv_destroy(conv);
    pk_test_note("%s", "");
    return forced;
}

static void plans_explain_themselves_and_can_be_forced(void **state) {
    (void)state;
    for_each_isa(isa) {
        unsigned forced = 0;
        pk_test_problem problem;
        for (int kind = 0; pk_test_sample(kind, &problem); kind++) {
            forced |= check_choices(&problem, isa, PK_TEST_CHANNELS_FIRST);
            forced |= check_choices(&problem, isa, PK_TEST_CHANNELS_LAST);
            pk_test_problem_free(&problem);
        }
        for (int i = 0; pk_algorithm_name(i); i++)
            if (!(forced >> i & 1))
                pk_test_fail("no sample runs %s on %s", pk_algorithm_name(i), isa);
    }
}

static void the_default_output_follows_the_input(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 12, 20, 7, 3);
    pk_test_problem_fill(&problem, NULL);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    for (pk_test_order order = 0; order <= PK_TEST_BLOCKED_16; order++) {
        pk_conv_plan_desc want = pk_test_dense_trial(&problem, order).desc;
        pk_layout got;
        pk_plan *plan = NULL;
        assert_ok(pk_conv_output_layout(conv, &want.input, &got));
        assert_ok(pk_conv_plan(conv, &(pk_conv_plan_desc){want.input}, &plan));
        assert_int_equal(got.channel_block, want.output.channel_block);
        size_t bytes = 4 * sizeof(int64_t);
        assert_memory_equal(got.shape.dims, want.output.shape.dims, bytes);
        assert_memory_equal(got.shape.strides, want.output.shape.strides, bytes);
        assert_memory_equal(pk_plan_get_info(plan)->output.shape.strides, got.shape.strides, bytes);
        pk_plan_destroy(plan);
    }
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

static void a_measured_plan_is_as_right_as_any(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind += pk_test_brief() ? 99 : 1) {
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        pk_random random = pk_random_for_case(kind);
        pk_test_trial trial = pk_test_random_trial(&problem, &random);
        trial.desc.measure = true;
        assert_true(pk_test_trial_start(&trial, conv));
        pk_test_trial_finish(&trial);
        pk_conv_destroy(conv);
        pk_test_problem_free(&problem);
    }
}

static void plan_other_sizes(pk_conv *conv) {
    for (int64_t size = 2; size < 100; size *= 2) {
        pk_plan *plan = NULL;
        assert_ok(pk_conv_plan(conv, &(pk_conv_plan_desc){{pk_nhwc(1, 32, size, size)}}, &plan));
        pk_plan_destroy(plan);
    }
}

/* Runs the problem on a new conv, perhaps after other plans, and always before some more. */
static void run_among_other_plans(pk_test_trial *trial, bool after_others) {
    pk_conv *conv = pk_test_conv_new(trial->problem, NULL, NULL);
    if (after_others)
        plan_other_sizes(conv);
    assert_true(pk_test_trial_start(trial, conv));
    plan_other_sizes(conv);
    pk_test_trial_run_parts(trial, 1);
    pk_conv_destroy(conv);
}

/* Later plans never change a plan's bits. Earlier ones may, through the transformed weights that
 * they leave; but not under "direct", and always in the same way. */
static void other_plans_change_the_bits_only_as_documented(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 32, 32, 20, 3);
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    for (int direct = 0; direct < 2; direct++) {
        pk_test_trial trials[2];
        for (int i = 0; i < 2; i++) {
            trials[i] = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
            trials[i].desc.algorithm = direct ? "direct" : "auto";
            run_among_other_plans(&trials[i], i == 1 || !direct);
        }
        assert_int_equal(
            pk_test_first_difference(trials[0].result, trials[1].result, trials[0].output.count),
            -1);
        pk_test_trial_finish(&trials[0]);
        pk_test_trial_finish(&trials[1]);
    }
    pk_test_problem_free(&problem);
}

/* Whether the channels-last plan's explanation has those words. It runs, and is checked. */
static bool explains_with(pk_test_problem problem, const char *algorithm, const char *words) {
    char text[2048];
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
    trial.desc.algorithm = algorithm;
    assert_true(pk_test_trial_start(&trial, conv));
    pk_test_trial_run_parts(&trial, 5);
    pk_plan_explain(trial.plan, text, sizeof text);
    pk_test_trial_finish(&trial);
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
    return strstr(text, words) != NULL;
}

/* The larger count of inputs takes several partial sums for each tap. */
static void a_small_map_is_summed_tap_by_tap(void **state) {
    (void)state;
    for (int64_t inputs = 200; inputs <= (pk_test_brief() ? 200 : 4200); inputs += 4000) {
        pk_test_problem problem = pk_test_cube(2, inputs, 70, 3, 3);
        problem.has_bias = problem.has_residual = true;
        assert_true(explains_with(problem, "broadcast", "tap by tap"));
    }
    assert_false(explains_with(pk_test_cube(2, 8, 16, 30, 3), "broadcast", "tap by tap"));
}

static void few_channels_far_apart_take_no_transform(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(1, 16, 16, 4096, 3);
    problem.desc.window.dilation[0] = 256;
    assert_true(explains_with(problem, "auto", "winograd: lost"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(plans_explain_themselves_and_can_be_forced),
        pk_unit_test(the_default_output_follows_the_input),
        pk_unit_test(a_measured_plan_is_as_right_as_any),
        pk_unit_test(other_plans_change_the_bits_only_as_documented),
        pk_unit_test(a_small_map_is_summed_tap_by_tap),
        pk_unit_test(few_channels_far_apart_take_no_transform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
