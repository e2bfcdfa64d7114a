#include "kernels/copy/halves.h"

#include "kernels/vec/reduce.h"

/* The bits of a float16's infinity and of its least normal number; the fraction bits that it lacks;
 * and what the two exponents' biases differ by, in a float32's bits. */
enum { INFINITE = 0x7C00, LEAST_NORMAL = 0x400, LOST_BITS = 13, REBIAS = 112 << 23 };

PK_INLINE pk_bits pick(pk_bits mask, pk_bits yes, pk_bits no) {
    return (pk_bits)pk_select(mask, (pk_vec)yes, (pk_vec)no);
}

PK_INLINE pk_vec widened(pk_bits half) {
    pk_bits size = half & 0x7FFF;
    pk_bits normal = (size << LOST_BITS) + REBIAS + ((size >= INFINITE) & REBIAS);
    pk_bits tiny = (pk_bits)(__builtin_convertvector(size, pk_vec) * 0x1p-24F);
    return (pk_vec)((pk_words)pick(size < LEAST_NORMAL, tiny, normal) | (pk_words)(half >> 15)
                                                                            << 31);
}

/* Adding a half rounds a tiny number to a multiple of 2^-24, which the sum's low bits then hold. */
PK_INLINE pk_bits narrowed(pk_vec x) {
    pk_bits size = pk_magnitude(x);
    pk_bits normal = (size - REBIAS + 0xFFF + (size >> LOST_BITS & 1)) >> LOST_BITS;
    pk_bits tiny = (pk_bits)((pk_vec)size + 0.5F) - (pk_bits)pk_splat(0.5F);
    pk_bits half = pick(size < REBIAS + (LEAST_NORMAL << LOST_BITS), tiny, normal);
    half = pick(half > INFINITE, pk_splat_bits(INFINITE), half);
    return half | ((size > 0x7F800000) & 0x200) | ((pk_bits)x >> 16 & 0x8000);
}

PK_INLINE void store_shorts(char *to, pk_bits x, int64_t count) {
    typedef uint16_t shorts __attribute__((vector_size(2 * PK_LANES)));
    shorts packed = __builtin_convertvector(x, shorts);
    memcpy(to, &packed, 2 * (size_t)count);
}

static void widen(float *to, const void *from, int64_t count) {
    int64_t at = 0;
    for (; at + PK_LANES <= count; at += PK_LANES)
        pk_store(to + at, widened(pk_load_shorts((const char *)from + 2 * at, PK_LANES)));
    if (at < count)
        pk_store_part(to + at, widened(pk_load_shorts((const char *)from + 2 * at, count - at)),
                      pk_first_lanes(count - at));
}

static void narrow(void *to, const float *from, int64_t count) {
    int64_t at = 0;
    for (; at + PK_LANES <= count; at += PK_LANES)
        store_shorts((char *)to + 2 * at, narrowed(pk_load(from + at)), PK_LANES);
    if (at < count)
        store_shorts((char *)to + 2 * at,
                     narrowed(pk_load_part(from + at, pk_first_lanes(count - at))), count - at);
}

const pk_halves_kernels PK_NAME(pk_halves) = {.widen = widen, .narrow = narrow};
