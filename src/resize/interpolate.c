/* The node that resizes an image by bilinear interpolation. */
#include <math.h>

#include "kernels/elementwise/blend.h"
#include "src/base/memory.h"
#include "src/graph/kind.h"
#include "src/shape/copy.h"
#include "src/shape/layout.h"

enum { ROWS = PK_SPACE, COLUMNS, RANK };

/* An output whose channels lie apart is made in blocks of this size, and then copied. */
enum { BLOCK_PIXELS = 128, BLOCK_CHANNELS = 32 };

static const double CYCLES_PER_PIXEL = 8, CYCLES_PER_VECTOR = 3;

/* On one axis, output i lies at first + i * step in the input, or at its nearest end. */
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

/* The input elements around an output, `stride` apart. */
static pk_between locate(const interpolation *self, int axis, int64_t output, int64_t stride) {
    const sampling *line = &self->axes[axis - ROWS];
    int64_t last = self->base.info.input.shape.dims[axis] - 1;
    double at = line->first + line->step * (double)output;
    at = at < 0 ? 0 : at > (double)last ? (double)last : at;
    int64_t before = pk_min((int64_t)at, last);
    return (pk_between){before * stride, pk_min(before + 1, last) * stride,
                        (float)(at - (double)before)};
}

static pk_box input_box(const pk_plan *plan, int index, const pk_box *output) {
    (void)index;
    const interpolation *self = (const interpolation *)plan;
    pk_box input = *output;
    for (int a = ROWS; a < RANK; a++)
        input.axes[a] = (pk_range){locate(self, a, output->axes[a].begin, 1).before,
                                   locate(self, a, output->axes[a].end - 1, 1).after + 1};
    return input;
}

/* `job` is for channel 0 of the row. */
static void run_row(const pk_plan *plan, pk_blend_job job, pk_range channels, float *block) {
    int64_t from_stride = plan->info.input.shape.strides[PK_CHANNEL];
    int64_t to_stride = plan->info.output.shape.strides[PK_CHANNEL];
    bool staged = from_stride == 1 && to_stride != 1;
    int64_t most = staged ? BLOCK_CHANNELS : from_stride == 1 ? pk_range_size(channels) : 1;
    for (int64_t c = channels.begin; c < channels.end; c += most) {
        pk_blend_job part = job;
        float *to = job.to + c * to_stride;
        part.image += c * from_stride;
        part.channels = pk_min(most, channels.end - c);
        part.to = staged ? block : to;
        part.to_step = staged ? BLOCK_CHANNELS : job.to_step;
        plan->kernels->blend->run(&part);
        if (staged)
            pk_copy_strided(plan->kernels, sizeof(float), 2, (int64_t[]){job.pixels, part.channels},
                            to, (int64_t[]){job.to_step, to_stride}, block,
                            (int64_t[]){BLOCK_CHANNELS, 1});
    }
}

static void run(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    const interpolation *self = (const interpolation *)plan;
    workspace *work = (workspace *)scratch;
    const float *input =
        (float *)pk_origin(buffers->inputs[0], &plan->info.input, buffers->input_shifts[0]);
    float *output = (float *)pk_origin(buffers->output, &plan->info.output, buffers->output_shift);
    const int64_t *from = plan->info.input.shape.strides;
    const int64_t *to = plan->info.output.shape.strides;
    const pk_range *axes = box->axes;
    for (int64_t x = axes[COLUMNS].begin; x < axes[COLUMNS].end; x += BLOCK_PIXELS) {
        pk_blend_job job = {.columns = work->columns,
                            .to_step = to[COLUMNS],
                            .pixels = pk_min(BLOCK_PIXELS, axes[COLUMNS].end - x)};
        for (int64_t i = 0; i < job.pixels; i++)
            work->columns[i] = locate(self, COLUMNS, x + i, from[COLUMNS]);
        for (int64_t n = axes[PK_BATCH].begin; n < axes[PK_BATCH].end; n++)
            for (int64_t y = axes[ROWS].begin; y < axes[ROWS].end; y++) {
                job.image = input + n * from[PK_BATCH];
                job.row = locate(self, ROWS, y, from[ROWS]);
                job.to = output + n * to[PK_BATCH] + y * to[ROWS] + x * to[COLUMNS];
                run_row(plan, job, axes[PK_CHANNEL], work->block);
            }
    }
}

static sampling sampling_of(const pk_stage_desc *stage, int axis) {
    pk_coordinates coordinates = stage->node->resize.coordinates;
    double scale = stage->node->resize.scale[axis - ROWS];
    double length = (double)stage->input.shape.dims[axis];
    double size = (double)stage->output.shape.dims[axis];
    if (size == length || (size <= 1 && coordinates != PK_COORDINATES_HALF_PIXEL))
        return (sampling){0, 1};
    if (coordinates == PK_COORDINATES_ALIGN_CORNERS)
        return (sampling){0, (length - 1) / (size - 1)};
    double step = scale > 0 ? 1 / scale : length / size;
    return (sampling){coordinates == PK_COORDINATES_ASYMMETRIC ? 0 : (step - 1) / 2, step};
}

