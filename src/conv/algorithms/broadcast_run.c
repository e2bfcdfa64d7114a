/* Running the broadcast algorithm: zone by zone, over each zone's live taps. */
#include "src/conv/algorithms/broadcast.h"

#include "kernels/tile.h"
#include "src/base/memory.h"
#include "src/conv/cost.h"
#include "src/conv/quantized/quantized.h"
#include "src/geometry/zone.h"

enum { INPUT, OUTPUT, RESIDUAL, OPERANDS };
enum { LONG_LINE = 48, SHORT_SUM = 256 };

/* One pass: a chunk of the depth, over a block's pixels, for a span of output channels. */
typedef struct {
    const pk_problem *problem;
    const pk_broadcast_setup *setup;
    const pk_operands *operands;
    pk_tile_job job;
    pk_run *runs;
    int64_t *at[OPERANDS], *partial_at;
    int lists;                            /* that are in use */
    int64_t first[OPERANDS];              /* the offsets that the lists start from */
    int64_t steps[PK_BOX_RANK][OPERANDS]; /* from a pixel to the next */
    int line_axis;
    int64_t even;   /* so many of the lists' entries are multiples of that axis's steps */
    bool taps_join; /* a row of taps is one run */
    bool pairs;
    float *partial;

    pk_zone_walk zone;
    pk_range channels, depth;
    int64_t pixels, done; /* of the block */
    int64_t ahead;        /* from this pass's weights to the next one's; 0 when they are cached */
    int64_t ahead_floats; /* per panel */
} pass;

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
    work->partial_at = pk_carve(&cursor, list);
    work->partial = pk_carve(
        &cursor, chunked ? (size_t)(setup->block_pixels * setup->span) * sizeof(float) : 0);
    return (size_t)(cursor - scratch);
}

/* Joins a run to the last where both the input and the weights go on from it. */
static void add_run(pass *work, pk_run run) {
    pk_run *last = work->runs + work->job.run_count - (work->job.run_count > 0);
    if (work->job.run_count && last->scalar + last->count * work->job.scalar_step == run.scalar &&
        last->vector + last->count * work->job.vector_step == run.vector)
        last->count += run.count;
    else
        work->runs[work->job.run_count++] = run;
}

/* Adds what the pass's chunk has of some taps that follow each other in the input. */
static void add_taps(pass *work, int64_t tap, int64_t taps, int64_t input) {
    const pk_filter *filter = work->problem->filter;
    const pk_view *view = &work->operands->input;
    int64_t first = tap * filter->inputs;
    pk_range part = pk_range_clip((pk_range){first, first + taps * filter->inputs}, work->depth);
    for (int64_t k = part.begin; k < part.end;) {
        int64_t channel = k - first;
        pk_run run = {input + channel * work->job.scalar_step, k * filter->pitch, part.end - k};
        if (view->block) {
            run.scalar = input + pk_channel_at(view, channel);
            run.count = pk_min(run.count, view->block - channel % view->block);
        }
        add_run(work, run);
        k += run.count;
    }
}

static void list_runs(pass *work, const pk_range *live) {
    const pk_problem *problem = work->problem;
    const int64_t *strides = work->operands->input.strides + PK_SPACE;
    int last = problem->rank - 1;
    int64_t inputs = problem->filter->inputs;
    int64_t tap[PK_MAX_SPATIAL];
    work->job.run_count = 0;
    if (pk_ranges_size(problem->rank, live) == 0)
        return;
    pk_first_point(last, live, tap);
    do {
        int64_t number = 0;
        int64_t input = 0;
        for (int a = 0; a < last; a++) {
            number = (number + tap[a]) * problem->axes[a + 1].kernel;
            input += (tap[a] - live[a].begin) * problem->axes[a].dilation * strides[a];
        }
        int64_t x = live[last].begin;
        int64_t together = work->taps_join ? live[last].end - x : 1;
        if (work->depth.begin > 0 && !work->taps_join)
            x = pk_max(x, work->depth.begin / inputs - number);
        for (; x < live[last].end && (number + x) * inputs < work->depth.end; x += together)
            add_taps(work, number + x, together,
                     input + (x - live[last].begin) * problem->axes[last].dilation * strides[last]);
    } while (pk_next_point(last, live, tap));
}

/* This call's share of the weights that the next pass will want in place of this panel's. */
static void look_ahead(pass *work) {
    pk_tile_job *job = &work->job;
    int64_t pitch = work->problem->filter->pitch;
    int64_t begin = work->ahead_floats * work->done / work->pixels;
    job->ahead = job->vectors + work->depth.begin * pitch + work->ahead + begin;
    job->ahead_bytes = work->ahead_floats * job->rows / work->pixels * (int64_t)sizeof(float);
}

