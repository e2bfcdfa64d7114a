#include <math.h>

#include "src/base/encoding.h"
#include "src/conv/algorithms/stencil/stencil.h"
#include "src/conv/quantized/quantized.h"

/* With a stride, a tile's loads slow down when L1 holds no more than this many of its pixels;
 * without one, half as many. */
enum { FEW_PIXELS_HELD = 48 };

static bool suits(const pk_axis *axis, int64_t stride) {
    return axis->kernel == PK_STENCIL_TAPS && axis->stride == stride &&
           (stride == 1 || (stride == 2 && axis->dilation == 1));
}

static bool is_mostly_padding(const pk_axis *axis) {
    return pk_max(axis->pad_before, axis->pad_after) >= pk_axis_span(axis) ||
           axis->dilation > axis->input;
}

static pk_item vector_item(const pk_problem *problem, const pk_view *input) {
    bool straddles = input->strides[PK_SPACE + 1] % problem->kernels->lanes;
    if (problem->axes[0].stride == 1 &&
        pk_stencil_pixels_held(problem, input) <= FEW_PIXELS_HELD / 2)
        return PK_STENCIL_CROWDED;
    if (problem->axes[0].stride == 1)
        return straddles ? PK_STENCIL_STRADDLING : PK_STENCIL_VECTOR;
    if (straddles)
        return PK_STENCIL_STRIDED_STRADDLING;
    return pk_stencil_pixels_held(problem, input) <= FEW_PIXELS_HELD ? PK_STENCIL_STRIDED_CROWDED
                                                                     : PK_STENCIL_STRIDED;
}

static void count_pixels(pk_work *work, const pk_problem *problem, const pk_operands *operands) {
    const pk_axis *down = &problem->axes[0];
    const pk_axis *across = &problem->axes[1];
    int64_t rows = pk_ceil_div(down->output, down->dilation);
    int64_t columns = pk_ceil_div(across->output, across->dilation);
    double lattices = (double)problem->batch * (double)pk_min(down->dilation, down->output) *
                      (double)pk_min(across->dilation, across->output);
    double bands = lattices * (double)pk_ceil_div(rows, pk_stencil_band_rows(problem, operands));
    double tiles = (double)pk_ceil_div(columns, problem->kernels->stencil->pixel_columns);
    double vectors = (double)pk_ceil_div(problem->filter->groups, problem->filter->bundle);
    double jobs = bands * (operands->input.block || operands->output.block ? vectors : 1);
    double lines = lattices * vectors * (double)rows;
    pk_count(work, vector_item(problem, &operands->input), lines * (double)columns);
    pk_count(work, PK_STENCIL_TILE_ROW, lines * tiles);
    pk_count(work, PK_STENCIL_TILE, vectors * bands * tiles);
    pk_count(work, PK_STENCIL_BAND, bands);
    pk_count(work, PK_STENCIL_JOB, jobs);
    pk_count(work, PK_STENCIL_JOB_TILE, jobs * tiles);
}

/* Counts tiles that go across the channels. Returns false if there can be none. */
static bool count_across(pk_work *work, const pk_problem *problem, const pk_operands *operands) {
    const pk_stencil_kernels *kernels = problem->kernels->stencil;
    int64_t channels = problem->filter->groups;
    int s = (int)problem->axes[0].stride - 1;
    if (operands->input.block || operands->output.block || channels < kernels->across_channels ||
        !pk_has_live_middles(&problem->axes[1]))
        return false;
    const int tile[] = {kernels->across_rows[s], kernels->across_columns[s]};
    double tiles = (double)problem->batch;
    for (int a = 0; a < 2; a++) {
        const pk_axis *axis = &problem->axes[a];
        tiles *= (double)(pk_min(axis->dilation, axis->output) *
                          pk_ceil_div(pk_ceil_div(axis->output, axis->dilation), tile[a]));
    }
    int64_t vectors = pk_round_up(channels, kernels->across_channels) / problem->kernels->lanes;
    pk_count(work, s ? PK_STENCIL_ACROSS_STRIDED : PK_STENCIL_ACROSS,
             tiles * tile[0] * tile[1] * (double)vectors);
    pk_count(work, PK_STENCIL_TILE, tiles);
    return problem->axes[1].output / problem->axes[1].dilation >= tile[1];
}

