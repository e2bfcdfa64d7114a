#include "dispatch/dispatch.h"

#include <pthread.h>

#include "src/system/os.h"

extern const pk_kernels pk_kernels_avx512_vnni, pk_kernels_avx512, pk_kernels_avx2_vnni,
    pk_kernels_avx2, pk_kernels_neon_dot, pk_kernels_neon, pk_kernels_portable;

enum { MOST_LEVELS = 8 };
static const pk_kernels *available[MOST_LEVELS]; /* fastest first */
static int count;

static void offer(const pk_kernels *kernels, bool runs) {
    if (kernels && runs)
        available[count++] = kernels;
}

/* A level's table, or NULL if the option PATCHKERN_ISAS left it out of this build. */
#define KERNELS(level) (PK_BUILT_##level ? &pk_kernels_##level : NULL)

#if defined(__x86_64__)
#include <cpuid.h>

typedef struct {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

/* Zeros for a leaf that this CPU lacks. */
static cpuid_leaf read_leaf(unsigned leaf, unsigned subleaf) {
    cpuid_leaf r = {0};
    (void)__get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
    return r;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* The CPU must have an extension, and the system must save its registers. Not every compiler's
 * runtime has __builtin_cpu_supports, or knows AVX-VNNI. */
static void offer_x86(void) {
    enum { AVX_VNNI = 1 << 4 };
    if (!has_all(read_leaf(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA))
        return;
    unsigned xcr0 = 0;
    __asm__ volatile("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
    unsigned state = pk_saved_state(xcr0);
    cpuid_leaf leaf = read_leaf(7, 0);
    if (!has_all(state, PK_AVX_STATE) || !has_all(leaf.ebx, bit_AVX2 | bit_BMI))
        return;
    bool avx512 = has_all(state, PK_AVX512_STATE) &&
                  has_all(leaf.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    offer(KERNELS(avx512_vnni), PK_EMULATE_AVX512 || (avx512 && has_all(leaf.ecx, bit_AVX512VNNI)));
    offer(KERNELS(avx512), PK_EMULATE_AVX512 || avx512);
    offer(KERNELS(avx2_vnni), leaf.eax >= 1 && has_all(read_leaf(7, 1).eax, AVX_VNNI));
    offer(KERNELS(avx2), true);
}
#endif

/* Each test covers every extension that cmake/kernels.cmake compiles the level with. */
static void find_levels(void) {
#if defined(__x86_64__)
    offer_x86();
#elif defined(__aarch64__)
    /* Every core that has dot products has the rest of Armv8.2. */
    offer(KERNELS(neon_dot), pk_has_dot_products());
    offer(KERNELS(neon), true);
#endif
    offer(KERNELS(portable), true);
}

const pk_kernels *pk_available_kernels(int index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_levels);
    return index >= 0 && index < count ? available[index] : NULL;
}
