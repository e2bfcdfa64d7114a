#include "kernels/vec/vec.h"

#include "kernels/element.h"
#include "kernels/integer.h"
#include "kernels/tile.h"

/* Rows are limited by the vector registers, and by the general ones, which hold a pointer each. */
#if PK_REGISTERS >= 32
enum { MAX_VECTORS = 4, ROWS_1 = 10, ROWS_2 = 8, ROWS_3 = 8, ROWS_4 = 6 };
#else
enum { MAX_VECTORS = 2, ROWS_1 = 10, ROWS_2 = 6, ROWS_3 = 0, ROWS_4 = 0 };
#endif
enum { MAX_ROWS = 10, MAX_SUMS = 24 };

typedef struct {
    const char *at;
    int64_t step;
} prefetcher;

PK_INLINE void start_sums(int rows, int vectors, const pk_tile_job *job, int64_t first,
                          pk_vec *sums) {
    const float *bias = job->epilogue.bias;
    if (bias && job->bias_by_row) {
        PK_UNROLL
        for (int n = 0; n < rows * vectors; n++)
            sums[n] = pk_splat(bias[first + n / vectors]);
        return;
    }
    PK_UNROLL
    for (int n = 0; n < rows * vectors; n++)
        sums[n] = n >= vectors ? sums[n - vectors]
                  : bias       ? pk_load(bias + (int64_t)n * PK_LANES)
                               : pk_zero();
}

PK_INLINE void add_run(int rows, int vectors, const pk_tile_job *job, const pk_run *run,
                       const float *const *row, prefetcher *ahead, pk_vec *sums) {
    const float *from = job->vectors + run->vector;
    int64_t at = run->scalar;
    int64_t left = run->count;
    do {
        pk_vec operand[MAX_VECTORS];
        PK_UNROLL
        for (int j = 0; j < vectors; j++)
            operand[j] = pk_load(from + (int64_t)j * PK_LANES);
        if (vectors > 1) {
            __builtin_prefetch(ahead->at, 0, 2);
            ahead->at += ahead->step;
        }
        PK_UNROLL
        for (int i = 0; i < rows; i++) {
            pk_vec scalar = pk_splat_word(row[i] + at);
            PK_UNROLL
            for (int j = 0; j < vectors; j++)
                sums[i * vectors + j] = pk_multiply_add(scalar, operand[j], sums[i * vectors + j]);
        }
        from += job->vector_step;
        at += job->scalar_step;
    } while (--left);
}

PK_INLINE void add_rows(int rows, int vectors, bool ragged, bool of_sums, const float *from,
                        const int64_t *at, pk_part tail, pk_vec *sums) {
    PK_UNROLL
    for (int n = 0; n < rows * vectors; n++) {
        int64_t j = n % vectors;
        pk_vec x =
            pk_load_if(ragged && j == vectors - 1, from + at[n / vectors] + j * PK_LANES, tail);
        if (of_sums)
            sums[n] = pk_add_sums(sums[n], x);
        else
            sums[n] += x;
    }
}

PK_INLINE void finish(int rows, int vectors, bool ragged, const pk_tile_job *job, int64_t first,
                      pk_vec *sums) {
    pk_part tail = pk_first_lanes(job->width - (int64_t)(vectors - 1) * PK_LANES);
    if (job->partial)
        add_rows(rows, vectors, ragged, true, job->partial, job->partial_at + first, tail, sums);
    pk_scale_sums(rows, vectors, &job->epilogue, 0, sums);
    if (pk_store_narrowed_sums(
            rows, vectors, ragged, &job->epilogue, sums,
            (pk_byte_rows){(char *)job->output, job->output_at + first, 0, rows, job->width}))
        return;
    if (job->epilogue.residual)
        add_rows(rows, vectors, ragged, false, job->epilogue.residual, job->residual_at + first,
                 tail, sums);
    pk_clamp_all(&job->epilogue, rows * vectors, sums);
    float *output = job->output;
    const int64_t *output_at = job->output_at + first;
    PK_UNROLL
    for (int i = 0; i < rows; i++) {
        float *to = output + output_at[i];
        PK_UNROLL
        for (int j = 0; j < vectors; j++)
            pk_store_if(ragged && j == vectors - 1, to + (int64_t)j * PK_LANES,
                        sums[i * vectors + j], tail);
    }
}

