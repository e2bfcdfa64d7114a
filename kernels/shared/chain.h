/* Long sums. A chain is a run of additions into one float32, each of which rounds. The errors of
 * unequal terms mostly cancel, but those of equal terms all lean one way: a chain of n can then
 * lose 0.375 * n / 2^24 of its sum. So kernels cut a long sum into chains, and add the chains in
 * float64. */
#ifndef PK_KERNELS_SHARED_CHAIN_H
#define PK_KERNELS_SHARED_CHAIN_H

/* The most terms in a chain. Long chains are for weights of both signs and many sizes, as learned
 * ones are. Short chains are for weights that repeat, as a box filter's do, and keep the error of
 * equal terms below 1e-6. Medium chains are for all other weights. */
enum { PK_LONG_CHAIN = 2048, PK_MEDIUM_CHAIN = 512, PK_SHORT_CHAIN = 32 };

#ifdef PK_VEC_H
/* A float64 for each lane. */
typedef struct pk_total {
    double lanes[PK_LANES];
} pk_total;

PK_INLINE void pk_add_to_total(pk_total *total, pk_vec sum) {
    typedef double half __attribute__((vector_size(sizeof(pk_vec)), aligned(8), may_alias));
    typedef float narrow __attribute__((vector_size(sizeof(pk_vec) / 2)));
    union {
        pk_vec whole;
        narrow halves[2];
    } parts = {sum};
    ((half *)total->lanes)[0] += __builtin_convertvector(parts.halves[0], half);
    ((half *)total->lanes)[1] += __builtin_convertvector(parts.halves[1], half);
}

PK_INLINE pk_vec pk_round_total(const pk_total *total) {
    typedef double whole __attribute__((vector_size(2 * sizeof(pk_vec)), aligned(8), may_alias));
    return __builtin_convertvector(*(const whole *)total->lanes, pk_vec);
}
#endif

#endif
