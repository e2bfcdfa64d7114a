#include "kernels/vec/vec.h"

#include "kernels/broadcast/ends_inline.h"
#include "kernels/shared/chain.h"
#include "kernels/vec/hold.h"
#include "kernels/vec/shuffle.h"

/* ROWS_n is the largest MR with n vectors. It is limited by the vector registers, and by the
 * general ones, which hold a pointer for each row. */
#if PK_REGISTERS >= 32
enum { MAX_VECTORS = 4, ROWS_1 = 10, ROWS_2 = 8, ROWS_3 = 8, ROWS_4 = 6, ROWS_3_HALVES = 8 };
#else
enum { MAX_VECTORS = 2, ROWS_1 = 10, ROWS_2 = 6, ROWS_3 = 0, ROWS_4 = 0, ROWS_3_HALVES = 3 };
#endif
/* Without dot products, words are bound by their multiplies, and pairing saves none of those. */
enum { MAX_ROWS = 10, MAX_SUMS = 24, PAIRS = PK_LANES >= 8 && PK_WORD != 2 && !PK_SATURATES };

typedef struct {
    const char *at;
    int64_t step;
    pk_bursts bursts;
} prefetcher;

/* The cache lines to prefetch in each step of K. That keeps up even if a panel serves only two
 * tiles. */
PK_INLINE int64_t lines_ahead(int64_t vectors) {
    return vectors * PK_LANES > 32 ? 2 : 1;
}

PK_INLINE void add_run(int rows, int vectors, bool by_row, const pk_tile_job *job,
                       const pk_run *run, const float *const *row, prefetcher *ahead,
                       pk_vec *sums) {
    const float *from = job->vectors + run->vector;
    int64_t at = run->scalar;
    const float *end = from + run->count * job->vector_step;
    do {
        pk_vec operand[MAX_VECTORS];
        PK_UNROLL
        for (int j = 0; j < vectors; j++)
            operand[j] = pk_load(from + (int64_t)j * PK_LANES);
        if (vectors > 1) {
            PK_UNROLL
            for (int64_t line = 0; line < lines_ahead(vectors); line++)
                __builtin_prefetch(ahead->at + line * PK_CACHE_LINE, 0, 2);
            ahead->at += ahead->step;
        }
        PK_UNROLL
        for (int i = 0; i < rows; i++) {
            pk_vec scalar = pk_splat_word(row[i] + at);
            PK_UNROLL
            for (int j = 0; j < vectors; j++)
                sums[i * vectors + j] =
                    by_row ? pk_multiply_add(operand[j], scalar, sums[i * vectors + j])
                           : pk_multiply_add(scalar, operand[j], sums[i * vectors + j]);
        }
        from += job->vector_step;
        at += job->scalar_step;
    } while (from != end);
}

/* Takes two steps of K at once. Each vector of sums covers half a vector of outputs, with the first
 * step in its even lanes and the second in its odd lanes. */
PK_INLINE void add_paired_run(int rows, int halves, const pk_tile_job *job, const pk_run *run,
                              const float *const *row, prefetcher *ahead, pk_vec *sums) {
    const float *from = job->vectors + run->vector;
    int64_t at = run->scalar;
    int64_t end = at + run->count;
    do {
        pk_vec operand[PK_TILE_MAX_HALVES + 1];
        PK_UNROLL
        for (int64_t j = 0; j < halves; j += 2) {
            const float *first = from + j / 2 * PK_LANES;
            pk_zip(j + 1 < halves ? PK_WEAVE_FLOATS_IN_QUADS : PK_WEAVE_FLOATS, pk_load(first),
                   pk_load(first + job->vector_step), &operand[j], &operand[j + 1]);
        }
        if (halves > 1) {
            __builtin_prefetch(ahead->at, 0, 2);
            ahead->at += 2 * ahead->step;
        }
        PK_UNROLL
        for (int i = 0; i < rows; i++) {
            pk_vec scalars = pk_splat_pair(row[i] + at);
            PK_UNROLL
            for (int j = 0; j < halves; j++)
                sums[i * halves + j] = pk_multiply_add(scalars, operand[j], sums[i * halves + j]);
        }
        from += 2 * job->vector_step;
        at += 2;
    } while (at != end);
}

/* Adds a paired tile's sums to those of an ordinary one. */
PK_INLINE void fold_pairs(int rows, int halves, const pk_vec *pairs, pk_vec *sums) {
    int vectors = (halves + 1) / 2;
    PK_UNROLL
    for (int64_t n = 0; n < (int64_t)rows * vectors; n++) {
        const pk_vec *low = pairs + n / vectors * halves + n % vectors * 2;
        bool whole = n % vectors * 2 + 1 < halves;
        pk_vec even;
        pk_vec odd;
        pk_unzip(whole ? PK_WEAVE_FLOATS_IN_QUADS : PK_WEAVE_FLOATS, low[0], low[whole], &even,
                 &odd);
        sums[n] = pk_add_as(PK_INTEGERS, sums[n], pk_add_as(PK_INTEGERS, even, odd));
    }
}

