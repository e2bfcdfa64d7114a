#include "src/threads/openmp.h"

#include <omp.h>
#include <pthread.h>

/* libgomp's pool does not survive a fork, so it is let go first. LLVM's runtime mends itself. */
static void release_pool(void) {
#ifndef KMP_VERSION_MAJOR
    omp_pause_resource_all(omp_pause_soft);
#endif
}

static void watch_forks(void) {
    (void)pthread_atfork(release_pool, NULL, NULL);
}

int pk_openmp_cores(void) {
    return omp_get_num_procs();
}

int pk_openmp_threads(void) {
    return omp_get_active_level() < omp_get_max_active_levels() ? omp_get_max_threads() : 1;
}

void pk_openmp_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pool;
    (void)pthread_once(&once, watch_forks);
#pragma omp parallel for num_threads((int)count) schedule(static, 1)
    for (size_t i = 0; i < count; i++)
        task(context, i);
}