/* Rows first..end, in register tiles of `rows`. */
PK_INLINE void run_tiles(int rows, int vectors, const pk_tile_job *job, int64_t first, int64_t end,
                         prefetcher *cursor) {
    prefetcher ahead = *cursor;
    for (; first < end; first += rows) {
        pk_vec sums[MAX_SUMS];
        const float *row[MAX_ROWS];
        start_sums(rows, vectors, job, first, sums);
        PK_UNROLL
        for (int i = 0; i < rows; i++)
            row[i] = job->scalars + job->scalar_at[first + i];
        for (const pk_run *run = job->runs; run < job->runs + job->run_count; run++)
            add_run(rows, vectors, job, run, row, &ahead, sums);
        if (PK_FREE_PARTS || job->width < (int64_t)vectors * PK_LANES)
            finish(rows, vectors, true, job, first, sums);
        else
            finish(rows, vectors, false, job, first, sums);
        pk_activate_stored(&job->epilogue, job->output, job->output_at + first, 0, rows,
                           job->width);
    }
    cursor->at = ahead.at;
}

/* A function per shape of tile, so that each has the registers to itself. */
typedef void tile_loop(const pk_tile_job *job, int64_t first, int64_t end, prefetcher *cursor);

#define DEFINE_LOOP(rows, vectors)                                                                 \
    static void loop_##rows##x##vectors(const pk_tile_job *job, int64_t first, int64_t end,        \
                                        prefetcher *cursor) {                                      \
        if ((rows) <= ROWS_##vectors)                                                              \
            run_tiles(rows, vectors, job, first, end, cursor);                                     \
    }
#define NAME_LOOP(rows, vectors) [(vectors)-1][(rows)-1] = loop_##rows##x##vectors,
/* clang-format off */
#define EACH_ROWS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v) X(9, v) X(10, v)
#define EACH_SHAPE(X) EACH_ROWS(X, 1) EACH_ROWS(X, 2) EACH_ROWS(X, 3) EACH_ROWS(X, 4)
/* clang-format on */

EACH_SHAPE(DEFINE_LOOP)

static tile_loop *const loops[PK_TILE_MAX_VECTORS][MAX_ROWS] = {EACH_SHAPE(NAME_LOOP)};

static void run(const pk_tile_job *job);

const pk_tile_kernels PK_TYPED(pk_tile) = {
    .max_vectors = MAX_VECTORS,
    .max_rows = {0, ROWS_1, ROWS_2, ROWS_3, ROWS_4},
    .run = run,
};

static prefetcher pace(const pk_tile_job *job, int64_t tiles) {
    if (job->ahead_bytes == 0)
        return (prefetcher){(const char *)job, 0};
    int64_t steps = 1;
    for (int64_t r = 0; r < job->run_count; r++)
        steps += job->runs[r].count * tiles;
    return (prefetcher){job->ahead, pk_min(PK_CACHE_LINE, job->ahead_bytes / steps + 1)};
}

/* The rows are shared evenly, since a last tile of one or two would wait on the FMA's latency. */
static void run(const pk_tile_job *job) {
    int64_t vectors = pk_ceil_div(job->width, PK_LANES);
    int64_t tiles = pk_ceil_div(job->rows, PK_TYPED(pk_tile).max_rows[vectors]);
    int64_t rows = pk_floor_div(job->rows, tiles);
    int64_t in_taller = (job->rows - rows * tiles) * (rows + 1);
    prefetcher cursor = pace(job, tiles);
    if (in_taller)
        loops[vectors - 1][rows](job, 0, in_taller, &cursor);
    loops[vectors - 1][rows - 1](job, in_taller, job->rows, &cursor);
}
