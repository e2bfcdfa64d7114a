/* Threaded runs in forked children, beside a host that uses OpenMP too. The tests go in order of
 * what the parent has done, since OpenMP keeps the threads that it has made. */
#include <dlfcn.h>
#include <pthread.h>

#include "src/system/linux/linux.h"
#include "src/system/openmp.h"
#include "tests/support/test.h"
#include "tests/threads/child.h"
#include "tests/threads/fixture.h"

enum { TEAM = 3 };

#ifdef _OPENMP
#include <omp.h>

enum { OWN_THREADS = TEAM };

static int hosts_mark;
#pragma omp threadprivate(hosts_mark)

/* Marks each of the host's threads, and counts those that had that mark already. */
static int mark_hosts_threads(int mark) {
    int marked = 0;
#pragma omp parallel num_threads(TEAM) reduction(+ : marked)
    {
        marked += hosts_mark == mark + omp_get_thread_num();
        hosts_mark = mark + omp_get_thread_num();
    }
    return marked;
}

static bool host_has_a_team(void *unused) {
    (void)unused;
    int threads = 0;
#pragma omp parallel num_threads(TEAM) reduction(+ : threads)
    threads++;
    return threads == TEAM;
}

#else
enum { OWN_THREADS = 1 };

static bool host_has_a_team(void *unused) {
    (void)unused;
    return true;
}
#endif

static void note_thread(void *threads, size_t index) {
    ((pthread_t *)threads)[index] = pthread_self();
}

static bool spreads_over_threads(void) {
    pthread_t threads[TEAM] = {0};
    pk_openmp_for(NULL, note_thread, threads, TEAM);
    int changes = 0;
    for (int i = 1; i < TEAM; i++)
        changes += !pthread_equal(threads[i], threads[i - 1]);
    return 1 + changes == OWN_THREADS;
}

static bool runs(void *context) {
    pk_test_trial *trial = context;
    bool correct = spreads_over_threads();
    for (int threads = 2; threads <= 4; threads++) {
        pk_buffers buffers = pk_test_trial_buffers(trial);
        memset(buffers.output, 0, (size_t)trial->output.count * sizeof(float));
        correct &= pk_plan_run(trial->plan, &buffers, &(pk_run_options){threads}) == PK_OK &&
                   pk_test_first_difference(buffers.output, trial->result, trial->output.count) < 0;
    }
    return correct;
}

static bool runs_and_so_does_a_child(void *trial) {
    return runs(trial) && pk_test_in_child(runs, trial) && runs(trial);
}

static bool survived(void *unused) {
    (void)unused;
    return pk_survived_fork();
}

static void only_a_child_is_taken_for_one(void **state) {
    (void)state;
    assert_false(pk_survived_fork());
    assert_true(pk_test_in_child(survived, NULL));
}

/* A 3x3 sum of ones, by a copy of the library that is loaded only now. */
static bool loads_and_runs(void *unused) {
    (void)unused;
    enum { SIZE = 258, OUTPUTS = (SIZE - 2) * (SIZE - 2) };
    static float ones[SIZE * SIZE], sums[OUTPUTS];
    for (int i = 0; i < SIZE * SIZE; i++)
        ones[i] = 1;
    void *library = dlopen(PK_SHARED_LIBRARY, RTLD_NOW);
    if (!library)
        return false;
    __typeof__(pk_conv_create) *create = dlsym(library, "pk_conv_create");
    __typeof__(pk_conv_plan) *plan_for = dlsym(library, "pk_conv_plan");
    __typeof__(pk_plan_run) *run = dlsym(library, "pk_plan_run");
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    return create(&(pk_conv_desc){.weights = ones, .weight_shape = pk_nchw(1, 1, 3, 3)}, &conv) ==
               PK_OK &&
           plan_for(conv, &(pk_conv_plan_desc){{pk_nchw(1, 1, SIZE, SIZE)}}, &plan) == PK_OK &&
           run(plan, &(pk_buffers){ones, sums}, &(pk_run_options){TEAM}) == PK_OK && sums[0] == 9 &&
           sums[OUTPUTS - 1] == 9;
}

static void after_only_the_host_used_openmp(void **state) {
    assert_true(host_has_a_team(NULL));
    assert_true(pk_test_in_child(loads_and_runs, NULL));
    assert_true(pk_test_in_child(runs_and_so_does_a_child, *state));
}

static void after_a_threaded_run(void **state) {
    for (int round = 0; round < 2; round++) {
        assert_true(runs(*state));
        assert_true(pk_test_in_child(runs_and_so_does_a_child, *state));
    }
}

static bool host_and_library_take_turns(void *trial) {
    return host_has_a_team(NULL) && runs(trial) && host_has_a_team(NULL) &&
           pk_test_in_child(host_has_a_team, NULL);
}

static void our_pool_does_not_hang_the_hosts_regions(void **state) {
    assert_true(runs(*state));
    assert_true(pk_test_in_child(host_and_library_take_turns, *state));
}

static void the_parent_keeps_its_threadprivate_data(void **state) {
#ifdef _OPENMP
    assert_true(runs(*state));
    mark_hosts_threads(100);
    assert_true(pk_test_in_child(runs, *state));
    assert_int_equal(mark_hosts_threads(100), TEAM);
#else
    (void)state;
    skip();
#endif
}

#if defined(_OPENMP) && !defined(__clang__)
static bool runs_and_ends_its_thread(void *trial) {
    if (runs(trial))
        pthread_exit(NULL);
    return false;
}

static void *fork_from_this_thread(void *trial) {
    bool passed = pk_test_in_child(runs_and_ends_its_thread, trial) && runs(trial) &&
                  pk_test_in_child(runs_and_ends_its_thread, trial);
    return passed ? trial : NULL;
}

/* LLVM's runtime keeps its workers, and so the process, alive. */
static void a_child_ends_with_its_thread(void **state) {
    pthread_t thread;
    void *passed = NULL;
    assert_int_equal(pthread_create(&thread, NULL, fork_from_this_thread, *state), 0);
    pthread_join(thread, &passed);
    assert_non_null(passed);
}

/* Some distributions give LLVM's runtime libgomp's name, and it has none of these troubles. */
static void this_is_the_real_libgomp(void **state) {
    (void)state;
    assert_null(dlsym(RTLD_DEFAULT, "kmp_set_defaults"));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(only_a_child_is_taken_for_one),
        pk_fixture_test(after_only_the_host_used_openmp),
        pk_fixture_test(after_a_threaded_run),
        pk_fixture_test(our_pool_does_not_hang_the_hosts_regions),
        pk_fixture_test(the_parent_keeps_its_threadprivate_data),
#if defined(_OPENMP) && !defined(__clang__)
        pk_fixture_test(a_child_ends_with_its_thread),
        pk_unit_test(this_is_the_real_libgomp),
#endif
    };
    /* qemu aborts when a child of a process with threads makes one. */
    return pk_test_emulated() ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
