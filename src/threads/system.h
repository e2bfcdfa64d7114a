/* All that the library asks of OpenMP, the clock and the floating-point unit's controls. */
#ifndef PK_THREADS_SYSTEM_H
#define PK_THREADS_SYSTEM_H

#include "patchkern/plan.h"

typedef uint64_t pk_float_mode;

pk_float_mode pk_float_mode_get(void);
void pk_float_mode_set(pk_float_mode mode);

/* The same mode, with denormals flushed to zero. */
pk_float_mode pk_float_mode_flushing(pk_float_mode mode);

/* The threads that OpenMP would give a region started here; 1 in a build without it. */
int pk_openmp_threads(void);

/* A parallel-for with one OpenMP thread per index; a plain loop in a build without OpenMP. */
pk_parallel_for pk_openmp_for;

/* A monotonic clock, for the planner's measuring mode. */
double pk_seconds(void);

#endif
