/* Running the passes over a block. */
#include <math.h>
#include <string.h>

#include "src/passes/layout.h"

enum { SHORTEST_PREFETCHED = 512 }; /* The bytes of a row. Kernels prefetch between whole tiles. */

typedef struct {
    const pk_passes *passes;
    const pk_passes_job *job;
    const pk_rows_kernels *kernels;
    const pk_box *block;
    pk_pass_arrays arrays;
    pk_source source;
    pk_range held[PK_MAX_SPATIAL]; /* the cells of the input that the block reads */
    pk_range reach;                /* the cells of a padded row */
    int64_t lead;                  /* the bytes in such a row before those that are held */
    int64_t margins[2];            /* the elements at its ends that are not among those */
    pk_row_terms row;
    const char *far; /* the first held cell of an input to prefetch, or NULL */
} pass;

/* A pass's input, from the first cell that is held on its own axis and on the later ones. Steps
 * count bytes. Where `first` is NULL, the slabs are fetched. */
typedef struct {
    const char *first;
    const int64_t *steps;
} slabs;

static int last_axis(const pass *work) {
    return work->passes->rank - 1;
}

static pk_type type_of(pk_rows_op op) {
    return op == PK_ROWS_MAX_UINT8 ? PK_UINT8 : op == PK_ROWS_MAX_INT8 ? PK_INT8 : PK_FLOAT32;
}

/* Fills some bytes with what an empty window gives. */
static void fill_empty(pk_rows_op op, char *to, int64_t bytes) {
    if (op != PK_ROWS_MAX)
        memset(to, op == PK_ROWS_MAX_INT8 ? 0x80 : 0, (size_t)bytes);
    for (int64_t i = 0; op == PK_ROWS_MAX && i < bytes / (int64_t)sizeof(float); i++)
        ((float *)to)[i] = -INFINITY;
}

/* Fetches the held cells, but for those of the first axis, where it takes `cells`. With one axis,
 * those may lie in the border. */
static const char *fetch(const pass *work, pk_range cells, char *buffer) {
    const pk_passes *passes = work->passes;
    int rank = PK_SPACE + passes->rank;
    pk_box box = *work->block;
    pk_view to = {.strides = {0, 1}, .type = type_of(passes->op)};
    for (int a = 0; a < passes->rank; a++) {
        box.axes[PK_SPACE + a] = a ? work->held[a] : cells;
        to.strides[PK_SPACE + a] = passes->steps[a] / pk_passes_element(passes);
    }
    pk_place(&to, rank, box.axes, buffer);
    if (work->job->fetch)
        work->job->fetch(work->job->context, &box, &to);
    else if (passes->border && passes->rank == 1)
        pk_stage_mapped(work->job->kernels, rank, box.axes, &to, work->job->input, &work->source);
    else
        pk_stage(work->job->kernels, rank, box.axes, &to, work->job->input);
    return buffer;
}

/* Where a pass puts its output. In a padded row, that is the place of the held cells. */
static char *output_of(const pass *work, int a) {
    return work->arrays.slabs[a] + (a == last_axis(work) - 1 ? work->lead : 0);
}

/* The slab at a cell of the padded axis, or NULL where that is a zero of the padding. */
static const char *slab_at(const pass *work, int a, slabs from, int64_t cell) {
    if (cell < 0 || cell >= work->passes->axes[a].input)
        cell = pk_source_cell(&work->source, a, cell);
    if (cell < 0)
        return NULL;
    if (!from.first)
        return fetch(work, (pk_range){cell, cell + 1}, work->arrays.fetched);
    return from.first + (cell - work->held[a].begin) * from.steps[a];
}

/* What one call of a kernel does with a list of slabs. */
typedef struct {
    const char *start;
    double *totals;
    const float *weights;
    int64_t spacing;
    const pk_rows_fork *fork;
} action;

