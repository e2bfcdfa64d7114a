#include "src/system/openmp.h"

#include <limits.h>
#include <omp.h>
#include <pthread.h>

#include "src/system/linux/linux.h"

typedef struct {
    void (*task)(void *context, size_t index);
    void *context;
    size_t first, end;
} region;

int pk_openmp_cores(void) {
    return omp_get_num_procs();
}

int pk_openmp_threads(void) {
    return omp_get_active_level() < omp_get_max_active_levels() ? omp_get_max_threads() : 1;
}

static void spread(region whole) {
#pragma omp parallel for num_threads((int)(whole.end - whole.first)) schedule(static, 1)
    for (size_t i = whole.first; i < whole.end; i++)
        whole.task(whole.context, i);
}

#ifdef __linux__
/* libgomp keeps a pool of workers for each thread that starts a parallel region. The thread that
 * survives a fork still has its pool but not the workers, and its next region would wait for them
 * for ever. So it starts none: a new thread, the relay, does that with a pool of its own. */

/* What GCC calls to open a region, and a function that only LLVM's and Intel's runtimes have. */
void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads);
/* NOLINTNEXTLINE(readability-redundant-declaration): their headers do not make it weak */
__attribute__((weak)) void kmp_set_defaults(const char *settings);

/* The state that the library's parallel regions have left in libgomp for this thread. */
static _Thread_local struct {
    bool has_pool, has_key;
    pthread_key_t key; /* its destructor waits for the pool's workers when the thread ends */
} own;

/* Finds the pthread key under which libgomp keeps this thread's pool: it is the one that gains a
 * value in the thread's first parallel region. */
static void note_pool(void) {
    bool was_set[PTHREAD_KEYS_MAX];
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
        was_set[key] = pthread_getspecific(key) != NULL;
#pragma omp parallel num_threads(1)
    own.has_pool = true;
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX && !own.has_key; key++) {
        own.key = key;
        own.has_key = !was_set[key] && pthread_getspecific(key);
    }
}

static void do_nothing(void *unused) {
    (void)unused;
}

/* In a child, a pool that we made must hang neither the thread's end nor the host's own regions.
 * Nested regions use no pool, so the thread enters a region of one thread, and stays in it. Other
 * runtimes, even under libgomp's name, mend their pools themselves. */
static void abandon_pool(void) {
    if (!own.has_pool || kmp_set_defaults)
        return;
    if (own.has_key)
        (void)pthread_setspecific(own.key, NULL);
    if (omp_get_level() == 0)
        GOMP_parallel_start(do_nothing, NULL, 1);
}

__attribute__((constructor)) static void watch_forks(void) {
    pk_on_fork(abandon_pool);
}

static void run_region(void *context) {
    if (!own.has_pool)
        note_pool();
    spread(*(const region *)context);
}

/* The caller keeps the first task, unless OpenMP binds threads: the relay then shares its core. */
static void run_through_relay(region *rest) {
    rest->first = omp_get_proc_bind() == omp_proc_bind_false;
    bool relayed = pk_relay_start(run_region, rest);
    for (size_t i = 0; i < (relayed ? rest->first : rest->end); i++)
        rest->task(rest->context, i);
    if (relayed)
        pk_relay_wait();
}

void pk_openmp_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    (void)pool;
    region whole = {task, context, 0, count};
    if (pk_survived_fork())
        run_through_relay(&whole);
    else
        run_region(&whole);
}
#else
/* Windows has no fork, and on macOS LLVM's runtime mends its own pool. */
void pk_openmp_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    (void)pool;
#ifdef _WIN32
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, pk_keep_loaded); /* The workers outlive a FreeLibrary. */
#endif
    spread((region){task, context, 0, count});
}
#endif
