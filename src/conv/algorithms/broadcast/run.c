/* Running the broadcast algorithm: it lists pixels zone by zone, or on small maps tap by tap. */
#include "src/conv/algorithms/broadcast/broadcast.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/conv/algorithms/broadcast/pass.h"
#include "src/conv/algorithms/shared/zeros.h"
#include "src/plan/tape.h"

enum { LONG_LINE = 48, SHORT_SUM = 256 };

static bool is_chunked(const pass *work) {
    return work->setup->chunk < pk_filter_depth(work->problem->filter);
}

/* Each tap starts a run, and so may each block of four channels. */
static int64_t most_runs(const pk_filter *filter, int64_t chunk) {
    return pk_min(filter->taps, chunk / filter->inputs + 2) + chunk / 4 + 1 + filter->most_excess;
}

size_t pk_broadcast_carve(const pk_filter *filter, const pk_broadcast_setup *setup, char *scratch,
                          pass *work) {
    char *cursor = scratch;
    size_t list = (size_t)pk_max(setup->piece, setup->skipping_piece) * sizeof(int64_t);
    bool chunked = setup->chunk < pk_filter_depth(filter);
    work->runs = pk_carve(&cursor, (size_t)most_runs(filter, setup->chunk) * sizeof(pk_run));
    for (int i = 0; i < OPERANDS; i++)
        work->at[i] = pk_carve(&cursor, list);
    int64_t span = pk_max(setup->span, setup->skipping_span);
    work->partial =
        pk_carve(&cursor, chunked ? (size_t)(setup->block_pixels * span) * sizeof(float) : 0);
    int64_t held = (setup->skipping_piece + 1) * pk_min(setup->skipping_span, PK_SKIP_MOST_WIDTH);
    work->skip.held = pk_carve(&cursor, (size_t)held * sizeof(float));
    int64_t slices = setup->slice ? setup->chunk / setup->slice +
                                        pk_min(filter->taps, setup->chunk / filter->inputs + 2)
                                  : 0;
    work->skip.masks =
        pk_carve(&cursor, (size_t)(slices * (setup->skipping_piece + 1)) * sizeof(uint64_t));
    return (size_t)(cursor - scratch);
}

/* Writing two offsets at a time makes the short calls of a stream measurably faster. */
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
    const int64_t *steps = work->line.steps;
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

/* An area's pixels, as nested loops around the pass's line. */
typedef struct {
    pk_loop loops[PK_BOX_RANK];
    int count;
    int64_t turns[PK_BOX_RANK];
    int64_t offsets[OPERANDS]; /* of the line; in the input, of its first live tap */
} scan;

/* How many steps of a lattice lie in a range that starts on it. */
static int64_t steps_in(pk_range range, int64_t lattice) {
    int64_t size = range.end - range.begin;
    return lattice == 1 ? size : pk_ceil_div(size, lattice);
}

/* The pixels of the block that lie in those ranges and in the wanted box `index`, if there is one.
 * Returns how many of them lie on the lattices, which the ranges then start on. */
static int64_t find_area(const pass *work, const pk_range *outputs, int64_t index, pk_box *area) {
    const pk_box *limit = work->wanted->box_count ? &work->wanted->boxes[index] : &work->block;
    area->axes[PK_BATCH] = pk_range_clip(work->block.axes[PK_BATCH], limit->axes[PK_BATCH]);
    int64_t pixels = pk_range_size(area->axes[PK_BATCH]);
    for (int a = PK_SPACE; a < PK_SPACE + work->problem->rank; a++) {
        pk_range range = pk_range_clip(outputs[a - PK_SPACE], limit->axes[a]);
        int64_t lattice = work->wanted->lattices[a - PK_SPACE];
        int64_t origin = work->block.axes[a].begin;
        if (lattice > 1)
            range.begin = origin + pk_round_up(range.begin - origin, lattice);
        pixels *= pk_max(0, steps_in(range, lattice));
        area->axes[a] = range;
    }
    return pixels;
}

static int64_t count_pixels(const pass *work, const pk_range *outputs) {
    pk_box area;
    int64_t pixels = find_area(work, outputs, 0, &area);
    for (int64_t i = 1; i < work->wanted->box_count; i++)
        pixels += find_area(work, outputs, i, &area);
    return pixels;
}