static pk_status plan(const pk_stage_desc *stage, pk_plan **result) {
    static const pk_plan_ops ops = {.run = run, .input_box = input_box};
    interpolation *made = pk_alloc(1, sizeof *made);
    if (!made)
        return PK_NO_MEMORY;
    const int64_t *dims = stage->output.shape.dims;
    double pixels = (double)dims[PK_BATCH] * (double)dims[ROWS] * (double)dims[COLUMNS];
    double vectors = (double)pk_ceil_div(dims[PK_CHANNEL], stage->kernels->lanes);
    *made = (interpolation){
        {&ops, stage->kernels,
         .info = {.algorithm = "bilinear",
                  .input = stage->input,
                  .output = stage->output,
                  .cycles = pixels * (CYCLES_PER_PIXEL + vectors * CYCLES_PER_VECTOR)},
         .scratch_bytes = sizeof(workspace)},
        {sampling_of(stage, ROWS), sampling_of(stage, COLUMNS)}};
    made->base.cuts[PK_CHANNEL].cycles = pixels * CYCLES_PER_PIXEL;
    return pk_plan_publish(&made->base, result);
}

static pk_status hold(pk_node_desc *node) {
    const pk_resize_desc *resize = &node->resize;
    if ((unsigned)resize->coordinates > PK_COORDINATES_HALF_PIXEL_OR_FIRST)
        return pk_fail(PK_INVALID, "resize.coordinates is %d, which is unknown",
                       (int)resize->coordinates);
    for (int i = 0; i < 2; i++) {
        if (resize->size[i] < 0)
            return pk_fail(PK_INVALID, "resize.size[%d] is %" PRId64 "; it must be 0 or more", i,
                           resize->size[i]);
        if (!isfinite(resize->scale[i]) || resize->scale[i] < 0)
            return pk_fail(PK_INVALID, "resize.scale[%d] is %g; it must be finite, and 0 or more",
                           i, resize->scale[i]);
        if (resize->size[i] > 0 && resize->scale[i] > 0)
            return pk_fail(PK_INVALID, "resize.size[%d] and resize.scale[%d] are both given", i, i);
    }
    return PK_OK;
}

/* `i` is 0 for the rows and 1 for the columns. */
static pk_status resize_length(const pk_resize_desc *resize, int i, int64_t *length) {
    double scale = resize->scale[i];
    if (resize->size[i] > 0 && *length == 0)
        return pk_fail(PK_INVALID, "the input's axis %d is empty", ROWS + i);
    if (resize->size[i] > 0)
        *length = resize->size[i];
    if (scale == 0 || *length == 0)
        return PK_OK;
    double size = resize->float32_product ? (float)*length * (float)scale : (double)*length * scale;
    if (size >= 0x1p63)
        return pk_fail(PK_TOO_LARGE, "resize.scale[%d] is %g, so the size passes 2^63", i, scale);
    *length = (int64_t)size;
    return PK_OK;
}

static pk_status infer(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    const int64_t *dims = input->shape.dims;
    if (input->type != PK_FLOAT32 || input->shape.rank != RANK)
        return pk_fail(PK_INVALID, "the input is %s of rank %d; it must be float32 of rank 4",
                       pk_type_name(input->type), input->shape.rank);
    int64_t resized[] = {dims[PK_BATCH], dims[PK_CHANNEL], dims[ROWS], dims[COLUMNS]};
    for (int i = 0; i < 2; i++)
        PK_TRY(resize_length(&node->resize, i, &resized[ROWS + i]));
    *result = pk_dense_like(input, RANK, resized);
    return pk_shape_check(&result->shape);
}

static void print(const pk_node_desc *node, pk_text *text) {
    static const char *const names[] = {"", ", align_corners", ", asymmetric",
                                        ", half_pixel_or_first"};
    const pk_resize_desc *resize = &node->resize;
    for (int i = 0; i < 2; i++) {
        pk_text_add(text, "%s", i ? ", " : "[");
        if (resize->size[i] > 0)
            pk_text_add(text, "%" PRId64, resize->size[i]);
        else
            pk_text_add(text, "x%g", resize->scale[i] > 0 ? resize->scale[i] : 1);
    }
    pk_text_add(text, "]%s", names[resize->coordinates]);
}

const pk_kind pk_kind_interpolate = {"Interpolate",  PK_ROLE_COMPUTE, 1,           hold,
                                     .infer = infer, print,           .plan = plan};
