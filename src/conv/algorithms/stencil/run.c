/* 3x3 depthwise layers, in vectors of channels or along the row. The taps slide along both axes. */
#include <math.h>

#include "kernels/sliding/stencil.h"

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/shared/lanes.h"

enum { MOST_ROWS = 16, ROWS_BESIDE_A_CUT = 3 };

/* The lattice of an axis's outputs that starts with the first of those. */
static pk_stencil_axis lattice_of(const pk_problem *problem, const pk_operands *operands, int a,
                                  pk_range outputs) {
    const pk_axis *axis = &problem->axes[a];
    int64_t count = pk_ceil_div(pk_range_size(outputs), axis->dilation);
    return (pk_stencil_axis){count, axis->dilation * operands->input.strides[PK_SPACE + a],
                             axis->dilation * operands->output.strides[PK_SPACE + a],
                             axis->dilation * operands->residual.strides[PK_SPACE + a],
                             pk_live_steps(pk_axis_start(axis, outputs.begin), axis->dilation,
                                           (count - 1) * axis->stride + axis->kernel, axis->input)};
}

static int64_t offset_of(const pk_view *view, int64_t image, int64_t row, int64_t column) {
    return image * view->strides[PK_BATCH] + row * view->strides[PK_SPACE] +
           column * view->strides[PK_SPACE + 1];
}

/* A job takes one wide plane, or a panel of narrow ones. With lanes of channels it takes whole
 * panels that are neighbours in every operand, or the rest of a begun one. */
static int64_t job_end(const pk_problem *problem, const pk_choice *choice,
                       const pk_operands *operands, int64_t channel, pk_panel panel) {
    if (choice->stencil.along_row)
        return problem->axes[1].output > problem->kernels->stencil->plane_columns ? channel + 1
                                                                                  : panel.end;
    int64_t block = pk_gcd(operands->input.block, operands->output.block);
    return panel.lane ? panel.end : block ? pk_round_up(channel + 1, block) : INT64_MAX;
}

/* One image's outputs that lie a dilation apart, from the box's corner. */
static void run_lattice(const pk_problem *problem, const pk_choice *choice,
                        const pk_operands *operands, const pk_box *box, const pk_bytes *bursts) {
    const pk_filter *filter = problem->filter;
    int64_t image = box->axes[PK_BATCH].begin;
    int64_t y = box->axes[PK_SPACE].begin;
    int64_t x = box->axes[PK_SPACE + 1].begin;
    int64_t input = offset_of(&operands->input, image, pk_axis_start(&problem->axes[0], y),
                              pk_axis_start(&problem->axes[1], x));
    int64_t output = offset_of(&operands->output, image, y, x);
    int64_t residual = offset_of(&operands->residual, image, y, x);
    pk_stencil_job job = {.stride = (int)problem->axes[0].stride,
                          .channels = {0, operands->input.strides[PK_CHANNEL],
                                       operands->output.strides[PK_CHANNEL],
                                       operands->residual.strides[PK_CHANNEL]},
                          .rows = lattice_of(problem, operands, 0, box->axes[PK_SPACE]),
                          .columns = lattice_of(problem, operands, 1, box->axes[PK_SPACE + 1]),
                          .weight_step = filter->pitch,
                          .bursts = {bursts[0], bursts[1]}};
    const pk_stencil_kernels *kernels = problem->kernels->stencil;
    pk_range all = box->axes[PK_CHANNEL];
    for (int64_t channel = all.begin; channel < all.end; channel += job.channels.count) {
        pk_panel panel = pk_filter_panel(filter, channel);
        job.channels.count =
            pk_min(all.end, job_end(problem, choice, operands, channel, panel)) - channel;
        job.input = pk_view_at(&operands->input, input + pk_channel_at(&operands->input, channel));
        job.weights = pk_panel_weights(filter, panel);
        job.output =
            pk_view_at(&operands->output, output + pk_channel_at(&operands->output, channel));
        job.epilogue = pk_epilogue_at(filter, operands, channel,
                                      residual + pk_channel_at(&operands->residual, channel));
        (choice->stencil.along_row ? kernels->run_planes : kernels->run_pixels)(&job);
    }
}

static void run_band(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *band, bool from_memory) {
    pk_range corners[2];
    for (int a = 0; a < 2; a++) {
        pk_range outputs = band->axes[PK_SPACE + a];
        corners[a] = pk_range_clip(
            (pk_range){outputs.begin, outputs.begin + problem->axes[a].dilation}, outputs);
    }
    pk_bytes bursts[PK_BURSTS] = {0};
    if (from_memory)
        pk_next_rows(problem, operands, band->axes[PK_BATCH].begin, band->axes[PK_SPACE], bursts);
    for (int i = 0; from_memory && i < PK_BURSTS; i++)
        bursts[i].count /= pk_ranges_size(2, corners);
    int64_t at[2];
    pk_first_point(2, corners, at);
    do {
        pk_box box = *band;
        box.axes[PK_SPACE].begin = at[0];
        box.axes[PK_SPACE + 1].begin = at[1];
        run_lattice(problem, choice, operands, &box, bursts);
        for (int i = 0; from_memory && i < PK_BURSTS; i++)
            bursts[i].first += bursts[i].count;
    } while (pk_next_point(2, corners, at));
}

/* How many of a lattice's pixels L1 can hold a cache line of. */
static int64_t pixels_held(const pk_problem *problem, const pk_view *view) {
    return pk_pixels_in_l1(view->strides[PK_SPACE + 1] * problem->axes[1].dilation);
}

/* Rows of a lattice in one job. Where the pitch crowds a strip's pixels into a few of L1's sets,
 * more would evict each other's lines before the stores reach them. */
