/* The stencil kernel's other inner loop: a tile of a few pixels goes across the channels, several
 * vectors at a time. It loads its weights again for each tile, but it reads each pixel in order, so
 * a pitch that crowds the cache's sets costs it less. */
#ifndef PK_KERNELS_SLIDING_ACROSS_INLINE_H
#define PK_KERNELS_SLIDING_ACROSS_INLINE_H

#include "kernels/sliding/roll_inline.h"

enum { ACROSS_VECTORS = PK_REGISTERS >= 32 ? 4 : 2, ACROSS_PIXELS = 4, WINDOW = TAPS * TAPS };

/* With a stride, two rows share too few loads to be worth the registers on AVX2. */
enum { STRIDED_ROWS = PK_REGISTERS >= 32 ? 2 : 1, STRIDED_COLUMNS = ACROSS_PIXELS / STRIDED_ROWS };

PK_INLINE int across_rows(int stride) {
    return stride == 1 ? 2 : STRIDED_ROWS;
}

PK_INLINE int across_columns(int stride) {
    return stride == 1 ? 2 : STRIDED_COLUMNS;
}

typedef struct {
    const float *input, *residual;
    float *output;
    uint32_t live_rows;       /* a bit for each position */
    bool has_left, has_right; /* the first and the last position of each row are live */
    int64_t rows,
        skipped; /* The rows that exist, and the columns that an earlier tile has stored. */
} spot;

/* Adds the products of the input at a row and a position of the tile to one vector of each pixel.
 */
PK_INLINE void add_cell(int stride, int row, int position, pk_vec x, const pk_vec *weights,
                        pk_vec *sums) {
    int columns = across_columns(stride);
    PK_UNROLL
    for (int n = 0; n < ACROSS_PIXELS; n++) {
        int i = row - n / columns * stride;
        int j = position - n % columns * stride;
        pk_vec *sum = &sums[(ptrdiff_t)n * ACROSS_VECTORS];
        if (i >= 0 && i < TAPS && j >= 0 && j < TAPS)
            *sum = pk_fma(x, weights[i * TAPS + j], *sum);
    }
}

/* Adds one row of the input to one or two vectors of each of the tile's pixels. */
PK_INLINE void add_across(int stride, int vectors, int row, const pk_stencil_job *job,
                          const spot *at, const float *from, const float *weights, pk_vec *sums) {
    int end = (int)positions_of(across_columns(stride), stride);
    pk_vec held[2 * WINDOW];
    PK_UNROLL
    for (int64_t t = 0; t < (int64_t)vectors * WINDOW; t++) {
        int64_t above = row - t % WINDOW / TAPS;
        if (above >= 0 && above % stride == 0 && above / stride < across_rows(stride))
            held[t] = pk_hold(pk_load(weights + t * PK_LANES));
    }
    PK_UNROLL
    for (int position = 0; position < end; position++) {
        const float *cell = pk_walk(&from, job->columns.input, position);
        if (__builtin_expect(
                (position == 0 && !at->has_left) || (position == end - 1 && !at->has_right), 0))
            continue;
        PK_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            add_cell(stride, row, position, pk_hold(pk_load(cell + v * PK_LANES)),
                     held + v * WINDOW, sums + v);
    }
}

PK_INLINE void finish_across(int stride, const pk_stencil_job *job, const spot *at, int64_t channel,
                             pk_vec *sums) {
    PK_UNROLL
    for (int64_t n = 0; n < ACROSS_PIXELS; n++) {
        int64_t y = n / across_columns(stride);
        int64_t x = n % across_columns(stride);
        if (__builtin_expect(
                (y > 0 && y >= at->rows) || (x + 1 < across_columns(stride) && x < at->skipped), 0))
            continue;
        pk_tile_place residual = {NULL, 0, PK_LANES};
        if (__builtin_expect(at->residual != NULL, 0))
            residual.first =
                at->residual + y * job->rows.residual + x * job->columns.residual + channel;
        float *output = at->output + y * job->rows.output + x * job->columns.output + channel;
        pk_finish((pk_tile_shape){1, ACROSS_VECTORS, PK_CUT_NONE, 1}, residual,
                  job->epilogue.activation, (pk_tile_place){output, 0, PK_LANES},
                  sums + n * ACROSS_VECTORS);
    }
}

PK_INLINE void go_across(int stride, const pk_stencil_job *job, const spot *at, pk_range channels) {
    int end = (int)positions_of(across_rows(stride), stride);
    int together =
        stride == 1 && PK_REGISTERS < 32 ? 1 : 2; /* as many as leave room for the weights */
    for (int64_t channel = channels.begin; channel < channels.end;
         channel += (int64_t)ACROSS_VECTORS * PK_LANES) {
        __asm__("" : "+r"(job), "+r"(at)); /* Hoisting their fields would spill. */
        pk_vec sums[ACROSS_PIXELS * ACROSS_VECTORS];
        pk_start_sums(ACROSS_PIXELS, ACROSS_VECTORS, PK_BY_LANE,
                      pk_bias_at(&job->epilogue, channel), PK_LANES, sums);
        const float *from = at->input + channel;
        const float *weights = job->weights + channel * WINDOW;
        PK_UNROLL
        for (int row = 0; row < end; row++, from += job->rows.input) {
            if (__builtin_expect(!(at->live_rows >> row & 1), 0))
                continue;
            PK_UNROLL
            for (int64_t v = 0; v < ACROSS_VECTORS; v += together)
                add_across(stride, together, row, job, at, from + v * PK_LANES,
                           weights + v * WINDOW * PK_LANES, sums + v);
        }
        finish_across(stride, job, at, channel, sums);
    }
}

#endif
