#include "src/conv/quantized/strip.h"

#include "src/conv/running/stage.h"
#include "src/geometry/old_zone.h"

/* Lines of few channels are quicker to make whole, with the cells that a stride up to this skips.
 */
enum { MOST_IDLE_STRIDE = 16 };

static void lower_axis(pk_word_problem *problem, int a, bool halo) {
    const pk_word_filter *words = problem->real->filter->words;
    const pk_filter *filter = &words->filter;
    const pk_axis *real = &problem->real->axes[a];
    int64_t slots = a == words->folded ? pk_min(words->conv->words->slots, real->kernel) : 1;
    int64_t dilation = real->dilation * slots;
    int64_t step = filter->kernel[a] > 1 ? pk_gcd(real->stride, dilation) : real->stride;
    if (a == filter->rank - 1 && real->stride <= MOST_IDLE_STRIDE &&
        filter->groups * filter->inputs < problem->real->kernels->lanes / 2)
        step = 1;
    pk_axis *axis = &problem->words.axes[a];
    *axis = (pk_axis){.output = real->output,
                      .kernel = filter->kernel[a],
                      .stride = pk_floor_div(real->stride, step),
                      .dilation = filter->kernel[a] > 1 ? pk_floor_div(dilation, step) : 1};
    pk_range all = pk_axis_reach(axis, (pk_range){0, axis->output});
    int64_t lead = (slots - 1) * real->dilation;
    pk_range cells =
        halo ? all : pk_live_steps(lead - real->pad_before, step, all.end, real->input + lead);
    axis->input = pk_range_size(cells);
    axis->pad_before = cells.begin;
    axis->pad_after = all.end - cells.end;
    problem->makers[a] =
        (pk_axis){real->input, axis->input,    slots,
                  step,        real->dilation, real->pad_before - cells.begin * step};
}

pk_word_problem pk_lower_to_words(const pk_problem *real, bool halo) {
    pk_word_filter *words = real->filter->words;
    pk_word_problem problem = {real,
                               {&words->conv->kernels, &words->filter, real->rank, real->batch}};
    for (int a = 0; a < real->rank; a++)
        lower_axis(&problem, a, halo);
    return problem;
}

/* A zone's lines: loops from the outermost, with the groups last where each is padded. */
typedef struct {
    pk_word_loop loops[PK_BOX_RANK];
    int count;
    int64_t growth; /* bytes of words per byte of input */
    pk_word_job job;
} lines;

/* Loops are added from the innermost. One that only goes on with the line makes it longer. */
static void add_loop(lines *zone, pk_word_loop loop) {
    int64_t width = zone->job.width;
    if (loop.count == 1)
        return;
    if (zone->count == 0 && loop.from == width && loop.to == width * zone->growth)
        zone->job.width *= loop.count;
    else
        zone->loops[zone->count++] = loop;
}

static void make_lines(lines *zone, void (*make)(const pk_word_job *)) {
    pk_word_job job = zone->job;
    pk_range turns[PK_BOX_RANK] = {0};
    int64_t at[PK_BOX_RANK] = {0};
    int outer = (int)pk_max(zone->count - 2, 0);
    job.inner = zone->count > 0 ? zone->loops[0] : (pk_word_loop){1};
    job.outer = zone->count > 1 ? zone->loops[1] : (pk_word_loop){1};
    for (int i = 0; i < outer; i++)
        turns[i].end = zone->loops[2 + i].count;
    do {
        job.to = zone->job.to;
        job.from = zone->job.from;
        for (int i = 0; i < outer; i++) {
            job.to += at[i] * zone->loops[2 + i].to;
            job.from += at[i] * zone->loops[2 + i].from;
        }
        make(&job);
    } while (pk_next_point(outer, turns, at));
}

typedef struct {
    const pk_problem *real;
    pk_axis makers[PK_MAX_SPATIAL];
    pk_view input, strip; /* from the first image and the first group */
    int64_t images, groups;
} filling;

