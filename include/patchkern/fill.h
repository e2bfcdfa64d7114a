/* Fills: data from a short description. Element p, counted in row-major order of the dims, depends
 * only on the fill, the type and p: not on the strides, the platform or any earlier call. */
#ifndef PATCHKERN_FILL_H
#define PATCHKERN_FILL_H

#include "shape.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pk_fill_kind {
    PK_FILL_EXTERNAL = 0, /* the caller supplies the data, so making it is refused */
    PK_FILL_ZERO = 1,
    PK_FILL_PATTERN = 2,      /* p % modulus + shift */
    PK_FILL_CONSTANT = 3,     /* value */
    PK_FILL_VALUES = 4,       /* values[p] */
    PK_FILL_FLOAT_VALUES = 5, /* float_values[p] */
    PK_FILL_RANDOM = 6        /* uniform in low..high, from the seed */
} pk_fill_kind;

typedef struct pk_fill {
    pk_fill_kind kind;
    int64_t modulus, shift;
    double value;
    const int64_t *values;
    const double *float_values;
    int64_t count; /* of either list: one per element */
    uint64_t seed;
    /* Both ends are included. Two zeros mean -1..1, or for an integer type -128..127 (0..255 for
     * uint8). */
    double low, high;
} pk_fill;

/* Writes the layout's elements. A float type takes the nearest value; an integer type refuses one
 * that it cannot hold. */
PK_API pk_status pk_fill_buffer(const pk_fill *fill, const pk_layout *layout, void *data);

/* The same for `count` dense floats from PK_FILL_RANDOM. */
PK_API pk_status pk_fill_random(float *data, int64_t count, uint64_t seed, double low, double high);

#ifdef __cplusplus
}
#endif
#endif