__attribute__((noinline)) static void
finish_stored(int64_t rows, int vectors, const pk_tile_job *job, int64_t first, pk_vec *sums) {
    for (int64_t i = first; i < first + rows; i++, sums += vectors) {
        PK_UNROLL
        for (int width = 1; width <= MAX_VECTORS; width++)
            if (width == vectors)
                finish(1, width, true, job, i, 1, sums);
    }
}

/* Only the usual ends of integer sums are compiled for each shape of tile: bytes, and Winograd's
 * bare products. The others go through memory, a row at a time. */
PK_INLINE void finish_integers(int rows, int vectors, const pk_tile_job *job, int64_t first,
                               pk_vec *sums) {
    if (job->epilogue.narrowing && job->epilogue.scales && !job->partial &&
        !job->epilogue.wide_bias && (PK_FREE_PARTS || job->width == (int64_t)vectors * PK_LANES)) {
        requantize(rows, vectors, PK_FREE_PARTS, false, job, first, sums);
        return;
    }
    if (PK_WORD == 2 && !job->epilogue.scales && !job->partial &&
        job->width == (int64_t)vectors * PK_LANES) {
        pk_finish((pk_tile_shape){rows, vectors, PK_CUT_NONE, rows}, (pk_tile_place){0}, NULL,
                  place_of(job->output, job->output_at, first, job->output_gap), sums);
        return;
    }
    pk_vec stored[MAX_SUMS];
    PK_UNROLL
    for (int n = 0; n < rows * vectors; n++)
        stored[n] = sums[n];
    finish_stored(rows, vectors, job, first, stored);
}

/* The tile is `across` vectors wide or, when paired, that many halves. */
PK_INLINE void sum_tile(int rows, int across, bool paired, const pk_tile_job *job, int64_t first,
                        prefetcher *ahead, pk_vec *sums) {
    const float *row[MAX_ROWS];
    const int64_t *scalar_at = job->scalar_at + first;
    const pk_run *end = job->runs + job->run_count;
    PK_UNROLL
    for (int i = 0; i < rows; i++) /* Opaque pointers make all rows share one index. */
        row[i] = (const float *)pk_opaque(job->scalars + scalar_at[i]);
    if (!paired) {
        start_sums(rows, across, job, first, sums);
        if (PK_WORD == 4 && !PK_SIGNED_QUADS && job->bias_by_row)
            for (const pk_run *run = job->runs; run < end; run++)
                add_run(rows, across, true, job, run, row, ahead, sums);
        else
            for (const pk_run *run = job->runs; run < end; run++)
                add_run(rows, across, false, job, run, row, ahead, sums);
        return;
    }
    pk_vec pairs[MAX_SUMS];
    PK_UNROLL
    for (int n = 0; n < rows * across; n++)
        pairs[n] = pk_zero();
    for (const pk_run *run = job->runs; run < end; run++)
        add_paired_run(rows, across, job, run, row, ahead, pairs);
    start_sums(rows, (across + 1) / 2, job, first, sums);
    fold_pairs(rows, across, pairs, sums);
}

/* Computes rows first..end, in tiles of `rows`. */
PK_INLINE void run_tiles(int rows, int across, bool paired, const pk_tile_job *job, int64_t first,
                         int64_t end, prefetcher *cursor) {
    int vectors = paired ? (across + 1) / 2 : across;
    prefetcher ahead = *cursor;
    for (; first < end; first += rows) {
        pk_vec sums[MAX_SUMS];
        first = pk_hold_index(first);
        if (cursor->bursts.lines[0] > 0)
            pk_burst(&cursor->bursts);
        sum_tile(rows, across, paired, job, first, &ahead, sums);
        if (PK_INTEGERS)
            finish_integers(rows, vectors, job, first, sums);
        else if (PK_FREE_PARTS || job->width < (int64_t)vectors * PK_LANES)
            finish(rows, vectors, true, job, first, rows, sums);
        else
            finish(rows, vectors, false, job, first, rows, sums);
        if (pk_activates_stored(&job->epilogue))
            activate_rows(job, first, rows);
    }
    cursor->at = ahead.at;
}

/* Each MR by NR has a function, so that it has the registers to itself. */
typedef void tile_loop(const pk_tile_job *job, int64_t first, int64_t end, prefetcher *cursor);

