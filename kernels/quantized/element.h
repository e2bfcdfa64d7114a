/* Words of two int16 or four bytes, as kernels/element.h describes them. Sums wrap, so only the
 * finished one has to fit int32. */
#include "kernels/narrowing.h"

#define PK_INTEGERS 1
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

/* Sums are row by row, and the first is of channel `first`. */
PK_INLINE void pk_scale_sums(int rows, int vectors, const pk_epilogue *epilogue, int64_t first,
                             pk_vec *sums) {
    if (!epilogue->scales)
        return;
    PK_UNROLL
    for (int j = 0; j < vectors; j++) {
        pk_vec scale = pk_load(epilogue->scales + first + (int64_t)j * PK_LANES);
        PK_UNROLL
        for (int i = 0; i < rows; i++)
            sums[i * vectors + j] =
                __builtin_convertvector((pk_bits)sums[i * vectors + j], pk_vec) * scale;
    }
}

PK_INLINE char *pk_byte_row(const pk_byte_rows *rows, int64_t i) {
    return rows->first + (rows->at ? rows->at[i] : i * rows->step);
}

/* Narrow rows share a vector of bytes. */
PK_INLINE void pk_narrow_rows(int rows, int vectors, const pk_narrowing *narrowing,
                              const pk_vec *sums, pk_byte_rows to) {
    pk_narrower narrower = pk_narrower_of(narrowing);
    int together = 4 / vectors;
    int lanes = vectors * PK_LANES;
    pk_octets bytes = {0};
    PK_UNROLL
    for (int i = 0; i < rows; i++) {
        if (i >= to.count)
            break;
        if (i % together == 0)
            bytes = pk_narrow(&narrower, (rows - i < together ? rows - i : together) * vectors,
                              sums + (int64_t)i * vectors);
        pk_store_some_bytes(pk_byte_row(&to, i), bytes, i % together * lanes, lanes, to.width);
    }
}

__attribute__((noinline, unused)) static void pk_copy_byte_rows(const pk_byte_rows *to,
                                                                const char *from) {
    for (int64_t i = 0; i < to->count; i++)
        memcpy(pk_byte_row(to, i), from + i * PK_VEC_BYTES, (size_t)to->width);
}

/* False, with nothing stored, where the output is not of bytes. */
PK_INLINE bool pk_store_narrowed_sums(int rows, int vectors, bool ragged,
                                      const pk_epilogue *epilogue, const pk_vec *sums,
                                      pk_byte_rows to) {
    enum { MOST_ROWS = 32 };
    int64_t lanes = (int64_t)vectors * PK_LANES;
    if (!epilogue->narrowing)
        return false;
    if (!ragged || PK_FREE_PARTS) {
        to.width = ragged ? to.width : lanes;
        pk_narrow_rows(rows, vectors, epilogue->narrowing, sums, to);
        return true;
    }
    char whole[MOST_ROWS * PK_VEC_BYTES];
    pk_narrow_rows(rows, vectors, epilogue->narrowing, sums,
                   (pk_byte_rows){whole, NULL, PK_VEC_BYTES, rows, lanes});
    pk_copy_byte_rows(&to, whole);
    return true;
}
