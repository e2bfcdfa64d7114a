/* Checks that run in a forked child. */
#ifndef PK_TEST_THREADS_CHILD_H
#define PK_TEST_THREADS_CHILD_H

#include <stdbool.h>

/* Whether `check` returns true in a child. An alarm ends one that hangs. */
bool pk_test_in_child(bool (*check)(void *context), void *context);

#endif