/* A kernel takes a plane of rows at a time. The list is changed, and restored. */
static void apply(const pass *work, int a, const char **list, int64_t count, const int64_t *steps,
                  char *to, action how) {
    const int64_t *own = work->passes->steps;
    int last = last_axis(work);
    pk_rows_job job = {list, count, to, pk_range_size(work->held[last]) * own[last], 1};
    if (a < last - 1) {
        job.lines = pk_range_size(work->held[last - 1]);
        job.from_step = steps[last - 1];
        job.to_step = own[last - 1];
    }
    int64_t planes = a < last - 2 ? pk_range_size(work->held[1]) : 1;
    int64_t listed = how.spacing ? count + PK_ROWS_TOGETHER - 1 : count;
    for (int64_t plane = 0; plane < planes; plane++) {
        int64_t at = plane * own[1];
        job.to = to + at;
        if (how.weights)
            work->kernels->weigh(&job, how.weights, 0, how.spacing);
        else if (how.fork)
            work->kernels->fork(work->passes->op, &job, how.start, how.fork);
        else if (how.totals)
            work->kernels->total(&job, (double *)((char *)how.totals + 2 * at));
        else
            work->kernels->reduce(work->passes->op, &job, how.start ? how.start + at : NULL);
        for (int64_t i = 0; planes > 1 && i < listed; i++)
            list[i] += (plane + 1 < planes ? 1 : 1 - planes) * steps[1];
    }
}

/* Makes a slab that of an empty window. */
static void clear(const pass *work, int a, char *slab) {
    int last = last_axis(work);
    const int64_t *steps = work->passes->steps;
    fill_empty(work->passes->op, slab,
               a < last - 1 ? steps[a] : pk_range_size(work->held[last]) * steps[last]);
}

/* A run of slabs that is being reduced. `total` is NULL while it is empty. */
typedef struct {
    int a;
    slabs from;
    const char *total;
} run;

/* Adds `count` cells to a run, `step` apart, and leaves its total in `to`. If all of them lie in
 * the padding, the total stays where it is. Returns whether it has also done the `fork`, which may
 * be NULL. */
static bool extend(const pass *work, run *sum, int64_t cell, int64_t step, int64_t count, char *to,
                   const pk_rows_fork *fork) {
    enum { MOST = 8 };
    const pk_passes *passes = work->passes;
    int a = sum->a;
    double *totals = pk_has_totals(passes, a) ? work->arrays.totals[a] : NULL;
    pk_range live = {0, count};
    if (!passes->border)
        live = pk_live_steps(step > 0 ? cell : passes->axes[a].input - 1 - cell, pk_abs(step),
                             count, passes->axes[a].input);
    bool forks = fork && !totals && a == last_axis(work) - 1 && live.begin < live.end;
    while (live.begin < live.end) {
        const char *list[MOST];
        int64_t taken = pk_min(sum->from.first ? MOST : 1, pk_range_size(live));
        for (int64_t i = 0; i < taken; i++)
            list[i] = slab_at(work, a, sum->from, cell + live.begin++ * step);
        if (totals && !sum->total)
            memset(totals, 0, 2 * (size_t)passes->steps[a]);
        apply(work, a, list, taken, sum->from.steps, to,
              (action){sum->total, totals, .fork = forks && live.begin == live.end ? fork : NULL});
        sum->total = to;
    }
    return forks;
}

static void run_axis(pass *work, int a, slabs from);

/* Hands one output of a pass to the next pass. NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void hand_on(pass *work, int a, int64_t output, const char *slab) {
    work->row.at[PK_SPACE + a] = output;
    run_axis(work, a + 1, (slabs){slab, work->passes->steps});
}

/* Joins two runs, of which either may be empty, into the pass's slab. */
static void join(const pass *work, int a, const char *first, const char *second) {
    char *slab = output_of(work, a);
    const char *list[] = {first ? first : second, second};
    if (list[0])
        apply(work, a, list, 1 + (first && second), work->passes->steps, slab, (action){0});
    else
        clear(work, a, slab);
}

