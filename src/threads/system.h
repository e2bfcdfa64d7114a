/* All that the library asks of the clock, the system's files and the floating-point unit's
 * controls. */
#ifndef PK_THREADS_SYSTEM_H
#define PK_THREADS_SYSTEM_H

#include "patchkern/plan.h"

typedef uint64_t pk_float_mode;

pk_float_mode pk_float_mode_get(void);
void pk_float_mode_set(pk_float_mode mode);

/* The same mode, with denormals flushed to zero. */
pk_float_mode pk_float_mode_flushing(pk_float_mode mode);

/* A monotonic clock. */
double pk_seconds(void);

/* The start of a file under /proc or /sys, as a string; empty if it cannot be read. */
void pk_read_system_file(const char *path, char *text, size_t size);

#endif
