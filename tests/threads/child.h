/* Checks that run in a forked child. */
#ifndef PK_TEST_THREADS_CHILD_H
#define PK_TEST_THREADS_CHILD_H

#include <stdbool.h>

/* Whether `check` returns true in a child. An alarm ends one that hangs. */
bool pk_test_in_child(bool (*check)(void *context), void *context);

/* Lists a test that calls it. Windows has no fork, and reports the test as skipped. */
#ifdef _WIN32
void pk_test_skip(void **state);
#define pk_forking_test(test)                                                                      \
    { #test, pk_test_skip, .initial_state = (void *)(test) }
#else
#define pk_forking_test(test) pk_unit_test(test)
#endif

#endif
