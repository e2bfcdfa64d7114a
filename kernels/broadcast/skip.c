#include "kernels/vec/vec.h"

#include "kernels/broadcast/ends_inline.h"
#include "kernels/broadcast/skip.h"

/* A wider tile's weights would not stay in L1. */
enum { MOST_VECTORS = PK_LANES == 16 ? 9 : PK_REGISTERS >= 32 ? 16 : 12 };
enum { MOST_SUMS = 16, MASKED_FLOATS = 4 * PK_LANES };

/* What a tile's loops are compiled for. `across` is the vectors in a panel. */
typedef struct {
    int rows, across, panels;
} shape;

typedef struct {
    const float *scalars, *vectors;
    const float *ahead; /* The next slice's weights, or NULL. */
    uint64_t *masks;
    int64_t count;
    bool starts, ends; /* It is the job's first slice, or its last. */
} slice;

/* A lane is zero only if it is in both. */
PK_INLINE pk_vec either(pk_vec a, pk_vec b) {
    return (pk_vec)((pk_bits)a | (pk_bits)b);
}

/* A bit for each of `count` steps at which either row is not zero. */
PK_INLINE uint64_t mask_of(int rows, const float *const *row, int64_t count) {
    uint64_t mask = 0;
    int64_t k = 0;
    PK_UNROLL
    for (int part = 0; part < PK_SKIP_MOST_STEPS / MASKED_FLOATS; part++) {
        if (k + MASKED_FLOATS > count)
            continue;
        pk_vec x[4];
        PK_UNROLL
        for (int64_t i = 0; i < 4; i++)
            x[i] = either(pk_load(row[0] + k + i * PK_LANES),
                          pk_load(row[rows - 1] + k + i * PK_LANES));
        mask |= pk_nonzero_bits(x) << k;
        k += MASKED_FLOATS;
    }
    for (; k < count; k += PK_LANES) {
        pk_part part = pk_first_lanes(pk_min(count - k, PK_LANES));
        pk_vec x[4] = {
            either(pk_load_part(row[0] + k, part), pk_load_part(row[rows - 1] + k, part))};
        mask |= pk_nonzero_bits(x) << k;
    }
    return mask;
}

PK_INLINE void add_steps(shape tile, uint64_t mask, const float *const *row,
                         const float *const *panel, pk_vec *sums) {
    int vectors = tile.across * tile.panels;
    for (; mask; mask &= mask - 1) {
        int64_t k = (int64_t)(unsigned)__builtin_ctzll(mask);
        int64_t at = pk_hold_index(k * tile.across * PK_LANES);
        pk_vec scalars[] = {tile.rows > 1 ? pk_splat(row[0][k]) : pk_splat_aside(row[0] + k),
                            pk_splat(row[tile.rows - 1][k])};
        PK_UNROLL
        for (int j = 0; j < vectors; j++) {
            pk_vec weights =
                pk_load(panel[j / tile.across] + at + (int64_t)(j % tile.across) * PK_LANES);
            weights = tile.rows > 1 ? pk_hold(weights) : weights;
            PK_UNROLL
            for (int i = 0; i < tile.rows; i++)
                sums[i * vectors + j] = pk_fma(scalars[i], weights, sums[i * vectors + j]);
        }
    }
}

/* Prefetches two steps of each panel for each row, from that offset on, and returns the next. */
PK_INLINE int64_t prefetch_steps(shape tile, const float *panels, int64_t panel_step, int64_t at) {
    int64_t lines = pk_ceil_div(2L * tile.rows * tile.across * PK_LANES, PK_LINE_FLOATS);
    PK_UNROLL
    for (int64_t n = 0; n < tile.panels * lines; n++)
        __builtin_prefetch(panels + n / lines * panel_step + at + n % lines * PK_LINE_FLOATS, 0, 2);
    return at + lines * PK_LINE_FLOATS;
}

