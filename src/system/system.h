/* The library's uses of the clock, the system's files and the floating-point control register. */
#ifndef PK_SYSTEM_SYSTEM_H
#define PK_SYSTEM_SYSTEM_H

#include "patchkern/plan.h"

typedef uint64_t pk_float_mode;

#ifdef __x86_64__
/* These are inline because, on a Zen 5, setting and restoring the mode through one shared function
 * can add 30 ns to a call. */
static inline pk_float_mode pk_float_mode_get(void) {
    return __builtin_ia32_stmxcsr();
}

static inline void pk_float_mode_set(pk_float_mode mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#else
pk_float_mode pk_float_mode_get(void);
void pk_float_mode_set(pk_float_mode mode);
#endif

/* The same mode, with denormals flushed to zero. */
pk_float_mode pk_float_mode_flushing(pk_float_mode mode);

/* Changes the mode from `current`. Writing the register is slow, so an equal mode is not set. */
static inline void pk_float_mode_change(pk_float_mode current, pk_float_mode next) {
    if (next != current)
        pk_float_mode_set(next);
}

/* A monotonic clock. */
double pk_seconds(void);

/* The start of a file under /proc or /sys, as a string; empty if it cannot be read. */
void pk_read_system_file(const char *path, char *text, size_t size);

/* fork.c: tells whether a thread came through a fork, and so has lost its OpenMP workers. */

/* Whether the calling thread is the one that a fork left in this process, even a fork from before
 * the library was loaded. Where the system cannot tell, the first thread is taken to be. */
bool pk_survived_fork(void);

/* relay.c: the relay: one thread that does jobs for the thread that survived a fork, which alone
 * may call these. The first job makes it, and it ends with its caller. */

/* Starts job(context) on the relay. Returns false, having done nothing, if that cannot be made. */
bool pk_relay_start(void (*job)(void *context), void *context);

/* Waits for the job that was started. */
void pk_relay_wait(void);

#endif
