/* The element type of the broadcast and sliding kernels, which CMake compiles once for each type.
 *
 * Operands are always words of 4 bytes. A word is a float32 or, where PK_WORD is defined, that many
 * integers, whose dot product takes the place of the product. Integer sums are int32 values held in
 * a pk_vec. They wrap, so only a finished sum has to fit. */
#ifndef PK_KERNELS_SHARED_ELEMENT_INLINE_H
#define PK_KERNELS_SHARED_ELEMENT_INLINE_H

#include "kernels/quantized/epilogue_inline.h"

/* PK_TYPED makes an external name unique to the type and the ISA. */
#ifdef PK_WORD
#define PK_TYPED(name) PK_JOIN(name, PK_VARIANT)
#else
#define PK_WORD 1
#define PK_TYPED(name) PK_NAME(name)
#endif
#define PK_INTEGERS (PK_WORD > 1)
/* Whether the weights must keep the sum of two byte products within int16. */
#define PK_SATURATES (PK_WORD == 4 && !PK_DOT)

/* The rows in a tile of the stencil on bytes. */
#define PK_STENCIL_ROWS (PK_REGISTERS >= 32 ? 7 : 4)

/* With bytes it may matter which factor is the weights, since only those are always signed. */
PK_INLINE pk_vec pk_multiply_add(pk_vec x, pk_vec weights, pk_vec sum) {
#if PK_WORD == 4
    return pk_dot_quads(x, weights, sum);
#elif PK_WORD == 2
    return pk_dot_pairs(x, weights, sum);
#else
    return pk_fma(x, weights, sum);
#endif
}

#endif