/* Where the tensors are in memory: this call's share of the pixels that follow the piece. */
static void fetch_next_piece(pass *work, int64_t channel) {
    const pk_operands *operands = work->operands;
    pk_tile_job *job = &work->job;
    const pk_view *views[] = {&operands->input, &operands->output};
    int64_t channels = pk_range_size(work->channels);
    /* Only the last axis is known to be dense. */
    bool dense = work->line_axis == PK_SPACE + work->problem->rank - 1 && work->even >= job->rows;
    for (int i = INPUT; i <= OUTPUT; i++) {
        int64_t size = (int64_t)pk_view_element(views[i]);
        int64_t bytes = !dense ? 0 : job->rows * work->steps[work->line_axis][i] * size;
        const char *next = (const char *)pk_view_at(views[i], work->first[i]) + bytes;
        job->bursts[i] = (pk_bytes){next + bytes * (channel - work->channels.begin) / channels,
                                    bytes * job->width / channels};
    }
}

/* Points the job at the output, from that channel on. A blocked output takes whole vectors a block
 * apart, or else one block at a time. */
static void aim_at_output(pass *work, int64_t channel) {
    const pk_operands *operands = work->operands;
    const pk_view *output = &operands->output;
    pk_tile_job *job = &work->job;
    int64_t lanes = work->problem->kernels->lanes;
    if (output->block == lanes && channel % lanes == 0) {
        job->output_gap = output->strides[PK_CHANNEL] - lanes;
        job->residual_gap = operands->residual.strides[PK_CHANNEL] - lanes;
    } else if (output->block) {
        job->width = pk_min(job->width, output->block - channel % output->block);
    }
    job->output = pk_view_at(output, work->first[OUTPUT] + pk_channel_at(output, channel));
    job->output_at = work->at[OUTPUT];
    job->epilogue =
        pk_epilogue_at(work->problem->filter, operands, channel,
                       work->first[RESIDUAL] + pk_channel_at(&operands->residual, channel));
}

/* Runs the listed pixels through every panel of the span. */
static void run_piece(pass *work) {
    const pk_filter *filter = work->problem->filter;
    const pk_view *input = &work->operands->input;
    pk_tile_job *job = &work->job;
    bool finishes = work->depth.end == pk_filter_depth(filter);
    pk_panel_bias bias;
    for (int64_t channel = work->channels.begin; channel < work->channels.end;
         channel += job->width) {
        pk_panel panel = pk_filter_panel(filter, channel);
        float *partial = work->partial + work->done * work->setup->span;
        partial += channel - work->channels.begin;
        job->width = pk_min(panel.group_end, work->channels.end) - channel;
        job->paired = work->pairs && panel.group_end == (panel.group + 1) * filter->outputs;
        int64_t first = work->first[INPUT] + pk_channel_at(input, panel.group * filter->inputs);
        job->scalars = job->run_count ? pk_view_at(input, first) : input->data;
        job->vectors = pk_panel_weights(filter, panel);
        job->partial = work->depth.begin > 0 ? partial : NULL;
        job->output_gap = job->residual_gap = 0;
        if (finishes) {
            aim_at_output(work, channel);
        } else {
            job->output = partial;
            job->output_at = work->partial_at;
            job->epilogue = (pk_epilogue){0};
        }
        if (finishes && filter->tap_sums)
            job->epilogue.bias = pk_live_bias(filter, work->zone.taps, channel, job->width, bias);
        if (work->ahead_floats)
            look_ahead(work);
        if (work->setup->from_memory && job->run_count)
            fetch_next_piece(work, channel);
        work->problem->kernels->tile->run(job);
    }
    work->done += job->rows;
    job->rows = 0;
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
static void start_scan(pass *work, pk_range batch, const pk_zone_walk *zone, scan *pixels) {
    const pk_problem *problem = work->problem;
    *pixels = (scan){{pk_range_size(batch), 1}, .left = pk_range_size(batch)};
    int line_axis = PK_BATCH;
    for (int i = 0; i < OPERANDS; i++)
        pixels->offsets[i] = batch.begin * work->steps[PK_BATCH][i];
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        int64_t first = zone->outputs[a].begin;
        if (work->job.run_count)
            pixels->offsets[INPUT] +=
                (pk_axis_start(axis, first) + zone->taps[a].begin * axis->dilation) *
                work->operands->input.strides[PK_SPACE + a];
        for (int i = OUTPUT; i < OPERANDS; i++)
            pixels->offsets[i] += first * work->steps[PK_SPACE + a][i];
        pixels->sizes[PK_SPACE + a] = pk_range_size(zone->outputs[a]);
        pixels->left *= pixels->sizes[PK_SPACE + a];
        line_axis = pixels->sizes[PK_SPACE + a] > 1 ? PK_SPACE + a : line_axis;
    }
    work->even = line_axis == work->line_axis ? work->even : 0;
    work->line_axis = line_axis;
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

static void run_zone(pass *work, pk_range batch, const pk_zone_walk *zone) {
    list_runs(work, zone->taps);
    scan pixels;
    start_scan(work, batch, zone, &pixels);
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
                run_piece(work);
            }
        }
}

