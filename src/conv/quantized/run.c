/* Planning and running an algorithm on words: the input's own bytes where they can serve, or else a
 * strip at a time. */

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/quantized/strip.h"
#include "src/conv/running/stage.h"

/* A strip may outgrow the cache to reuse large weights, up to this many words. */
static const double MOST_WORDS = 1 << 20;
static const double BLOCK_CYCLES = 500;
static const double THIN_BORDER_WORDS = 0.25; /* that are dead, for the mean output */

enum { SMALL_MAP = 256 };

static bool is_padded(const pk_problem *problem) {
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        pk_range reach = pk_axis_reach(axis, (pk_range){0, axis->output});
        if (reach.begin < 0 || reach.end > axis->input)
            return true;
    }
    return false;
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
    const pk_quantized *conv = problem->filter->words->conv;
    int64_t sizes = problem->filter->inputs | (problem->batch > 1 ? input->strides[PK_BATCH] : 0);
    for (int a = 0; a < problem->rank; a++)
        sizes |= problem->axes[a].input > 1 ? input->strides[PK_SPACE + a] : 0;
    return conv->words->slots == 4 && !conv->flip && sizes % 4 == 0;
}

static pk_problem in_place_problem(const pk_problem *real) {
    pk_problem problem = *real;
    problem.kernels = &real->filter->words->conv->kernels;
    problem.filter = &real->filter->words->filter;
    return problem;
}

static pk_view in_place_view(const pk_view *bytes) {
    /* What the offset has over a whole word goes in the address. */
    int64_t offset = pk_floor_div(bytes->offset, 4);
    pk_view words = {bytes->data ? (char *)bytes->data + (bytes->offset - 4 * offset) : NULL,
                     offset};
    for (int a = 0; a < PK_BOX_RANK; a++)
        words.strides[a] = a == PK_CHANNEL ? 1 : bytes->strides[a] / 4;
    return words;
}

/* For a block that may start anywhere, `spare` is a grain. */
static double strip_words(const pk_problem *problem, const int64_t *block, int64_t spare) {
    const pk_filter *filter = problem->filter;
    int64_t groups =
        pk_min(filter->groups, pk_ceil_div(block[PK_CHANNEL] + spare, filter->outputs));
    double words = (double)block[PK_BATCH] * (double)pk_pixel_pitch(groups * filter->inputs);
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        pk_range reach = pk_axis_reach(axis, (pk_range){0, block[PK_SPACE + a]});
        words *= (double)pk_min(pk_range_size(reach), axis->input);
    }
    return words;
}

static double block_pixels(const pk_problem *problem, const int64_t *block) {
    double pixels = (double)block[PK_BATCH];
    for (int a = 0; a < problem->rank; a++)
        pixels *= (double)block[PK_SPACE + a];
    return pixels;
}

/* Halves one axis while the strip is too large. Once the window spans much of a strip, smaller
 * blocks would only make the same words again. */
static void shrink(const pk_problem *problem, const pk_choice *choice, int a, int64_t grain,
                   int64_t *block) {
    double room = (double)pk_l2_floats() / 4;
    for (double words = 0; block[a] > grain && (words = strip_words(problem, block, 0)) > room;) {
        int64_t size = block[a];
        block[a] = pk_round_up(pk_ceil_div(size, 2), grain);
        bool starves =
            a != PK_CHANNEL && block_pixels(problem, block) < (double)choice->least_pixels;
        if (strip_words(problem, block, 0) > 0.7 * words || (starves && words <= MOST_WORDS)) {
            block[a] = size;
            return;
        }
    }
}

/* Returns the cycles of making all the strips. */
static double size_strips(const pk_problem *problem, pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    int rank = PK_SPACE + problem->rank;
    int64_t whole[PK_BOX_RANK] = {problem->batch, pk_filter_channels(filter)};
    int64_t *block = choice->words.block;
    for (int a = 0; a < rank; a++)
        block[a] = whole[a] = a < PK_SPACE ? whole[a] : problem->axes[a - PK_SPACE].output;
    for (int a = 0; a < rank; a++)
        if (a != PK_CHANNEL)
            shrink(problem, choice, a, 1, block);
        else if (filter->groups > 1)
            shrink(problem, choice, a,
                   pk_round_up(2 * (int64_t)PK_CACHE_LINE, choice->channel_grain), block);
    double blocks = 1;
    for (int a = 0; a < rank; a++)
        blocks *= (double)whole[a] / (double)block[a];
    double vectors = strip_words(problem, block, 0) / problem->kernels->lanes;
    return blocks * (1.5 * vectors + BLOCK_CYCLES);
}

