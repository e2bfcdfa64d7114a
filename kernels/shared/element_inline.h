/* The element type of the tile and sliding kernels, which CMake compiles once for each.
 *
 * Operands are always words of 4 bytes. A word is a float32 or, where PK_WORD is defined, that many
 * integers, whose dot product takes the place of the product. Each type gives:
 *   PK_INTEGERS                      whether sums are int32, held in a pk_vec
 *   PK_WIDENED                       whether a word is two int16
 *   PK_TYPED(name)                   an external name, made unique to the type and the ISA
 *   pk_multiply_add(x, weights, sum), pk_add_sums(a, b)
 *   PK_ORDERED_FACTORS               whether it matters which factor is the weights */
#ifndef PK_KERNELS_SHARED_ELEMENT_INLINE_H
#define PK_KERNELS_SHARED_ELEMENT_INLINE_H

#include "kernels/vec/vec.h"

#include "kernels/shared/epilogue.h"

#ifdef PK_WORD
#include "kernels/quantized/element_inline.h"
#else

#define PK_INTEGERS 0
#define PK_WIDENED 0
#define PK_ORDERED_FACTORS 0
#define PK_TYPED(name) PK_NAME(name)

PK_INLINE pk_vec pk_multiply_add(pk_vec x, pk_vec weights, pk_vec sum) {
    return pk_fma(x, weights, sum);
}

PK_INLINE pk_vec pk_add_sums(pk_vec a, pk_vec b) {
    return a + b;
}

#endif
#endif
