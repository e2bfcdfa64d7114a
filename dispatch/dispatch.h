/* The kernel tables that this CPU can run. */
#ifndef PK_DISPATCH_H
#define PK_DISPATCH_H

#include "kernels/table.h"
#include "patchkern/cpu.h"

/* Fastest first; NULL past the last. */
const pk_kernels *pk_available_kernels(int index);

#endif
