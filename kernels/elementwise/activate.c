#include "kernels/elementwise/activate.h"

#include "kernels/elementwise/elementary_inline.h"

/* Small exponentials are carried times this, so that only a final result can underflow. */
static const float LIFT = 0x1p32F;
enum { LIFT_BITS = 32 };

/* LIFT * e^(x + small), for x from -109 to 0. */
PK_INLINE pk_vec lifted_exp(pk_vec x, pk_vec small) {
    pk_exponential e = pk_exp_parts(x, small);
    pk_vec scale = pk_two_to(e.n + LIFT_BITS);
    return pk_fma(e.rest, scale, scale);
}

/* |x|, held to where the function has reached its limit. */
PK_INLINE pk_vec magnitude_up_to(pk_vec x, float limit) {
    return pk_at_most((pk_vec)pk_magnitude(x), pk_splat(limit));
}

/* factor / (1 + e^-x). Below 0 it is factor * e^x / (1 + e^x), which cannot overflow. */
PK_INLINE pk_vec times_far_sigmoid(pk_vec factor, pk_vec x) {
    factor = pk_at_least(factor, pk_splat(-109));
    pk_vec e = lifted_exp(-magnitude_up_to(x, 109), -pk_zero());
    pk_bits negative = x < pk_zero();
    pk_vec sum = e + LIFT;
    return pk_select(negative, factor * e, factor) / pk_select(negative, sum, sum * (1 / LIFT));
}

/* The same, quicker where e^-x is a normal float. A lane's bits depend on that lane alone. */
PK_INLINE pk_vec times_sigmoid(pk_vec factor, pk_vec x) {
    pk_exponential e = pk_exp_parts(-x, -pk_zero());
    pk_vec scale = pk_two_to(e.n);
    pk_vec near = factor / (pk_fma(e.rest, scale, scale) + 1);
    pk_bits far = (pk_vec)pk_magnitude(x) > 80;
    return __builtin_expect(pk_any(far), 0) ? pk_select(far, times_far_sigmoid(factor, x), near)
                                            : near;
}

/* From e^(-2|x|) - 1, which keeps its accuracy near 0. The result depends little on a small
 * exponential, so log 2 needs no second part. The rounder holds the exponent's bias. */
PK_INLINE pk_vec hyperbolic_tangent(pk_vec x) {
    pk_vec power = magnitude_up_to(x, 10) * -2;
    pk_vec rounded = pk_fma(power, pk_splat(1.442695041F), pk_splat(PK_ROUNDER + 127));
    pk_vec r = pk_fma(rounded - (PK_ROUNDER + 127), pk_splat(-0.693147181F), power);
    pk_vec scale = (pk_vec)((pk_words)rounded << 23);
    pk_vec less_one = pk_fma(pk_exp_rest(r), scale, scale - 1);
    return (pk_vec)(pk_magnitude(less_one / (less_one + 2)) | ((pk_bits)x & INT32_MIN));
}

/* max(x, 0) - a * Q(a), with a = |x|. The normal tail Q(a) is e^(-a^2 / 2) * t * P(t), where
 * t = 1 / (a + 3) and P is a minimax fit. The top 12 bits of a have an exact square. */
PK_INLINE pk_vec gelu(pk_vec x) {
    static const float fit[] = {-441.712646F, 840.261963F, -586.608704F, 157.164078F, -12.4275856F,
                                9.63993168F,  3.0411973F,  1.20191681F,  0.398869365F};
    pk_vec a = magnitude_up_to(x, 14.5F);
    pk_vec top = (pk_vec)((pk_bits)a & ~0xFFF);
    pk_vec bell = lifted_exp(top * top * -0.5F, (top - a) * (top + a) * 0.5F);
    pk_vec t = 1 / (a + 3);
    pk_vec tail = a * bell * (t * pk_polynomial(t, 9, fit));
    return pk_fma(tail, pk_splat(-1 / LIFT), pk_at_least(x, pk_zero()));
}

PK_INLINE pk_vec hard_swish(pk_vec x) {
    x = pk_at_least(x, pk_splat(-3));
    return x * pk_at_most((x + 3) * (1.0F / 6), pk_splat(1));
}

PK_INLINE pk_vec apply(pk_activation_kind kind, const pk_activation *activation, pk_vec x) {
    switch (kind) {
    case PK_ACT_LEAKY_RELU:
        return pk_select(x < pk_zero(), x * pk_splat(activation->slope), x);
    case PK_ACT_SIGMOID:
        return times_sigmoid(pk_splat(1), x);
    case PK_ACT_SILU:
        return times_sigmoid(x, x);
    case PK_ACT_TANH:
        return hyperbolic_tangent(x);
    case PK_ACT_HARD_SWISH:
        return hard_swish(x);
    case PK_ACT_GELU:
        return gelu(x);
    default:
        return pk_between_bounds(x, activation->min, activation->max);
    }
}

PK_INLINE void apply_rows(pk_activation_kind kind, pk_activation activation, float *x,
                          const int64_t *row_at, int64_t step, int64_t rows, int64_t width) {
    int64_t whole = width - width % PK_LANES;
    pk_part tail = pk_first_lanes(width - whole);
    for (int64_t i = 0; i < rows; i++) {
        float *row = x + (row_at ? row_at[i] : i * step);
        for (int64_t j = 0; j < whole; j += PK_LANES)
            pk_store(row + j, apply(kind, &activation, pk_load(row + j)));
        if (whole < width)
            pk_store_part(row + whole, apply(kind, &activation, pk_load_part(row + whole, tail)),
                          tail);
    }
}

/* Narrow rows would waste lanes, and each one's load would wait for the last one's store. */
static bool are_dense(const int64_t *row_at, int64_t rows, int64_t width) {
    int64_t i = 1;
    while (i < rows && row_at[i] == row_at[i - 1] + width)
        i++;
    return i == rows;
}

static void run(const pk_activation *activation, float *x, const int64_t *row_at, int64_t step,
                int64_t rows, int64_t width) {
    assert(activation->kind != PK_ACT_RELU && activation->kind != PK_ACT_RELU6);
    pk_activation given = *activation;
    if (given.kind == PK_ACT_LEAKY_RELU && given.slope == 0) /* 0 * -infinity would be NaN */
        given = (pk_activation){PK_ACT_CLAMP, 0, INFINITY, 0};
    if (row_at ? are_dense(row_at, rows, width) : step == width) {
        x += row_at ? *row_at : 0;
        row_at = NULL;
        width *= rows;
        rows = 1;
    }
    PK_UNROLL
    for (int kind = PK_ACT_CLAMP; kind <= PK_ACT_GELU; kind++)
        if (kind == (int)given.kind)
            apply_rows(kind, given, x, row_at, step, rows, width);
}

const pk_activate_kernels PK_NAME(pk_activate) = {.run = run};
