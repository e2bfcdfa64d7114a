/* A multiply-add with one rounding, on any CPU and with any C library. */
#ifndef PK_COMMON_FUSED_H
#define PK_COMMON_FUSED_H

#include <stdint.h>
#include <string.h>

/* The product is exact in a double. An inexact sum is moved to its odd neighbour, so that it never
 * looks like a tie when it is rounded to a float. */
static inline float pk_fused_in_doubles(float a, float b, float c) {
    double product = (double)a * b;
    double sum = product + c;
    double part = sum - product;
    double error = (product - (sum - part)) + (c - part); /* NaN if the sum is not finite */
    int64_t bits = 0;
    memcpy(&bits, &sum, sizeof bits);
    if ((error < 0 || error > 0) && bits % 2 == 0)
        bits += (error > 0) == (sum > 0) ? 1 : -1;
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}

/* Use this in place of fmaf, which in MinGW-w64 rounds more than once. */
static inline float pk_fused(float a, float b, float c) {
#ifdef __MINGW32__
    return pk_fused_in_doubles(a, b, c);
#else
    return __builtin_fmaf(a, b, c);
#endif
}

#endif