static void count_planes(pk_work *work, const pk_problem *problem) {
    const pk_axis *across = &problem->axes[1];
    double tiles = (double)pk_ceil_div(across->output, problem->kernels->stencil->plane_columns);
    double planes = (double)(problem->batch * problem->filter->groups);
    double rows = planes * (double)problem->axes[0].output;
    pk_count(work, across->stride > 1 ? PK_STENCIL_ROW_STRIDED : PK_STENCIL_ROW_VECTOR,
             rows * (double)pk_ceil_div(across->output, problem->kernels->lanes));
    pk_count(work, PK_STENCIL_PLANE_ROW, rows * tiles);
    pk_count(work, tiles > 1 ? PK_STENCIL_WIDE_PLANE : PK_STENCIL_NARROW_PLANE, planes);
}

/* Along the row, the kernel reads the padding as zeros, so the weights must be finite. It allows
 * one cell of padding at each end. */
static bool suits_rows(const pk_problem *problem, const pk_request *request) {
    const pk_axis *across = &problem->axes[1];
    return request->input_rows && request->output_rows && isfinite(problem->filter->largest) &&
           problem->axes[0].dilation == 1 && across->dilation == 1 && pk_has_live_middles(across);
}

static const char *consider_bytes(const pk_problem *problem, const pk_request *request,
                                  pk_choice *choice, pk_work *work) {
    const pk_word_filter *words = pk_words_of_pairs(problem->filter);
    const pk_quantized *conv = words->conv;
    if (words->inputs > 1 || words->folded != 0)
        return "the words do not hold one channel's rows";
    if (!pk_is_8_bit(conv->output.type) || words->filter.wide_bias)
        return "the output is not 8-bit, or the bias can take a sum past int32";
    if (words->kind->saturates)
        return "its products could saturate";
    if (!request->output_pixels)
        return pk_decline_layout(choice, "the operands are not channels-last");
    const pk_axis *down = &problem->axes[0];
    const pk_axis *across = &problem->axes[1];
    int64_t rows = words->kind->stencil_rows;
    double bands = (double)(problem->batch * pk_min(down->dilation, down->output) *
                            pk_ceil_div(pk_ceil_div(down->output, down->dilation), rows));
    double jobs = bands * (double)pk_min(across->dilation, across->output);
    double vectors = (double)pk_ceil_div(problem->filter->groups, problem->kernels->lanes);
    pk_count(work, words->kind->slots == 4 ? PK_STENCIL_QUADS : PK_STENCIL_PAIRS,
             vectors * (double)(rows * down->stride) * (bands * (double)across->output + jobs));
    pk_count(work, PK_STENCIL_TILE, jobs * vectors);
    pk_count(work, PK_STENCIL_BAND, jobs);
    pk_count(work, PK_STENCIL_CALL, 1);
    choice->channel_grain = problem->filter->panel_width;
    choice->channel_cut = pk_price(problem->machine, PK_CUT_VECTORS, pk_cycles(work));
    return NULL;
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    const pk_axis *axes = problem->axes;
    if (!pk_is_depthwise(filter))
        return "the layer is not depthwise";
    if (problem->rank != 2 || !suits(&axes[0], axes->stride) || !suits(&axes[1], axes->stride))
        return "the window is not 3x3, with strides of 1 or undilated ones of 2";
    if (is_mostly_padding(&axes[0]) || is_mostly_padding(&axes[1]))
        return "the padding or the dilation is too large";
    if (filter->is_exact)
        return consider_bytes(problem, request, choice, work);
    bool along_row = choice->stencil.along_row = suits_rows(problem, request);
    const char *declined = along_row ? NULL : pk_decline_unless_lanes(problem, request, choice);
    if (declined)
        return declined;
    if (along_row)
        count_planes(work, problem);
    else
        count_pixels(work, problem, &request->operands);
    pk_work across = {problem->machine};
    choice->stencil.across = !along_row && count_across(&across, problem, &request->operands) &&
                             pk_cycles(&across) < pk_cycles(work);
    if (choice->stencil.across)
        *work = across;
    pk_count(work, PK_STENCIL_CALL, 1);
    choice->channel_grain = along_row ? 1 : filter->panel_width;
    double cut = pk_price(problem->machine, PK_CUT_VECTORS, pk_cycles(work));
    choice->row_cut = along_row ? cut : 0;
    choice->channel_cut = along_row ? 0 : cut;
    return NULL;
}

const pk_algorithm pk_stencil = {"stencil", consider, pk_stencil_run, .takes_words = true,
                                 .reads_bytes = true};
