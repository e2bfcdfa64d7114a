/* Running the broadcast algorithm: it lists pixels zone by zone, or on small maps tap by tap. */
#include "src/conv/algorithms/broadcast/broadcast.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/conv/algorithms/broadcast/pass.h"
#include "src/conv/algorithms/shared/cost.h"

enum { LONG_LINE = 48, SHORT_SUM = 256 };

static bool is_chunked(const pass *work) {
    return work->setup->chunk < pk_filter_depth(work->problem->filter);
}

/* Each tap starts a run, and so may each block of four channels. */
static int64_t most_runs(const pk_filter *filter, int64_t chunk) {
    return pk_min(filter->taps, chunk / filter->inputs + 2) + chunk / 4 + 1;
}

static inline size_t carve(const pk_filter *filter, const pk_broadcast_setup *setup, char *scratch,
                           pass *work) {
    char *cursor = scratch;
    size_t list = (size_t)setup->piece * sizeof(int64_t);
    bool chunked = setup->chunk < pk_filter_depth(filter);
    work->runs = pk_carve(&cursor, (size_t)most_runs(filter, setup->chunk) * sizeof(pk_run));
    for (int i = 0; i < OPERANDS; i++)
        work->at[i] = pk_carve(&cursor, list);
    work->partial = pk_carve(
        &cursor, chunked ? (size_t)(setup->block_pixels * setup->span) * sizeof(float) : 0);
    return (size_t)(cursor - scratch);
}

/* Long lists go in pairs, which a stream's short runs notice. */
static void list_offsets(int64_t *list, int64_t count, int64_t first, int64_t step) {
    typedef int64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    int64_t i = 0;
    for (pair next = {first, first + step}; i + 8 <= count; i += 8, next += 8 * step) {
        pair *to = (pair *)(list + i);
        to[0] = next;
        to[1] = next + 2 * step;
        to[2] = next + 4 * step;
        to[3] = next + 6 * step;
    }
    for (; i < count; i++)
        list[i] = first + i * step;
}

/* Lists `count` pixels of a line, the first of which has those offsets. */
static void list_pixels(pass *work, const int64_t *offsets, int64_t count) {
    const int64_t *steps = work->steps[work->line_axis];
    int64_t row = work->job.rows;
    bool even = work->even >= row;
    for (int i = 0; i < work->lists; i++) {
        work->first[i] = row ? work->first[i] : offsets[i];
        even &= offsets[i] - work->first[i] == row * steps[i];
    }
    work->job.rows += count;
    if (even && work->even >= row + count)
        return;
    for (int i = 0; i < work->lists; i++)
        list_offsets(work->at[i] + row, count, offsets[i] - work->first[i], steps[i]);
    work->even = even ? row + count : pk_min(work->even, row);
}

/* A zone's pixels, line by line. */
typedef struct {
    int64_t sizes[PK_BOX_RANK], at[PK_BOX_RANK];
    int64_t offsets[OPERANDS]; /* of the line; in the input, of its first live tap */
    int64_t left;
} scan;

/* Lines run along the zone's last axis that has more than one pixel. */
static void start_scan(pass *work, scan *pixels) {
    const pk_zone_walk *zone = &work->zone;
    pk_range batch = work->block.axes[PK_BATCH];
    const pk_problem *problem = work->problem;
    *pixels = (scan){{pk_range_size(batch), 1}, .left = pk_range_size(batch)};
    int line_axis = PK_BATCH;
    for (int i = 0; i < PARTIAL; i++)
        pixels->offsets[i] = batch.begin * work->steps[PK_BATCH][i];
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        int64_t first = zone->outputs[a].begin;
        if (work->job.run_count)
            pixels->offsets[INPUT] +=
                (pk_axis_start(axis, first) + zone->taps[a].begin * axis->dilation) *
                work->operands->input.strides[PK_SPACE + a];
        for (int i = OUTPUT; i < PARTIAL; i++)
            pixels->offsets[i] += first * work->steps[PK_SPACE + a][i];
        pixels->offsets[PARTIAL] +=
            (first - work->block.axes[PK_SPACE + a].begin) * work->steps[PK_SPACE + a][PARTIAL];
        pixels->sizes[PK_SPACE + a] = pk_range_size(zone->outputs[a]);
        pixels->left *= pixels->sizes[PK_SPACE + a];
        line_axis = pixels->sizes[PK_SPACE + a] > 1 ? PK_SPACE + a : line_axis;
    }
    work->even = line_axis == work->line_axis ? work->even : 0;
    work->line_axis = line_axis;
}

/* Lines that go on from each other in every operand become one. */
static void join_lines(const pass *work, scan *pixels) {
    int64_t *line = &pixels->sizes[work->line_axis];
    for (int a = work->line_axis - 1; a >= 0; a--) {
        for (int i = 0; pixels->sizes[a] > 1 && i < work->lists; i++)
            if (work->steps[a][i] != *line * work->steps[work->line_axis][i])
                return;
        *line *= pixels->sizes[a];
        pixels->sizes[a] = 1;
    }
}

