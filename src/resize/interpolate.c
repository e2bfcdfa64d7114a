#include "src/resize/interpolate.h"

#include "kernels/elementwise/blend.h"
#include "src/base/memory.h"
#include "src/staging/stage.h"

enum { ROWS = PK_SPACE, COLUMNS, RANK };

/* From a channels-last input, an output that is not channels-last is staged in such blocks. */
enum { BLOCK_PIXELS = 128, BLOCK_CHANNELS = 32 };

/* On one axis, output i lies at first + i * step in the input, clamped to the input's ends. */
typedef struct {
    double first, step;
} sampling;

typedef struct {
    pk_plan base;
    sampling axes[2];
} interpolation;

typedef struct {
    float block[BLOCK_PIXELS * BLOCK_CHANNELS];
    pk_between columns[BLOCK_PIXELS];
} workspace;

/* The two input cells on either side of an output, as offsets on an axis with that stride. An axis
 * that is copied blends a cell with itself, since even a weight of 0 would pass on a NaN. */
static pk_between locate(const interpolation *self, int axis, int64_t output, int64_t stride) {
    const sampling *line = &self->axes[axis - ROWS];
    int64_t last = self->base.info.input.shape.dims[axis] - 1;
    if (line->first == 0 && line->step == 1 && output <= last)
        return (pk_between){output * stride, output * stride, 0.5F};
    double at = line->first + line->step * (double)output;
    at = at < 0 ? 0 : at > (double)last ? (double)last : at;
    int64_t before = pk_min((int64_t)at, last);
    return (pk_between){before * stride, pk_min(before + 1, last) * stride,
                        (float)(at - (double)before)};
}

static pk_box input_box(const pk_plan *plan, const pk_box *output) {
    const interpolation *self = (const interpolation *)plan;
    pk_box input = *output;
    for (int a = ROWS; a < RANK; a++)
        input.axes[a] = (pk_range){locate(self, a, output->axes[a].begin, 1).before,
                                   locate(self, a, output->axes[a].end - 1, 1).after + 1};
    return input;
}

/* Computes one row of a block. The kernel takes adjacent channels, or else one at a time. */
static void run_row(const pk_plan *plan, pk_blend_job job, const pk_view *input,
                    const pk_view *output, pk_box row, float *block) {
    pk_range channels = row.axes[PK_CHANNEL];
    bool adjacent = input->strides[PK_CHANNEL] == 1;
    bool staged = adjacent && output->strides[PK_CHANNEL] != 1;
    int64_t most = staged ? BLOCK_CHANNELS : adjacent ? pk_range_size(channels) : 1;
    int64_t image = row.axes[PK_BATCH].begin * input->strides[PK_BATCH];
    int64_t pixel =
        pk_corner_at(output, RANK, row.axes) - channels.begin * output->strides[PK_CHANNEL];
    job.to_step = staged ? BLOCK_CHANNELS : output->strides[COLUMNS];
    for (int64_t c = channels.begin; c < channels.end; c += most) {
        job.image = pk_view_at(input, image + c * input->strides[PK_CHANNEL]);
        job.channels = pk_min(most, channels.end - c);
        job.to = staged ? block : pk_view_at(output, pixel + c * output->strides[PK_CHANNEL]);
        plan->kernels->blend->run(&job);
        if (!staged)
            continue;
        pk_view view = {.strides = {[PK_CHANNEL] = 1, [COLUMNS] = BLOCK_CHANNELS},
                        .type = PK_FLOAT32};
        row.axes[PK_CHANNEL] = (pk_range){c, c + job.channels};
        pk_place(&view, RANK, row.axes, block);
        pk_stage(plan->kernels, RANK, row.axes, output, &view);
    }
}

/* Resizes one row of a plane along its length. */
static void resize_row(const pk_between *columns, int64_t pixels, const float *from, float *to) {
    for (int64_t x = 0; x < pixels; x++)
        to[x] = (1 - columns[x].share) * from[columns[x].before] +
                columns[x].share * from[columns[x].after];
}

/* For channels-first operands: each input row is resized once, into the half of the block that its
 * parity gives. The kernel then blends two such rows, taking their cells for channels. */