/* Sets up the loops over an area of the zone. The innermost becomes the pass's line. */
static void start_scan(pass *work, const pk_box *area, scan *pixels) {
    const pk_operands *operands = work->operands;
    int rank = work->problem->rank;
    int64_t first[PK_BOX_RANK] = {0};
    pixels->count = 0;
    pixels->offsets[PARTIAL] = 0;
    for (int a = PK_BATCH; a < PK_SPACE + rank; a += a == PK_BATCH ? 2 : 1) {
        int64_t lattice = a == PK_BATCH ? 1 : work->wanted->lattices[a - PK_SPACE];
        pk_loop *loop = &pixels->loops[pixels->count++];
        loop->count = steps_in(area->axes[a], lattice);
        memcpy(loop->steps, work->steps[a], sizeof loop->steps);
        first[a] = area->axes[a].begin;
        pixels->offsets[PARTIAL] +=
            steps_in((pk_range){work->block.axes[a].begin, first[a]}, lattice) *
            work->steps[a][PARTIAL];
    }
    pixels->offsets[INPUT] = first[PK_BATCH] * operands->input.strides[PK_BATCH];
    if (work->job.run_count)
        pixels->offsets[INPUT] +=
            pk_wrapping_sum(pk_center(operands->patch, rank, first + PK_SPACE), 1, work->first_tap);
    pixels->offsets[OUTPUT] = pk_dot(PK_SPACE + rank, first, operands->output.strides);
    pixels->offsets[RESIDUAL] = pk_dot(PK_SPACE + rank, first, operands->residual.strides);
    memset(pixels->turns, 0, sizeof pixels->turns);
    pixels->count = (int)pk_max(pk_merge_loops(pixels->count, pixels->loops) - 1, 0);
    const pk_loop *line = &pixels->loops[pixels->count];
    work->even = memcmp(line->steps, work->line.steps, sizeof line->steps) ? 0 : work->even;
    work->line = *line;
}

/* Lists an area's `count` pixels, and runs each piece that they fill. `left` is the zone's pixels
 * that have not run. */
static void run_area(pass *work, const pk_box *area, int64_t count, int64_t *left) {
    scan pixels;
    start_scan(work, area, &pixels);
    int64_t line = work->line.count;
    /* Pieces that stay within one line can all reuse the same lists, which matters when the sums
     * are short. */
    bool by_line = line >= LONG_LINE && work->problem->filter->taps > 1 &&
                   pk_range_size(work->depth) < SHORT_SUM && !work->skips &&
                   work->wanted->box_count <= 1;
    int64_t most = by_line ? pk_even_piece(line, work->piece) : work->piece;
    for (; count > 0;
         count -= line, pk_next_turn(pixels.count, pixels.loops, pixels.turns, pixels.offsets))
        for (int64_t done = 0; done < line;) {
            /* The last two pieces split their pixels evenly, so that neither is tiny. */
            int64_t rest = by_line ? line - done : *left;
            int64_t piece = rest <= most                         ? rest
                            : !by_line && rest < most + most / 2 ? rest / 2
                                                                 : most;
            int64_t taken = pk_min(line - done, piece - work->job.rows);
            int64_t offsets[OPERANDS];
            for (int i = 0; i < OPERANDS; i++)
                offsets[i] = pixels.offsets[i] + done * work->line.steps[i];
            list_pixels(work, offsets, taken);
            done += taken;
            if (work->job.rows == piece) {
                *left -= piece;
                pk_run_piece(work);
            }
        }
}

static void run_zone(pass *work) {
    const pk_range *outputs = work->zone.output_ranges;
    int64_t left = count_pixels(work, outputs);
    pk_list_runs(work);
    for (int64_t i = 0; left > 0; i++) {
        pk_box area;
        int64_t count = find_area(work, outputs, i, &area);
        if (count > 0)
            run_area(work, &area, count, &left);
    }
}

static void start_pass(pass *work, const pk_range *outputs) {
    work->pixels = count_pixels(work, outputs);
    work->done = 0;
}

