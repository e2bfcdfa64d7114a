#include "kernels/vec/vec.h"

#include "kernels/integer.h"
#include "kernels/stencil.h"
#include "kernels/sweep.h"

enum { TAPS = PK_STENCIL_TAPS, COLUMNS = PK_REGISTERS >= 32 ? 7 : 3 };

/* A full strip has all its columns, and only its first and last positions may be dead. */
typedef enum { FULL, RAGGED, PARTIAL } form;

/* What a strip's loops are compiled for. */
typedef struct {
    int stride;
    bool full, partial;
} kind;

/* A few columns of outputs, down all the job's rows. */
typedef struct {
    const float *input, *residual;
    float *output;
    int64_t columns;
    uint64_t live_rows; /* a bit per position */
    uint32_t live_columns;
    pk_bursts *bursts;
} strip;

/* One vector of channels on its way down a strip. Slot j of the sums is the row of outputs that was
 * begun j steps ago. */
typedef struct {
    const pk_stencil_job *job;
    strip at;
    int64_t step, down, output_step, output_down;
    const float *bias;
    pk_part part;
    pk_vec weights[TAPS][TAPS], sums[TAPS][COLUMNS];
} roll;

PK_INLINE int positions_of(int outputs, int stride) {
    return (outputs - 1) * stride + TAPS;
}

PK_INLINE int oldest_slot(kind tile) {
    return (TAPS - 1) / tile.stride;
}

/* The next row of the input goes to each of the slots first..last that has a tap on it. */
PK_INLINE void add_row(kind tile, int phase, int first, int last, roll *state) {
    int end = positions_of(COLUMNS, tile.stride);
    const float *from = state->at.input;
    uint32_t live = (uint32_t)pk_hold_index(state->at.live_columns);
    PK_UNROLL
    for (int position = 0; position < end; position++) {
        const float *cell = cell_at(&from, state->step, position);
        bool known = tile.full && position > 0 && position < end - 1;
        if (!__builtin_expect(known || live >> position & 1, 1))
            continue;
        pk_vec x = pk_hold(pk_load_if(tile.partial, cell, state->part));
        PK_UNROLL
        for (int slot = last; slot >= first; slot--)
            if (slot * tile.stride + phase < TAPS)
                add_strided(COLUMNS, TAPS, tile.stride, position, x,
                            state->weights[slot * tile.stride + phase], state->sums[slot]);
    }
}

PK_INLINE void finish_row(kind tile, roll *state, pk_vec *sums) {
    const pk_stencil_job *job = state->job;
    int64_t count = tile.full ? COLUMNS : state->at.columns;
    if (state->at.residual) {
        add_cells(COLUMNS, tile.partial, state->at.residual, job->columns.residual, count,
                  state->part, sums);
        state->at.residual += job->rows.residual;
    }
    pk_clamp_all(&job->epilogue, COLUMNS, sums);
    store_cells(COLUMNS, tile.partial, state->at.output, state->output_step, count, state->part,
                sums);
    state->at.output += state->output_down;
}

/* Moves down by one row of outputs. Only the slots first..last hold any of the job's. */
PK_INLINE void step_down(kind tile, int first, int last, roll *state) {
    PK_UNROLL
    for (int n = (oldest_slot(tile) + 1) * COLUMNS - 1; n >= 0; n--)
        if (n / COLUMNS >= first && n / COLUMNS <= last)
            state->sums[n / COLUMNS][n % COLUMNS] =
                n >= COLUMNS ? state->sums[n / COLUMNS - 1][n % COLUMNS] : pk_load(state->bias);
    PK_UNROLL
    for (int phase = 0; phase < tile.stride; phase++) {
        if (first * tile.stride + phase < TAPS && __builtin_expect(state->at.live_rows & 1, 1))
            add_row(tile, phase, first, last, state);
        state->at.input += state->down;
        state->at.live_rows >>= 1;
        if (phase == 0 && last == oldest_slot(tile))
            finish_row(tile, state, state->sums[last]);
    }
}