static void run_plane(const interpolation *self, const pk_view *input, const pk_view *output,
                      const pk_box *plane, workspace *work) {
    int64_t at[RANK];
    int64_t held[] = {-1, -1};
    pk_first_point(RANK, plane->axes, at);
    int64_t image = pk_dot(ROWS, at, input->strides);
    pk_blend_job job = {work->block, .columns = &(pk_between){0, 0, 0.5F}, .pixels = 1,
                        .channels = pk_range_size(plane->axes[COLUMNS])};
    for (; at[ROWS] < plane->axes[ROWS].end; at[ROWS]++) {
        pk_between rows = locate(self, ROWS, at[ROWS], 1);
        for (int64_t row = rows.before; row <= rows.after; row++) {
            if (held[row & 1] != row)
                resize_row(work->columns, job.channels,
                           pk_view_at(input, image + row * input->strides[ROWS]),
                           work->block + (row & 1) * BLOCK_PIXELS);
            held[row & 1] = row;
        }
        job.row = (pk_between){(rows.before & 1) * BLOCK_PIXELS, (rows.after & 1) * BLOCK_PIXELS,
                               rows.share};
        job.to = pk_view_at(output, pk_point_at(output, RANK, at));
        self->base.kernels->blend->run(&job);
    }
}

static void run(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    const interpolation *self = (const interpolation *)plan;
    workspace *work = (workspace *)scratch;
    pk_view input = pk_view_of(&plan->info.input, buffers->inputs[0], buffers->input_shifts[0]);
    pk_view output = pk_view_of(&plan->info.output, buffers->output, buffers->output_shift);
    const int64_t one_row[] = {1, pk_range_size(box->axes[PK_CHANNEL]), 1};
    const int64_t one_plane[] = {1, 1, pk_range_size(box->axes[ROWS])};
    bool by_planes = output.strides[COLUMNS] == 1 && (input.strides[PK_CHANNEL] != 1 ||
                                                      plan->info.input.shape.dims[PK_CHANNEL] == 1);
    for (int64_t x = box->axes[COLUMNS].begin; x < box->axes[COLUMNS].end; x += BLOCK_PIXELS) {
        pk_blend_job job = {.columns = work->columns,
                            .pixels = pk_min(BLOCK_PIXELS, box->axes[COLUMNS].end - x)};
        for (int64_t i = 0; i < job.pixels; i++)
            work->columns[i] = locate(self, COLUMNS, x + i, input.strides[COLUMNS]);
        for (pk_blocks row = pk_blocks_of(COLUMNS, box, by_planes ? one_plane : one_row);
             pk_next_block(&row);) {
            row.box.axes[COLUMNS] = (pk_range){x, x + job.pixels};
            if (by_planes) {
                run_plane(self, &input, &output, &row.box, work);
                continue;
            }
            job.row = locate(self, ROWS, row.box.axes[ROWS].begin, input.strides[ROWS]);
            run_row(plan, job, &input, &output, row.box, work->block);
        }
    }
}

static sampling sampling_of(const pk_resize_desc *resize, const pk_plan_desc *desc, int axis) {
    pk_coordinates coordinates = resize->coordinates;
    double scale = resize->scale[axis - ROWS];
    double length = (double)desc->inputs[0].shape.dims[axis];
    double size = (double)desc->output.shape.dims[axis];
    if (size == length || (size <= 1 && coordinates != PK_COORDINATES_HALF_PIXEL))
        return (sampling){0, 1};
    if (coordinates == PK_COORDINATES_ALIGN_CORNERS)
        return (sampling){0, (length - 1) / (size - 1)};
    double step = scale > 0 ? 1 / scale : length / size;
    return (sampling){coordinates == PK_COORDINATES_ASYMMETRIC ? 0 : (step - 1) / 2, step};
}

pk_status pk_plan_interpolation(const pk_resize_desc *resize, const pk_plan_desc *desc,
                                pk_plan **result) {
    static const pk_plan_ops ops = {.run = run, .input_box = {input_box}};
    interpolation *made = pk_plan_start(sizeof *made, &ops, desc->kernels, desc->cpu);
    PK_TRY(pk_check_memory(made));
    for (int a = ROWS; a < RANK; a++)
        made->axes[a - ROWS] = sampling_of(resize, desc, a);
    pk_plan *plan = &made->base;
    plan->info =
        (pk_plan_info){.algorithm = "bilinear", .input = desc->inputs[0], .output = desc->output};
    plan->scratch_bytes = sizeof(workspace);
    const int64_t *dims = desc->output.shape.dims;
    double pixels = (double)(dims[PK_BATCH] * dims[ROWS] * dims[COLUMNS]);
    pk_count(&plan->work, PK_BLENDED_PIXEL, pixels);
    pk_count(&plan->work, PK_BLENDED_VECTOR,
             pixels * (double)pk_ceil_div(dims[PK_CHANNEL], plan->machine.lanes));
    plan->cuts[PK_CHANNEL].cycles = pk_price(&plan->machine, PK_BLENDED_PIXEL, pixels);
    return pk_plan_publish(plan, PK_OK, result);
}
