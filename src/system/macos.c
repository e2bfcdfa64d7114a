/* macOS, on Apple's cores and on Intel's. */
#include "src/system/os.h"

#ifdef __APPLE__
#include <limits.h>
#include <stdlib.h>
#include <sys/sysctl.h>

/* 0 for a name that the system lacks. Values have 4 or 8 bytes, with the lowest first. */
static size_t number(const char *name) {
    uint64_t value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : 0;
}

void pk_prefer_huge_pages(void *block, size_t bytes) {
    (void)block, (void)bytes;
}

pk_cores pk_count_cores(void) {
    int cores = (int)number("hw.logicalcpu");
    cores = cores > 0 ? cores : 1;
    return (pk_cores){cores, cores, INT_MAX};
}

/* On Apple's cores the plain names describe the slow ones, and perflevel0 the fast ones. A cluster
 * of those shares its L2 and has no L3, so a core's share counts as L2 and the whole as L3. */
size_t pk_cache_bytes(int level) {
#if defined(__aarch64__)
    size_t sharers = number("hw.perflevel0.cpusperl2");
    if (sharers && level == 1)
        return number("hw.perflevel0.l1dcachesize");
    if (sharers)
        return number("hw.perflevel0.l2cachesize") / (level == 2 ? sharers : 1);
#endif
    const char *const names[] = {"hw.l1dcachesize", "hw.l2cachesize", "hw.l3cachesize"};
    return number(names[level - 1]);
}

#if defined(__x86_64__)
/* Before Darwin 21.3, which is macOS 12.2, a signal could corrupt AVX-512's mask registers. */
static bool keeps_masks(void) {
    char release[64] = "";
    size_t size = sizeof release - 1;
    (void)sysctlbyname("kern.osrelease", release, &size, NULL, 0);
    char *end = NULL;
    long major = strtol(release, &end, 10);
    return major > 21 || (major == 21 && *end == '.' && strtol(end + 1, NULL, 10) >= 3);
}

/* A thread's XCR0 gains AVX-512's bits only when it first uses those registers. */
unsigned pk_saved_state(unsigned xcr0) {
    bool has_avx512 = number("hw.optional.avx512f") && keeps_masks();
    return has_avx512 ? xcr0 | PK_AVX512_STATE : xcr0 & ~(unsigned)PK_AVX512_STATE;
}
#elif defined(__aarch64__)
bool pk_has_dot_products(void) {
    return number("hw.optional.arm.FEAT_DotProd") != 0;
}
#endif
#endif
