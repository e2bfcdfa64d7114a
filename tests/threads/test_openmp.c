/* Running on OpenMP's threads, and beside a host's. Without OpenMP the same calls must work. */
#include "tests/support/test.h"
#include "tests/threads/fixture.h"

/* LLVM's OpenMP runtime loses blocks of its own when teams change size.
 * NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer looks for this name */
const char *__lsan_default_suppressions(void) {
    return "leak:libomp.so";
}

/* This is the first test, as OpenMP keeps the threads that it has made. */
static void one_thread_never_starts_another(void **state) {
    int before = pk_test_threads_alive();
    pk_test_trial_run_threads(*state, &(pk_run_options){.threads = 1});
    pk_test_trial_run_parts(*state, 4);
    assert_int_equal(pk_test_threads_alive(), before);
    pk_test_trial_run_threads(*state, &(pk_run_options){.threads = 2});
#ifdef _OPENMP
    assert_true(pk_test_threads_alive() > before);
#else
    assert_int_equal(pk_test_threads_alive(), before);
#endif
}

static void more_threads_than_cores(void **state) {
    const int counts[] = {0, 3, 4 * pk_cpu()->cores + 1, PK_MAX_THREADS, INT32_MAX};
    for (int i = 0; i < PK_COUNT(counts); i++)
        pk_test_trial_run_threads(*state, &(pk_run_options){.threads = counts[i]});
}

static void inside_a_hosts_parallel_region(void **state) {
    enum { CALLERS = 4 };
    const pk_test_trial *trial = *state;
    int64_t count = trial->output.count;
    float *outputs = pk_test_calloc(CALLERS * count, sizeof(float));
    pk_status statuses[CALLERS];
#ifdef _OPENMP
#pragma omp parallel for num_threads(CALLERS)
#endif
    for (int i = 0; i < CALLERS; i++)
        statuses[i] =
            pk_plan_run(trial->plan, &(pk_buffers){trial->input.data, outputs + i * count},
                        &(pk_run_options){.threads = i});
    for (int i = 0; i < CALLERS; i++) {
        assert_ok(statuses[i]);
        assert_int_equal(pk_test_first_difference(outputs + i * count, trial->result, count), -1);
    }
    free(outputs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_fixture_test(one_thread_never_starts_another),
        pk_fixture_test(inside_a_hosts_parallel_region),
        pk_fixture_test(more_threads_than_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
