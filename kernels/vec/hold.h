/* Steering the compiler's use of registers. */
#ifndef PK_VEC_HOLD_H
#define PK_VEC_HOLD_H

#include "kernels/vec/vec.h"

/* Keeps a loaded vector in a register. On x86, GCC would load it again for each use. */
PK_INLINE pk_vec pk_hold(pk_vec x) {
#ifdef __x86_64__
    __asm__("" : "+v"(x));
#endif
    return x;
}

/* Hides how an index came about. Otherwise a loop gets a counter for each use, and spills them. */
PK_INLINE int64_t pk_hold_index(int64_t index) {
    __asm__("" : "+r"(index));
    return index;
}

#endif
