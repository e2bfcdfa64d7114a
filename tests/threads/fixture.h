/* A 3x3 convolution that is worth several threads, planned and checked on one. */
#ifndef PK_TEST_THREADS_FIXTURE_H
#define PK_TEST_THREADS_FIXTURE_H

#include "tests/support/conv/trial.h"

/* The state is a pk_test_trial. */
int pk_test_fixture_start(void **state);
int pk_test_fixture_finish(void **state);

#define pk_fixture_test(test)                                                                      \
    cmocka_unit_test_setup_teardown(test, pk_test_fixture_start, pk_test_fixture_finish)

#endif