/* A slice's rows, as the tiles go down them. */
typedef struct {
    const float *scalars;
    const int64_t *last; /* The last entry of the job's scalar_at. */
    uint64_t *masks;     /* The next tile's mask goes here, or is here. */
    int64_t count;       /* The steps to make masks of, or 0 where they have been made. */
} reader;

/* Finds the scalars of the tile whose first row is at `at` in the list, and returns its mask. Rows
 * past the last repeat it. */
PK_INLINE uint64_t enter_tile(int rows, reader *from, const int64_t *at, const float **row) {
    PK_UNROLL
    for (int i = 0; i < rows; i++)
        row[i] = from->scalars + *(at + i < from->last ? at + i : from->last);
    if (from->count)
        *from->masks = mask_of(rows, row, from->count);
    return *from->masks++;
}

/* Without this, a tile waits at its end for the residual, and later tiles wait for its stores. */
PK_INLINE void prefetch_outputs(shape tile, const pk_tile_job *job, int64_t first) {
    const float *residual = job->epilogue.residual;
    PK_UNROLL
    for (int i = 0; i < tile.rows; i++) {
        int64_t row = pk_min(first + i, job->rows - 1);
        const float *line =
            residual ? residual + job->residual_at[row] : job->output + job->output_at[row];
        PK_UNROLL
        for (int64_t at = 0; at < (int64_t)tile.across * tile.panels * PK_LANES;
             at += PK_LINE_FLOATS)
            __builtin_prefetch(line + at, 1);
    }
}

/* Takes every row through one slice. `count` is as in a reader. Each tile's mask is made during the
 * tile before, which also brings its scalars into L1 in time. */
PK_INLINE void run_slice(shape tile, bool ends, int64_t count, const pk_skip_job *whole,
                         const slice *steps) {
    const pk_tile_job *job = whole->tile;
    int vectors = tile.across * tile.panels;
    const float *panel[PK_SKIP_MOST_PANELS];
    PK_UNROLL
    for (int p = 0; p < tile.panels; p++)
        panel[p] = (const float *)pk_opaque(steps->vectors + p * whole->panel_step);
    const int64_t *at = job->scalar_at;
    reader rows = {steps->scalars, at + job->rows - 1, steps->masks, count};
    int64_t ahead_floats = steps->ahead ? steps->count * tile.across * PK_LANES : 0;
    int64_t fetched = 0;
    float *held = whole->held;
    const float *next[2];
    uint64_t next_mask = enter_tile(tile.rows, &rows, at, next);
    for (; at <= rows.last; at += tile.rows, held += (int64_t)tile.rows * vectors * PK_LANES) {
        const float *row[] = {next[0], next[tile.rows - 1]};
        uint64_t mask = next_mask;
        next_mask = enter_tile(tile.rows, &rows, at + tile.rows, next);
        if (fetched < ahead_floats)
            fetched = prefetch_steps(tile, steps->ahead, whole->panel_step, fetched);
        if (ends && whole->fetches_outputs)
            prefetch_outputs(tile, job, at - job->scalar_at + 1);
        pk_vec sums[MOST_SUMS];
        if (steps->starts)
            pk_start_sums(tile.rows, vectors, PK_BY_LANE, pk_bias_at(&job->epilogue, 0), PK_LANES,
                          sums);
        else
            pk_start_sums(1, tile.rows * vectors, PK_BY_LANE, held, PK_LANES, sums);
        add_steps(tile, mask, row, panel, sums);
        if (ends) {
            finish(tile.rows, vectors, false, job, at - job->scalar_at,
                   tile.rows > 1 ? rows.last + 1 - at : 1, sums);
            continue;
        }
        PK_UNROLL
        for (int64_t n = 0; n < (int64_t)tile.rows * vectors; n++)
            pk_store(held + n * PK_LANES, sums[n]);
    }
}

