/* Bilinear interpolation of one row of pixels. */
#ifndef PK_KERNELS_ELEMENTWISE_BLEND_H
#define PK_KERNELS_ELEMENTWISE_BLEND_H

#include <stdint.h>

/* A point between two elements, whose offsets count floats. */
typedef struct pk_between {
    int64_t before, after;
    float share; /* The weight of the element after. */
} pk_between;

/* A pixel's channels are adjacent, in the image and in the result. */
typedef struct pk_blend_job {
    const float *image;
    pk_between row;
    const pk_between *columns; /* There is one for each pixel. */
    float *to;
    int64_t to_step, pixels, channels;
} pk_blend_job;

typedef struct pk_blend_kernels {
    void (*run)(const pk_blend_job *job);
} pk_blend_kernels;

#endif
