/* Running the scatter algorithm on a box. Each sum takes its terms in the order of the input's
 * pixels, whatever the box. */
#include <math.h>
#include <string.h>

#include "kernels/elementwise/accumulate.h"
#include "kernels/elementwise/activate.h"
#include "kernels/elementwise/combine.h"
#include "src/conv/algorithms/scatter/scatter.h"

typedef struct {
    const pk_problem *problem;
    const pk_scatter_setup *setup;
    const pk_operands *operands;
    pk_box block; /* of one whole group */
    pk_view sums; /* dense and channels-last */
    int64_t floats;
    float *products;
    int64_t pitch;
    /* The input pixels that wait for their products: where they lie, and their coordinates. */
    int64_t count;
    int64_t offsets[PK_SCATTER_MOST_PIXELS];
    int64_t points[PK_SCATTER_MOST_PIXELS][PK_BOX_RANK];
} sweep;

static void multiply(sweep *work) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    const pk_view *input = &work->operands->input;
    pk_matrix_shape shape = pk_matrix_shape_of(problem);
    int64_t input_at[PK_SCATTER_MOST_PIXELS];
    int64_t output_at[PK_SCATTER_MOST_PIXELS];
    for (int64_t i = 0; i < work->count; i++) {
        input_at[i] = work->offsets[i] - work->offsets[0];
        output_at[i] = i * work->pitch;
    }
    pk_tile_job job = {work->count,
                       shape.panel_width,
                       &(pk_run){0, 0, filter->inputs},
                       1,
                       .chain = pk_filter_chain(filter),
                       .scalars = pk_view_at(input, work->offsets[0]),
                       .scalar_at = input_at,
                       .scalar_step = input->strides[PK_CHANNEL],
                       .vector_step = shape.panel_width,
                       .output_at = output_at};
    if (shape.pitch * filter->inputs > pk_l2_floats(problem) / 4)
        job.ahead_bytes = shape.panel_width * filter->inputs * (int64_t)sizeof(float);
    int64_t group = work->block.axes[PK_CHANNEL].begin / filter->outputs;
    for (int64_t column = 0; column < shape.pitch; column += shape.panel_width) {
        job.vectors = work->setup->matrix + (group * shape.pitch + column) * filter->inputs;
        job.output = work->products + column;
        job.ahead = job.vectors + shape.panel_width * filter->inputs;
        problem->kernels->tile->run(&job);
    }
}

/* Adds one pixel's products to the outputs of the block that it reaches. */
static void add_pixel(const sweep *work, const int64_t *point, const float *from) {
    const pk_problem *problem = work->problem;
    pk_copy_axis axes[PK_SCATTER_MOST_RANK] = {{1}, {1}, {1}};
    pk_copy_axis *own = axes + PK_SCATTER_MOST_RANK - problem->rank;
    int64_t to =
        point[PK_BATCH] * work->sums.strides[PK_BATCH] + work->block.axes[PK_CHANNEL].begin;
    int64_t step = problem->filter->outputs;
    for (int a = problem->rank - 1; a >= 0; a--) {
        const pk_axis *axis = &problem->axes[a];
        int64_t first = point[PK_SPACE + a] + axis->pad_before - (axis->kernel - 1);
        pk_range outputs =
            pk_range_clip((pk_range){first, first + axis->kernel}, work->block.axes[PK_SPACE + a]);
        own[a] = (pk_copy_axis){pk_range_size(outputs), work->sums.strides[PK_SPACE + a], step};
        to += outputs.begin * own[a].to;
        from += (outputs.begin - first) * step;
        step *= axis->kernel;
    }
    pk_copy_axis *row = &axes[PK_SCATTER_MOST_RANK - 1];
    *row = (pk_copy_axis){row->count * problem->filter->outputs, 1, 1};
    if (row[-1].to == row->count && row[-1].from == row->count) { /* whole rows make one */
        row->count *= row[-1].count;
        row[-1].count = 1;
    }
    problem->kernels->accumulate->run(pk_view_at(&work->sums, to), from, axes, false);
}