/* The usual slices have loops of their own, which are about 5% faster for having fewer tests. */
PK_INLINE void run_any_slice(shape tile, const pk_skip_job *job, const slice *steps) {
    if (job->has_masks && steps->ends)
        run_slice(tile, true, 0, job, steps);
    else if (job->has_masks)
        run_slice(tile, false, 0, job, steps);
    else if (steps->count < PK_SKIP_MOST_STEPS)
        run_slice(tile, steps->ends, steps->count, job, steps);
    else if (steps->ends)
        run_slice(tile, true, PK_SKIP_MOST_STEPS, job, steps);
    else
        run_slice(tile, false, PK_SKIP_MOST_STEPS, job, steps);
}

/* Each shape has a function, so that it has the registers to itself. */
typedef void slice_loop(const pk_skip_job *job, const slice *steps);

#define DEFINE_LOOP(across, panels)                                                                \
    static void loop_##across##x##panels(const pk_skip_job *job, const slice *steps) {             \
        enum { VECTORS = (across) * (panels) };                                                    \
        if (((across) == 2 || PK_REGISTERS >= 32) && VECTORS >= (int)PK_SKIP_LEAST_VECTORS &&      \
            VECTORS <= (int)MOST_VECTORS)                                                          \
            run_any_slice((shape){pk_skip_rows(VECTORS), across, panels}, job, steps);             \
    }
#define NAME_LOOP(across, panels) [across][panels] = loop_##across##x##panels,
/* clang-format off */
#define EACH_PANELS(X, a) X(a, 1) X(a, 2) X(a, 3) X(a, 4) X(a, 5) X(a, 6)
#define EACH_SHAPE(X) EACH_PANELS(X, 2) EACH_PANELS(X, 3) EACH_PANELS(X, 4)
/* clang-format on */

EACH_SHAPE(DEFINE_LOOP)

static slice_loop *const loops[PK_TILE_MAX_VECTORS + 1][PK_SKIP_MOST_PANELS + 1] = {
    EACH_SHAPE(NAME_LOOP)};

static void run(const pk_skip_job *whole) {
    const pk_tile_job *job = whole->tile;
    int64_t across = job->vector_step / PK_LANES;
    int64_t panels = job->width / job->vector_step;
    assert(job->width == panels * across * PK_LANES && across >= 2 &&
           panels <= PK_SKIP_MOST_PANELS);
    assert(panels * across >= PK_SKIP_LEAST_VECTORS && panels * across <= MOST_VECTORS);
    assert(job->rows >= 1 && job->run_count >= 1 && job->scalar_step == 1);
    assert(!job->paired && !job->bias_by_row && pk_is_epilogue(&job->epilogue, false));
    assert(whole->slice >= 1 && whole->slice <= PK_SKIP_MOST_STEPS);
    uint64_t *masks = whole->masks;
    const pk_run *last = job->runs + job->run_count - 1;
    for (const pk_run *run = job->runs; run <= last; run++)
        for (int64_t k = 0; k < run->count; k += whole->slice, masks += job->rows + 1) {
            bool ends_run = k + whole->slice >= run->count;
            const float *vectors = job->vectors + run->vector + k * job->vector_step;
            const float *ahead = !ends_run     ? vectors + whole->slice * job->vector_step
                                 : run == last ? job->ahead
                                               : job->vectors + run[1].vector;
            slice steps = {job->scalars + run->scalar + k,
                           vectors,
                           job->ahead ? ahead : NULL,
                           masks,
                           pk_min(whole->slice, run->count - k),
                           .starts = masks == whole->masks,
                           .ends = run == last && ends_run};
            loops[across][panels](whole, &steps);
        }
    if (pk_activates_stored(&job->epilogue))
        activate_rows(job, 0, job->rows);
}

static int count_nonzero(const float *x, int64_t count) {
    assert(count >= 1 && count <= PK_SKIP_MOST_STEPS);
    return __builtin_popcountll(mask_of(1, &x, count));
}

const pk_skip_kernels PK_NAME(pk_skip) = {MOST_VECTORS, run, count_nonzero};
