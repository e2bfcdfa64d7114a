#include "src/conv/algorithms/scatter/scatter.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/staging/block.h"

enum { MOST_COLUMNS = 1 << 16, LEAST_PIXELS = 12 };
/* Each staged block multiplies its own halo, so it should be this many windows large. */
enum { WINDOWS_IN_A_BLOCK = 36 };
/* The sums of a block, and its residual, may each take this many floats. */
enum { MOST_SUMS = 1 << 19 };

static const char *declines(const pk_problem *problem, const pk_request *request) {
    const pk_filter *filter = problem->filter;
    if (filter->outputs >= 2L * problem->kernels->lanes || filter->taps == 1)
        return "a group has many output channels, or the kernel has one tap";
    if (problem->rank > PK_SCATTER_MOST_RANK || filter->taps * filter->outputs > MOST_COLUMNS)
        return "the kernel is too large";
    double terms = 1;
    for (const pk_axis *axis = problem->axes; axis < problem->axes + problem->rank; axis++) {
        if (axis->stride > 1 || axis->dilation > 1)
            return "the window has a stride or a dilation";
        terms *= (double)pk_min(axis->kernel, axis->input);
    }
    if (terms == 0 || terms > (double)pk_longest_chain(filter->traits))
        return "each output sums too many taps, or none";
    return request->for_twin ? "it does not skip zeros" : NULL;
}

static size_t matrix_bytes(const pk_problem *problem) {
    return (size_t)(problem->filter->groups * problem->filter->inputs *
                    pk_matrix_shape_of(problem).pitch) *
           sizeof(float);
}

/* The input pixels that are multiplied for blocks of those sizes, each block with its own halo. */
static double pixels_read(const void *context, const int64_t *sizes) {
    const pk_problem *problem = context;
    double pixels = (double)problem->batch;
    for (int a = 0; a < problem->rank; a++)
        pixels *= (double)pk_ceil_div(problem->axes[a].output, sizes[PK_SPACE + a]) *
                  (double)pk_axis_most_inputs(&problem->axes[a], sizes[PK_SPACE + a]);
    return pixels;
}

/* Returns the floats in a block. */
static int64_t size_block(const pk_problem *problem, int64_t *block) {
    int64_t dims[PK_BOX_RANK];
    pk_problem_dims(problem, dims);
    dims[PK_CHANNEL] = problem->filter->outputs;
    pk_block_rule rule = {PK_SPACE + problem->rank, dims,
                          {1, 0, 1, 1, 1},          .cycles = pixels_read,
                          .context = problem,       .counts_channels = true};
    rule.room = pk_smaller(MOST_SUMS,
                           pk_larger((double)pk_l2_floats(problem) / 8,
                                     LEAST_PIXELS * (double)pk_matrix_shape_of(problem).columns));
    pk_size_block(&rule, block);
    int64_t floats = 1;
    for (int a = 0; a < rule.rank; a++)
        floats *= block[a];
    return floats;
}

static void count_work(const pk_problem *problem, const pk_request *request,
                       const pk_scatter_setup *setup, int64_t sums, pk_work *work) {
    const pk_filter *filter = problem->filter;
    pk_matrix_shape shape = pk_matrix_shape_of(problem);
    int lanes = problem->kernels->lanes;
    int64_t row = filter->kernel[problem->rank - 1] * filter->outputs;
    double pixels = pixels_read(problem, setup->block) * (double)filter->groups;
    double outputs = (double)pk_problem_pixels(problem) * (double)pk_filter_channels(filter);
    double blocks = outputs / (double)sums;
    int64_t together = pk_clamp((int64_t)(pixels / blocks), 1, setup->pixels);
    double turns = pixels / (double)together;
    pk_tile_calls calls = {turns * (double)shape.pitch / (double)shape.panel_width, together,
                           (double)filter->inputs, 1};
    pk_count_tiles(work, problem->kernels, calls, shape.panel_width, false);
    if (!request->input_pixels)
        pk_count(work, PK_SCATTERED_CHANNELS, pk_cycles(work));
    double bytes = (double)matrix_bytes(problem);
    pk_count_traffic(work, PK_FETCH, turns * bytes / (double)filter->groups, bytes);
    pk_count(work, PK_SCATTER_PIXEL, pixels);
    pk_count(work, PK_SCATTER_VECTOR,
             pixels * (double)shape.columns / (double)row * (double)(pk_ceil_div(row, lanes) + 1));
    bool is_dense = request->output_pixels && filter->groups == 1;
    pk_count(work, PK_COPIED_VECTOR, 2 * outputs / lanes);
    pk_count(work, is_dense || filter->outputs == 1 ? PK_COPIED_VECTOR : PK_GATHERED_ELEMENT,
             is_dense || filter->outputs == 1 ? outputs / lanes : outputs);
    pk_count(work, PK_STAGED_BLOCK, 2 * blocks);
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    pk_scatter_setup *setup = &choice->scatter;
    const char *declined = declines(problem, request);
    if (declined)
        return declined;
    if (request->operands.input.block)
        return pk_decline_layout(choice, "the input has channel blocks");
    choice->form_bytes = problem->filter->forms.matrix ? 0 : matrix_bytes(problem);
    if (choice->form_bytes > request->form_room)
        return "its copy of the weights would pass transform_limit";
    int64_t sums = size_block(problem, setup->block);
    int64_t pitch = pk_products_pitch(problem);
    setup->pixels =
        pk_clamp(pk_l2_floats(problem) / 8 / pitch, LEAST_PIXELS, PK_SCATTER_MOST_PIXELS);
    count_work(problem, request, setup, sums, work);
    choice->scratch_bytes = (size_t)(2 * pk_round_up(sums, PK_LINE_FLOATS) +
                                     pk_round_up(setup->pixels * pitch, PK_LINE_FLOATS)) *
                            sizeof(float);
    choice->least_pixels = WINDOWS_IN_A_BLOCK * problem->filter->taps;
    choice->channel_grain = problem->filter->outputs;
    choice->row_cut =
        pk_split_cycles(work, problem->axes[0].kernel, problem->axes[0].output * problem->batch);
    return NULL;
}

static void fill_matrix(const pk_problem *problem, float *matrix) {
    const pk_filter *filter = problem->filter;
    pk_matrix_shape shape = pk_matrix_shape_of(problem);
    for (int64_t channel = 0; channel < pk_filter_channels(filter); channel++) {
        pk_panel panel = pk_filter_panel(filter, channel);
        const float *from = pk_panel_weights(filter, panel);
        for (int64_t tap = filter->taps - 1; tap >= 0; tap--) {
            int64_t column = tap * filter->outputs + channel % filter->outputs;
            int64_t first = panel.group * shape.pitch + pk_round_down(column, shape.panel_width);
            float *to = matrix + first * filter->inputs + column % shape.panel_width;
            for (int64_t input = 0; input < filter->inputs; input++, from += filter->pitch)
                to[input * shape.panel_width] = *from;
        }
    }
}

static pk_status prepare(const pk_problem *problem, pk_choice *choice, pk_forms *forms) {
    choice->scatter.matrix =
        problem->filter->forms.matrix ? problem->filter->forms.matrix : forms->matrix;
    if (choice->scatter.matrix)
        return PK_OK;
    float *matrix = pk_alloc_zeroed(matrix_bytes(problem), 1);
    PK_TRY(pk_check_memory(matrix));
    fill_matrix(problem, matrix);
    choice->scatter.matrix = forms->matrix = matrix;
    return PK_OK;
}

const pk_algorithm pk_scatter = {"scatter", consider, pk_scatter_run, prepare};
