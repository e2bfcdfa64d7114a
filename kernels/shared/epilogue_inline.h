/* The epilogue of a register tile. Sums start from the bias, and pk_finish adds the residual,
 * clamps and stores. Other activations would need the tile's registers, so they are a second pass
 * over what was just stored. */
#ifndef PK_KERNELS_SHARED_EPILOGUE_INLINE_H
#define PK_KERNELS_SHARED_EPILOGUE_INLINE_H

#include "kernels/elementwise/activate.h"
#include "kernels/shared/epilogue.h"
#include "kernels/vec/hold.h"

extern const pk_activate_kernels PK_NAME(pk_activate);

/* Which vectors of a tile's row have lanes that lie outside the output. */
typedef enum pk_cut { PK_CUT_NONE, PK_CUT_LAST, PK_CUT_ALL } pk_cut;

/* The sums of a register tile lie row by row. The first three fields are constants. */
typedef struct pk_tile_shape {
    int rows, vectors;
    pk_cut cut;
    int64_t count; /* Only this many rows exist in the output. */
    pk_part part;  /* These lanes of a cut vector exist. */
} pk_tile_shape;

/* Where a tile lies in an operand. Row i starts at first + at[i] if `listed`, which is a constant,
 * and otherwise at first + i * step. A row's vectors are `vector_step` apart. */
typedef struct pk_tile_place {
    const float *first;
    int64_t step, vector_step;
    bool listed;
    const int64_t *at;
} pk_tile_place;

/* What a bias varies with: the lane, the tile's row, or nothing. */
typedef enum pk_spread { PK_BY_LANE, PK_BY_ROW, PK_BY_TILE } pk_spread;

/* Whether it keeps the contract in epilogue.h, for sums of that type. */
PK_INLINE bool pk_is_epilogue(const pk_epilogue *e, bool integers) {
    if (e->narrowing)
        return integers && e->scales && !e->residual &&
               (!e->activation || e->activation->kind == PK_ACT_CLAMP);
    if (integers && !e->scales)
        return !e->residual && !e->activation;
    return integers == (e->scales != NULL) &&
           (!e->activation || e->activation->kind != PK_ACT_NONE);
}

PK_INLINE bool pk_is_cut(pk_cut cut, int vectors, int vector) {
    return cut == PK_CUT_ALL || (cut == PK_CUT_LAST && vector == vectors - 1);
}

/* The bias from element `first` on, or enough zeros for any tile. */
PK_INLINE const float *pk_bias_at(const pk_epilogue *epilogue, int64_t first) {
    static const float zeros[16 * PK_LANES];
    return epilogue->bias ? epilogue->bias + first : zeros;
}

PK_INLINE void pk_start_sums(int rows, int vectors, pk_spread spread, const float *bias,
                             int64_t vector_step, pk_vec *sums) {
    PK_UNROLL
    for (int n = 0; n < rows * vectors; n++)
        sums[n] = spread == PK_BY_ROW    ? pk_splat(bias[n / vectors])
                  : n >= vectors         ? sums[n - vectors]
                  : spread == PK_BY_TILE ? pk_splat(*bias)
                                         : pk_load(bias + n * vector_step);
}

/* The rows must be asked for in order. */
PK_INLINE const float *pk_tile_row(pk_tile_place *place, int row) {
    if (!place->listed && row == 0)
        return place->first;
    return place->listed ? place->first + pk_hold_index(place->at[row])
                         : pk_walk(&place->first, place->step, row);
}

/* `as_integers` is a constant, which says that both sides hold int32 values. */
PK_INLINE void pk_add_tile(pk_tile_shape tile, bool as_integers, pk_tile_place from, pk_vec *sums) {
    PK_UNROLL
    for (int i = 0; i < tile.rows; i++) {
        if (i >= tile.count)
            continue;
        const float *row = pk_tile_row(&from, i);
        PK_UNROLL
        for (int j = 0; j < tile.vectors; j++) {
            pk_vec x = pk_load_if(pk_is_cut(tile.cut, tile.vectors, j), row + j * from.vector_step,
                                  tile.part);
            sums[i * tile.vectors + j] = pk_add_as(as_integers, sums[i * tile.vectors + j], x);
        }
    }
}

PK_INLINE bool pk_clamps(const pk_activation *activation) {
    return activation && activation->kind == PK_ACT_CLAMP;
}

/* There is no residual where its `first` is NULL. */
PK_INLINE void pk_finish(pk_tile_shape tile, pk_tile_place residual,
                         const pk_activation *activation, pk_tile_place output, pk_vec *sums) {
    if (__builtin_expect(residual.first != NULL, 0))
        pk_add_tile(tile, false, residual, sums);
    if (activation && pk_clamps(activation)) { /* The analyser does not follow calls this deep. */
        PK_UNROLL
        for (int n = 0; n < tile.rows * tile.vectors; n++)
            sums[n] = pk_between_bounds(sums[n], activation->min, activation->max);
    }
    PK_UNROLL
    for (int i = 0; i < tile.rows; i++) {
        if (i >= tile.count)
            continue;
        float *row = (float *)pk_tile_row(&output, i);
        PK_UNROLL
        for (int j = 0; j < tile.vectors; j++)
            pk_store_if(pk_is_cut(tile.cut, tile.vectors, j), row + j * output.vector_step,
                        sums[i * tile.vectors + j], tile.part);
    }
}

PK_INLINE bool pk_activates_stored(const pk_epilogue *epilogue) {
    return epilogue->activation && !pk_clamps(epilogue->activation);
}

/* The second pass, whose arguments are those of pk_activate_kernels.run. */
PK_INLINE void pk_activate_stored(const pk_epilogue *epilogue, float *x, const int64_t *row_at,
                                  int64_t step, int64_t rows, int64_t width) {
    if (pk_activates_stored(epilogue))
        PK_NAME(pk_activate).run(epilogue->activation, x, row_at, step, rows, width);
}

#endif
