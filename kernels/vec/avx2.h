/* AVX2 with FMA. */
#include <simde/x86/avx2.h>
#include <simde/x86/fma.h>

#define PK_LANES 8
#define PK_REGISTERS 16
#define PK_FREE_PARTS 0

typedef simde__m256 pk_vec;
typedef int32_t pk_bits __attribute__((vector_size(32)));
typedef struct {
    pk_bits mask;
    int count;
} pk_part;

PK_INLINE pk_vec pk_load(const float *from) {
    return simde_mm256_loadu_ps(from);
}

PK_INLINE void pk_store(float *to, pk_vec x) {
    simde_mm256_storeu_ps(to, x);
}

PK_INLINE pk_vec pk_splat(float value) {
    return simde_mm256_set1_ps(value);
}

PK_INLINE pk_part pk_lanes_between(int64_t first, int64_t end) {
    pk_bits lane = {0, 1, 2, 3, 4, 5, 6, 7};
    return (pk_part){(lane >= (int32_t)first) & (lane < (int32_t)end), (int)end};
}

PK_INLINE pk_vec pk_load_part(const float *from, pk_part part) {
    return simde_mm256_maskload_ps(from, (simde__m256i)part.mask);
}

PK_INLINE void pk_store_part(float *to, pk_vec x, pk_part part) {
    if (part.count == PK_LANES) {
        pk_store(to, x);
        return;
    }
    /* In pieces, because AMD's cores run a masked store as microcode. */
    simde__m128 rest = simde_mm256_castps256_ps128(x);
    if (part.count & 4) {
        simde_mm_storeu_ps(to, rest);
        rest = simde_mm256_extractf128_ps(x, 1);
        to += 4;
    }
    if (part.count & 2) {
        memcpy(to, &rest, 2 * sizeof *to);
        rest = simde_mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (part.count & 1)
        *to = rest[0];
}

PK_INLINE pk_vec pk_fma(pk_vec a, pk_vec b, pk_vec c) {
    return simde_mm256_fmadd_ps(a, b, c);
}

PK_INLINE pk_vec pk_at_least(pk_vec x, pk_vec low) {
    return simde_mm256_max_ps(low, x);
}

PK_INLINE pk_vec pk_at_most(pk_vec x, pk_vec high) {
    return simde_mm256_min_ps(high, x);
}

PK_INLINE pk_bits pk_max_bits(pk_bits a, pk_bits b) {
    return (pk_bits)simde_mm256_max_epi32((simde__m256i)a, (simde__m256i)b);
}

PK_INLINE bool pk_any(pk_bits mask) {
    return simde_mm256_movemask_ps((pk_vec)mask) != 0;
}

PK_INLINE uint64_t pk_nonzero_bits(const pk_vec *given) {
    pk_bits x[] = {given[0] != 0, given[1] != 0, given[2] != 0, given[3] != 0};
    simde__m256i low = simde_mm256_packs_epi32((simde__m256i)x[0], (simde__m256i)x[1]);
    simde__m256i high = simde_mm256_packs_epi32((simde__m256i)x[2], (simde__m256i)x[3]);
    pk_vec bytes = (pk_vec)simde_mm256_packs_epi16(low, high);
    simde__m256i order = simde_mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return (uint32_t)simde_mm256_movemask_epi8(
        (simde__m256i)simde_mm256_permutevar8x32_ps(bytes, order));
}

PK_INLINE pk_vec pk_permute(pk_vec x, pk_bits index) {
    return simde_mm256_permutevar8x32_ps(x, (simde__m256i)index);
}
