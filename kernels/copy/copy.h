/* The inner three axes of a strided copy. */
#ifndef PK_KERNELS_COPY_COPY_H
#define PK_KERNELS_COPY_COPY_H

#include <stdint.h>

/* A loop with a step in the target and one in the source. The count is at least 1. */
typedef struct pk_copy_axis {
    int64_t count, to, from;
} pk_copy_axis;

/* Copies elements of `size` bytes over three axes, outermost first, whose steps are in bytes. It
 * may write an element twice, and read between the source's elements, but never outside them. */
typedef void pk_copy_kernel(char *to, const char *from, const pk_copy_axis *axes, int64_t size);

typedef struct pk_copy_kernels {
    pk_copy_kernel *rows;      /* Axis 2 is dense on both sides. */
    pk_copy_kernel *transpose; /* Axis 2 is dense in the target, and axis 1 in the source. */
    pk_copy_kernel *gather;    /* The steps may be anything. */
} pk_copy_kernels;

#endif
