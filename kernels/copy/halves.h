/* Converting dense arrays between IEEE float16 and float32. */
#ifndef PK_KERNELS_COPY_HALVES_H
#define PK_KERNELS_COPY_HALVES_H

#include <stdint.h>

/* The float16 side may lie at any address. */
typedef struct pk_halves_kernels {
    void (*widen)(float *to, const void *from, int64_t count);
    /* Rounds to the nearest, with ties to even. */
    void (*narrow)(void *to, const float *from, int64_t count);
} pk_halves_kernels;

#endif
