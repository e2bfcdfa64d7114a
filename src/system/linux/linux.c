/* Linux, with glibc or musl. */
#include "src/system/linux/linux.h"

#ifdef __linux__
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/* Large weights stream faster with fewer TLB misses. */
void pk_prefer_huge_pages(void *block, size_t bytes) {
    const size_t page = (size_t)2 << 20;
    size_t skip = -(uintptr_t)block & (page - 1);
    if (bytes >= skip + page)
        (void)madvise((char *)block + skip, (bytes - skip) & ~(page - 1), MADV_HUGEPAGE);
}

/* The first thread's affinity, since the caller may be a host's worker that is tied to one core. */
pk_cores pk_count_cores(void) {
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    pk_cores cores = {.online = online > 0 ? (int)online : 1, .quota = pk_cgroup_cores("")};
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0;
    cores.allowed = is_known ? CPU_COUNT(&allowed) : cores.online;
    return cores;
}

static size_t cache_in_sysfs(int level) {
    static const char FOLDER[] = "/sys/devices/system/cpu/cpu0/cache/index";
    for (int index = 0;; index++) {
        char text[32];
        pk_read_system_file(text, sizeof text, "%s%d/level", FOLDER, index);
        if (!*text)
            return 0;
        if (strtol(text, NULL, 10) != level)
            continue;
        pk_read_system_file(text, sizeof text, "%s%d/type", FOLDER, index);
        if (*text == 'I') /* "Instruction" */
            continue;
        pk_read_system_file(text, sizeof text, "%s%d/size", FOLDER, index);
        return strtoul(text, NULL, 10) << 10;
    }
}

/* Only glibc knows, and only on x86. */
static size_t cache_in_libc(int level) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
    const int names[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
    long bytes = sysconf(names[level - 1]);
    return bytes > 0 ? (size_t)bytes : 0;
#else
    (void)level;
    return 0;
#endif
}

/* glibc gives the whole package's L3 on AMD, of which one core reaches a part. */
size_t pk_cache_bytes(int level) {
    size_t bytes = cache_in_libc(level);
    size_t listed = level == 3 || !bytes ? cache_in_sysfs(level) : 0;
    return listed ? listed : bytes;
}

#if defined(__x86_64__)
unsigned pk_saved_state(unsigned xcr0) {
    return xcr0;
}
#elif defined(__aarch64__)
bool pk_has_dot_products(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif
#endif
