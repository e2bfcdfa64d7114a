#include "src/machine/cpu.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/integer.h"
#include "src/system/openmp.h"
#include "src/system/os.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

static pk_cpu_info info;
static int openmp_limit;

static const char *read_name(void) {
#if defined(__x86_64__)
    static unsigned words[13];
    for (size_t i = 0; i < 3; i++) {
        unsigned *to = words + 4 * i;
        if (!__get_cpuid(0x80000002U + (unsigned)i, to, to + 1, to + 2, to + 3))
            return "x86-64";
    }
    const char *name = (const char *)words;
    return name + strspn(name, " ");
#elif defined(__aarch64__)
    return "AArch64";
#else
    return "unknown";
#endif
}

static void count_cores(void) {
    pk_cores cores = pk_count_cores();
    /* OMP_PROC_BIND ties the first thread to a core, and then only the runtime knows what it had.
     */
    if (cores.allowed < cores.online && pk_openmp_cores() > cores.allowed)
        cores.allowed = pk_openmp_cores();
    info.cores = (int)pk_min(cores.allowed, cores.quota);
    const char *asked = getenv("OMP_NUM_THREADS");
    openmp_limit = asked && strtol(asked, NULL, 10) > 0 ? INT_MAX : cores.quota;
}

static size_t cache_bytes(int level, size_t typical) {
    size_t bytes = pk_cache_bytes(level);
    return bytes ? bytes : typical;
}

static void read_info(void) {
    info.name = read_name();
    count_cores();
    info.l1_bytes = cache_bytes(1, 32 << 10);
    info.l2_bytes = cache_bytes(2, 512 << 10);
    info.l3_bytes = cache_bytes(3, 8 << 20);
}

const pk_cpu_info *pk_cpu(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, read_info);
    return &info;
}

int pk_default_openmp_threads(void) {
    (void)pk_cpu();
    return (int)pk_min(pk_openmp_threads(), openmp_limit);
}
