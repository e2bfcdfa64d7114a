#include "kernels/elementwise/combine.h"

#include "kernels/elementwise/elementary_inline.h"

typedef struct {
    pk_combine_op op;
    bool a_is_scalar, b_is_scalar;
} variant;

/* 2^(y log2 x), worked out in float64 so that it rounds as powf does but for near ties. The C
 * library takes the lanes with a negative x, or an operand or a result outside the normal range. */
__attribute__((noinline)) static void power_of(pk_vec *base, const pk_vec *exponent) {
    typedef double wide __attribute__((vector_size(2 * sizeof(pk_vec))));
    const double log_2 = 0.6931471805599453;
    const int32_t root_half = 0x3F3504F3;
    pk_vec x = *base;
    pk_bits moved = (pk_bits)((pk_words)x - root_half);
    wide mantissa = __builtin_convertvector((pk_vec)((moved & 0x7FFFFF) + root_half), wide);
    wide s = (mantissa - 1) / (mantissa + 1);
    wide square = s * s;
    wide series = square * (1.0 / 13) + 1.0 / 11; /* of atanh(s) / s */
    PK_UNROLL
    for (int k = 9; k > 0; k -= 2)
        series = series * square + 1.0 / k;
    wide log = (__builtin_convertvector(moved >> 23, wide) + s * series * (2 / log_2)) *
               __builtin_convertvector(*exponent, wide);
    pk_vec rounded = __builtin_convertvector(log, pk_vec) + PK_ROUNDER;
    pk_vec n = rounded - PK_ROUNDER;
    wide r = (log - __builtin_convertvector(n, wide)) * log_2;
    double coefficient = 1.0 / 362880;
    series = r * coefficient; /* of e^r - 1 */
    PK_UNROLL
    for (int k = 9; k > 1; k--)
        series = (series + (coefficient *= k)) * r;
    pk_vec scale = (pk_vec)(((pk_words)rounded + 127) << 23);
    pk_bits is_zero = ((pk_bits)x == 0) & (*exponent > 0);
    pk_bits is_rare =
        ~(is_zero | ((x >= 0x1p-126F) & (x < INFINITY) & ((pk_vec)pk_magnitude(n) < 126)));
    *base = pk_select(is_zero, x, __builtin_convertvector(series + 1, pk_vec) * scale);
    if (__builtin_expect(pk_any(is_rare), 0))
        for (int lane = 0; lane < PK_LANES; lane++)
            if (is_rare[lane]) /* powf would give NaN for a signalling NaN to the power of 0 */
                (*base)[lane] = (float)pow((double)x[lane], (double)(*exponent)[lane]);
}

/* A power of 0.5 is a square root, but for -0 and -infinity. */
PK_INLINE pk_vec power(pk_vec x, pk_vec y) {
    if (pk_any(y != 0.5F)) {
        power_of(&x, &y);
        return x;
    }
    x = pk_select((x == 0) | (x == -INFINITY), (pk_vec)pk_magnitude(x), x);
    for (int lane = 0; lane < PK_LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

PK_INLINE pk_vec apply(pk_combine_op op, pk_vec x, pk_vec y) {
    switch (op) {
    case PK_COMBINE_SINE:
        return pk_sine(x);
    case PK_COMBINE_ADD:
        return x + y;
    case PK_COMBINE_SUBTRACT:
        return x - y;
    case PK_COMBINE_MULTIPLY:
        return x * y;
    case PK_COMBINE_DIVIDE:
        return x / y;
    case PK_COMBINE_POWER:
        return power(x, y);
    default:
        return x;
    }
}

PK_INLINE void combine_vector(variant kind, const pk_combine_job *row, int64_t at, bool partial,
                              pk_part part) {
    const float *a = row->a.data;
    const float *b = row->b.data;
    pk_vec x = kind.a_is_scalar ? pk_splat(*a) : pk_load_if(partial, a + at, part);
    pk_vec y = pk_is_unary(kind.op) ? x
               : kind.b_is_scalar   ? pk_splat(*b)
                                    : pk_load_if(partial, b + at, part);
    x = pk_between_bounds(apply(kind.op, x, y), row->min, row->max);
    pk_store_if(partial, row->to + at, x, part);
}

PK_INLINE void combine_rows(variant kind, pk_combine_job job) {
    int64_t whole = job.width - job.width % PK_LANES;
    pk_part tail = pk_first_lanes(job.width - whole);
    for (int64_t r = 0; r < job.rows; r++) {
        for (int64_t at = 0; at < whole; at += PK_LANES)
            combine_vector(kind, &job, at, false, tail);
        if (whole < job.width)
            combine_vector(kind, &job, whole, true, tail);
        job.to += job.to_step;
        job.a.data += job.a.step;
        if (!pk_is_unary(kind.op))
            job.b.data += job.b.step;
    }
}

static bool continues(pk_combine_operand operand, int64_t width) {
    return operand.step == (operand.is_scalar ? 0 : width);
}

static void run(const pk_combine_job *given) {
    pk_combine_job job = *given;
    if (job.to_step == job.width && continues(job.a, job.width) &&
        (pk_is_unary(job.op) || continues(job.b, job.width))) {
        job.width *= job.rows;
        job.rows = 1;
    }
    /* The rare cases share one loop, which tests for them. */
    if (job.a.is_scalar || job.op == PK_COMBINE_POWER) {
        combine_rows((variant){job.op, job.a.is_scalar, job.b.is_scalar}, job);
        return;
    }
    PK_UNROLL
    for (int op = PK_COMBINE_FIRST; op <= PK_COMBINE_DIVIDE; op++)
        if (op == (int)job.op && !pk_is_unary(op) && job.b.is_scalar)
            combine_rows((variant){op, false, true}, job);
        else if (op == (int)job.op)
            combine_rows((variant){op, false, false}, job);
}

const pk_combine_kernels PK_NAME(pk_combine) = {.run = run};
