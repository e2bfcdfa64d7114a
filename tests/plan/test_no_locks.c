/* A run on one thread takes no lock. This program's pthread_mutex_lock counts the calls. */
#include <dlfcn.h>
#include <pthread.h>

#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static int locks;

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks++;
    return real(mutex);
}

static void running_takes_no_lock(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind += pk_test_brief() ? 4 : 1) {
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        pk_test_trial trial = pk_test_dense_trial(&problem, kind % 2);
        locks = 0;
        assert_true(pk_test_trial_start(&trial, conv));
        assert_true(locks > 0); /* planning takes one, so the count works */
        locks = 0;
        pk_test_trial_run_threads(&trial, &(pk_run_options){.threads = 1});
        pk_test_trial_run_parts(&trial, 2);
        assert_int_equal(locks, 0);
        pk_test_trial_finish(&trial);
        pk_conv_destroy(conv);
        pk_test_problem_free(&problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(running_takes_no_lock)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
