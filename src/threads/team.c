#include "src/threads/team.h"

#include <stdatomic.h>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/machine/cpu.h"
#include "src/system/openmp.h"
#include "src/system/system.h"

static const pk_run_options defaults;

/* A worker's scratch starts with a cache line that holds its next task. */
typedef struct {
    const pk_job *job;
    int workers;
    char *scratch;
    pk_float_mode mode;
} team;

static size_t worker_bytes(size_t scratch) {
    return PK_CACHE_LINE + (size_t)pk_round_up((int64_t)scratch, PK_CACHE_LINE);
}

/* A hardware prefetcher runs many strides past the end of a worker's scratch. Without a gap
 * there, it and the next worker would pull lines back and forth, at up to half their speed. */
static size_t worker_stride(size_t scratch) {
    int64_t gap = pk_min(1 << 20, (64 << 10) + 2 * (int64_t)worker_bytes(scratch));
    return worker_bytes(scratch) + (size_t)gap;
}

size_t pk_team_scratch_bytes(size_t per_worker, int workers) {
    return PK_CACHE_LINE + worker_bytes(per_worker) +
           worker_stride(per_worker) * (size_t)(workers - 1);
}

static int allowed_threads(const pk_run_options *options) {
    if (options->threads > 0)
        return options->threads;
    return options->parallel_for ? pk_cpu()->cores : pk_default_openmp_threads();
}

pk_status pk_team_size(const pk_machine *machine, const pk_run_options *options, double cycles,
                       size_t scratch_per_worker, int *workers) {
    options = options ? options : &defaults;
    PK_TRY(pk_check_count("threads", options->threads, 0, INT64_MAX));
    size_t needed = pk_team_scratch_bytes(scratch_per_worker, 1);
    if (options->scratch && options->scratch_bytes < needed)
        return pk_fail(PK_INVALID, "scratch_bytes is %zu; one thread needs %zu",
                       options->scratch_bytes, needed);
    double worth = cycles / pk_price(machine, PK_WAKE, 1);
    int64_t count = worth < PK_MAX_THREADS ? (int64_t)worth : PK_MAX_THREADS;
    if (count > 1)
        count = pk_min(count, allowed_threads(options));
    if (count > 1 && options->scratch)
        count = pk_min(count, 1 + (int64_t)((options->scratch_bytes - needed) /
                                            worker_stride(scratch_per_worker)));
    *workers = (int)pk_max(count, 1);
    return PK_OK;
}

static _Atomic int64_t *next_task(const team *crew, int worker) {
    return (_Atomic int64_t *)(crew->scratch +
                               (size_t)worker * worker_stride(crew->job->scratch_bytes));
}

static int64_t first_task(const team *crew, int worker) {
    return crew->job->tasks * worker / crew->workers;
}

static void take_tasks(const team *crew, int owner, char *scratch) {
    int64_t end = first_task(crew, owner + 1);
    _Atomic int64_t *next = next_task(crew, owner);
    while (atomic_load_explicit(next, memory_order_relaxed) < end) {
        int64_t task = atomic_fetch_add_explicit(next, 1, memory_order_relaxed);
        if (task < end)
            crew->job->run(crew->job->context, task, scratch);
    }
}

static void work(void *context, size_t index) {
    const team *crew = context;
    char *scratch = (char *)next_task(crew, (int)index) + PK_CACHE_LINE;
    pk_float_mode own = pk_float_mode_get();
    pk_float_mode_change(own, crew->mode);
    if (crew->workers == 1)
        for (int64_t task = 0; task < crew->job->tasks; task++)
            crew->job->run(crew->job->context, task, scratch);
    else
        for (int i = 0; i < crew->workers; i++)
            take_tasks(crew, ((int)index + i) % crew->workers, scratch);
    pk_float_mode_change(crew->mode, own);
}

pk_status pk_team_run(const pk_run_options *options, int workers, const pk_job *job) {
    options = options ? options : &defaults;
    workers = (int)pk_clamp(job->tasks, 1, workers);
    pk_loan loan = {.data = options->scratch};
    if (!options->scratch)
        PK_TRY(pk_scratch_borrow(job->borrower, pk_team_scratch_bytes(job->scratch_bytes, workers),
                                 &loan));
    team crew = {job, workers, pk_align(loan.data), pk_float_mode_get()};
    if (options->flush_denormals)
        crew.mode = pk_float_mode_flushing(crew.mode);
    if (workers == 1) {
        work(&crew, 0);
    } else {
        for (int worker = 0; worker < workers; worker++)
            atomic_init(next_task(&crew, worker), first_task(&crew, worker));
        pk_parallel_for *parallel = options->parallel_for ? options->parallel_for : pk_openmp_for;
        parallel(options->pool, work, &crew, (size_t)workers);
    }
    if (!options->scratch)
        pk_scratch_return(loan);
    return PK_OK;
}