/* Aims the prefetch at the next chunk, or else at the next span's first, or back at the start. */
static void aim_ahead(pass *work, pk_range all) {
    const pk_filter *filter = work->problem->filter;
    int64_t depth = pk_filter_depth(filter);
    int64_t next = work->depth.end < depth ? work->depth.end : 0;
    int64_t channel = next                           ? work->channels.begin
                      : work->channels.end < all.end ? work->channels.end
                                                     : all.begin;
    work->ahead = pk_panel_weights(filter, pk_filter_panel(filter, channel)) -
                  pk_panel_weights(filter, pk_filter_panel(filter, work->channels.begin)) +
                  (next - work->depth.begin) * filter->pitch;
    bool streams = (int64_t)(filter->bytes / sizeof(float)) > pk_l2_floats() / 4;
    work->ahead_floats =
        streams && work->ahead ? pk_min(work->setup->chunk, depth - next) * filter->pitch : 0;
}

static void run_pass(pass *work, const pk_box *block) {
    const pk_problem *problem = work->problem;
    pk_zone_walk *zone = &work->zone;
    work->done = 0;
    pk_first_zone(problem->rank, problem->axes, block->axes + PK_SPACE, zone);
    do
        run_zone(work, block->axes[PK_BATCH], zone);
    while (pk_next_zone(problem->rank, problem->axes, block->axes + PK_SPACE, zone));
}

static void run_block(pass *work, const pk_box *block) {
    const pk_broadcast_setup *setup = work->setup;
    int64_t depth = pk_filter_depth(work->problem->filter);
    pk_range all = block->axes[PK_CHANNEL];
    bool one_pass = setup->chunk == depth && setup->span >= pk_range_size(all);
    work->pixels = pk_range_size(block->axes[PK_BATCH]) *
                   pk_ranges_size(work->problem->rank, block->axes + PK_SPACE);
    for (int64_t channel = all.begin; channel < all.end; channel = work->channels.end) {
        int64_t lane = one_pass ? 0 : pk_filter_panel(work->problem->filter, channel).lane;
        work->channels = (pk_range){channel, pk_min(all.end, channel - lane + setup->span)};
        for (int64_t k = 0; k < depth; k += setup->chunk) {
            work->depth = (pk_range){k, pk_min(depth, k + setup->chunk)};
            if (!one_pass)
                aim_ahead(work, all);
            run_pass(work, block);
        }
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
    work->lists = operands->residual.data ? OPERANDS : RESIDUAL;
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
    work->job.scalar_at = work->at[INPUT];
    work->job.partial_at = work->partial_at;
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
        reach.begin < 0 || reach.end > axis->input ||
        setup->chunk < pk_filter_depth(problem->filter) ||
        setup->span < pk_range_size(box->axes[PK_CHANNEL]))
        return false;
    work->channels = box->axes[PK_CHANNEL];
    work->depth.end = setup->chunk;
    work->zone.taps[0] = (pk_range){0, axis->kernel};
    list_runs(work, work->zone.taps);
    for (int i = 0; i < work->lists; i++) {
        int64_t step = work->steps[PK_SPACE][i];
        work->first[i] = box->axes[PK_BATCH].begin * work->steps[PK_BATCH][i] +
                         (i == INPUT ? reach.begin * work->operands->input.strides[PK_SPACE]
                                     : outputs.begin * step);
        list_offsets(work->at[i], count, 0, step);
    }
    work->job.rows = count;
    run_piece(work);
    return true;
}

void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, char *scratch) {
    int rank = PK_SPACE + problem->rank;
    pass work = {.problem = problem, .setup = setup, .operands = operands};
    carve(problem->filter, setup, scratch, &work);
    if (setup->chunk < pk_filter_depth(problem->filter))
        list_offsets(work.partial_at, setup->piece, 0, setup->span);
    set_steps(&work);
    set_job(&work);
    if (run_short_line(&work, box))
        return;
    pk_box block = pk_first_block(rank, box, setup->block);
    do
        run_block(&work, &block);
    while (pk_next_block(rank, box, setup->block, &block));
}

size_t pk_broadcast_scratch_bytes(const pk_filter *filter, const pk_broadcast_setup *setup) {
    pass unused;
    return carve(filter, setup, NULL, &unused);
}
