/* Parallel-fors as a host might write them, for pk_run_options. Neither uses `pool`. */
#ifndef PK_TEST_WORKERS_H
#define PK_TEST_WORKERS_H

#include "patchkern/plan.h"

/* Every task on the calling thread, last first. */
pk_parallel_for pk_test_backwards_for;

/* Each task on a new thread with a 128 KiB stack. */
pk_parallel_for pk_test_pthread_for;

#endif
