/* The exponential, powers and the sine of vectors. */
#ifndef PK_KERNELS_ELEMENTWISE_ELEMENTARY_INLINE_H
#define PK_KERNELS_ELEMENTWISE_ELEMENTARY_INLINE_H

#include <math.h>

#include "kernels/vec/vec.h"

/* Adding it rounds a float below 2^22 to an integer, which the sum's low bits then hold. */
#define PK_ROUNDER 0x1.8p23F

PK_INLINE pk_bits pk_is_nan(pk_vec x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}

/* Coefficients go from the highest power to the constant. */
PK_INLINE pk_vec pk_polynomial(pk_vec x, int count, const float *coefficients) {
    pk_vec sum = pk_splat(coefficients[0]);
    PK_UNROLL
    for (int i = 1; i < count; i++)
        sum = pk_fma(sum, x, pk_splat(coefficients[i]));
    return sum;
}

/* 2^n for n from -126 to 127, and 0 for -127. */
PK_INLINE pk_vec pk_two_to(pk_bits n) {
    return (pk_vec)((pk_words)(n + 127) << 23);
}

/* e^x = 2^n * (1 + rest), with |rest| below 0.42. NaN stays in `rest`. */
typedef struct pk_exponential {
    pk_bits n;
    pk_vec rest;
} pk_exponential;

/* e^r - 1, for |r| up to half of log 2. */
PK_INLINE pk_vec pk_exp_rest(pk_vec r) {
    /* A minimax fit of (e^r - 1 - r) / r^2. */
    static const float series[] = {0.00138821453F, 0.00836854335F, 0.0416672677F, 0.166665286F,
                                   0.49999997F};
    return pk_fma(r * r, pk_polynomial(r, 5, series), r);
}

/* For x + small, where |x| is below 300 and |small| below 1. */
PK_INLINE pk_exponential pk_exp_parts(pk_vec x, pk_vec small) {
    pk_vec rounded = pk_fma(x + small, pk_splat(1.442695041F), pk_splat(PK_ROUNDER));
    pk_vec n = rounded - PK_ROUNDER;
    pk_vec r = pk_fma(n, pk_splat(-0.693359375F), x) + pk_fma(n, pk_splat(2.12194440e-4F), small);
    return (pk_exponential){(pk_bits)((pk_words)rounded - (pk_words)pk_splat(PK_ROUNDER)),
                            pk_exp_rest(r)};
}

/* x * 2^n for |n| up to 252, which underflows gradually. */
PK_INLINE pk_vec pk_scale_by(pk_vec x, pk_bits n) {
    return x * pk_two_to(n >> 1) * pk_two_to(n - (n >> 1));
}

/* x^power, for x that is 0 or more and a positive power. Its relative error is about
 * 2^-23 * (1 + |log of the result|). */
PK_INLINE pk_vec pk_pow(pk_vec x, float power) {
    static const float atanh_series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    const int32_t root_half = 0x3F3504F3;
    pk_bits tiny = x < 0x1p-126F;
    pk_bits moved = (pk_bits)pk_select(tiny, x * 0x1p24F, x) - root_half;
    pk_vec exponent = __builtin_convertvector((moved >> 23) - (tiny & 24), pk_vec);
    pk_vec mantissa = (pk_vec)((moved & 0x7FFFFF) + root_half);
    pk_vec s = (mantissa - 1) / (mantissa + 1);
    pk_vec log =
        pk_fma(exponent, pk_splat(0.693147181F), s * pk_polynomial(s * s, 5, atanh_series));
    pk_vec y = pk_between_bounds(log * power, -110, 110);
    pk_exponential e = pk_exp_parts(y, -pk_zero());
    return pk_select((x > 0) & (x < INFINITY), pk_scale_by(e.rest + 1, e.n), x);
}

/* sin x = (-1)^n sin(x - n pi). Pi is split into parts so short that their products with n are
 * exact, up to a limit past which the C library takes over. */
PK_INLINE pk_vec pk_sine(pk_vec x) {
    static const float pi[] = {0x1.92p1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
    static const float series[] = {1.0F / 6227020800.0F, -1.0F / 39916800, 1.0F / 362880,
                                   -1.0F / 5040,         1.0F / 120,       -1.0F / 6};
    pk_vec rounded = pk_fma(x, pk_splat(0.318309886F), pk_splat(PK_ROUNDER));
    pk_vec n = rounded - PK_ROUNDER;
    pk_vec r = x;
    PK_UNROLL
    for (int i = 0; i < 4; i++)
        r = pk_fma(n, pk_splat(-pi[i]), r);
    pk_vec square = r * r;
    pk_vec sine = r * pk_fma(square, pk_polynomial(square, 6, series), pk_splat(1));
    sine = (pk_vec)((pk_words)sine ^ (pk_words)rounded << 31);
    pk_bits far = (pk_vec)pk_magnitude(x) > 32768;
    if (__builtin_expect(pk_any(far), 0))
        for (int lane = 0; lane < PK_LANES; lane++)
            sine[lane] = far[lane] ? sinf(x[lane]) : sine[lane];
    return sine;
}

#endif
