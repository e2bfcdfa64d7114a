#include "patchkern/cpu.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/openmp.h"
#include "src/system/system.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

static pk_cpu_info info;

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

/* Those of the first thread, since the caller may be a host's worker that is tied to one. */
static int count_cores(void) {
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    int cores = online > 0 ? (int)online : 1;
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
    /* OMP_PROC_BIND ties the first thread too, and then only the runtime knows what it had. */
    if (cores < online && pk_openmp_cores() > cores)
        cores = pk_openmp_cores();
    return cores;
}

static size_t cache_bytes(int name, size_t typical) {
    long bytes = sysconf(name);
    return bytes > 0 ? (size_t)bytes : typical;
}

/* sysconf gives the whole package's L3 on AMD, of which one core reaches a part. */
static size_t shared_cache_bytes(void) {
    char text[32];
    pk_read_system_file("/sys/devices/system/cpu/cpu0/cache/index3/size", text, sizeof text);
    size_t kibibytes = strtoul(text, NULL, 10);
    return kibibytes ? kibibytes << 10 : cache_bytes(_SC_LEVEL3_CACHE_SIZE, 8 << 20);
}

static void read_info(void) {
    info.name = read_name();
    info.cores = count_cores();
    info.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    info.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10);
    info.l3_bytes = shared_cache_bytes();
}

const pk_cpu_info *pk_cpu(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, read_info);
    return &info;
}