static void next_line(const pass *work, scan *pixels) {
    for (int a = work->line_axis - 1; a >= 0; a--) {
        int64_t move = pixels->at[a] + 1 < pixels->sizes[a] ? 1 : -pixels->at[a];
        pixels->at[a] += move;
        for (int i = 0; i < OPERANDS; i++)
            pixels->offsets[i] += move * work->steps[a][i];
        if (move > 0)
            return;
    }
}

static void run_zone(pass *work) {
    pk_list_runs(work);
    scan pixels;
    start_scan(work, &pixels);
    join_lines(work, &pixels);
    int64_t line = pixels.sizes[work->line_axis];
    /* Pieces within one line all have the same lists, which matters when sums are short. */
    bool by_line = line >= LONG_LINE && work->problem->filter->taps > 1 &&
                   pk_range_size(work->depth) < SHORT_SUM;
    int64_t most = by_line ? pk_even_piece(line, work->setup->piece) : work->setup->piece;
    for (; pixels.left > 0; next_line(work, &pixels))
        for (int64_t done = 0; done < line;) {
            /* The last two pieces share their pixels, so that neither is tiny. */
            int64_t left = by_line ? line - done : pixels.left;
            int64_t piece = left <= most                         ? left
                            : !by_line && left < most + most / 2 ? left / 2
                                                                 : most;
            int64_t count = pk_min(line - done, piece - work->job.rows);
            int64_t offsets[OPERANDS];
            for (int i = 0; i < OPERANDS; i++)
                offsets[i] = pixels.offsets[i] + done * work->steps[work->line_axis][i];
            list_pixels(work, offsets, count);
            done += count;
            if (work->job.rows == piece) {
                pixels.left -= piece;
                pk_run_piece(work);
            }
        }
}

static void start_pass(pass *work, const pk_range *outputs) {
    work->pixels =
        pk_range_size(work->block.axes[PK_BATCH]) * pk_ranges_size(work->problem->rank, outputs);
    work->done = 0;
}

static void run_zones(pass *work) {
    const pk_problem *problem = work->problem;
    const pk_range *outputs = work->block.axes + PK_SPACE;
    start_pass(work, outputs);
    pk_old_first_zone(problem->rank, problem->axes, outputs, &work->zone);
    do
        run_zone(work);
    while (pk_old_next_zone(problem->rank, problem->axes, outputs, &work->zone));
}

static void run_by_zones(pass *work, bool one_pass) {
    int64_t depth = pk_filter_depth(work->problem->filter);
    for (int64_t k = 0; k < depth; k = work->depth.end) {
        work->depth = (pk_range){k, pk_min(depth, k + work->setup->chunk)};
        work->continues = k > 0;
        work->finishes = work->depth.end == depth;
        if (!one_pass)
            pk_aim_ahead(work);
        run_zones(work);
    }
}

/* Adds a tap, which is the zone's, to all the block's outputs for which it is live. */
static void add_tap(pass *work, int64_t number) {
    const pk_problem *problem = work->problem;
    pk_zone_walk *zone = &work->zone;
    for (int a = 0; a < problem->rank; a++)
        zone->outputs[a] =
            pk_range_clip(pk_axis_live_outputs(&problem->axes[a], zone->taps[a].begin),
                          work->block.axes[PK_SPACE + a]);
    if (pk_ranges_size(problem->rank, zone->outputs) == 0)
        return;
    int64_t end = (number + 1) * problem->filter->inputs;
    for (int64_t k = end - problem->filter->inputs; k < end; k = work->depth.end) {
        work->depth = (pk_range){k, pk_min(end, k + work->setup->chunk)};
        pk_aim_ahead(work);
        start_pass(work, zone->outputs);
        run_zone(work);
    }
}

/* A small map's zones have too few pixels for a register tile, but each tap has most of them. */
static void run_by_taps(pass *work) {
    const pk_problem *problem = work->problem;
    pk_range kernel[PK_MAX_SPATIAL];
    int64_t tap[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < problem->rank; a++)
        kernel[a] = (pk_range){0, problem->axes[a].kernel};
    memset(work->partial, 0,
           (size_t)(work->setup->block_pixels * work->setup->span) * sizeof(float));
    work->continues = true;
    work->finishes = false;
    for (int64_t number = 0; number < problem->filter->taps; number++) {
        for (int a = 0; a < problem->rank; a++)
            work->zone.taps[a] = (pk_range){tap[a], tap[a] + 1};
        add_tap(work, number);
        pk_next_point(problem->rank, kernel, tap);
    }
    work->finishes = true;
    work->depth = (pk_range){0, 0};
    work->ahead_floats = 0;
    if (problem->filter->tap_sums) { /* each zone has a bias of its own */
        run_zones(work);
        return;
    }
    memcpy(work->zone.outputs, work->block.axes + PK_SPACE, sizeof work->zone.outputs);
    run_zone(work);
}

