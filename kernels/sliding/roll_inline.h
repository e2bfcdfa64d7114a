/* The stencil kernel's inner loops: a band of a few vectors rolls down the rows. */
#ifndef PK_KERNELS_SLIDING_ROLL_INLINE_H
#define PK_KERNELS_SLIDING_ROLL_INLINE_H

#include "kernels/vec/vec.h"

#include "kernels/sliding/stencil.h"
#include "kernels/sliding/sweep_inline.h"
#include "kernels/vec/shuffle.h"

/* A band is COLUMNS vectors wide where lanes are channels, and ROW_VECTORS where they are pixels
 * along the row. */
#if PK_REGISTERS >= 32
enum { COLUMNS = 7, ROW_VECTORS = 4 };
#else
enum { COLUMNS = 3, ROW_VECTORS = 2 };
#endif
enum { TAPS = PK_STENCIL_TAPS };

/* What a band's loops are compiled for. Along the row, its last vector is partial. */
typedef struct {
    int stride, vectors;
    bool along_row;
    bool full;     /* It has all its columns, and only its first and last positions may be dead. */
    bool partial;  /* Every vector is partial. */
    bool interior; /* It is full, and all its positions are live. */
} kind;

/* Some columns of outputs, down all the job's rows. */
typedef struct {
    const float *input, *residual;
    float *output;
    int64_t columns;
    uint32_t live;    /* A bit for each live position; along the row, for the first and the last. */
    pk_part loads[2]; /* The lanes to load for the last vector. */
    pk_part part;     /* The lanes of it to store. */
} band;

/* A band on its way down. Slot j of the sums is the row of outputs that was begun j steps ago. */
typedef struct {
    const pk_stencil_job *job;
    band at;
    uint64_t row, live_rows; /* Input rows are counted from the first live one. */
    int64_t step, down, output_step, output_down;
    const float *edges[2]; /* Along the row, these point at the outermost positions, or at a 0. */
    int64_t edge_down[2];
    const float *bias;
    pk_vec weights[TAPS][TAPS], sums[TAPS][COLUMNS];
} roll;

/* Slots first..last hold the job's outputs. The next input row has this phase of the stride. */
typedef struct {
    int first, last, phase;
} moment;

PK_INLINE int64_t positions_of(int64_t outputs, int stride) {
    return (outputs - 1) * stride + TAPS;
}

PK_INLINE pk_slide_mode mode_of(kind tile) {
    return tile.along_row ? PK_SLIDE_ROW : PK_SLIDE_LANES;
}

PK_INLINE int oldest_slot(kind tile) {
    return (TAPS - 1) / tile.stride;
}

/* Multiplies x by column `tap` of the weights, for each slot whose window covers this input row. */
PK_INLINE void add_tap(kind tile, moment now, int column, int tap, pk_vec x, roll *state) {
    PK_UNROLL
    for (int slot = TAPS - 1; slot >= 0; slot--) {
        int row = slot * tile.stride + now.phase;
        if (slot >= now.first && slot <= now.last && row < TAPS)
            state->sums[slot][column] =
                pk_fma(x, state->weights[row][tap], state->sums[slot][column]);
    }
}

PK_INLINE void add_pixels(kind tile, moment now, roll *state) {
    int end = (int)positions_of(COLUMNS, tile.stride);
    const float *from = state->at.input;
    uint32_t live = (uint32_t)pk_hold_index(state->at.live);
    PK_UNROLL
    for (int position = 0; position < end; position++) {
        const float *cell = pk_walk(&from, state->step, position);
        bool known = tile.interior || (tile.full && position > 0 && position < end - 1);
        if (!__builtin_expect(known || live >> position & 1, 1))
            continue;
        pk_vec x = pk_hold(pk_load_if(tile.partial, cell, state->at.part));
        PK_UNROLL
        for (int tap = 0; tap < TAPS; tap++) {
            int column = (position - tap) / tile.stride;
            if (column * tile.stride + tap == position && column >= 0 && column < COLUMNS)
                add_tap(tile, now, column, tap, x, state);
        }
    }
}

PK_INLINE void prefetch(const float *first, int64_t vectors) {
    PK_UNROLL
    for (int64_t at = 0; at < vectors * PK_LANES; at += PK_LINE_FLOATS)
        __builtin_prefetch(first + at, 0, 2);
}

/* Loads the middle taps' inputs, and shifts them for the other two. */
PK_INLINE void add_line(kind tile, moment now, roll *state) {
    const float *from = state->at.input + 1;
    int64_t count = (int64_t)tile.vectors * tile.stride;
    pk_part low = state->at.loads[0];
    pk_part high = state->at.loads[1];
    pk_vec x[2 * ROW_VECTORS + 1];
    if (__builtin_expect(state->job->input_ahead != 0, 0)) {
        prefetch(from + state->job->input_ahead, count);
        prefetch(state->at.output + state->job->output_ahead, tile.vectors);
    }
    PK_UNROLL
    for (int64_t i = 0; i < count; i++)
        x[i] = pk_hold(pk_load_if(i >= count - tile.stride, from + i * PK_LANES,
                                  i % tile.stride ? high : low));
    pk_vec before = pk_splat(*state->edges[0]);
    x[count] = tile.stride == 1 ? pk_splat(*state->edges[1]) : pk_zero();
    PK_UNROLL
    for (int64_t v = 0; v < ROW_VECTORS; v++) {
        if (v >= tile.vectors)
            continue;
        pk_vec middle = x[v];
        pk_vec right;
        if (tile.stride == 1)
            right = pk_shift_lanes(middle, x[v + 1], 1);
        else
            pk_unzip(PK_WEAVE_FLOATS, x[2 * v], x[2 * v + 1], &middle, &right);
        pk_vec last = tile.stride == 1 ? middle : right;
        add_tap(tile, now, (int)v, 0, pk_shift_lanes(before, last, PK_LANES - 1), state);
        add_tap(tile, now, (int)v, 1, middle, state);
        add_tap(tile, now, (int)v, 2, right, state);
        before = last;
    }
}