static int64_t band_rows(const pk_problem *problem, const pk_operands *operands) {
    int64_t stride = problem->axes[0].stride;
    int64_t held = pixels_held(problem, stride > 1 ? &operands->input : &operands->output);
    return pk_clamp(held / (7 * stride * stride), 2, MOST_ROWS / stride);
}

/* Along the row, a band of a wide plane stays in L2 from one strip to the next. */
static int64_t plane_rows(const pk_problem *problem) {
    return pk_max(MOST_ROWS,
                  pk_l2_floats() / 4 / (problem->axes[0].stride * problem->axes[1].input));
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    (void)scratch;
    bool along_row = choice->stencil.along_row;
    bool from_memory = !along_row && pk_rows_are_in_memory(problem, operands, box);
    int64_t lattices = problem->axes[0].dilation;
    int64_t rows = along_row ? plane_rows(problem) : band_rows(problem, operands);
    /* A hardware prefetcher that follows a long strip runs on into another thread's outputs. */
    if (!along_row && pk_range_size(box->axes[PK_SPACE]) < problem->axes[0].output)
        rows = pk_min(rows, ROWS_BESIDE_A_CUT);
    if (from_memory)
        rows = pk_clamp(pk_rows_in_cache(problem, operands) / lattices, 2, rows);
    rows = pk_even_piece(pk_ceil_div(pk_range_size(box->axes[PK_SPACE]), lattices), rows);
    int64_t size[PK_BOX_RANK] = {1, problem->filter->groups, rows * lattices,
                                 problem->axes[1].output};
    pk_box band = pk_first_block(PK_SPACE + 2, box, size);
    do
        run_band(problem, choice, operands, &band, from_memory);
    while (pk_next_block(PK_SPACE + 2, box, size, &band));
}

static bool suits(const pk_axis *axis, int64_t stride) {
    return axis->kernel == PK_STENCIL_TAPS && axis->stride == stride &&
           (stride == 1 || (stride == 2 && axis->dilation == 1));
}

static bool is_mostly_padding(const pk_axis *axis) {
    return pk_max(axis->pad_before, axis->pad_after) >= pk_axis_span(axis) ||
           axis->dilation > axis->input;
}

/* A vector of outputs, which takes 4.5 cycles of FMAs. */
static double vector_cycles(const pk_problem *problem, const pk_operands *operands) {
    int64_t lanes = problem->kernels->lanes;
    bool strided = problem->axes[0].stride > 1;
    if (operands->input.strides[PK_SPACE + 1] % lanes)
        return strided ? 7 : 5.4;
    if (strided)
        return lanes >= 16 && pixels_held(problem, &operands->input) <= 48 ? 9 : 6.2;
    return 4.6;
}

static double pixel_cycles(const pk_problem *problem, const pk_operands *operands) {
    const pk_axis *down = &problem->axes[0];
    const pk_axis *across = &problem->axes[1];
    int64_t rows = pk_ceil_div(down->output, down->dilation);
    int64_t columns = pk_ceil_div(across->output, across->dilation);
    double bands = (double)pk_ceil_div(rows, band_rows(problem, operands));
    double strips = (double)pk_ceil_div(columns, problem->kernels->stencil->pixel_columns);
    double vectors = (double)pk_ceil_div(problem->filter->groups, problem->filter->bundle);
    double jobs = bands * (operands->input.block || operands->output.block ? vectors : 1);
    double per_vector =
        (double)rows * ((double)columns * vector_cycles(problem, operands) + 2 * strips) +
        14 * bands * strips;
    return (double)problem->batch * (double)pk_min(down->dilation, down->output) *
           (double)pk_min(across->dilation, across->output) *
           (vectors * per_vector + bands * 60 + jobs * (30 + 15 * strips));
}

static double plane_cycles(const pk_problem *problem) {
    const pk_axis *across = &problem->axes[1];
    double vectors = (double)pk_ceil_div(across->output, problem->kernels->lanes);
    double strips = (double)pk_ceil_div(across->output, problem->kernels->stencil->plane_columns);
    double row = vectors * (across->stride > 1 ? 7.5 : 4.5) + strips;
    return (double)problem->batch * (double)problem->filter->groups *
           ((double)problem->axes[0].output * row + (strips > 1 ? 60 : 8));
}

/* Zeros stand for the padding of a row, and only for one cell of it. */
static bool suits_rows(const pk_problem *problem, const pk_request *request) {
    const pk_axis *across = &problem->axes[1];
    return request->input_rows && request->output_rows && isfinite(problem->filter->largest) &&
           problem->axes[0].dilation == 1 && across->dilation == 1 && across->pad_before <= 1 &&
           pk_axis_start(across, across->output - 1) + 1 < across->input;
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    const pk_axis *axes = problem->axes;
    if (filter->inputs > 1 || filter->outputs > 1)
        return "the layer is not depthwise";
    if (problem->rank != 2 || !suits(&axes[0], axes->stride) || !suits(&axes[1], axes->stride))
        return "the window is not 3x3, with strides of 1 or undilated ones of 2";
    if (is_mostly_padding(&axes[0]) || is_mostly_padding(&axes[1]))
        return "the padding or the dilation is too large";
    bool along_row = choice->stencil.along_row = suits_rows(problem, request);
    const char *declined = along_row ? NULL : pk_decline_unless_lanes(problem, request, choice);
    if (declined)
        return declined;
    choice->cycles =
        (along_row ? plane_cycles(problem) : pixel_cycles(problem, &request->operands)) + 100;
    choice->channel_grain = along_row ? 1 : filter->panel_width;
    choice->row_cut = along_row ? 0.1 * choice->cycles : 0;
    choice->channel_cut = along_row ? 0 : 0.1 * choice->cycles;
    return NULL;
}

const pk_algorithm pk_stencil = {"stencil", true, consider, NULL, run};
