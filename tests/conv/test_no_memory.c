/* Each allocation of making, planning and running a conv fails in turn. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"

typedef struct {
    const pk_test_problem *problem;
    pk_conv_plan_desc desc;
    float *output;
} job;

static pk_status run(const job *work, const pk_plan *plan) {
    const pk_test_problem *problem = work->problem;
    pk_buffers buffers = {problem->input, work->output, problem->residual};
    work->output[0] = NAN;
    pk_status status = pk_plan_run(plan, &buffers, &(pk_run_options){4, pk_test_backwards_for});
    if (status == PK_OK)
        pk_test_problem_check(problem, work->output, PK_TEST_TRANSFORMED);
    else
        assert_true(isnan(work->output[0]));
    return status;
}

/* After a plan has failed, the conv must be as good as before. */
static pk_status make_plan_and_run(void *context) {
    const job *work = context;
    pk_conv_desc desc = work->problem->desc;
    desc.weights = work->problem->weights;
    desc.weight_shape = work->problem->weight_shape;
    desc.bias = work->problem->bias;
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    pk_status status = pk_conv_create(&desc, &conv);
    if (status != PK_OK) {
        assert_null(conv);
        return status;
    }
    status = pk_conv_plan(conv, &work->desc, &plan);
    if (status == PK_OK) {
        status = run(work, plan);
    } else if (status == PK_NO_MEMORY) {
        assert_null(plan);
        assert_non_null(strstr(pk_last_error(), "memory"));
        assert_ok(pk_conv_plan(conv, &work->desc, &plan));
        status = run(work, plan);
    }
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return status;
}

static void fail_each(job *work) {
    pk_test_trial_note(&(pk_test_trial){.problem = work->problem, .desc = work->desc});
    if (make_plan_and_run(work) != PK_UNSUPPORTED)
        assert_true(pk_test_fail_each_allocation(make_plan_and_run, work) >= 3);
    pk_test_note("%s", "");
}

/* The samples, cut down, since each is run many times. */
static bool small_sample(int kind, pk_test_problem *problem) {
    if (!pk_test_sample(kind, problem))
        return false;
    problem->size[0] = problem->size[0] / (pk_test_brief() ? 8 : 3) + 1;
    return pk_test_problem_measure(problem);
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; small_sample(kind, &problem); kind++) {
        pk_test_problem_solve(&problem);
        job work = {&problem, pk_test_dense_trial(&problem, PK_TEST_CHANNELS_FIRST).desc,
                    pk_test_calloc(pk_shape_size(&problem.output_shape), sizeof(float))};
        for (int i = 0; (work.desc.algorithm = pk_test_algorithm(i)); i++)
            fail_each(&work);
        work.desc.measure = true;
        if (kind == 0 && !pk_test_emulated())
            fail_each(&work);
        free(work.output);
        pk_test_problem_free(&problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
