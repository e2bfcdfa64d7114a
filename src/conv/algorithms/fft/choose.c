/* Choosing the size of the transform, and the tile that fills it best. */
#include <math.h>
#include <string.h>

#include "src/conv/algorithms/fft/fft.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/shared/sums.h"

enum { LEAST_TAPS = 24, MOST_FLOATS = 1 << 28, MOST_INPUTS = 1024 };
/* A window may outgrow the usual scratch, up to this many times the kernel's span. */
enum { MOST_SPANS = 8 };
/* A transposed conv's parts share blocks, which cut through their tiles. */
static const double PART_PENALTY = 2;
static const char *const TOO_MUCH_SCRATCH = "it would take too much scratch";

/* The cells of the window for a tile of that many outputs. Where it has all of them, the zeros
 * before one row can serve as those after the row before. */
static int64_t cells_for(const pk_axis *axis, int64_t outputs) {
    pk_range reach = pk_axis_reach(axis, (pk_range){0, outputs});
    int64_t zeros = pk_min(-reach.begin, reach.end - axis->input);
    int64_t shared = outputs == axis->output ? pk_max(0, zeros) : 0;
    return pk_max(pk_max(pk_range_size(reach) - shared, pk_axis_span(axis)),
                  (outputs - 1) * axis->stride + 1);
}

typedef struct {
    const pk_problem *problem;
    pk_axis axes[PK_MAX_SPATIAL];
    int64_t outputs[PK_MAX_SPATIAL], best[PK_MAX_SPATIAL];
    double least; /* tiles */
} search;

/* Finds the tile that covers the output in the fewest, within `room` cells for the axes up to `a`.
 * NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void try_tiles(search *state, int a, int64_t room, double tiles) {
    const pk_axis *axis = &state->axes[a];
    if (room < pk_axis_span(axis) || tiles >= state->least)
        return;
    int64_t most = cells_for(axis, axis->output) <= room
                       ? axis->output
                       : (room - pk_axis_span(axis)) / axis->stride + 1;
    for (int64_t count = pk_ceil_div(axis->output, most); count <= axis->output;
         count += 1 + count / 8) {
        state->outputs[a] = pk_ceil_div(axis->output, count);
        if (a > 0) {
            try_tiles(state, a - 1, room / cells_for(axis, state->outputs[a]),
                      tiles * (double)count);
            continue;
        }
        if (tiles * (double)count < state->least) {
            state->least = tiles * (double)count;
            memcpy(state->best, state->outputs, sizeof state->best);
        }
        return;
    }
}

static void count_work(const pk_problem *problem, const pk_request *request,
                       const pk_choice *choice, double tiles, pk_work *work) {
    const pk_filter *filter = problem->filter;
    const pk_fft_layout *layout = &choice->fft.layout;
    int last = problem->rank - 1;
    double floats = (double)layout->floats;
    double vectors = floats / problem->kernels->lanes;
    double inputs = (double)(problem->batch * filter->groups * filter->inputs) * tiles;
    double outputs = (double)(problem->batch * pk_filter_channels(filter));
    double products = inputs * (double)filter->outputs;
    double bytes = (double)(pk_filter_channels(filter) * filter->inputs) * floats * sizeof(float);
    int64_t step = pk_abs(request->operands.input.strides[PK_SPACE + last]);
    pk_count(work, PK_FFT_CYCLE,
             (inputs + outputs * tiles) / 2 *
                 pk_transform_cycles(problem->machine, layout->floats));
    pk_count(work, PK_FFT_WINDOW, inputs);
    pk_count(work, PK_FFT_WINDOW_VECTOR, inputs * vectors);
    pk_count(work, PK_FFT_WINDOW_ROW, last ? inputs * floats / (double)layout->cells[last] : 0);
    pk_count(work, PK_GATHERED_ELEMENT,
             step == 1 ? 0 : inputs * floats * (1 + (double)pk_min(step, PK_LINE_FLOATS) / 4));
    pk_count(work, PK_FFT_BIN_VECTOR,
             filter->inputs * filter->outputs > 1 ? products * vectors : 0);
    if (filter->groups * filter->inputs * filter->outputs > 1)
        pk_count_traffic(work, PK_WAIT, 2 * products * floats * sizeof(float), bytes);
    pk_count_cold(work, request, bytes, 0);
    /* The copies in and out have no arithmetic to hide a trip to the outer caches behind. */
    double moved = (inputs * floats +
                    (double)pk_problem_pixels(problem) * (double)pk_filter_channels(filter)) *
                   sizeof(float);
    if (moved > (double)problem->machine->l2)
        pk_count_traffic(work, PK_WAIT, 2 * moved, moved);
    pk_work stores = {problem->machine};
    pk_count_stores(&stores, problem, request, choice->tile[last]);
    pk_add_work(work, &stores, outputs);
    if (request->is_one_of_parts)
        pk_count(work, PK_FFT_CYCLE, (PART_PENALTY - 1) * pk_cycles(work));
    if (request->runs_once)
        pk_count(work, PK_FFT_MADE_FLOAT, bytes / sizeof(float) + 2 * floats);
}