#define DEFINE_LOOP(rows, across)                                                                  \
    static void loop_##rows##x##across(const pk_tile_job *job, int64_t first, int64_t end,         \
                                       prefetcher *cursor) {                                       \
        if ((rows) <= ROWS_##across)                                                               \
            run_tiles(rows, across, false, job, first, end, cursor);                               \
    }                                                                                              \
    static void paired_##rows##x##across(const pk_tile_job *job, int64_t first, int64_t end,       \
                                         prefetcher *cursor) {                                     \
        if (PAIRS && (across) <= PK_TILE_MAX_HALVES &&                                             \
            (rows) <= ((across) < 3 ? ROWS_##across : ROWS_3_HALVES))                              \
            run_tiles(rows, across, true, job, first, end, cursor);                                \
    }
#define NAME_LOOP(rows, across)                                                                    \
    [(across)-1][(rows)-1] = {loop_##rows##x##across, paired_##rows##x##across},
/* clang-format off */
#define EACH_ROWS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v) X(9, v) X(10, v)
#define EACH_SHAPE(X) EACH_ROWS(X, 1) EACH_ROWS(X, 2) EACH_ROWS(X, 3) EACH_ROWS(X, 4)
/* clang-format on */

EACH_SHAPE(DEFINE_LOOP)

static tile_loop *const loops[PK_TILE_MAX_VECTORS][MAX_ROWS][2] = {EACH_SHAPE(NAME_LOOP)};

static void run(const pk_tile_job *job);

const pk_tile_kernels PK_TYPED(pk_tile) = {
    .max_vectors = MAX_VECTORS,
    .max_rows = {0, ROWS_1, ROWS_2, ROWS_3, ROWS_4},
    .max_paired_rows = {0, PAIRS ? ROWS_1 : 0, PAIRS ? ROWS_2 : 0, PAIRS ? ROWS_3_HALVES : 0},
    .time = PK_WORD == 4   ? PK_QUADS_TIME
            : PK_WORD == 2 ? PK_PAIRS_TIME
                           : 1,
    .run = run,
};

static int64_t count_steps(const pk_tile_job *job) {
    int64_t steps = 0;
    for (int64_t r = 0; r < job->run_count; r++)
        steps += job->runs[r].count;
    return steps;
}

static prefetcher pace(const pk_tile_job *job, int64_t tiles, int64_t vectors) {
    prefetcher cursor = {(const char *)job, 0, pk_bursts_over(job->bursts, tiles)};
    if (job->ahead_bytes == 0)
        return cursor;
    cursor.at = job->ahead;
    cursor.step = pk_min(lines_ahead(vectors) * PK_CACHE_LINE,
                         job->ahead_bytes / (count_steps(job) * tiles + 1) + 1);
    return cursor;
}

/* The rows are shared evenly between the tiles, since a last tile of one or two rows would wait on
 * the FMA's latency. */
PK_INLINE void run_rows(const pk_tile_job *job, int64_t across, uint32_t tiles,
                        prefetcher *cursor) {
    int64_t rows = (uint32_t)job->rows / tiles;
    int64_t in_taller = (job->rows - rows * tiles) * (rows + 1);
    if (in_taller)
        loops[across - 1][rows][job->paired](job, 0, in_taller, cursor);
    loops[across - 1][rows - 1][job->paired](job, in_taller, job->rows, cursor);
}

#if !PK_INTEGERS
/* A sum of several chains goes a band of register tiles at a time, through buffers on the stack. */
enum { BAND_TILES = 8, BAND_ROWS = BAND_TILES * MAX_ROWS, BAND_VECTORS = BAND_TILES * MAX_SUMS };

typedef struct {
    int64_t across, steps;
    int64_t length; /* Every chain but the last has this many steps. */
    prefetcher cursor;
    int64_t sum_at[BAND_ROWS];
    pk_vec sums[BAND_VECTORS];
    pk_total totals[BAND_VECTORS];
} chains;

static pk_tile_job band_of(const pk_tile_job *job, int64_t first, int64_t rows) {
    pk_tile_job band = *job;
    band.rows = rows;
    band.scalar_at += first;
    band.output_at += first;
    if (job->partial)
        band.partial_at += first;
    if (job->epilogue.residual)
        band.residual_at += first;
    if (job->epilogue.bias && job->bias_by_row)
        band.epilogue.bias += first;
    return band;
}

/* Runs the next `count` steps, which start `done` steps into the job's first run, and moves the job
 * on. The runs at the chain's ends are cut for the length of the call. */
static void run_chain(chains *work, pk_tile_job *job, int64_t *done, int64_t count,
                      uint32_t tiles) {
    pk_run *first = job->runs;
    pk_run *last = first;
    int64_t taken = *done + count; /* This ends as the steps taken from the last run. */
    for (; taken > last->count; last++)
        taken -= last->count;
    pk_run ends[] = {*first, *last};
    last->count = taken;
    *first = (pk_run){first->scalar + *done * job->scalar_step,
                      first->vector + *done * job->vector_step, first->count - *done};
    job->run_count = last + 1 - first;
    run_rows(job, work->across, tiles, &work->cursor);
    *first = ends[0];
    *last = ends[1];
    job->runs = last + (taken == last->count);
    *done = taken == last->count ? 0 : taken;
}

/* Adds the float32 sums to the float64 totals, and clears the sums. With `back`, the sums become
 * the rounded totals instead. */
static void settle(chains *work, int64_t vectors, bool first, bool back) {
    if (first)
        memset(work->totals, 0, (size_t)vectors * sizeof(pk_total));
    for (int64_t n = 0; n < vectors; n++) {
        pk_add_to_total(&work->totals[n], work->sums[n]);
        work->sums[n] = back ? pk_round_total(&work->totals[n]) : pk_zero();
    }
}

/* A few chains add up in float32, which the register tiles do at little cost, before they go to the
 * totals. The last chain is the band's own job, with all that came before as its partial sum. */
static void run_band(chains *work, pk_tile_job band, uint32_t tiles) {
    int64_t vectors = band.rows * pk_ceil_div(band.width, PK_LANES);
    int64_t few = pk_clamp(band.chain / 6, 1, 16);
    pk_tile_job early = band;
    early.epilogue = (pk_epilogue){0};
    early.output = (float *)work->sums;
    early.output_at = work->sum_at;
    early.output_gap = 0;
    int64_t done = 0;
    int64_t left = work->steps;
    for (int64_t count = 1; left > work->length; count++) {
        run_chain(work, &early, &done, work->length, tiles);
        early.partial = early.output;
        early.partial_at = work->sum_at;
        left -= work->length;
        bool ends = left <= work->length;
        if (ends ? count > few : count % few == 0)
            settle(work, vectors, count == few, ends);
    }
    band.runs = early.runs;
    band.partial = early.output;
    band.partial_at = work->sum_at;
    run_chain(work, &band, &done, left, tiles);
}

__attribute__((noinline)) static void run_chains(const pk_tile_job *job, int64_t steps,
                                                 int64_t across, int64_t tiles) {
    chains work;
    work.across = across;
    work.steps = steps;
    work.length = pk_round_up(pk_even_piece(steps, job->chain), 2);
    work.cursor = pace(job, tiles, job->paired ? 1 : across);
    work.cursor.bursts = pk_bursts_over(job->bursts, tiles * pk_ceil_div(steps, work.length));
    int64_t pitch = pk_round_up(job->width, PK_LANES);
    int64_t rows = pk_min(job->rows, BAND_ROWS);
    for (int64_t row = 0; row < rows; row++)
        work.sum_at[row] = row * pitch;
    int64_t together = pk_even_piece(tiles, BAND_TILES);
    for (int64_t tile = 0, first = 0; tile < tiles; tile += together) {
        int64_t end = pk_min(tiles, tile + together);
        pk_tile_job band = band_of(job, first, job->rows * end / tiles - first);
        run_band(&work, band, (uint32_t)(end - tile));
        first += band.rows;
    }
}
#endif

static void run(const pk_tile_job *job) {
    assert(job->rows >= 1 && job->rows <= 1 << 30 && job->chain % 2 == 0);
    assert(job->vector_step != 0 || job->run_count == 0);
    assert(job->width >= 1 && job->width <= (int64_t)MAX_VECTORS * PK_LANES);
    assert(!job->paired || (PAIRS && job->scalar_step == 1 &&
                            2 * job->width <= (int64_t)PK_TILE_MAX_HALVES * PK_LANES));
    assert(pk_is_epilogue(&job->epilogue, PK_INTEGERS));
    for (int64_t r = 0; r < job->run_count; r++)
        assert(job->runs[r].count >= 1 && !(job->paired && job->runs[r].count % 2));
    const pk_tile_kernels *self = &PK_TYPED(pk_tile);
    bool paired = job->paired;
    int64_t across =
        paired ? pk_ceil_div(job->width, PK_LANES / 2) : pk_ceil_div(job->width, PK_LANES);
    /* Rows fit 32 bits, whose division is quicker. */
    uint32_t most = (uint32_t)(paired ? self->max_paired_rows : self->max_rows)[across];
    uint32_t tiles = ((uint32_t)job->rows + most - 1) / most;
#if !PK_INTEGERS
    int64_t steps = job->chain ? count_steps(job) : 0;
    if (steps > job->chain) {
        run_chains(job, steps, across, tiles);
        return;
    }
#endif
    prefetcher cursor = pace(job, tiles, paired ? 1 : across);
    run_rows(job, across, tiles, &cursor);
}