static void run_zones(pass *work) {
    const pk_patch *patch = work->operands->patch;
    const pk_range *outputs = work->block.axes + PK_SPACE;
    start_pass(work, outputs);
    for (work->zone = (pk_zone){0}; pk_next_zone(patch, work->problem->rank, outputs, &work->zone);)
        run_zone(work);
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

/* Adds a tap to all the block's outputs for which it is live. */
static void add_tap(pass *work, const pk_taps *tap) {
    const pk_problem *problem = work->problem;
    pk_range *outputs = work->zone.output_ranges;
    for (int a = 0; a < problem->rank; a++) {
        work->zone.tap_ranges[a] = (pk_range){tap->at[a], tap->at[a] + 1};
        outputs[a] = pk_range_clip(pk_axis_live_outputs(&tap->patch->axes[a], tap->at[a]),
                                   work->block.axes[PK_SPACE + a]);
    }
    if (pk_ranges_size(problem->rank, outputs) == 0)
        return;
    int64_t end = (tap->number + 1) * problem->filter->inputs;
    for (int64_t k = end - problem->filter->inputs; k < end; k = work->depth.end) {
        work->depth = (pk_range){k, pk_min(end, k + work->setup->chunk)};
        pk_aim_ahead(work);
        start_pass(work, outputs);
        run_zone(work);
    }
}

/* A small map's zones have too few pixels for a register tile, but each tap has most of them. */
static void run_by_taps(pass *work) {
    const pk_problem *problem = work->problem;
    pk_range kernel[PK_MAX_SPATIAL];
    pk_whole_kernel(work->operands->patch, kernel);
    memset(work->partial, 0, (size_t)(work->setup->block_pixels * work->span) * sizeof(float));
    work->continues = true;
    work->finishes = false;
    for (pk_taps tap = pk_taps_of(work->operands->patch, kernel); pk_next_tap(&tap);)
        add_tap(work, &tap);
    work->finishes = true;
    work->depth = (pk_range){0, 0};
    work->ahead_floats = 0;
    if (problem->filter->tap_sums) { /* each zone has a bias of its own */
        run_zones(work);
        return;
    }
    memcpy(work->zone.output_ranges, work->block.axes + PK_SPACE, sizeof work->zone.output_ranges);
    run_zone(work);
}

/* An operand that is not in use has steps of 0, so that it keeps no loops from merging. */
static void set_steps(pass *work) {
    const pk_problem *problem = work->problem;
    const pk_operands *operands = work->operands;
    int64_t partial = is_chunked(work) ? work->span : 0;
    for (int a = PK_SPACE + problem->rank - 1; a >= 0; a -= a == PK_SPACE ? 2 : 1) {
        int64_t lattice = a < PK_SPACE ? 1 : work->wanted->lattices[a - PK_SPACE];
        /* A stride past the input leaves one pixel with live taps, and could overflow. */
        const pk_axis *axis = &problem->axes[a < PK_SPACE ? 0 : a - PK_SPACE];
        int64_t stride = a < PK_SPACE ? 1 : axis->stride < axis->input ? axis->stride : 0;
        work->steps[a][INPUT] = lattice * stride * operands->input.strides[a];
        work->steps[a][OUTPUT] = lattice * operands->output.strides[a];
        work->steps[a][RESIDUAL] =
            operands->residual.data ? lattice * operands->residual.strides[a] : 0;
        work->steps[a][PARTIAL] = partial;
        partial *= work->setup->block[a];
    }
    work->lists = is_chunked(work) ? OPERANDS : operands->residual.data ? PARTIAL : RESIDUAL;
}

static bool is_sparse(const pass *work, const pk_box *block) {
    const pk_problem *problem = work->problem;
    if (work->setup->most_density == 0 || work->wanted->are_sparse)
        return work->setup->most_density > 0;
    pk_box cells = pk_problem_inputs(problem, block);
    return pk_is_sparse(problem, &work->operands->input, &cells, block, work->setup->most_density);
}

static void set_mode(pass *work, bool skips) {
    work->skips = skips;
    work->span = skips ? work->setup->skipping_span : work->setup->span;
    work->piece = skips ? work->setup->skipping_piece : work->setup->piece;
    set_steps(work);
}

static void run_block(pass *work, const pk_box *block) {
    work->block = *block;
    if (work->wanted->box_count && count_pixels(work, block->axes + PK_SPACE) == 0)
        return;
    if (is_sparse(work, block) != work->skips)
        set_mode(work, !work->skips);
    pk_range all = block->axes[PK_CHANNEL];
    bool one_pass = !is_chunked(work) && work->span >= pk_range_size(all);
    for (int64_t channel = all.begin; channel < all.end; channel = work->channels.end) {
        int64_t lane = one_pass ? 0 : pk_filter_panel(work->problem->filter, channel).lane;
        work->channels = (pk_range){channel, pk_min(all.end, channel - lane + work->span)};
        if (work->setup->by_taps)
            run_by_taps(work);
        else
            run_by_zones(work, one_pass);
    }
}

/* Sets the job's fixed fields. A run goes along the input channels or, where a group has only
 * one, along the taps. */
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
    work->job.zero = pk_job_zero(problem, &work->zero);
    work->job.chain = pk_filter_chain(filter);
    work->job.scalar_at = work->at[INPUT];
    work->job.partial_at = work->at[PARTIAL];
    work->job.residual_at = work->at[RESIDUAL];
    work->skip.tile = &work->job;
    work->skip.panel_step = pk_filter_depth(filter) * filter->pitch;
    work->skip.slice = work->setup->slice;
    work->taps_join = fits && !input->block && tap_step == filter->inputs * step;
    work->pairs =
        step == 1 && !work->setup->in_order && pk_pairs_steps(problem, pk_last_width(filter));
}