/* The request's input is words by now. */
static const char *ask(const pk_problem *problem, pk_request request, pk_choice *choice) {
    request.input_rows = request.operands.input.strides[PK_SPACE + problem->rank - 1] == 1;
    return choice->algorithm->consider(problem, &request, choice);
}

static const char *consider_strips(const pk_problem *real, pk_request request, pk_choice *choice) {
    pk_problem problem = pk_lower_to_words(real, choice->words.halo).words;
    pk_view *input = &request.operands.input;
    *input = (pk_view){.strides = {[PK_CHANNEL] = 1}};
    for (int a = 0; a < problem.rank; a++)
        input->strides[PK_SPACE + a] =
            pk_pixel_pitch(problem.filter->groups * problem.filter->inputs);
    const char *declined = ask(&problem, request, choice);
    if (declined)
        return declined;
    double cycles = size_strips(&problem, choice);
    double words = strip_words(&problem, choice->words.block, 2 * choice->channel_grain);
    if (words > (choice->words.halo ? 3 * MOST_WORDS : 0x1p58))
        return "a window spans too much of the input";
    choice->words.strip_bytes = (size_t)pk_round_up((int64_t)words * 4, PK_CACHE_LINE);
    choice->scratch_bytes += choice->words.strip_bytes;
    choice->cycles += cycles;
    choice->channel_cut += problem.filter->groups == 1 ? cycles : 0;
    return NULL;
}

static const char *consider_halo(const pk_problem *problem, const pk_request *request, bool halo,
                                 pk_choice *choice) {
    choice->words.halo = halo;
    if (halo || !is_words_already(problem, &request->operands.input))
        return consider_strips(problem, *request, choice);
    pk_problem words = in_place_problem(problem);
    pk_request asked = *request;
    asked.operands.input = in_place_view(&request->operands.input);
    return ask(&words, asked, choice);
}

const char *pk_consider_words(const pk_problem *problem, const pk_request *request,
                              pk_choice *choice) {
    if (choice->algorithm != &pk_broadcast && choice->algorithm != &pk_lanewise &&
        choice->algorithm != &pk_row)
        return "it takes only float32";
    if (!request->input_pixels)
        return pk_decline_layout(choice, "the operands are not channels-last");
    bool wide = problem->filter->words->wide;
    if (wide && choice->algorithm == &pk_row)
        return "its bias can take a sum past int32";
    /* Only the broadcast algorithm has a bias for each zone. */
    bool has_zones = choice->algorithm == &pk_broadcast;
    bool halo = (!has_zones && pk_slot_zero(problem->filter->words->conv) && is_padded(problem)) ||
                (!is_words_already(problem, &request->operands.input) && has_thin_borders(problem));
    pk_choice padded = *choice;
    const char *declined = consider_halo(problem, request, halo, choice);
    /* A small map's zones may cost more than all its dead taps. */
    if (!declined && !halo && has_zones && is_padded(problem) &&
        pk_problem_pixels(problem) <= SMALL_MAP &&
        !consider_halo(problem, request, true, &padded) && padded.cycles < choice->cycles)
        *choice = padded;
    choice->scratch_bytes += wide ? PK_WIDE_BYTES : 0;
    return declined;
}

void pk_run_on_words(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *box, char *scratch) {
    const pk_word_setup *setup = &choice->words;
    pk_operands used = *operands;
    if (setup->block[PK_BATCH] == 0) {
        pk_problem words = in_place_problem(problem);
        used.input = in_place_view(&operands->input);
        choice->algorithm->run(&words, choice, &used, box, scratch);
        return;
    }
    int rank = PK_SPACE + problem->rank;
    pk_word_problem lowered = pk_lower_to_words(problem, setup->halo);
    int64_t size[PK_BOX_RANK];
    for (int a = 0; a < rank; a++)
        size[a] = a == PK_CHANNEL ? setup->block[a]
                                  : pk_even_piece(pk_range_size(box->axes[a]), setup->block[a]);
    pk_box block = pk_first_block(rank, box, size);
    do {
        used.input =
            pk_make_strip(&lowered, &operands->input, &block, choice->channel_grain, scratch);
        choice->algorithm->run(&lowered.words, choice, &used, &block, scratch + setup->strip_bytes);
    } while (pk_next_block(rank, box, size, &block));
}

void pk_run_words(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                  const pk_box *box, char *scratch) {
    (problem->filter->words->wide ? pk_run_wide : pk_run_on_words)(problem, choice, operands, box,
                                                                   scratch);
}
