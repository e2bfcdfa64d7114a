/* Planning an algorithm on words: the input's own bytes where they can serve, or else a buffer of
 * words for each block. */
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/quantized/quantized.h"
#include "src/staging/block.h"
#include "src/staging/stage.h"

/* The buffer may outgrow the cache to reuse large weights, up to this many bytes. */
static const double MOST_BYTES = 4 << 20;
/* Borders are thin when the mean output has fewer dead words than this. */
static const double THIN_BORDER_WORDS = 0.25;

enum { SMALL_MAP = 256, FEW_TAPS = 9 };

/* With few channels and a stride up to this, it is quicker to make the words of a whole row than
 * to skip cells. */
enum { MOST_IDLE_STRIDE = 16 };

/* Gives one axis of the problem over words, and of the window that makes them. */
static void lower_axis(const pk_problem *problem, int a, bool halo, pk_axis *axis, pk_axis *maker) {
    const pk_word_filter *words = problem->filter->words;
    const pk_filter *filter = &words->filter;
    const pk_axis *real = &problem->axes[a];
    int64_t slots = a == words->folded ? pk_min(words->kind->slots, real->kernel) : 1;
    int64_t dilation = real->dilation * slots;
    int64_t step = filter->kernel[a] > 1 ? pk_gcd(real->stride, dilation) : real->stride;
    if (a == filter->rank - 1 && real->stride <= MOST_IDLE_STRIDE &&
        filter->groups * filter->inputs < problem->kernels->lanes / 2)
        step = 1;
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
    *maker = (pk_axis){real->input, axis->input,    slots,
                       step,        real->dilation, real->pad_before - cells.begin * step};
}

/* Returns the problem over words, and gives the axes of the window that makes them. With `halo`,
 * words are made for the padding too, so that the problem has none. */
static pk_problem lower(const pk_problem *problem, bool halo, pk_axis *makers) {
    pk_problem words = pk_word_problem(problem, problem->axes);
    for (int a = 0; a < problem->rank; a++)
        lower_axis(problem, a, halo, &words.axes[a], &makers[a]);
    return words;
}

/* Whether border zones would cost more than the few dead taps that they skip. */
static bool has_thin_borders(const pk_problem *problem) {
    double live = 1;
    for (int a = 0; a < problem->rank; a++)
        live *= pk_mean_live_taps(&problem->axes[a]) / (double)problem->axes[a].kernel;
    return (1 - live) * (double)pk_filter_depth(&problem->filter->words->filter) <
           THIN_BORDER_WORDS;
}

static bool is_words_already(const pk_problem *problem, const pk_view *input) {
    const pk_word_filter *words = problem->filter->words;
    int64_t sizes = problem->filter->inputs | (problem->batch > 1 ? input->strides[PK_BATCH] : 0);
    for (int a = 0; a < problem->rank; a++)
        sizes |= problem->axes[a].input > 1 ? input->strides[PK_SPACE + a] : 0;
    return words->kind->slots == 4 && !pk_flip(words->kind, words->conv->input.type) &&
           sizes % 4 == 0;
}

/* Lays out the words of a block, and returns their bytes. A block that starts off the grain may
 * read the groups of `spare` more output channels. */
static double lay_out_words(const pk_problem *problem, const int64_t *block, int64_t spare,
                            pk_view *buffer) {
    int64_t sizes[PK_BOX_RANK] = {block[PK_BATCH],
                                  pk_inputs_for(problem->filter, block[PK_CHANNEL] + spare)};
    for (int a = 0; a < problem->rank; a++)
        sizes[PK_SPACE + a] = pk_axis_most_inputs(&problem->axes[a], block[PK_SPACE + a]);
    pk_axis_order order = pk_channels_last(PK_SPACE + problem->rank);
    return pk_lay_out(buffer, &order, sizes);
}

static double word_bytes(const void *problem, const int64_t *block) {
    return lay_out_words(problem, block, 0, &(pk_view){0});
}

/* Sizes the blocks, and counts making all their words. */
static void size_blocks(const pk_problem *problem, pk_choice *choice, pk_work *work) {
    int rank = PK_SPACE + problem->rank;
    int64_t dims[PK_BOX_RANK];
    pk_problem_dims(problem, dims);
    /* A large window has a wide halo, and so does better with fewer channels and more rows. */
    int64_t least = problem->filter->taps > FEW_TAPS ? 2 * PK_LINE_FLOATS : 8 * PK_LINE_FLOATS;
    int64_t channels = problem->filter->groups > 1 ? pk_round_up(least, choice->channel_grain) : 0;
    int64_t *block = choice->words.block;
    pk_block_rule rule = {rank, dims, {1, channels, 1, 1, 1, 1}, word_bytes, .context = problem};
    rule.room = (double)problem->machine->l2 / 4;
    rule.most = MOST_BYTES;
    rule.least_pixels = (double)choice->least_pixels;
    pk_size_block(&rule, block);
    double blocks = 1;
    for (int a = 0; a < rank; a++)
        blocks *= (double)dims[a] / (double)block[a];
    pk_count(work, PK_COPIED_VECTOR,
             blocks * word_bytes(problem, block) / sizeof(float) / problem->kernels->lanes);
    pk_count(work, PK_STAGED_BLOCK, blocks);
}