static void run_block(pass *work) {
    const pk_broadcast_setup *setup = work->setup;
    pk_range all = work->block.axes[PK_CHANNEL];
    bool one_pass = !is_chunked(work) && setup->span >= pk_range_size(all);
    for (int64_t channel = all.begin; channel < all.end; channel = work->channels.end) {
        int64_t lane = one_pass ? 0 : pk_filter_panel(work->problem->filter, channel).lane;
        work->channels = (pk_range){channel, pk_min(all.end, channel - lane + setup->span)};
        if (setup->by_taps)
            run_by_taps(work);
        else
            run_by_zones(work, one_pass);
    }
}

static void set_steps(pass *work) {
    const pk_problem *problem = work->problem;
    const pk_operands *operands = work->operands;
    for (int a = 0; a < PK_SPACE + problem->rank; a++) {
        /* A stride past the input leaves one pixel with live taps, and could overflow. */
        const pk_axis *axis = &problem->axes[a < PK_SPACE ? 0 : a - PK_SPACE];
        int64_t stride = a < PK_SPACE ? 1 : axis->stride < axis->input ? axis->stride : 0;
        work->steps[a][INPUT] = stride * operands->input.strides[a];
        work->steps[a][OUTPUT] = operands->output.strides[a];
        work->steps[a][RESIDUAL] = operands->residual.strides[a];
    }
    int64_t size = work->setup->span;
    for (int a = PK_SPACE + problem->rank - 1; is_chunked(work) && a >= PK_SPACE; a--) {
        work->steps[a][PARTIAL] = size;
        size *= work->setup->block[a];
    }
    work->steps[PK_BATCH][PARTIAL] = size;
    work->lists = is_chunked(work) ? OPERANDS : operands->residual.data ? PARTIAL : RESIDUAL;
}

/* Runs go along the channels or, where a group has one, along the taps. */
static void set_job(pass *work) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    const pk_view *input = &work->operands->input;
    const pk_axis *last = &problem->axes[problem->rank - 1];
    bool fits = pk_axis_span(last) <= last->input;
    int64_t tap_step = fits ? last->dilation * input->strides[PK_SPACE + problem->rank - 1] : 0;
    int64_t step = input->block                  ? 1
                   : filter->inputs == 1 && fits ? tap_step
                                                 : input->strides[PK_CHANNEL];
    work->job.scalar_step = step;
    work->job.vector_step = filter->pitch;
    work->job.runs = work->runs;
    work->job.chain = pk_filter_chain(filter);
    work->job.scalar_at = work->at[INPUT];
    work->job.partial_at = work->at[PARTIAL];
    work->job.residual_at = work->at[RESIDUAL];
    work->taps_join = fits && !input->block && tap_step == filter->inputs * step;
    work->pairs = step == 1 && pk_pairs_steps(problem, pk_last_width(filter));
}

/* A stream's usual box is one piece of one line, with every tap live, and so needs no walking. */
static bool run_short_line(pass *work, const pk_box *box) {
    const pk_problem *problem = work->problem;
    const pk_broadcast_setup *setup = work->setup;
    const pk_axis *axis = problem->axes;
    pk_range outputs = box->axes[PK_SPACE];
    pk_range reach = pk_axis_reach(axis, outputs);
    int64_t count = pk_range_size(outputs);
    if (problem->rank > 1 || pk_range_size(box->axes[PK_BATCH]) > 1 || count > setup->piece ||
        reach.begin < 0 || reach.end > axis->input || is_chunked(work) ||
        setup->span < pk_range_size(box->axes[PK_CHANNEL]))
        return false;
    work->channels = box->axes[PK_CHANNEL];
    work->depth.end = setup->chunk;
    work->finishes = true;
    work->zone.taps[0] = (pk_range){0, axis->kernel};
    pk_list_runs(work);
    for (int i = 0; i < work->lists; i++) {
        int64_t step = work->steps[PK_SPACE][i];
        work->first[i] = box->axes[PK_BATCH].begin * work->steps[PK_BATCH][i] +
                         (i == INPUT ? reach.begin * work->operands->input.strides[PK_SPACE]
                                     : outputs.begin * step);
        list_offsets(work->at[i], count, 0, step);
    }
    work->job.rows = count;
    pk_run_piece(work);
    return true;
}

void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, char *scratch) {
    int rank = PK_SPACE + problem->rank;
    pass work = {.problem = problem, .setup = setup, .operands = operands};
    carve(problem->filter, setup, scratch, &work);
    set_steps(&work);
    set_job(&work);
    if (run_short_line(&work, box))
        return;
    work.block = pk_first_block(rank, box, setup->block);
    do
        run_block(&work);
    while (pk_next_block(rank, box, setup->block, &work.block));
}

size_t pk_broadcast_scratch_bytes(const pk_filter *filter, const pk_broadcast_setup *setup) {
    pass unused;
    return carve(filter, setup, NULL, &unused);
}
