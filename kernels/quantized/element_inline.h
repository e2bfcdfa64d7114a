/* Words of two int16 or four bytes, as kernels/shared/element_inline.h describes them. Sums wrap,
 * so only the finished one has to fit int32. */
#include "kernels/quantized/narrowing.h"
#include "kernels/vec/hold.h"

#define PK_INTEGERS 1
#define PK_WIDENED (PK_WORD == 2)
#if PK_WORD == 4
#define PK_ORDERED_FACTORS (!PK_SIGNED_QUADS)
#else
#define PK_ORDERED_FACTORS 0
#endif
#define PK_TYPED(name) PK_JOIN(name, PK_VARIANT)

PK_INLINE pk_vec pk_multiply_add(pk_vec x, pk_vec weights, pk_vec sum) {
#if PK_WORD == 4
    return pk_dot_quads(x, weights, sum);
#else
    return pk_dot_pairs(x, weights, sum);
#endif
}

PK_INLINE pk_vec pk_add_sums(pk_vec a, pk_vec b) {
    return (pk_vec)((pk_words)a + (pk_words)b);
}

PK_INLINE pk_vec pk_scale_sum(pk_vec sum, pk_vec scale) {
    return __builtin_convertvector((pk_bits)sum, pk_vec) * scale;
}

/* These turn a tile's sums, row by row, into floats: with a scale for each lane, or for each row.
 */
PK_INLINE void pk_scale_lanes(int rows, int vectors, const float *scales, pk_vec *sums) {
    PK_UNROLL
    for (int j = 0; j < vectors; j++) {
        pk_vec scale = pk_hold(pk_load(scales + (int64_t)j * PK_LANES));
        PK_UNROLL
        for (int i = 0; i < rows; i++)
            sums[i * vectors + j] = pk_scale_sum(sums[i * vectors + j], scale);
    }
}

PK_INLINE void pk_scale_rows(int rows, int vectors, const float *scales, pk_vec *sums) {
    PK_UNROLL
    for (int n = 0; n < rows * vectors; n++)
        sums[n] = pk_scale_sum(sums[n], pk_splat(scales[n / vectors]));
}

/* Row i is at `first` + `at[i]`, or if not `listed` at `first` + i * `step`. */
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

/* Narrow rows share a vector of bytes. */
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

/* False, with nothing stored, where the output is not of bytes. */
PK_INLINE bool pk_store_narrowed_sums(int rows, int vectors, bool ragged,
                                      const pk_epilogue *epilogue, pk_vec *sums, pk_byte_rows to) {
    enum { MOST_ROWS = 32 };
    int64_t lanes = (int64_t)vectors * PK_LANES;
    if (!epilogue->narrowing)
        return false;
    if (__builtin_expect(epilogue->narrowing->may_be_huge, 0))
        pk_tame(rows * vectors, sums);
    if (!ragged || PK_FREE_PARTS) {
        to.width = ragged ? to.width : lanes;
        if (PK_WORD == 4 && epilogue->narrowing->plain)
            pk_narrow_rows(rows, vectors, true, epilogue->narrowing, sums, to);
        else
            pk_narrow_rows(rows, vectors, false, epilogue->narrowing, sums, to);
        return true;
    }
    char whole[MOST_ROWS * PK_VEC_BYTES];
    pk_narrow_rows(rows, vectors, false, epilogue->narrowing, sums,
                   (pk_byte_rows){whole, false, NULL, PK_VEC_BYTES, rows, lanes});
    pk_copy_byte_rows(to, whole);
    return true;
}