static void flush(sweep *work) {
    multiply(work);
    for (int64_t i = 0; i < work->count; i++)
        add_pixel(work, work->points[i], work->products + i * work->pitch);
    work->count = 0;
}

/* Sets the first pixel to the bias, and then doubles what is set. */
static void start_sums(const sweep *work) {
    const pk_filter *filter = work->problem->filter;
    const float *bias = pk_filter_bias(filter, work->block.axes[PK_CHANNEL].begin);
    float *sums = work->sums.data;
    for (int64_t i = 0; i < filter->outputs; i++)
        sums[i] = bias ? bias[i] : 0;
    for (int64_t done = filter->outputs; done < work->floats; done *= 2)
        memcpy(sums + done, sums, (size_t)pk_min(done, work->floats - done) * sizeof(float));
}

static void sum_block(sweep *work) {
    const pk_problem *problem = work->problem;
    int rank = PK_SPACE + problem->rank;
    start_sums(work);
    pk_box cells = pk_problem_inputs(problem, &work->block);
    cells.axes[PK_CHANNEL].end = cells.axes[PK_CHANNEL].begin + 1;
    int64_t point[PK_BOX_RANK] = {0};
    pk_first_point(rank, cells.axes, point);
    for (bool more = pk_ranges_size(rank, cells.axes) > 0; more;) {
        memcpy(work->points[work->count], point, sizeof point);
        work->offsets[work->count++] = pk_point_at(&work->operands->input, rank, point);
        more = pk_next_point(rank, cells.axes, point);
        if (!more || work->count == work->setup->pixels)
            flush(work);
    }
}

/* Gives the block its epilogue, and stores those of its outputs. `spare` is as large as its sums.
 */
static void finish_block(const sweep *work, const pk_box *wanted, float *spare) {
    const pk_kernels *kernels = work->problem->kernels;
    const pk_operands *operands = work->operands;
    int rank = PK_SPACE + work->problem->rank;
    float *sums = work->sums.data;
    if (operands->residual.data) {
        pk_view residual = work->sums;
        residual.data = memset(spare, 0, (size_t)work->floats * sizeof(float));
        pk_stage(kernels, rank, wanted->axes, &residual, &operands->residual);
        kernels->combine->run(&(pk_combine_job){
            PK_COMBINE_ADD, -INFINITY, INFINITY, sums, 0, {sums}, {spare}, 1, work->floats});
    }
    if (operands->activation)
        kernels->activate->run(operands->activation, sums, NULL, 0, 1, work->floats);
    pk_stage(kernels, rank, wanted->axes, &operands->output, &work->sums);
}

void pk_scatter_run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                    const pk_box *box, char *scratch) {
    int rank = PK_SPACE + problem->rank;
    int64_t outputs = problem->filter->outputs;
    sweep work = {problem, &choice->scatter, operands, .pitch = pk_products_pitch(problem)};
    work.products = pk_carve(&scratch, (size_t)(work.setup->pixels * work.pitch) * sizeof(float));
    pk_range groups = pk_groups_of(problem->filter, box->axes[PK_CHANNEL], 1);
    pk_box whole = *box;
    whole.axes[PK_CHANNEL] = (pk_range){groups.begin * outputs, groups.end * outputs};
    pk_axis_order order = pk_channels_last(rank);
    order.pitched = 0;
    for (pk_blocks block = pk_blocks_of(rank, &whole, work.setup->block); pk_next_block(&block);) {
        int64_t sizes[PK_BOX_RANK];
        for (int a = 0; a < rank; a++)
            sizes[a] = pk_range_size(block.box.axes[a]);
        work.block = block.box;
        work.floats = (int64_t)pk_lay_out(&work.sums, &order, sizes) / (int64_t)sizeof(float);
        pk_place(&work.sums, rank, work.block.axes, scratch);
        sum_block(&work);
        pk_box wanted = block.box;
        wanted.axes[PK_CHANNEL] = pk_range_clip(wanted.axes[PK_CHANNEL], box->axes[PK_CHANNEL]);
        finish_block(&work, &wanted, (float *)scratch + pk_round_up(work.floats, PK_LINE_FLOATS));
    }
}
