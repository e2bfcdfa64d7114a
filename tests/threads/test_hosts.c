/* Running on threads that a host owns. None of this enters OpenMP, so ThreadSanitizer can judge. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"

enum { THREADS = 8 };

/* Runs `check` on each kind of problem, in both layouts. */
static void for_each_sample(void (*check)(pk_test_trial *trial, pk_conv *conv)) {
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind += pk_test_brief() ? 3 : 1) {
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        for (pk_test_order order = 0; order <= PK_TEST_CHANNELS_LAST; order++) {
            pk_test_trial trial = pk_test_dense_trial(&problem, order);
            assert_true(pk_test_trial_start(&trial, conv));
            check(&trial, conv);
            pk_test_trial_finish(&trial);
        }
        pk_conv_destroy(conv);
        pk_test_problem_free(&problem);
    }
}

/* `pool` is where to add the number of tasks. */
static void counting_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    *(size_t *)pool += count;
    pk_test_pthread_for(NULL, task, context, count);
}

static void run_on_a_pool(pk_test_trial *trial, pk_conv *conv) {
    (void)conv;
    const int counts[] = {2, 3, THREADS, 1000};
    for (int i = 0; i < PK_COUNT(counts); i++) {
        size_t tasks = 0;
        pk_test_trial_run_threads(trial, &(pk_run_options){counts[i], counting_for, &tasks});
        assert_in_range(tasks, 2, counts[i]);
    }
    pk_test_trial_run_threads(trial, &(pk_run_options){.parallel_for = pk_test_pthread_for});
}

static void a_pool_of_any_size_gives_the_same_bits(void **state) {
    (void)state;
    for_each_sample(run_on_a_pool);
}

static void run_on_the_callers_scratch(pk_test_trial *trial, pk_conv *conv) {
    (void)conv;
    size_t tasks = 0;
    pk_run_options options = {THREADS, counting_for, &tasks};
    options.scratch_bytes = pk_plan_scratch_bytes(trial->plan, 2) + 3;
    options.scratch = pk_guard_alloc(options.scratch_bytes, PK_GUARD_AFTER);
    pk_test_allocator_trap();
    pk_test_trial_run_threads(trial, &options);
    pk_test_allocator_restore();
    assert_int_equal(tasks, 2);
    pk_guard_free(options.scratch);
}

static void the_callers_scratch_limits_the_threads(void **state) {
    (void)state;
    for_each_sample(run_on_the_callers_scratch);
}

typedef struct {
    const pk_test_trial *trial;
    pk_conv *conv;
    pk_buffers buffers[THREADS];
    pk_status statuses[THREADS];
} crowd;

static void run_part(void *context, size_t i) {
    crowd *all = context;
    all->statuses[i] = pk_plan_run_part(all->trial->plan, all->buffers, (int)i, THREADS, NULL);
}

static void run_parts_at_once(pk_test_trial *trial, pk_conv *conv) {
    crowd all = {trial, conv, {pk_test_trial_buffers(trial)}};
    pk_test_pthread_for(NULL, run_part, &all, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_ok(all.statuses[i]);
    pk_test_trial_expect_same(trial, "in parts at once");
}

static void a_hosts_workers_each_run_a_part(void **state) {
    (void)state;
    for_each_sample(run_parts_at_once);
}

static void run_shared_plan(void *context, size_t i) {
    crowd *all = context;
    pk_run_options options = {1 + (int)i % 2, pk_test_pthread_for};
    all->statuses[i] = pk_plan_run(all->trial->plan, &all->buffers[i], &options);
}

static void plan_and_run(void *context, size_t i) {
    crowd *all = context;
    pk_plan *plan = NULL;
    all->statuses[i] = pk_conv_plan(all->conv, &all->trial->desc, &plan);
    if (all->statuses[i] == PK_OK && pk_conv_memory_bytes(all->conv) > 0)
        all->statuses[i] = pk_plan_run(plan, &all->buffers[i], &(pk_run_options){.threads = 1});
    pk_plan_destroy(plan);
}

/* Each thread has an output of its own. */
static void run_crowd(pk_test_trial *trial, pk_conv *conv, void (*task)(void *, size_t)) {
    crowd all = {trial, conv};
    size_t bytes = pk_layout_bytes(&trial->desc.output);
    for (int i = 0; i < THREADS; i++) {
        all.buffers[i] = pk_test_trial_buffers(trial);
        all.buffers[i].output = pk_guard_alloc(bytes, PK_GUARD_AFTER);
    }
    pk_test_pthread_for(NULL, task, &all, THREADS);
    for (int i = 0; i < THREADS; i++) {
        assert_ok(all.statuses[i]);
        memcpy(trial->output.data, all.buffers[i].output, bytes);
        pk_test_trial_expect_same(trial, "beside other callers");
        pk_guard_free(all.buffers[i].output);
    }
}

static void share_the_plan(pk_test_trial *trial, pk_conv *conv) {
    run_crowd(trial, conv, run_shared_plan);
}

static void eight_threads_run_one_plan(void **state) {
    (void)state;
    for_each_sample(share_the_plan);
}

static void share_a_new_conv(pk_test_trial *trial, pk_conv *conv) {
    pk_conv *fresh = pk_test_conv_new(trial->problem, NULL, NULL);
    pk_test_trial_note(trial);
    run_crowd(trial, fresh, plan_and_run);
    assert_in_range(pk_conv_memory_bytes(fresh), 1, pk_conv_memory_bytes(conv));
    pk_conv_destroy(fresh);
}

static void eight_threads_plan_one_conv(void **state) {
    (void)state;
    for_each_sample(share_a_new_conv);
}

static void try_every_way(void *context, size_t index) {
    (void)index;
    pk_test_try_all_ways(context);
}

static void everything_fits_a_stack_of_128_kib(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind += pk_test_brief() ? 4 : 1)
        pk_test_pthread_for(NULL, try_every_way, &problem, 1);
}

static void a_small_problem_stays_on_one_thread(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 4, 4, 6, 3);
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
    assert_true(pk_test_trial_start(&trial, conv));
    size_t tasks = 0;
    pk_test_trial_run_threads(&trial, &(pk_run_options){THREADS, counting_for, &tasks});
    assert_int_equal(tasks, 0);
    pk_test_trial_finish(&trial);
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(a_pool_of_any_size_gives_the_same_bits),
        pk_unit_test(the_callers_scratch_limits_the_threads),
        pk_unit_test(a_hosts_workers_each_run_a_part),
        pk_unit_test(eight_threads_run_one_plan),
        pk_unit_test(eight_threads_plan_one_conv),
        pk_unit_test(everything_fits_a_stack_of_128_kib),
        pk_unit_test(a_small_problem_stays_on_one_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