/* Asks the choice's algorithm about a problem and a request that are already in words. */
static const char *ask(const pk_problem *problem, pk_request request, pk_choice *choice,
                       pk_work *work) {
    request.input_rows = request.operands.input.strides[PK_SPACE + problem->rank - 1] == 1;
    return choice->algorithm->consider(problem, &request, choice, work);
}

static const char *consider_buffer(const pk_problem *real, pk_request request, pk_choice *choice,
                                   pk_work *work) {
    pk_word_setup *setup = &choice->words;
    pk_axis makers[PK_MAX_SPATIAL];
    pk_problem problem = lower(real, setup->halo, makers);
    int64_t pixel[PK_BOX_RANK] = {1, pk_filter_channels(problem.filter), 1, 1, 1, 1};
    request.operands.input = (pk_view){0};
    lay_out_words(&problem, pixel, 0, &request.operands.input);
    const char *declined = ask(&problem, request, choice, work);
    if (declined)
        return declined;
    double before = pk_cycles(work);
    size_blocks(&problem, choice, work);
    double bytes = lay_out_words(&problem, setup->block, 2 * choice->channel_grain, &setup->buffer);
    if (bytes > (setup->halo ? 3 * MOST_BYTES : 0x1p56))
        return "a window spans too much of the input";
    setup->buffer_bytes = (size_t)pk_round_up((int64_t)bytes, PK_CACHE_LINE);
    choice->scratch_bytes += setup->buffer_bytes;
    choice->channel_cut += problem.filter->groups == 1 ? pk_cycles(work) - before : 0;
    return NULL;
}

static const char *consider_halo(const pk_problem *problem, pk_request request, bool halo,
                                 pk_choice *choice, pk_work *work) {
    choice->words.halo = halo;
    if (halo || !is_words_already(problem, &request.operands.input))
        return consider_buffer(problem, request, choice, work);
    pk_problem words = pk_word_problem(problem, problem->axes);
    request.operands.input = pk_bytes_as_words(&request.operands.input);
    return ask(&words, request, choice, work);
}

static const char *consider_direct(const pk_problem *problem, const pk_request *request,
                                   pk_choice *choice, pk_work *work) {
    const pk_word_filter *words = problem->filter->words;
    /* Only the broadcast algorithm has a bias for each zone. */
    bool has_zones = choice->algorithm == &pk_broadcast;
    bool halo = (!has_zones && words->filter.tap_sums && pk_reads_padding(problem)) ||
                (!is_words_already(problem, &request->operands.input) && has_thin_borders(problem));
    pk_choice padded = *choice;
    pk_work padded_work = *work;
    const char *declined = consider_halo(problem, *request, halo, choice, work);
    /* A small map's zones may cost more than all its dead taps. */
    if (!declined && !halo && has_zones && pk_reads_padding(problem) &&
        pk_problem_pixels(problem) <= SMALL_MAP &&
        !consider_halo(problem, *request, true, &padded, &padded_work) &&
        pk_cycles(&padded_work) < pk_cycles(work)) {
        *choice = padded;
        *work = padded_work;
    }
    if (words->conv->has_open_zero && words->filter.tap_sums)
        choice->words.bias_bytes = (size_t)pk_round_up(
            (pk_filter_channels(problem->filter) + PK_TABLE_SLACK) * (int64_t)sizeof(int32_t),
            PK_CACHE_LINE);
    choice->scratch_bytes += choice->words.bias_bytes;
    return declined;
}

const char *pk_consider_words(const pk_problem *problem, const pk_request *request,
                              pk_choice *choice, pk_work *work) {
    if (!choice->algorithm->takes_words)
        return "it takes only float32";
    if (!request->input_pixels)
        return pk_decline_layout(choice, "the operands are not channels-last");
    pk_problem pairs = pk_formed_problem(problem, choice);
    return choice->algorithm->reads_bytes
               ? choice->algorithm->consider(&pairs, request, choice, work)
               : consider_direct(problem, request, choice, work);
}

pk_status pk_prepare_words(pk_plan *plan, pk_problem *problem, pk_choice *choice, pk_view *input) {
    pk_word_setup *setup = &choice->words;
    pk_view bytes = *input;
    if (setup->block[PK_BATCH] == 0) {
        *input = choice->algorithm->reads_bytes ? bytes : pk_bytes_as_words(&bytes);
        return PK_OK;
    }
    pk_axis makers[PK_MAX_SPATIAL];
    *problem = lower(problem, setup->halo, makers);
    *input = setup->buffer;
    return pk_plan_add_patch(plan, false, problem->rank, makers, &bytes, input, &setup->maker);
}
