/* The small arithmetic helpers that the kernels and the rest of the library share. */
#ifndef PK_COMMON_INTEGER_H
#define PK_COMMON_INTEGER_H

#include <stdint.h>

#define PK_CACHE_LINE 64
#define PK_LINE_FLOATS ((int64_t)(PK_CACHE_LINE / sizeof(float)))
#define PK_MAX_LANES 16 /* The floats in the widest vector. */

static inline int64_t pk_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t pk_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline double pk_larger(double a, double b) {
    return a > b ? a : b;
}

static inline double pk_smaller(double a, double b) {
    return a < b ? a : b;
}

static inline int64_t pk_clamp(int64_t value, int64_t low, int64_t high) {
    return pk_max(low, pk_min(value, high));
}

static inline int64_t pk_abs(int64_t a) {
    return a < 0 ? -a : a;
}

/* Both divisions take a dividend of either sign and a positive divisor, which is most often 1. */
static inline int64_t pk_floor_div(int64_t a, int64_t b) {
    return b <= 1 ? a : a / b - (a % b < 0);
}

static inline int64_t pk_ceil_div(int64_t a, int64_t b) {
    return b <= 1 ? a : a / b + (a % b > 0);
}

static inline int64_t pk_round_up(int64_t a, int64_t unit) {
    return pk_ceil_div(a, unit) * unit;
}

static inline int64_t pk_round_down(int64_t a, int64_t unit) {
    return pk_floor_div(a, unit) * unit;
}

/* The size of the pieces when `total` is cut evenly into the fewest of at most `limit`. */
static inline int64_t pk_even_piece(int64_t total, int64_t limit) {
    return total <= limit ? total : pk_ceil_div(total, pk_ceil_div(total, limit));
}

static inline int64_t pk_gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The first cache line boundary at or after `pointer`. */
static inline char *pk_align(void *pointer) {
    return (char *)pointer + (-(uintptr_t)pointer & (PK_CACHE_LINE - 1));
}

#endif
