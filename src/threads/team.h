/* Running tasks on the threads that a caller's options allow. */
#ifndef PK_THREADS_TEAM_H
#define PK_THREADS_TEAM_H

#include "patchkern/plan.h"
#include "src/machine/machine.h"
#include "src/threads/scratch.h"

/* Extra tasks balance workers of unequal speed. They may add up to this share to the total work. */
#define PK_SPARE_OVERHEAD 0.01
enum { PK_MOST_TASKS_PER_WORKER = 8 };

typedef struct pk_job {
    /* `scratch` is the worker's own, and starts on a cache line. */
    void (*run)(void *context, int64_t task, char *scratch);
    void *context;
    int64_t tasks;
    size_t scratch_bytes;      /* per worker */
    pk_scratch_user *borrower; /* needed when the options give no scratch */
} pk_job;

/* The bytes of scratch that a caller must supply for that many workers, at any alignment. */
size_t pk_team_scratch_bytes(size_t per_worker, int workers);

/* Checks the options, which may be NULL, and counts the workers worth waking for `cycles`. */
pk_status pk_team_size(const pk_machine *machine, const pk_run_options *options, double cycles,
                       size_t scratch_per_worker, int *workers);

/* Runs every task once, in the caller's floating-point mode. Each worker starts on its own run of
 * consecutive tasks, then helps the others. It fails only before the first task. */
pk_status pk_team_run(const pk_run_options *options, int workers, const pk_job *job);

#endif
