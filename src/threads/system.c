#include "src/threads/system.h"

#include <fenv.h>
#include <pthread.h>
#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 }; /* MXCSR's FTZ and DAZ */

pk_float_mode pk_float_mode_get(void) {
    return __builtin_ia32_stmxcsr();
}

void pk_float_mode_set(pk_float_mode mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 }; /* FPCR's FZ */

pk_float_mode pk_float_mode_get(void) {
    pk_float_mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void pk_float_mode_set(pk_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { FLUSH_BITS = 0 };

pk_float_mode pk_float_mode_get(void) {
    return (pk_float_mode)fegetround();
}

void pk_float_mode_set(pk_float_mode mode) {
    fesetround((int)mode);
}
#endif

pk_float_mode pk_float_mode_flushing(pk_float_mode mode) {
    return mode | FLUSH_BITS;
}

#ifdef _OPENMP
/* libgomp's pool does not survive a fork, so it is let go first. LLVM's runtime mends itself. */
static void release_pool(void) {
#ifndef KMP_VERSION_MAJOR
    omp_pause_resource_all(omp_pause_soft);
#endif
}

static void watch_forks(void) {
    (void)pthread_atfork(release_pool, NULL, NULL);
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
#else
int pk_openmp_threads(void) {
    return 1;
}

void pk_openmp_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    (void)pool;
    for (size_t i = 0; i < count; i++)
        task(context, i);
}
#endif

double pk_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
