/* The products of a layer that stores no transformed weights. A portion, which is some input
 * channels of one panel and one segment, is transformed into the scratch. It stays in L2 while it
 * is multiplied at every point, and meanwhile the next portion's packed weights are prefetched. */
#include "kernels/winograd/weights.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/winograd/block.h"

typedef struct {
    int64_t channel, segment, input; /* the first output channel and the first input */
} portion;

/* A portion's packed weights. Each tap has `floats` of them, and the steps are between taps. */
typedef struct {
    const float *first;
    int64_t floats;
    int64_t taps[PK_MAX_SPATIAL], steps[PK_MAX_SPATIAL];
} source;

static source source_of(const pk_block *block, portion at) {
    const pk_filter *filter = block->problem->filter;
    pk_panel panel = pk_filter_panel(filter, at.channel);
    source from = {pk_panel_weights(filter, panel) - panel.lane + at.input * filter->pitch,
                   pk_min(block->setup->chunk, filter->inputs - at.input) * filter->pitch,
                   {1, 1, 1, 1}};
    int64_t step = filter->inputs * filter->pitch;
    for (int a = PK_X, given = filter->rank - 1; given >= 0; a--, given--) {
        const pk_tiling *tiling = &block->tilings[a];
        pk_segment taps = pk_segment_at(tiling, at.segment % pk_segments(tiling));
        from.first += (tiling->first_tap + taps.first) * step;
        from.taps[a] = taps.taps;
        from.steps[a] = tiling->phases * step;
        at.segment /= pk_segments(tiling);
        step *= filter->kernel[given];
    }
    return from;
}

/* The columns of taps are transformed first, a piece at a time through L1, and then the rows. */
static void transform(const pk_block *block, const source *from) {
    const pk_form *form = block->setup->form;
    void (*mix)(const pk_mix_job *) = block->problem->kernels->weights->mix;
    int rows = block->tilings[PK_Y].points;
    int columns = block->tilings[PK_X].points;
    int64_t row_step = from->taps[PK_X] * PK_MIXED_PITCH;
    pk_mix_job down = {form->matrices[0], rows, (int)from->taps[PK_Y],
                       .from_step = from->steps[PK_Y], row_step};
    pk_mix_job across = {form->matrices[1], columns, (int)from->taps[PK_X],
                         .from_step = rows > 1 ? PK_MIXED_PITCH : from->steps[PK_X],
                         block->portion_point};
    for (int64_t at = 0; at < from->floats; at += PK_MIXED_FLOATS) {
        down.width = across.width = pk_min(PK_MIXED_FLOATS, from->floats - at);
        for (int64_t x = 0; rows > 1 && x < from->taps[PK_X]; x++) {
            down.from = from->first + x * from->steps[PK_X] + at;
            down.to = block->mixed + x * PK_MIXED_PITCH;
            mix(&down);
        }
        for (int64_t y = 0; y < rows; y++) {
            across.from = rows > 1 ? block->mixed + y * row_step : from->first + at;
            across.to = block->portion + y * columns * block->portion_point + at;
            mix(&across);
        }
    }
}

static portion portion_after(const pk_block *block, portion at) {
    const pk_filter *filter = block->problem->filter;
    if (at.input + block->setup->chunk < filter->inputs)
        return (portion){at.channel, at.segment, at.input + block->setup->chunk};
    if (at.segment + 1 < block->setup->form->segment_count)
        return (portion){at.channel, at.segment + 1};
    return (portion){pk_filter_panel(filter, at.channel).end};
}

/* The points share the next portion's taps evenly, and some at the end may get none. */
static void look_ahead(const source *next, int64_t point, int64_t points, pk_tile_job *job) {
    int64_t taps = next->taps[PK_Y] * next->taps[PK_X];
    int64_t parts = points / taps;
    int64_t tap = point / parts;
    int64_t floats = next->floats / parts;
    job->ahead = tap >= taps
                     ? NULL
                     : next->first + tap / next->taps[PK_X] * next->steps[PK_Y] +
                           tap % next->taps[PK_X] * next->steps[PK_X] + point % parts * floats;
    job->ahead_bytes = job->ahead ? floats * (int64_t)sizeof(float) : 0;
}

/* Each tile has a short piece of a point's inputs and of its products. The pieces lie too far apart
 * for the CPU's prefetchers, and a large block does not stay in L2. */
static void fetch_pieces(const float *first, int64_t tiles, int64_t step, int64_t floats) {
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int64_t at = 0; at < floats; at += PK_LINE_FLOATS)
            __builtin_prefetch(first + tile * step + at, 0, 2);
}

static void multiply_portion(pk_block *block, portion at, pk_range channels, const source *next,
                             pk_tile_job *job) {
    const pk_form *form = block->setup->form;
    const pk_filter *filter = form->filter;
    pk_panel panel = pk_filter_panel(filter, at.channel);
    bool is_first = at.segment == 0 && at.input == 0;
    bool is_spilled = block->tiles * block->input_tile > pk_l2_floats(block->problem);
    job->width = pk_min(panel.end, channels.end) - at.channel;
    job->paired = (panel.index + 1) % filter->panels_per_bundle == 0 &&
                  pk_pairs_steps(block->problem, pk_last_width(filter));
    *block->runs = (pk_run){at.segment * block->segment_pitch + at.input, 0,
                            pk_min(block->setup->chunk, filter->inputs - at.input)};
    job->run_count = 1;
    for (int64_t point = 0; point < form->point_count; point++) {
        if (form->infinite_axes[point] & form->short_axes[at.segment])
            continue;
        job->scalars = block->inputs + point * block->input_point +
                       (panel.group - block->groups.begin) * filter->inputs;
        job->vectors = block->portion + point * block->portion_point + panel.lane;
        job->output = block->products + point * block->product_point + at.channel - channels.begin;
        job->partial = is_first ? NULL : job->output;
        job->bursts[0] = is_first ? pk_next_burst(block) : (pk_bytes){0};
        if (is_spilled && point + 1 < form->point_count) {
            fetch_pieces(job->scalars + block->input_point + block->runs->scalar, block->tiles,
                         block->input_tile, block->runs->count);
            fetch_pieces(job->output + block->product_point, block->tiles, block->product_tile,
                         job->width);
        }
        look_ahead(next, point, form->point_count, job);
        block->problem->kernels->tile->run(job);
    }
}

void pk_multiply_unstored(pk_block *block, pk_range channels, pk_tile_job *job) {
    portion at = {channels.begin};
    source from = source_of(block, at);
    while (at.channel < channels.end) {
        portion next = portion_after(block, at);
        transform(block, &from);
        from = source_of(
            block, next.channel < block->channels.end ? next : (portion){block->channels.begin});
        multiply_portion(block, at, channels, &from, job);
        at = next;
    }
}
