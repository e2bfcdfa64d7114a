/* The blocks of the passes, their scratch and their cost. */
#include <string.h>

#include "src/passes/layout.h"
#include "src/staging/block.h"

/* A block is at least this many windows wide, if the scratch allows, since each block repeats the
 * earlier passes over a window's width. */
enum { LEAST_WINDOWS = 3 };
/* A block may take this many times L2, since long rows suit the prefetchers. */
enum { L2_TIMES = 4 };
/* Starting on a row takes as long as this many of its elements. */
enum { CALL_ELEMENTS = 128 };

/* The cells that the windows of a block span. */
static int64_t reach_of(const pk_passes *passes, int a) {
    const pk_axis *axis = &passes->axes[a];
    return (passes->block[a] - 1) * axis->stride + pk_axis_span(axis);
}

/* The most cells of the input that they read. */
static int64_t held_of(const pk_passes *passes, int a) {
    int64_t input = passes->axes[a].input;
    return passes->border == PK_BORDER_CIRCULAR ? input : pk_min(reach_of(passes, a) + 1, input);
}

/* A padded row has the cells that the windows span. After an outer pass under a border, it may also
 * have the cells that those are copied from. */
static double row_bytes(const pk_passes *passes) {
    int last = passes->rank - 1;
    double cells = (double)reach_of(passes, last) +
                   (passes->border && last ? (double)held_of(passes, last) : 0);
    return cells * (double)passes->steps[last] + PK_ROWS_TILE * PK_MAX_LANES * sizeof(float) +
           PK_CACHE_LINE;
}

static int64_t pitch_of(double bytes) {
    return pk_pitch(pk_round_up((int64_t)pk_smaller(bytes, 0x1p50), PK_CACHE_LINE), 1);
}

/* Sets the steps, and returns the bytes of the first axis's slab. */
static double lay_out(pk_passes *passes) {
    int last = passes->rank - 1;
    passes->steps[last] = passes->width * pk_passes_element(passes);
    passes->row_bytes = pitch_of(row_bytes(passes));
    double bytes = (double)pitch_of((double)held_of(passes, last) * (double)passes->steps[last]);
    for (int a = last - 1; a >= 0; a--) {
        passes->steps[a] = (int64_t)pk_smaller(bytes, 0x1p50);
        bytes *= a > 0 ? (double)held_of(passes, a) : 1;
    }
    return bytes;
}

/* The windows that end their first run at one cut. */
static int64_t suffix_count(const pk_passes *passes, int a) {
    const pk_axis *axis = &passes->axes[a];
    return pk_min(pk_ceil_div(axis->kernel, pk_lattice_stride(axis)), passes->block[a]);
}

static void *take(char *scratch, double *used, double bytes) {
    char *array = scratch ? scratch + (int64_t)*used : NULL;
    *used += bytes;
    return array;
}

double pk_passes_carve(const pk_passes *passes, char *scratch, pk_pass_arrays *arrays) {
    int last = passes->rank - 1;
    double row = (double)passes->row_bytes;
    double used = 0;
    for (int a = 0; a < last; a++) {
        double slab = (double)passes->steps[a];
        int64_t suffixes = pk_takes_runs(passes, a) ? 1 + suffix_count(passes, a) : 0;
        arrays->slabs[a] =
            take(scratch, &used,
                 (double)pk_output_bytes(passes, a) * (double)pk_outputs_held(passes, a));
        arrays->suffixes[a] = take(scratch, &used, slab * (double)suffixes);
        arrays->totals[a] = take(scratch, &used, pk_has_totals(passes, a) ? 2 * slab : 0);
    }
    double fetched = last == 0                              ? row
                     : passes->fetches || passes->width > 1 ? (double)passes->steps[0]
                                                            : 0;
    arrays->fetched = take(scratch, &used, fetched);
    arrays->doubled = take(scratch, &used, passes->weighs[last] ? 0 : row);
    arrays->partial = take(scratch, &used, passes->weighs[last] || passes->op ? 0 : row);
    arrays->spare = take(scratch, &used, row * sizeof(float) / (double)pk_passes_element(passes));
    arrays->sources = take(scratch, &used, passes->border && last ? row : 0);
    return used;
}

/* The scratch, and the slabs of the input that the first pass reads again. */
static double footprint(const void *context, const int64_t *sizes) {
    pk_passes trial = *(const pk_passes *)context;
    for (int a = 0; a < trial.rank; a++)
        trial.block[a] = sizes[PK_SPACE + a];
    double slab = lay_out(&trial);
    double reread = trial.rank > 1 && !pk_takes_runs(&trial, 0) ? (double)trial.axes[0].kernel : 0;
    return pk_passes_carve(&trial, NULL, &(pk_pass_arrays){0}) + reread * slab;
}

static int64_t blocks_on(const pk_passes *passes, int a) {
    return pk_ceil_div(passes->axes[a].output, passes->block[a]);
}

/* The slabs that runs load for each output. Each block starts its runs anew. */
static double run_cells(const pk_passes *passes, int a) {
    const pk_axis *axis = &passes->axes[a];
    return 2 * (double)pk_lattice_stride(axis) + (double)pk_min(axis->kernel, held_of(passes, a)) *
                                                     (double)(blocks_on(passes, a) - 1) /
                                                     (double)axis->output;
}

/* The work of the first pass in blocks of those sizes, which each repeat some of it. */
static double repeated_share(const void *context, const int64_t *sizes) {
    pk_passes trial = *(const pk_passes *)context;
    memcpy(trial.block, sizes + PK_SPACE, (size_t)trial.rank * sizeof *sizes);
    double share = trial.rank > 1 ? 2 + run_cells(&trial, 0) : 1;
    for (int a = 1; a < trial.rank; a++) {
        int64_t calls = a + 1 == trial.rank ? CALL_ELEMENTS / trial.width : 0;
        share *= (double)(held_of(&trial, a) + calls) * (double)blocks_on(&trial, a);
    }
    return share;
}

