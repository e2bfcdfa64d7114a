/* All that the library asks of OpenMP. A build links openmp.c, or no_openmp.c in its place. */
#ifndef PK_SYSTEM_OPENMP_H
#define PK_SYSTEM_OPENMP_H

#include "patchkern/plan.h"

/* The cores that the process had when the runtime started; 1 without OpenMP. */
int pk_openmp_cores(void);

/* The threads that OpenMP would give a region started here; 1 without OpenMP. */
int pk_openmp_threads(void);

/* A parallel-for with one thread for each of 2 or more indices; a plain loop without OpenMP. */
pk_parallel_for pk_openmp_for;

#endif