PK_INLINE void roll_down(kind tile, const pk_stencil_job *job, const strip *top, int64_t channel) {
    static const float no_bias[PK_LANES];
    roll state;
    state.job = job;
    state.at = *top;
    state.at.input += channel;
    state.at.output += channel;
    state.at.residual = top->residual ? top->residual + channel : NULL;
    state.step = job->columns.input;
    state.down = job->rows.input;
    state.output_step = job->columns.output;
    state.output_down = job->rows.output;
    state.bias = job->epilogue.bias ? job->epilogue.bias + channel : no_bias;
    state.part = pk_first_lanes(pk_min(PK_LANES, job->width - channel));
    const float *weight = job->weights + channel * TAPS * TAPS;
    PK_UNROLL
    for (int t = 0; t < TAPS * TAPS; t++)
        state.weights[t / TAPS][t % TAPS] = pk_load(cell_at(&weight, job->weight_step, t));
    int oldest = oldest_slot(tile);
    PK_UNROLL
    for (int slot = 0; slot < oldest; slot++)
        step_down(tile, 0, slot, &state);
    for (int64_t left = job->rows.count - oldest; left > 0; left--)
        step_down(tile, 0, oldest, &state);
    PK_UNROLL
    for (int slot = 1; slot <= oldest; slot++)
        if (slot == 1 || job->rows.count > 1) /* a lone row is whole after one of these */
            step_down(tile, slot, oldest, &state);
}

typedef void strip_loop(const pk_stencil_job *job, const strip *top, pk_range channels);

#define DEFINE_LOOP(stride, form)                                                                  \
    static void loop_##stride##_##form(const pk_stencil_job *job, const strip *top,                \
                                       pk_range channels) {                                        \
        for (int64_t c = channels.begin; c < channels.end; c += PK_LANES) {                        \
            if (top->bursts)                                                                       \
                pk_burst(top->bursts);                                                             \
            __asm__("" : "+r"(job), "+r"(top)); /* no registers to hoist their fields to */        \
            if ((form) != RAGGED || !PK_FREE_PARTS)                                                \
                roll_down((kind){stride, (form) == FULL, (form) == PARTIAL}, job, top, c);         \
        }                                                                                          \
    }
#define NAME_LOOP(stride, form) [(stride)-1][form] = loop_##stride##_##form,
#define EACH_FORM(X, stride) X(stride, FULL) X(stride, RAGGED) X(stride, PARTIAL)
#define EACH_KIND(X) EACH_FORM(X, 1) EACH_FORM(X, 2)

EACH_KIND(DEFINE_LOOP)

static strip_loop *const loops[2][PARTIAL + 1] = {EACH_KIND(NAME_LOOP)};

/* A bit for each live position of `count` outputs, from `first` on. */
static uint64_t live_bits(const pk_stencil_axis *axis, int stride, int64_t first, int64_t count) {
    int64_t begin = pk_clamp(axis->live.begin - first * stride, 0, 63);
    int64_t end = pk_clamp(axis->live.end - first * stride, 0, positions_of((int)count, stride));
    return ((UINT64_C(1) << end) - 1) & (UINT64_MAX << begin);
}

static void run_strip(const pk_stencil_job *job, int64_t x, pk_bursts *bursts) {
    const pk_stencil_axis *columns = &job->columns;
    const float *residual = job->epilogue.residual;
    int64_t count = pk_min(COLUMNS, columns->count - x);
    strip top = {job->input + x * job->stride * columns->input,
                 residual ? residual + x * columns->residual : NULL,
                 job->output + x * columns->output,
                 count,
                 live_bits(&job->rows, job->stride, 0, job->rows.count),
                 (uint32_t)live_bits(columns, job->stride, x, count),
                 bursts};
    uint32_t inner = (1U << (positions_of(COLUMNS, job->stride) - 1)) - 2;
    bool full = count == COLUMNS && (top.live_columns & inner) == inner;
    int64_t whole = full || !PK_FREE_PARTS ? job->width - job->width % PK_LANES : 0;
    if (whole > 0)
        loops[job->stride - 1][full ? FULL : RAGGED](job, &top, (pk_range){0, whole});
    if (whole < job->width)
        loops[job->stride - 1][PARTIAL](job, &top, (pk_range){whole, job->width});
}

static void run(const pk_stencil_job *job) {
    pk_bursts bursts = pk_bursts_over(job->bursts, pk_ceil_div(job->columns.count, COLUMNS) *
                                                       pk_ceil_div(job->width, PK_LANES));
    for (int64_t x = 0; x < job->columns.count; x += COLUMNS)
        run_strip(job, x, job->bursts[0].count > 0 ? &bursts : NULL);
    for (int64_t y = 0; y < job->rows.count; y++)
        pk_activate_stored(&job->epilogue, job->output + y * job->rows.output, NULL,
                           job->columns.output, job->columns.count, job->width);
}

const pk_stencil_kernels PK_NAME(pk_stencil) = {COLUMNS, run};