static void count_loads(const pk_passes *passes, double vectors, double loads, double stores,
                        pk_work *work) {
    pk_count(work, passes->op == PK_ROWS_MAX ? PK_PASS_MAX : PK_PASS_LOAD, vectors * loads);
    pk_count(work, PK_PASS_STORE, vectors * stores);
}

static void count_outer(const pk_passes *passes, int a, double slabs, double vectors,
                        pk_work *work) {
    const pk_axis *axis = &passes->axes[a];
    double taps = (double)pk_min(axis->kernel, passes->border ? INT64_MAX : axis->input);
    double cells = pk_takes_runs(passes, a) ? run_cells(passes, a) : taps;
    double calls = pk_takes_runs(passes, a) ? 3 : pk_outputs_held(passes, a) > 1 ? 0.5 : 1;
    if (pk_takes_pairs(passes, a))
        cells = taps / 2 + 1;
    if (pk_weighs_together(passes, a))
        pk_count(work, PK_PASS_MULTIPLY, vectors * taps);
    count_loads(passes, vectors, pk_weighs_together(passes, a) ? 2 : cells + calls - 1,
                (calls > 1 ? calls : 1) * (pk_has_totals(passes, a) ? 2 : 1), work);
    pk_count(work, PK_PASS_CALL, slabs * calls);
    if (a == 0 && passes->fetches) {
        count_loads(passes, vectors, cells, 2 * cells, work);
        pk_count(work, PK_PASS_FETCH, slabs * cells);
    }
}

static void count_row(const pk_passes *passes, double rows, pk_work *work) {
    int last = passes->rank - 1;
    const pk_axis *axis = &passes->axes[last];
    double lanes = (double)work->machine->lanes * sizeof(float) / (double)passes->steps[last];
    double vectors = rows * ((double)reach_of(passes, last) / lanes + 1);
    double kept = (double)(reach_of(passes, last) - pk_axis_span(axis) + 1) / lanes;
    pk_count(work, PK_PASS_CALL, 2 * rows);
    if (last == 0) {
        count_loads(passes, vectors, 1, 1, work);
        pk_count(work, PK_PASS_FETCH, rows);
    }
    if (passes->weighs[last]) {
        vectors = rows * PK_ROWS_TILE * (double)(int64_t)(kept / PK_ROWS_TILE + 0.99);
        pk_count(work, PK_PASS_MULTIPLY, vectors * (double)axis->kernel);
        count_loads(passes, vectors, 2, 1, work);
        return;
    }
    int64_t left = axis->kernel;
    for (; left > PK_LAST_WINDOWS; left /= 4) {
        count_loads(passes, vectors, 5.5, 1.5, work);
        pk_count(work, PK_PASS_CALL, rows);
    }
    count_loads(passes, rows * (kept + 1), 1.5 * (double)left, 2, work);
}

static void count_passes(const pk_passes *passes, pk_work *work) {
    int last = passes->rank - 1;
    double blocks = 1;
    double outputs = 1; /* of a block, on the axes so far */
    for (int a = 0; a <= last; a++)
        blocks *= (double)blocks_on(passes, a);
    for (int a = 0; a < last; a++) {
        double vectors = (double)pk_ceil_div(held_of(passes, last) * passes->steps[last],
                                             work->machine->lanes * (int64_t)sizeof(float)) +
                         1;
        for (int inner = a + 1; inner < last; inner++)
            vectors *= (double)held_of(passes, inner);
        outputs *= (double)passes->block[a];
        count_outer(passes, a, blocks * outputs, blocks * outputs * vectors, work);
    }
    count_row(passes, blocks * outputs, work);
    pk_count(work, PK_PASS_BLOCK, blocks);
}

bool pk_passes_size(pk_passes *passes, double most, pk_work *work) {
    int last = passes->rank - 1;
    int64_t dims[PK_BOX_RANK] = {1, 1};
    int64_t least[PK_BOX_RANK] = {1, 1};
    pk_block_rule rule = {PK_SPACE + passes->rank, dims, .footprint = footprint,
                          .cycles = repeated_share, .context = passes};
    int64_t in_l1 = work->machine->l1 / (passes->width * pk_passes_element(passes));
    for (int a = 0; a <= last; a++) {
        const pk_axis *axis = &passes->axes[a];
        int64_t window = pk_min(pk_ceil_div(pk_axis_span(axis), axis->stride), axis->output);
        int64_t longest = pk_max(in_l1 / axis->stride, window * LEAST_WINDOWS);
        rule.grains[PK_SPACE + a] = 1;
        dims[PK_SPACE + a] = a < last ? axis->output : pk_even_piece(axis->output, longest);
        least[PK_SPACE + a] =
            pk_min(dims[PK_SPACE + a], a || !last ? window * LEAST_WINDOWS : INT64_MAX);
    }
    rule.room =
        pk_smaller(most, pk_larger(L2_TIMES * (double)work->machine->l2, footprint(passes, least)));
    int64_t sizes[PK_BOX_RANK];
    pk_size_block(&rule, sizes);
    for (int a = 0; a <= last; a++)
        passes->block[a] = sizes[PK_SPACE + a];
    lay_out(passes);
    double bytes = pk_passes_carve(passes, NULL, &(pk_pass_arrays){0});
    if (bytes > most)
        return false;
    passes->scratch_bytes = (size_t)bytes;
    count_passes(passes, work);
    return true;
}
