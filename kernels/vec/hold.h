/* Steering the compiler's use of registers. */
#ifndef PK_VEC_HOLD_H
#define PK_VEC_HOLD_H

#include "kernels/vec/vec.h"

/* Keeps a loaded vector in a register. On x86, GCC would load it again for each use. */
PK_INLINE pk_vec pk_hold(pk_vec x) {
#if defined(__x86_64__) && (PK_LANES < 16 || defined(__AVX512F__))
    __asm__("" : "+v"(x));
#endif
    return x;
}

/* Hides how an index came about. Otherwise a loop gets a counter for each use, and spills them. */
PK_INLINE int64_t pk_hold_index(int64_t index) {
    __asm__("" : "+r"(index));
    return index;
}

/* As pk_splat(*from), for a loop that is bound by its vector loads. With AVX2 it loads through a
 * general register, which a Zen has a third port for. */
PK_INLINE pk_vec pk_splat_aside(const float *from) {
    if (PK_LANES != 8)
        return pk_splat(*from);
    int32_t bits = 0;
    memcpy(&bits, from, sizeof bits);
    __asm__("" : "+r"(bits));
    return (pk_vec)pk_splat_bits(bits);
}

/* Hides how a pointer came about. Otherwise the compiler keeps one for each row of a tile, which is
 * more than there are registers. */
PK_INLINE char *pk_opaque(const void *pointer) {
    __asm__("" : "+r"(pointer));
    return (char *)pointer;
}

/* Returns the original *pointer + i * step, when called for i = 0, 1, 2 and so on. Addressing modes
 * make two steps of every three, and the third moves the pointer. */
PK_INLINE const float *pk_walk(const float **pointer, int64_t step, int i) {
    if (i % 3 == 0)
        *pointer = (const float *)pk_opaque(*pointer + (i ? 3 * step : 0));
    return *pointer + i % 3 * step;
}

#endif
