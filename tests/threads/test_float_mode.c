/* The caller's floating-point mode applies on every worker, and every thread gets its own back. */
#include <fenv.h>
#include <float.h>

#include "tests/support/test.h"
#include "tests/threads/fixture.h"

static bool flushes_denormals(void) {
    volatile float least = FLT_MIN;
    volatile float half = least / 2;
    return half == 0;
}

/* fegetround reads only the x87 unit's mode. */
static bool rounds_upward(void) {
    volatile float one = 1;
    volatile float sum = one + FLT_MIN;
    return sum > 1;
}

/* Its workers are in the default mode, whatever the caller's is. */
static void default_mode_for(void *pool, void (*task)(void *, size_t), void *context,
                             size_t count) {
    fenv_t callers;
    fegetenv(&callers);
    int rounding = fegetround(); /* MinGW-w64's fesetenv sets this only in the x87 unit. */
    fesetenv(FE_DFL_ENV);
    fesetround(FE_TONEAREST);
    for (size_t i = 0; i < count; i++) {
        task(context, i);
        assert_false(rounds_upward() || flushes_denormals());
    }
    fesetenv(&callers);
    fesetround(rounding);
    *(bool *)pool = true;
}

/* Runs on one thread, keeps that as the result, and expects the same from workers. */
static void run_everywhere(pk_test_trial *trial, bool flush) {
    bool called = false;
    pk_buffers buffers = pk_test_trial_buffers(trial);
    pk_run_options options = {.threads = 1, .pool = &called, .flush_denormals = flush};
    assert_ok(pk_plan_run(trial->plan, &buffers, &options));
    pk_test_operand_take(&trial->output, trial->result);
    options.threads = 2;
    pk_test_trial_run_threads(trial, &options);
    options.parallel_for = default_mode_for;
    pk_test_trial_run_threads(trial, &options);
    assert_true(called);
}

static void the_rounding_mode_reaches_the_workers(void **state) {
    pk_test_trial *trial = *state;
    int64_t count = trial->output.count;
    float *nearest = pk_test_calloc(count, sizeof(float));
    run_everywhere(trial, false);
    memcpy(nearest, trial->result, (size_t)count * sizeof(float));
    fesetround(FE_UPWARD);
    run_everywhere(trial, false);
    bool kept = rounds_upward();
    fesetround(FE_TONEAREST);
    assert_true(kept);
    assert_true(pk_test_first_difference(nearest, trial->result, count) >= 0);
    run_everywhere(trial, false);
    assert_int_equal(pk_test_first_difference(nearest, trial->result, count), -1);
    free(nearest);
}

static int64_t count_zeros(const pk_test_trial *trial) {
    int64_t zeros = 0;
    for (int64_t i = 0; i < trial->output.count; i++)
        zeros += trial->result[i] == 0;
    return zeros;
}

static void flushing_reaches_the_workers_for_one_call(void **state) {
    pk_test_trial *trial = *state;
    for (int64_t i = 0; i < trial->input.count; i++)
        trial->input.data[i] *= FLT_MIN / 2;
    run_everywhere(trial, true);
    assert_false(flushes_denormals());
    assert_int_equal(count_zeros(trial), trial->output.count);
    run_everywhere(trial, false);
    assert_in_range(count_zeros(trial), 0, trial->output.count / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_fixture_test(the_rounding_mode_reaches_the_workers),
        pk_fixture_test(flushing_reaches_the_workers_for_one_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
