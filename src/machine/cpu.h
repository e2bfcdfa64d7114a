/* What the library knows of the CPU, beyond what pk_cpu tells its users. */
#ifndef PK_MACHINE_CPU_H
#define PK_MACHINE_CPU_H

#include "patchkern/cpu.h"

/* The threads that OpenMP would give a region started here. OpenMP knows nothing of a container's
 * CPU quota, so this holds them to it, unless OMP_NUM_THREADS has set their number. */
int pk_default_openmp_threads(void);

#endif