PK_INLINE void take_row(kind tile, moment now, roll *state) {
    bool wanted = now.first * tile.stride + now.phase < TAPS &&
                  __builtin_expect(state->row < state->live_rows, 1);
    if (wanted && tile.along_row)
        add_line(tile, now, state);
    else if (wanted)
        add_pixels(tile, now, state);
    state->at.input += state->down;
    state->row++;
    state->edges[0] += state->edge_down[0];
    state->edges[1] += state->edge_down[1];
}

/* The tile is one row of vectors along the row, and otherwise a column of them. */
PK_INLINE void finish_row(kind tile, roll *state) {
    const pk_stencil_job *job = state->job;
    pk_tile_shape shape = {1, tile.vectors, PK_CUT_LAST, 1, state->at.part};
    if (!tile.along_row)
        shape = (pk_tile_shape){COLUMNS, 1, tile.partial ? PK_CUT_LAST : PK_CUT_NONE,
                                tile.full ? COLUMNS : state->at.columns, state->at.part};
    pk_tile_place residual = {NULL};
    if (__builtin_expect(state->at.residual != NULL, 0)) {
        residual = (pk_tile_place){state->at.residual, job->columns.residual, PK_LANES};
        state->at.residual += job->rows.residual;
    }
    pk_vec sums[COLUMNS]; /* With a pointer into `state`, Clang would keep all of it in memory. */
    PK_UNROLL
    for (int v = 0; v < COLUMNS; v++)
        if (v < tile.vectors)
            sums[v] = state->sums[oldest_slot(tile)][v];
    pk_finish(shape, residual, job->epilogue.activation,
              (pk_tile_place){state->at.output, state->output_step, PK_LANES}, sums);
    state->at.output += state->output_down;
}

/* Moves down by one row of outputs. Only the slots first..last hold any of the job's. */
PK_INLINE void step_down(kind tile, int first, int last, roll *state) {
    PK_UNROLL
    for (int slot = TAPS - 1; slot >= 0; slot--) {
        PK_UNROLL
        for (int v = 0; v < COLUMNS; v++)
            if (slot >= first && slot <= last && v < tile.vectors)
                state->sums[slot][v] =
                    slot ? state->sums[slot - 1][v] : load_factor(mode_of(tile), state->bias);
    }
    take_row(tile, (moment){first, last, 0}, state);
    if (last == oldest_slot(tile))
        finish_row(tile, state);
    if (tile.stride > 1)
        take_row(tile, (moment){first, last, 1}, state);
}

PK_INLINE void start_roll(kind tile, const pk_stencil_job *job, const band *top, int64_t channel,
                          roll *state) {
    static const float zero;
    state->job = job;
    state->at = *top;
    state->at.input += channel * (tile.along_row ? job->channels.input : 1);
    state->at.output += channel * (tile.along_row ? job->channels.output : 1);
    if (top->residual)
        state->at.residual += channel * (tile.along_row ? job->channels.residual : 1);
    if (tile.partial)
        state->at.part = pk_first_lanes(pk_min(PK_LANES, job->channels.count - channel));
    state->row = (uint64_t)-job->rows.live.begin;
    state->live_rows = (uint64_t)(job->rows.live.end - job->rows.live.begin);
    state->step = job->columns.input;
    state->down = job->rows.input;
    state->output_step = job->columns.output;
    state->output_down = job->rows.output;
    PK_UNROLL
    for (int side = 0; side < 2; side++) {
        bool live = tile.along_row && top->live >> side & 1;
        state->edges[side] =
            live ? state->at.input + (ptrdiff_t)side * (tile.vectors * PK_LANES + 1) : &zero;
        state->edge_down[side] = live ? state->down : 0;
    }
    state->bias = pk_bias_at(&job->epilogue, channel);
    const float *weight = job->weights + channel * (tile.along_row ? 1 : TAPS * TAPS);
    PK_UNROLL
    for (int t = 0; t < TAPS * TAPS; t++)
        state->weights[t / TAPS][t % TAPS] =
            load_factor(mode_of(tile), pk_walk(&weight, job->weight_step, t));
}

/* Computes a band of one channel, or of one vector of channels. */
PK_INLINE void roll_down(kind tile, const pk_stencil_job *job, const band *top, int64_t channel) {
    roll state;
    start_roll(tile, job, top, channel, &state);
    int oldest = oldest_slot(tile);
    step_down(tile, 0, 0, &state);
    if (oldest > 1)
        step_down(tile, 0, 1, &state);
    for (int64_t left = job->rows.count - oldest; left > 0; left--)
        step_down(tile, 0, oldest, &state);
    step_down(tile, 1, oldest, &state);
    if (oldest > 1 && job->rows.count > 1)
        step_down(tile, 2, oldest, &state);
}

#endif