/* Sets up a transform of that size. Returns why it is of no use, or NULL. */
static const char *try_size(search *state, const pk_request *request, int64_t floats,
                            pk_choice *choice, pk_work *work) {
    const pk_problem *problem = state->problem;
    pk_fft_setup *setup = &choice->fft;
    state->least = INFINITY;
    try_tiles(state, problem->rank - 1, floats, 1);
    if (state->least == INFINITY)
        return "the kernel is too large";
    double spans = 1;
    setup->layout = (pk_fft_layout){floats};
    for (int a = 0; a < problem->rank; a++) {
        choice->tile[a] = (int)state->best[a];
        setup->layout.cells[a] = a ? cells_for(&state->axes[a], state->best[a]) : 0;
        setup->layout.taps[a] = pk_used_taps(&problem->axes[a]);
        setup->layout.dilations[a] = state->axes[a].dilation;
        spans *= (double)pk_axis_span(&state->axes[a]);
    }
    choice->scratch_bytes = pk_fft_scratch_bytes(problem, choice);
    choice->needs_scratch =
        problem->filter->inputs * problem->filter->outputs <= PK_FEW_SPECTRA &&
        (double)floats <= MOST_SPANS * pk_smaller(spans, 2 * (double)problem->filter->taps);
    if (choice->scratch_bytes > request->scratch_room && !choice->needs_scratch)
        return TOO_MUCH_SCRATCH;
    setup->spectra = pk_spectra_find(problem->filter, &setup->layout);
    double bytes = setup->spectra ? 0 : pk_spectra_bytes(problem, setup);
    if (bytes > (double)request->spectra_room)
        return "its weights would pass transform_limit";
    choice->form_bytes = (size_t)bytes;
    count_work(problem, request, choice, state->least, work);
    return NULL;
}

static const char *declines(const pk_problem *problem, const pk_request *request) {
    const pk_filter *filter = problem->filter;
    double taps = 1;
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        taps *= (double)pk_range_size(pk_used_taps(axis));
        if (pk_max(axis->pad_before, axis->pad_after) >= pk_axis_span(axis) + axis->input ||
            pk_max(axis->stride, axis->dilation) > axis->input)
            return "the padding, stride or dilation is larger than the input";
    }
    if (taps < (request->forced ? 1 : LEAST_TAPS))
        return "the kernel is too small";
    if (filter->inputs > MOST_INPUTS)
        return "a group has too many input channels";
    if (!(filter->largest < 0x1p30F && filter->largest > 0x1p-60F))
        return "the weights are huge, tiny or not finite";
    if (!request->forced && filter->traits.whole &&
        pk_fft_digits_of(filter).gain > PK_MOST_ROUNDED_SUM)
        return "the weights are whole numbers, and too many for their sums to be exact";
    return NULL;
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    const char *declined = declines(problem, request);
    if (declined)
        return declined;
    search state = {problem};
    for (int a = 0; a < problem->rank; a++)
        state.axes[a] = pk_axis_trimmed(problem->axes[a]);
    pk_choice trial = *choice;
    trial.fft.digits = pk_fft_digits_of(filter);
    choice->cycles = INFINITY;
    state.least = INFINITY;
    for (int64_t floats = pk_transform_min_floats(problem->kernels);
         floats <= MOST_FLOATS && state.least > 1; floats *= 2) {
        pk_work its_work = {problem->machine};
        declined = try_size(&state, request, floats, &trial, &its_work);
        if (declined == TOO_MUCH_SCRATCH)
            break;
        if (!declined && (trial.cycles = pk_cycles(&its_work)) < choice->cycles) {
            *choice = trial;
            *work = its_work;
        }
    }
    if (choice->cycles == INFINITY)
        return declined;
    double inputs = (double)filter->inputs / (double)(filter->inputs + filter->outputs);
    choice->channel_grain = filter->groups > 1 ? filter->outputs : 1;
    choice->channel_cut = filter->groups > 1 ? 0 : inputs * choice->cycles;
    return NULL;
}

/* Another part of the same plan may have made the spectra since they were chosen. */
static pk_status prepare(const pk_problem *problem, pk_choice *choice, pk_forms *forms) {
    pk_fft_setup *setup = &choice->fft;
    setup->spectra = pk_spectra_find(problem->filter, &setup->layout);
    if (setup->spectra) {
        choice->form_bytes = 0;
        return PK_OK;
    }
    pk_status status = pk_spectra_make(problem, setup, &forms->spectra);
    setup->spectra = forms->spectra;
    return status;
}

static void explain(const pk_problem *problem, const pk_choice *choice, pk_text *text) {
    pk_text_add(text, "FFTs of %" PRId64 " samples each give", choice->fft.layout.floats);
    for (int a = 0; a < problem->rank; a++)
        pk_text_add(text, "%s%d", a ? "x" : " ", choice->tile[a]);
    pk_text_add(text, " outputs\n");
}

const pk_algorithm pk_fft = {
    "fft", consider, pk_fft_run, prepare, explain, .is_indirect = true, .copies_input = true};
