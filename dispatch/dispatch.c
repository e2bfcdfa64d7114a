#include "dispatch/dispatch.h"

#if defined(__x86_64__)
extern const pk_kernels pk_kernels_avx512, pk_kernels_avx2;

/* The compiler's runtime reads CPUID, and checks with XGETBV that the OS saves the registers. */
static bool has_avx2(void) {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#elif defined(__aarch64__)
extern const pk_kernels pk_kernels_neon;
#endif
extern const pk_kernels pk_kernels_portable;

static bool always(void) {
    return true;
}

/* Each test covers every extension that cmake/kernels.cmake compiles the level with. */
static const struct {
    const pk_kernels *kernels;
    bool (*runs)(void);
} levels[] = {
#if defined(__x86_64__)
    {&pk_kernels_avx512, has_avx512},
    {&pk_kernels_avx2, has_avx2},
#elif defined(__aarch64__)
    {&pk_kernels_neon, always},
#endif
    {&pk_kernels_portable, always},
};

const pk_kernels *pk_available_kernels(int index) {
    for (size_t i = 0; index >= 0 && i < sizeof levels / sizeof *levels; i++)
        if (levels[i].runs() && index-- == 0)
            return levels[i].kernels;
    return NULL;
}
