#include "dispatch/dispatch.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <pthread.h>

extern const pk_kernels pk_kernels_avx512_vnni, pk_kernels_avx512, pk_kernels_avx2_vnni,
    pk_kernels_avx2;

/* The compiler's runtime reads CPUID, and checks with XGETBV that the OS saves the registers. */
static bool has_avx2(void) {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

static bool has_avx512_vnni(void) {
    return has_avx512() && __builtin_cpu_supports("avx512vnni");
}

/* Not every compiler's runtime knows this one, and CPUID is slow in a virtual machine. */
static bool avx_vnni;

static void read_avx_vnni(void) {
    unsigned r[4] = {0};
    avx_vnni = __get_cpuid_count(7, 0, r, r + 1, r + 2, r + 3) && r[0] >= 1 &&
               __get_cpuid_count(7, 1, r, r + 1, r + 2, r + 3) && (r[0] >> 4 & 1);
}

static bool has_avx2_vnni(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, read_avx_vnni);
    return has_avx2() && avx_vnni;
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

extern const pk_kernels pk_kernels_neon_dot, pk_kernels_neon;

/* Every core that has dot products has the rest of Armv8.2. */
static bool has_neon_dot(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif
extern const pk_kernels pk_kernels_portable;

static bool always(void) {
    return true;
}

/* A level's table, or NULL if the option PATCHKERN_ISAS left it out of this build. */
#define KERNELS(level) (PK_BUILT_##level ? &pk_kernels_##level : NULL)

/* Each test covers every extension that cmake/kernels.cmake compiles the level with. */
static const struct {
    const pk_kernels *kernels;
    bool (*runs)(void);
} levels[] = {
#if defined(__x86_64__)
    {KERNELS(avx512_vnni), has_avx512_vnni},
    {KERNELS(avx512), has_avx512},
    {KERNELS(avx2_vnni), has_avx2_vnni},
    {KERNELS(avx2), has_avx2},
#elif defined(__aarch64__)
    {KERNELS(neon_dot), has_neon_dot},
    {KERNELS(neon), always},
#endif
    {KERNELS(portable), always},
};

const pk_kernels *pk_available_kernels(int index) {
    for (size_t i = 0; index >= 0 && i < sizeof levels / sizeof *levels; i++)
        if (levels[i].kernels && levels[i].runs() && index-- == 0)
            return levels[i].kernels;
    return NULL;
}
