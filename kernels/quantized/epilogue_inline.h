/* The epilogue of integer sums, which are scaled to floats and most often rounded to bytes. */
#ifndef PK_KERNELS_QUANTIZED_EPILOGUE_INLINE_H
#define PK_KERNELS_QUANTIZED_EPILOGUE_INLINE_H

#include "kernels/shared/epilogue_inline.h"

#include "kernels/quantized/narrowing.h"

/* The nearest float to a sum that has wrapped because of its bias. The parts above and below 2^9
 * are each exact, so it rounds only once. */
PK_INLINE pk_vec pk_unwrap(pk_vec sum, pk_vec wide_bias) {
    pk_bits bias = (pk_bits)wide_bias;
    pk_bits rest = (pk_bits)((pk_words)sum - (pk_words)bias);
    return __builtin_convertvector((rest >> 9) + (bias >> 9), pk_vec) * 0x1p9F +
           __builtin_convertvector((rest & 511) + (bias & 511), pk_vec);
}

/* Converts a tile's sums to floats, with a scale for each lane or for each row, from entry `first`
 * on. `may_be_wide` is a constant; without it, the epilogue has no wide bias. */
PK_INLINE void pk_scale_sums(int rows, int vectors, pk_spread spread, bool may_be_wide,
                             const pk_epilogue *epilogue, int64_t first, int64_t vector_step,
                             pk_vec *sums) {
    const float *scales = epilogue->scales + first;
    if (may_be_wide && __builtin_expect(epilogue->wide_bias != NULL, 0)) {
        const float *bias = (const float *)epilogue->wide_bias + first;
        PK_UNROLL
        for (int n = 0; n < rows * vectors; n++)
            sums[n] =
                pk_unwrap(sums[n], spread == PK_BY_ROW ? pk_splat_word(bias + n / vectors)
                                                       : pk_load(bias + n % vectors * vector_step));
    } else {
        PK_UNROLL
        for (int n = 0; n < rows * vectors; n++)
            sums[n] = __builtin_convertvector((pk_bits)sums[n], pk_vec);
    }
    PK_UNROLL
    for (int j = 0; j < vectors; j++) {
        pk_vec scale = spread == PK_BY_ROW ? pk_zero() : pk_hold(pk_load(scales + j * vector_step));
        PK_UNROLL
        for (int i = 0; i < rows; i++)
            sums[i * vectors + j] *= spread == PK_BY_ROW ? pk_splat(scales[i]) : scale;
    }
}

/* `count` rows of `width` bytes. Row i starts at first + at[i] if `listed`, which is a constant,
 * and otherwise at first + i * step. */
typedef struct pk_byte_rows {
    char *first;
    bool listed;
    const int64_t *at;
    int64_t step;
    int64_t count, width;
} pk_byte_rows;

PK_INLINE char *pk_byte_row(const pk_byte_rows *rows, int64_t i) {
    return rows->first + (rows->listed ? rows->at[i] : i * rows->step);
}

/* Four vectors of floats make one of bytes, so several short rows are rounded together. */
PK_INLINE void pk_narrow_rows(int rows, int vectors, bool plain, const pk_narrowing *narrowing,
                              const pk_vec *sums, pk_byte_rows to) {
    pk_narrower narrower = pk_narrower_of(narrowing);
    int together = 4 / vectors;
    int lanes = vectors * PK_LANES;
    pk_octets bytes = {0};
    PK_UNROLL
    for (int i = 0; i < rows; i++) {
        if (i >= to.count)
            continue;
        if (i % together == 0)
            bytes =
                pk_narrow(&narrower, plain, (rows - i < together ? rows - i : together) * vectors,
                          sums + (int64_t)i * vectors);
        pk_store_some_bytes(pk_byte_row(&to, i), bytes, i % together * lanes, lanes, to.width);
    }
}

__attribute__((noinline, unused)) static void pk_copy_byte_rows(pk_byte_rows to, const char *from) {
    for (int64_t i = 0; i < to.count; i++)
        memcpy(pk_byte_row(&to, i), from + i * PK_VEC_BYTES, (size_t)to.width);
}

/* Rounds scaled sums to bytes, and stores them. Where masked stores are slow, a ragged tile goes
 * through a buffer. `has_plain` is a constant that asks for a second copy of the code, for the
 * narrowings that are plain. */
PK_INLINE void pk_finish_bytes(int rows, int vectors, bool ragged, bool has_plain,
                               const pk_narrowing *narrowing, pk_vec *sums, pk_byte_rows to) {
    enum { MOST_ROWS = 32 };
    int64_t lanes = (int64_t)vectors * PK_LANES;
    if (__builtin_expect(narrowing->may_be_huge, 0))
        pk_tame(rows * vectors, sums);
    to.width = ragged ? to.width : lanes;
    if (ragged && !PK_FREE_PARTS) {
        char whole[MOST_ROWS * PK_VEC_BYTES];
        pk_narrow_rows(rows, vectors, false, narrowing, sums,
                       (pk_byte_rows){whole, false, NULL, PK_VEC_BYTES, rows, lanes});
        pk_copy_byte_rows(to, whole);
    } else if (has_plain && narrowing->plain) {
        pk_narrow_rows(rows, vectors, true, narrowing, sums, to);
    } else {
        pk_narrow_rows(rows, vectors, false, narrowing, sums, to);
    }
}

#endif
