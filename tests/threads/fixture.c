#include "tests/threads/fixture.h"

#include "tests/support/test.h"

static pk_test_problem problem;
static pk_test_trial trial;

int pk_test_fixture_start(void **state) {
    problem = pk_test_cube(2, 32, 48, 27, 3);
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_FIRST);
    assert_true(pk_test_trial_start(&trial, conv));
    pk_conv_destroy(conv);
    *state = &trial;
    return 0;
}

int pk_test_fixture_finish(void **state) {
    (void)state;
    pk_test_trial_finish(&trial);
    pk_test_problem_free(&problem);
    return 0;
}