static void fill_zone(const filling *work, const pk_zone_walk *walk) {
    const pk_filter *filter = work->real->filter;
    const pk_word_filter *words = filter->words;
    const pk_word_kernels *kernels = words->conv->words;
    const int64_t *from = work->input.strides;
    const int64_t *to = work->strip.strides;
    int64_t word = sizeof(float);
    bool folds = words->folded != PK_UNFOLDED;
    bool dead = pk_ranges_size(filter->rank, walk->taps) == 0;
    lines zone;
    zone.count = 0;
    zone.growth = folds ? word : word / kernels->slots;
    int64_t first_word = 0;
    int64_t first_byte = 0;
    zone.job = (pk_word_job){.width = filter->inputs,
                             .flip = words->conv->flip,
                             .zero = words->conv->zero,
                             .end = !dead};
    if (folds && !dead) {
        zone.job.begin = (int)walk->taps[words->folded].begin;
        zone.job.end = (int)walk->taps[words->folded].end;
        zone.job.slot_step = work->makers[words->folded].dilation * from[PK_SPACE + words->folded];
    }
    add_loop(&zone, (pk_word_loop){work->groups, words->filter.inputs * word, filter->inputs});
    for (int a = filter->rank - 1; a >= 0; a--) {
        const pk_axis *axis = &work->makers[a];
        pk_range cells = walk->outputs[a];
        int64_t stride = dead ? 0 : from[PK_SPACE + a];
        first_word += cells.begin * to[PK_SPACE + a];
        first_byte +=
            (pk_axis_start(axis, cells.begin) + walk->taps[a].begin * axis->dilation) * stride;
        if (pk_range_size(cells) > 1)
            add_loop(&zone, (pk_word_loop){pk_range_size(cells), to[PK_SPACE + a] * word,
                                           dead ? zone.job.width : axis->stride * stride});
    }
    add_loop(&zone, (pk_word_loop){work->images, to[PK_BATCH] * word, dead ? 0 : from[PK_BATCH]});
    zone.job.to = (char *)pk_view_at(&work->strip, first_word);
    zone.job.from = dead ? work->input.data : (const uint8_t *)pk_view_at(&work->input, first_byte);
    make_lines(&zone, folds ? kernels->fold : kernels->join);
}

pk_view pk_make_strip(const pk_word_problem *problem, const pk_view *input, const pk_box *block,
                      int64_t grain, char *scratch) {
    const pk_problem *real = problem->real;
    const pk_filter *filter = problem->words.filter;
    pk_range groups = {0, 1};
    if (filter->groups > 1) {
        pk_range channels = block->axes[PK_CHANNEL];
        groups = (pk_range){
            pk_floor_div(pk_round_down(channels.begin, grain), filter->outputs),
            pk_min(filter->groups, pk_ceil_div(pk_round_up(channels.end, grain), filter->outputs))};
    }
    pk_range images = block->axes[PK_BATCH];
    pk_box cells = {{images, {groups.begin * filter->inputs, groups.end * filter->inputs}}};
    filling work = {real, .input = *input, .images = pk_range_size(images),
                    .groups = pk_range_size(groups)};
    int64_t first = images.begin * input->strides[PK_BATCH] + groups.begin * real->filter->inputs;
    for (int a = 0; a < real->rank; a++) {
        const pk_axis *axis = &problem->words.axes[a];
        pk_range outputs = block->axes[PK_SPACE + a];
        cells.axes[PK_SPACE + a] =
            pk_range_clip(pk_axis_reach(axis, outputs), (pk_range){0, axis->input});
        /* A last word's spare slots have no weight, and may not read past the block's input. */
        pk_range reach = pk_range_clip(pk_axis_reach(&real->axes[a], outputs),
                                       (pk_range){0, real->axes[a].input});
        work.makers[a] = problem->makers[a];
        work.makers[a].input = reach.end;
    }
    pk_view strip =
        pk_staged_view(&(pk_view){0}, PK_PIXELS, PK_SPACE + real->rank, &cells, scratch);
    if (pk_ranges_size(real->rank, cells.axes + PK_SPACE) == 0)
        return strip;
    work.input.offset += first;
    work.strip = strip;
    work.strip.offset += images.begin * strip.strides[PK_BATCH] + cells.axes[PK_CHANNEL].begin;
    pk_zone_walk zone;
    pk_old_first_zone(real->rank, work.makers, cells.axes + PK_SPACE, &zone);
    do
        fill_zone(&work, &zone);
    while (pk_old_next_zone(real->rank, work.makers, cells.axes + PK_SPACE, &zone));
    return strip;
}
