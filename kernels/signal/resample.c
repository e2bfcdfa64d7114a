#include "kernels/signal/resample.h"

#include "kernels/vec/shuffle.h"

enum { TAPS = PK_RESAMPLE_TAPS, INTERVALS = 1 << PK_RESAMPLE_INTERVAL_BITS };

static void locate(const float *curves, uint64_t position, uint64_t step, int64_t count,
                   pk_windows windows) {
    pk_words within = (pk_words){0} + ((uint32_t)position ^ 0x80000000U);
    for (int64_t i = 0; i < count; i++, position += step, within += (uint32_t)step) {
        pk_vec u = __builtin_convertvector((pk_bits)within, pk_vec);
        const float *a = curves + (position >> 32) % INTERVALS * PK_RESAMPLE_TERMS * TAPS;
        windows.starts[i] = (int32_t)(position >> PK_RESAMPLE_FRACTION_BITS);
        PK_UNROLL
        for (int k = 0; k < TAPS; k += PK_LANES) {
            pk_vec slope = pk_fma(u, pk_load(a + TAPS + TAPS + k), pk_load(a + TAPS + k));
            pk_store(windows.weights + i * TAPS + k, pk_fma(u, slope, pk_load(a + k)));
        }
    }
}

/* Its lanes add up to output i. */
PK_INLINE pk_vec products(const float *input, pk_windows windows, int64_t i) {
    const float *x = input + windows.starts[i];
    const float *weights = windows.weights + i * TAPS;
    pk_vec sum = pk_load(x) * pk_load(weights);
    PK_UNROLL
    for (int k = PK_LANES; k < TAPS; k += PK_LANES)
        sum = pk_fma(pk_load(x + k), pk_load(weights + k), sum);
    return sum;
}

/* The sums of neighbouring pairs: those of a, and then those of b. */
PK_INLINE pk_vec fold(pk_weave weave, pk_vec a, pk_vec b) {
    pk_unzip(weave, a, b, &a, &b);
    return a + b;
}

/* Its quads add up to the four outputs from i on. */
PK_INLINE pk_vec four_outputs(const float *input, pk_windows windows, int64_t i) {
    const pk_weave weave = PK_WEAVE_FLOATS_IN_QUADS;
    return fold(weave, fold(weave, products(input, windows, i), products(input, windows, i + 1)),
                fold(weave, products(input, windows, i + 2), products(input, windows, i + 3)));
}

PK_INLINE pk_vec vector_of_outputs(const float *input, pk_windows windows, int64_t i) {
    pk_vec sums = four_outputs(input, windows, i);
    if (PK_QUADS >= 2)
        sums = fold(PK_WEAVE_QUADS, sums, four_outputs(input, windows, i + 4));
    if (PK_QUADS == 4)
        sums = fold(PK_WEAVE_QUADS, sums,
                    fold(PK_WEAVE_QUADS, four_outputs(input, windows, i + 8),
                         four_outputs(input, windows, i + 12)));
    return sums;
}

static void interpolate(const float *input, pk_windows windows, int64_t count, float *output) {
    assert(count >= 0);
    for (int64_t i = 0; i < count; i += PK_LANES) {
        pk_vec sums = vector_of_outputs(input, windows, i);
        if (count - i >= PK_LANES)
            pk_store(output + i, sums);
        else
            pk_store_part(output + i, sums, pk_first_lanes(count - i));
    }
}

const pk_resample_kernels PK_NAME(pk_resample) = {.locate = locate, .interpolate = interpolate};