/* Reduces the windows of `count` outputs that lie on one lattice, and that have one cut: it is
 * `before` taps into the first window. NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void reduce_at_cut(pass *work, int a, slabs from, int64_t output, int64_t count,
                          int64_t before) {
    const pk_axis *axis = &work->passes->axes[a];
    int64_t stride = pk_lattice_stride(axis);
    int64_t apart = pk_lattice_outputs(axis);
    int64_t size = work->passes->steps[a];
    int64_t cut = pk_axis_start(axis, output) + before * axis->dilation;
    char *prefix = work->arrays.suffixes[a];
    run sum = {a, from};
    /* The suffixes that were stored. Earlier windows share the first, and later ones have none. */
    pk_range filled = {count, 0};
    for (int64_t i = count - 1, done = 0; i >= 0; i--) {
        int64_t taps = before - i * stride;
        char *suffix = prefix + (1 + i) * size;
        extend(work, &sum, cut - (done + 1) * axis->dilation, -axis->dilation, taps - done, suffix,
               NULL);
        filled = sum.total == suffix ? (pk_range){i, pk_max(filled.end, i + 1)} : filled;
        done = taps;
    }
    sum.total = NULL;
    for (int64_t i = 0, done = 0; i < count; i++) {
        int64_t taps = axis->kernel - before + i * stride;
        const char *suffix = i < filled.end ? prefix + (1 + pk_max(i, filled.begin)) * size : NULL;
        pk_rows_fork fork = {{NULL, suffix}, output_of(work, a)};
        if (!extend(work, &sum, cut + done * axis->dilation, axis->dilation, taps - done, prefix,
                    suffix ? &fork : NULL))
            join(work, a, suffix, sum.total);
        hand_on(work, a, output + i * apart, fork.to);
        done = taps;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void reduce_by_runs(pass *work, int a, slabs from, pk_range outputs) {
    const pk_axis *axis = &work->passes->axes[a];
    int64_t apart = pk_lattice_outputs(axis);
    for (int64_t first = outputs.begin; first < pk_min(outputs.end, outputs.begin + apart); first++)
        for (int64_t output = first; output < outputs.end;) {
            int64_t place = pk_floor_div(pk_axis_start(axis, output), axis->dilation);
            int64_t before = pk_round_down(place, axis->kernel) + axis->kernel - place;
            int64_t count = pk_min(pk_ceil_div(before, pk_lattice_stride(axis)),
                                   pk_ceil_div(outputs.end - output, apart));
            reduce_at_cut(work, a, from, output, count, before);
            output += count * apart;
        }
}

/* Reduces the window of an output, and that of the next if the two make a pair. Returns how many.
 * An even output and the next are a pair unless they meet zeros, even if the block has only one of
 * them. */
static int64_t reduce_pair(const pass *work, int a, slabs from, int64_t output, int64_t end) {
    const pk_axis *axis = &work->passes->axes[a];
    int64_t start = pk_axis_start(axis, output & -2);
    if (!work->passes->border && (start < 0 || start + axis->kernel >= axis->input))
        return 0;
    int64_t count = output % 2 == 0 && output + 1 < end ? 2 : 1;
    char *slab = output_of(work, a);
    if (!from.first) { /* one slab is fetched at a time */
        run sum = {a, from};
        extend(work, &sum, start + 1, 1, axis->kernel - 1, slab, NULL);
        join(work, a, slab_at(work, a, from, start + output % 2 * axis->kernel), slab);
        return 1;
    }
    const char *list[PK_MOST_PAIRED];
    for (int64_t t = 1; t < axis->kernel; t++)
        list[t - 1] = slab_at(work, a, from, start + t);
    pk_rows_fork fork = {.to = slab + (count - 1) * work->passes->row_bytes};
    for (int64_t i = 0; i < 2; i++)
        fork.with[i] = slab_at(work, a, from, start + (count == 2 ? i : output % 2) * axis->kernel);
    apply(work, a, list, axis->kernel - 1, from.steps, slab, (action){.fork = &fork});
    return count;
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void reduce_each(pass *work, int a, slabs from, pk_range outputs) {
    const pk_axis *axis = &work->passes->axes[a];
    char *slab = output_of(work, a);
    bool pairs = pk_takes_pairs(work->passes, a);
    for (int64_t output = outputs.begin; output < outputs.end;) {
        int64_t count = pairs ? reduce_pair(work, a, from, output, outputs.end) : 0;
        run sum = {a, from};
        if (count == 0)
            extend(work, &sum, pk_axis_start(axis, output), axis->dilation, axis->kernel, slab,
                   NULL);
        if (count == 0 && !sum.total)
            clear(work, a, slab);
        for (int64_t i = 0; i < pk_max(1, count); i++)
            hand_on(work, a, output++, slab + i * work->passes->row_bytes);
    }
}

/* Weighs the window of an output, or those of several that lie on its lattice. Returns how many. */
static int64_t weigh(const pass *work, int a, slabs from, int64_t output, int64_t end) {
    const pk_passes *passes = work->passes;
    const pk_axis *axis = &passes->axes[a];
    const char *list[PK_MOST_WEIGHED + PK_ROWS_TOGETHER];
    int64_t start = pk_axis_start(axis, output);
    pk_range live = {0, axis->kernel + PK_ROWS_TOGETHER - 1};
    bool together =
        pk_weighs_together(passes, a) && output + (PK_ROWS_TOGETHER - 1) * axis->dilation < end &&
        (passes->border || (start >= 0 && start + (live.end - 1) * axis->dilation < axis->input));
    if (!together)
        live = passes->border ? (pk_range){0, axis->kernel} : pk_axis_live_taps(axis, output);
    for (int64_t t = live.begin; t < live.end; t++)
        list[t - live.begin] = slab_at(work, a, from, start + t * axis->dilation);
    char *slab = output_of(work, a);
    action how = {.weights = work->job->weights[a] + live.begin,
                  .spacing = together ? pk_output_bytes(passes, a) : 0};
    if (pk_range_size(live) > 0)
        apply(work, a, list, together ? axis->kernel : pk_range_size(live), from.steps, slab, how);
    else
        clear(work, a, slab);
    return together ? PK_ROWS_TOGETHER : 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void weigh_each(pass *work, int a, slabs from, pk_range outputs) {
    int64_t apart = pk_weighs_together(work->passes, a) ? work->passes->axes[a].dilation : 1;
    const char *slab = output_of(work, a);
    for (int64_t first = outputs.begin; first < pk_min(outputs.end, outputs.begin + apart); first++)
        for (int64_t output = first; output < outputs.end;) {
            int64_t count = weigh(work, a, from, output, outputs.end);
            for (int64_t i = 0; i < count; i++, output += apart)
                hand_on(work, a, output, slab + i * pk_output_bytes(work->passes, a));
        }
}

/* Fills the cells of a row that lie outside the held ones. */
static void fill_margins(const pass *work, char *row) {
    const int32_t *sources = work->arrays.sources;
    int64_t end = pk_range_size(work->reach) * work->passes->width;
    float *floats = (float *)row;
    for (int64_t i = 0; i < work->margins[0]; i++)
        floats[i] = floats[*sources++];
    for (int64_t i = end - work->margins[1]; i < end; i++)
        floats[i] = floats[*sources++];
}

/* Only the first pass reads the input and only the last step writes the output, so memory would
 * idle in between. Lists what to prefetch during a plane's last pass: the newest row of the input
 * under the first output that is not held yet, and the next row of the output. */
static void list_bursts(pass *work) {
    const pk_passes *passes = work->passes;
    const pk_view *input = work->job->input;
    const pk_view *output = work->job->output;
    int64_t at = work->row.at[PK_SPACE];
    int64_t cell = pk_axis_start(passes->axes, at + pk_outputs_held(passes, 0)) +
                   pk_axis_span(passes->axes) - 1;
    pk_bytes *burst = work->row.bursts;
    burst[0] = burst[1] = (pk_bytes){0};
    if (cell >= work->held[0].begin && cell < work->held[0].end)
        *burst++ = (pk_bytes){work->far + (cell - work->held[0].begin) * input->strides[PK_SPACE] *
                                              pk_view_element(input),
                              pk_range_size(work->held[1]) * passes->steps[1]};
    if (at + 1 < work->block->axes[PK_SPACE].end && output->strides[PK_SPACE + 1] == passes->width)
        *burst = (pk_bytes){pk_view_at(output, pk_point_at(output, PK_SPACE + 2, work->row.at) +
                                                   output->strides[PK_SPACE]),
                            work->row.outputs * passes->width * pk_view_element(output)};
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void run_axis(pass *work, int a, slabs from) {
    const pk_passes *passes = work->passes;
    pk_range outputs = work->block->axes[PK_SPACE + a];
    if (a == last_axis(work)) {
        char *row = (char *)from.first - work->lead;
        if (passes->border && a > 0)
            fill_margins(work, row);
        if (work->far)
            list_bursts(work);
        pk_find_terms(passes, work->kernels, &work->arrays, row, &work->row);
        work->job->finish(work->job->context, &work->row);
    } else if (passes->weighs[a]) {
        weigh_each(work, a, from, outputs);
    } else {
        (pk_takes_runs(passes, a) ? reduce_by_runs : reduce_each)(work, a, from, outputs);
    }
}

/* Places the held cells in the padded rows: where they belong, or after all the others if the
 * border copies from cells that no window spans. Lists the copies. */
static void list_margins(pass *work) {
    const pk_passes *passes = work->passes;
    int last = last_axis(work);
    pk_range held = work->held[last];
    pk_range reach = work->reach;
    bool inside = held.begin >= reach.begin && held.end <= reach.end;
    int64_t lead = inside ? held.begin - reach.begin : pk_range_size(reach);
    work->lead = lead * passes->steps[last];
    work->margins[0] = lead * passes->width;
    work->margins[1] = inside ? (reach.end - held.end) * passes->width : 0;
    int32_t *sources = work->arrays.sources;
    for (int64_t cell = reach.begin; passes->border && last && cell < reach.end; cell++) {
        if (inside && cell == held.begin && (cell = held.end) == reach.end)
            break;
        int64_t from = lead + pk_source_cell(&work->source, last, cell) - held.begin;
        for (int64_t c = 0; c < passes->width; c++)
            *sources++ = (int32_t)(from * passes->width + c);
    }
}

/* Moves the padded rows a little, so that the stores of their held cells are aligned. */
static void align_held_cells(pass *work) {
    int last = last_axis(work);
    *(last ? &work->arrays.slabs[last - 1] : &work->arrays.fetched) +=
        -work->lead & (PK_CACHE_LINE - 1);
}

/* No pass writes the margins of the rows that the last one reads. */
static void clear_rows(const pass *work) {
    const pk_passes *passes = work->passes;
    int last = last_axis(work);
    int64_t bytes = pk_range_size(work->reach) * passes->steps[last];
    int64_t rows = last ? pk_outputs_held(passes, last - 1) : 1;
    bool has_margins = !passes->border && work->margins[0] + work->margins[1] > 0;
    for (int64_t r = 0; has_margins && r < rows; r++)
        fill_empty(passes->op,
                   last ? work->arrays.slabs[last - 1] + r * passes->row_bytes
                        : work->arrays.fetched,
                   bytes);
}

void pk_passes_run(const pk_passes *passes, const pk_passes_job *job, const pk_box *block,
                   char *scratch) {
    pass work = {passes, job, job->kernels->rows, block, .source.border = passes->border};
    int last = passes->rank - 1;
    int64_t steps[PK_MAX_SPATIAL];
    pk_box cells = *block;
    pk_passes_carve(passes, scratch, &work.arrays);
    for (int a = 0; a <= last; a++) {
        const pk_axis *axis = &passes->axes[a];
        work.source.axes[a] = (pk_source_axis){axis->input, 1, 0};
        work.reach = pk_axis_reach(axis, block->axes[PK_SPACE + a]);
        work.held[a] = passes->border && !last ? work.reach
                       : passes->border        ? pk_source_range(&work.source, a, work.reach)
                                        : pk_range_clip((pk_range){0, axis->input}, work.reach);
        cells.axes[PK_SPACE + a] = work.held[a];
        steps[a] = job->input->strides[PK_SPACE + a] * pk_view_element(job->input);
    }
    /* The lanes of channels that the block lacks are reduced too. */
    if (pk_range_size(block->axes[PK_CHANNEL]) < passes->width)
        memset(work.arrays.fetched, 0, (size_t)(last ? passes->steps[0] : passes->row_bytes));
    list_margins(&work);
    align_held_cells(&work);
    clear_rows(&work);
    pk_first_point(PK_SPACE + passes->rank, block->axes, work.row.at);
    work.row.outputs = pk_range_size(block->axes[PK_SPACE + last]);
    work.row.spare = (float *)work.arrays.spare;
    slabs from = {NULL, passes->steps};
    if (last == 0)
        from.first = fetch(&work, work.held[0], work.arrays.fetched + work.lead);
    else if (!passes->fetches && pk_range_size(block->axes[PK_CHANNEL]) == passes->width)
        from = (slabs){
            pk_view_at(job->input, pk_corner_at(job->input, PK_SPACE + passes->rank, cells.axes)),
            steps};
    if (passes->has_far_rows && last == 1 &&
        work.row.outputs * passes->steps[last] >= SHORTEST_PREFETCHED)
        work.far = from.first;
    run_axis(&work, 0, from);
}