/* A stream's usual box is one piece of one line, with every tap live, and so needs no walking. */
static bool run_short_line(pass *work, const pk_box *box) {
    const pk_problem *problem = work->problem;
    const pk_broadcast_setup *setup = work->setup;
    const pk_patch *patch = work->operands->patch;
    pk_range outputs = box->axes[PK_SPACE];
    pk_range valid = patch->valid_output_zone[0];
    int64_t count = pk_range_size(outputs);
    if (problem->rank > 1 || pk_range_size(box->axes[PK_BATCH]) > 1 || count > setup->piece ||
        outputs.begin < valid.begin || outputs.end > valid.end || is_chunked(work) ||
        setup->span < pk_range_size(box->axes[PK_CHANNEL]) || work->wanted->lattices[0] > 1 ||
        work->wanted->box_count || is_sparse(work, box))
        return false;
    work->channels = box->axes[PK_CHANNEL];
    work->depth.end = setup->chunk;
    work->finishes = true;
    work->zone.tap_ranges[0] = (pk_range){0, problem->axes[0].kernel};
    pk_list_runs(work);
    for (int i = 0; i < work->lists; i++) {
        int64_t step = work->steps[PK_SPACE][i];
        work->first[i] =
            box->axes[PK_BATCH].begin * work->steps[PK_BATCH][i] +
            (i == INPUT ? pk_wrapping_sum(pk_center(patch, 1, &outputs.begin), 1, work->first_tap)
                        : outputs.begin * step);
        list_offsets(work->at[i], count, 0, step);
    }
    work->job.rows = count;
    pk_run_piece(work);
    return true;
}

void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, const pk_pixels *pixels,
                      char *scratch) {
    int rank = PK_SPACE + problem->rank;
    pass work = {.problem = problem, .setup = setup, .operands = operands, .wanted = pixels};
    pk_broadcast_carve(problem->filter, setup, scratch, &work);
    set_mode(&work, false);
    set_job(&work);
    if (operands->tape && (is_chunked(&work) || setup->by_taps))
        pk_tape_spoil(operands->tape);
    if (run_short_line(&work, box))
        return;
    int64_t sizes[PK_BOX_RANK];
    for (int a = 0; a < rank; a++)
        sizes[a] = setup->block[a] * (a < PK_SPACE ? 1 : pixels->lattices[a - PK_SPACE]);
    for (pk_blocks block = pk_blocks_of(rank, box, sizes); pk_next_block(&block);)
        run_block(&work, &block.box);
}
