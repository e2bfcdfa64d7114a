/* Locks exclude threads, and a child forked while another thread holds one goes on. */
#include <pthread.h>
#include <semaphore.h>

#include "src/threads/lock.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"
#include "tests/threads/child.h"

enum { THREADS = 8, ROUNDS = 2000 };

typedef struct {
    pk_lock lock;
    int count;
} counter;

static void count_up(void *context, size_t index) {
    (void)index;
    counter *shared = context;
    for (int i = 0; i < ROUNDS; i++) {
        bool taken_over = pk_lock_acquire(&shared->lock);
        shared->count += !taken_over;
        pk_lock_release(&shared->lock);
    }
}

static void one_thread_holds_a_lock_at_a_time(void **state) {
    (void)state;
    counter shared = {0};
    pk_test_pthread_for(NULL, count_up, &shared, THREADS);
    assert_int_equal(shared.count, THREADS * ROUNDS);
}

static bool takes_over_once(void *lock) {
    bool first = pk_lock_acquire(lock);
    pk_lock_release(lock);
    return first && !pk_lock_acquire(lock);
}

static bool takes_over_in_two_generations(void *lock) {
    return takes_over_once(lock) && pk_test_in_child(takes_over_once, lock);
}

static void a_child_takes_over_a_held_lock(void **state) {
    (void)state;
    pk_lock lock = {0};
    assert_false(pk_lock_acquire(&lock));
    assert_true(pk_test_in_child(takes_over_in_two_generations, &lock));
    pk_lock_release(&lock);
}

/* A thread that plans, and pauses in one of its allocations. */
typedef struct {
    const pk_test_trial *trial;
    pk_conv *conv;
    int allocations_to_go;
    sem_t stopped, resumed;
    bool finished, correct;
} planner;

static void *allocate_or_pause(void *user, size_t bytes) {
    planner *other = user;
    if (other->allocations_to_go-- == 0) {
        sem_post(&other->stopped);
        sem_wait(&other->resumed);
    }
    return malloc(bytes);
}

static void release(void *user, void *block) {
    (void)user;
    free(block);
}

static bool plans_and_runs(void *context) {
    const planner *other = context;
    const pk_test_trial *trial = other->trial;
    pk_buffers buffers = {trial->input.data, pk_test_calloc(trial->output.count, sizeof(float))};
    pk_plan *plan = NULL;
    bool correct = pk_conv_plan(other->conv, &trial->desc, &plan) == PK_OK &&
                   pk_plan_run(plan, &buffers, &(pk_run_options){.threads = 1}) == PK_OK &&
                   pk_test_first_difference(buffers.output, trial->result, trial->output.count) < 0;
    pk_plan_destroy(plan);
    free(buffers.output);
    return correct;
}

static void *plan_beside(void *context) {
    planner *other = context;
    other->correct = plans_and_runs(other);
    other->finished = true;
    sem_post(&other->stopped);
    return NULL;
}

/* Returns false when planning makes too few allocations to reach that one. */
static bool fork_at_allocation(const pk_test_trial *trial, int allocation) {
    planner other = {trial, pk_test_conv_new(trial->problem, NULL, NULL), allocation};
    sem_init(&other.stopped, 0, 0);
    sem_init(&other.resumed, 0, 0);
    pk_set_allocator(&(pk_allocator){allocate_or_pause, release, &other});
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, plan_beside, &other), 0);
    sem_wait(&other.stopped);
    bool paused = !other.finished;
    bool child_passed = !paused || pk_test_in_child(plans_and_runs, &other);
    sem_post(&other.resumed);
    pthread_join(thread, NULL);
    pk_set_allocator(NULL);
    pk_conv_destroy(other.conv);
    assert_true(child_passed && other.correct);
    return paused;
}

static void a_child_plans_wherever_another_planner_stopped(void **state) {
    (void)state;
    for (int rank = 1; rank <= 3; rank++) {
        pk_test_problem problem = pk_test_cube(rank, 16, 16, 8, 3);
        pk_test_problem_fill(&problem, NULL);
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_FIRST);
        trial.desc.algorithm = "winograd";
        assert_true(pk_test_trial_start(&trial, conv));
        int allocation = 0;
        while (fork_at_allocation(&trial, allocation))
            allocation++;
        assert_true(allocation >= 2); /* the plan, then a form under the lock */
        pk_test_trial_finish(&trial);
        pk_conv_destroy(conv);
        pk_test_problem_free(&problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(one_thread_holds_a_lock_at_a_time),
        pk_forking_test(a_child_takes_over_a_held_lock),
        pk_forking_test(a_child_plans_wherever_another_planner_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
