/* Stands in for the AVX-512 intrinsics that kernels/vec names, so that the 16-lane kernels can be
 * tested on a CPU with AVX2. PATCHKERN_EMULATE_AVX512 includes this before each kernel source. Most
 * of the work is SIMDe's; the functions here are those that SIMDe 0.7 lacks. */
#ifndef PK_TEST_KERNELS_EMULATED_AVX512_H
#define PK_TEST_KERNELS_EMULATED_AVX512_H

#include <immintrin.h>
#include <math.h>
#include <simde/x86/avx512.h>
#include <string.h>

typedef uint8_t bytes_16 __attribute__((vector_size(16)));
typedef uint8_t bytes_32 __attribute__((vector_size(32)));
typedef uint8_t bytes_64 __attribute__((vector_size(64)));
typedef uint16_t shorts_32 __attribute__((vector_size(64)));
typedef uint32_t words_16 __attribute__((vector_size(64)));

/* Like a masked move, this touches no element whose bit is clear. */
static inline void move_masked(void *to, const void *from, uint64_t mask, size_t size, size_t all) {
    for (size_t at = 0; at < all; at += size, mask >>= 1)
        if (mask & 1)
            memcpy((char *)to + at, (const char *)from + at, size);
}

static inline __m512i shift_words(__m512i high, __m512i low, int by) {
    __m512i both[] = {low, high};
    memcpy(&low, (const uint32_t *)both + by, sizeof low);
    return low;
}

static inline __m512i round_floats(__m512 x) {
    words_16 y = {0};
    for (int i = 0; i < 16; i++)
        y[i] = (uint32_t)_mm_cvtss_si32(_mm_set_ss(x[i]));
    return (__m512i)y;
}

static inline __m512 add_pairs(__m512 x, __m512 w, __m512 sum) {
    return (__m512)((words_16)sum + (words_16)simde_mm512_madd_epi16((__m512i)x, (__m512i)w));
}

static inline __m512 add_quads(__m512 x, __m512 w, __m512 sum) {
    words_16 y = (words_16)sum;
    for (int i = 0; i < 64; i += 2) {
        int two = ((bytes_64)x)[i] * (int8_t)((bytes_64)w)[i] +
                  ((bytes_64)x)[i + 1] * (int8_t)((bytes_64)w)[i + 1];
#ifndef PK_DOT
        two = two > INT16_MAX ? INT16_MAX : two < INT16_MIN ? INT16_MIN : two;
#endif
        y[i / 4] += (uint32_t)two;
    }
    return (__m512)y;
}

static inline uint32_t test_shorts(__m512i a, __m512i b) {
    uint32_t mask = 0;
    for (int i = 0; i < 32; i++)
        mask |= (uint32_t)(((shorts_32)(a & b))[i] != 0) << i;
    return mask;
}

static inline __m512i blend_shorts(uint32_t mask, __m512i no, __m512i yes) {
    move_masked(&no, &yes, mask, sizeof(uint16_t), sizeof no);
    return no;
}

#define LOAD_MASKED(type, size, mask, from)                                                        \
    ({                                                                                             \
        type loaded = {0};                                                                         \
        move_masked(&loaded, from, mask, size, sizeof loaded);                                     \
        loaded;                                                                                    \
    })
#define STORE_MASKED(type, size, to, mask, x) move_masked(to, (type[]){x}, mask, size, sizeof(type))

/* Some compilers define these as macros. */
#undef _mm512_alignr_epi32
#undef _mm512_cmp_ps_mask
#undef _mm512_mask_blend_epi16
#undef _mm512_extractf32x4_ps
#undef _mm512_extracti32x4_epi32
#undef _mm512_extracti64x4_epi64

#define pk_dot_pairs add_pairs
#define pk_dot_quads add_quads
#define _mm512_maskz_loadu_ps(...) LOAD_MASKED(__m512, 4, __VA_ARGS__)
#define _mm512_maskz_loadu_epi8(...) LOAD_MASKED(__m512i, 1, __VA_ARGS__)
#define _mm_maskz_loadu_epi8(...) LOAD_MASKED(__m128i, 1, __VA_ARGS__)
#define _mm512_mask_storeu_ps(...) STORE_MASKED(__m512, 4, __VA_ARGS__)
#define _mm512_mask_storeu_epi8(...) STORE_MASKED(__m512i, 1, __VA_ARGS__)
#define _mm256_mask_storeu_epi8(...) STORE_MASKED(__m256i, 1, __VA_ARGS__)
#define _mm_mask_storeu_epi8(...) STORE_MASKED(__m128i, 1, __VA_ARGS__)
#define _mm512_cvtepi32_epi8(x) ((__m128i) __builtin_convertvector((words_16)(x), bytes_16))
#define _mm512_cvtepu8_epi16(x) ((__m512i) __builtin_convertvector((bytes_32)(x), shorts_32))
#define _mm512_cvtepu8_epi32(x) ((__m512i) __builtin_convertvector((bytes_16)(x), words_16))
#define _mm512_alignr_epi32 shift_words
#define _mm512_cvtps_epi32 round_floats
#define _mm512_adds_epi16 simde_mm512_adds_epi16
#define _mm512_broadcast_i32x4 simde_mm512_broadcast_i32x4
#define _mm512_castps128_ps512 simde_mm512_castps128_ps512
#define _mm512_castsi512_si128 simde_mm512_castsi512_si128
#define _mm512_castsi512_si256 simde_mm512_castsi512_si256
#define _mm512_cmp_ps_mask simde_mm512_cmp_ps_mask
#define _mm512_extractf32x4_ps simde_mm512_extractf32x4_ps
#define _mm512_extracti32x4_epi32 simde_mm512_extracti32x4_epi32
#define _mm512_extracti64x4_epi64 simde_mm512_extracti64x4_epi64
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_mask_blend_epi16 blend_shorts
#define _mm512_test_epi16_mask test_shorts
#define _mm512_permutex2var_epi16 simde_mm512_permutex2var_epi16
#define _mm512_mask_broadcast_f32x4 simde_mm512_mask_broadcast_f32x4
#define _mm512_mask_max_ps simde_mm512_mask_max_ps
#define _mm512_mask_shuffle_epi8 simde_mm512_mask_shuffle_epi8
#define _mm512_max_epu8 simde_mm512_max_epu8
#define _mm512_min_epu8 simde_mm512_min_epu8
#define _mm512_movepi32_mask simde_mm512_movepi32_mask
#define _mm512_packs_epi32 simde_mm512_packs_epi32
#define _mm512_packus_epi16 simde_mm512_packus_epi16
#define _mm512_permutex2var_ps simde_mm512_permutex2var_ps
#define _mm512_permutexvar_ps simde_mm512_permutexvar_ps

#endif
