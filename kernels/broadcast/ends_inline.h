/* How the broadcast kernels start and finish a register tile. */
#ifndef PK_KERNELS_BROADCAST_ENDS_INLINE_H
#define PK_KERNELS_BROADCAST_ENDS_INLINE_H

#include "common/integer.h"
#include "kernels/broadcast/tile.h"
#include "kernels/shared/element_inline.h"

PK_INLINE void start_sums(int rows, int vectors, const pk_tile_job *job, int64_t first,
                          pk_vec *sums) {
    if (job->epilogue.bias && job->bias_by_row)
        pk_start_sums(rows, vectors, PK_BY_ROW, job->epilogue.bias + first, 0, sums);
    else
        pk_start_sums(rows, vectors, PK_BY_LANE, pk_bias_at(&job->epilogue, 0), PK_LANES, sums);
}

/* Scales integer sums. Returns true where that finishes them, as bytes. */
PK_INLINE bool requantize(int rows, int vectors, bool ragged, bool may_be_wide,
                          const pk_tile_job *job, int64_t first, pk_vec *sums) {
    const pk_epilogue *epilogue = &job->epilogue;
    if (epilogue->scales && job->bias_by_row)
        pk_scale_sums(rows, vectors, PK_BY_ROW, may_be_wide, epilogue, first, 0, sums);
    else if (epilogue->scales)
        pk_scale_sums(rows, vectors, PK_BY_LANE, may_be_wide, epilogue, 0, PK_LANES, sums);
    if (!epilogue->narrowing)
        return false;
    pk_byte_rows to = {(char *)job->output, true, job->output_at + first, 0, rows, job->width};
    pk_finish_bytes(rows, vectors, ragged, PK_WORD == 4, epilogue->narrowing, sums, to);
    return true;
}

PK_INLINE pk_tile_place place_of(const float *operand, const int64_t *at, int64_t first,
                                 int64_t gap) {
    return (pk_tile_place){operand, 0, PK_LANES + gap, true, operand ? at + first : NULL};
}

/* Finishes `count` of the tile's rows, which are the job's from `first` on. */
PK_INLINE void finish(int rows, int vectors, bool ragged, const pk_tile_job *job, int64_t first,
                      int64_t count, pk_vec *sums) {
    pk_tile_shape tile = {rows, vectors, ragged ? PK_CUT_LAST : PK_CUT_NONE, count,
                          pk_first_lanes(job->width - (int64_t)(vectors - 1) * PK_LANES)};
    if (job->partial)
        pk_add_tile(tile, PK_INTEGERS, place_of(job->partial, job->partial_at, first, 0), sums);
    if (PK_INTEGERS && requantize(rows, vectors, ragged, true, job, first, sums))
        return;
    if (!PK_INTEGERS && job->zero) {
        PK_UNROLL
        for (int n = 0; n < rows * vectors; n++)
            sums[n] += pk_splat(*job->zero);
    }
    pk_tile_place output = {job->output, 0, PK_LANES + job->output_gap, true,
                            job->output_at + first};
    pk_finish(tile, place_of(job->epilogue.residual, job->residual_at, first, job->residual_gap),
              job->epilogue.activation, output, sums);
}

/* Applies an activation other than a clamp to rows that have been stored. */
__attribute__((noinline)) static void activate_rows(const pk_tile_job *job, int64_t first,
                                                    int64_t rows) {
    int64_t piece = job->output_gap ? PK_LANES : job->width;
    float *to = job->output;
    for (int64_t done = 0; done < job->width; done += piece, to += piece + job->output_gap)
        pk_activate_stored(&job->epilogue, to, job->output_at + first, 0, rows,
                           pk_min(piece, job->width - done));
}

#endif
