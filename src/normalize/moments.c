/* The mean and the variance of each group of channels, in one pass over the input. The kernel sums
 * a few hundred rows in float32, around a pivot of their own, and those sums are merged in
 * float64. */
#include <assert.h>
#include <math.h>

#include "kernels/elementwise/normalize.h"
#include "src/base/memory.h"
#include "src/normalize/normalize.h"

enum { MOST_COLUMNS = 512 };

typedef struct {
    pk_plan base;
    int64_t group; /* its channels */
    float epsilon;
} moments_plan;

/* The sums of some elements' distances from an origin, and of their squares. */
typedef struct {
    double origin, sum, squares;
} tally;

typedef struct {
    float pivots[MOST_COLUMNS], sums[MOST_COLUMNS], squares[MOST_COLUMNS];
    tally channels[]; /* of the box */
} workspace;

static void merge(tally *total, tally part, double count) {
    double move = part.origin - total->origin;
    total->sum += part.sum + count * move;
    total->squares += part.squares + move * (2 * part.sum + count * move);
}

/* Adds a matrix's columns to a tally each, or else all to one. */
static void add_columns(const pk_plan *plan, pk_moments_job matrix, workspace *space,
                        tally *tallies, bool are_apart) {
    pk_moments_job job = {NULL,        matrix.step,   0, matrix.width, space->pivots,
                          space->sums, space->squares};
    for (int64_t row = 0; row < matrix.rows; row += PK_MOMENT_ROWS) {
        job.from = matrix.from + row * matrix.step;
        job.rows = pk_min(PK_MOMENT_ROWS, matrix.rows - row);
        plan->kernels->normalize->moments(&job);
        tally all = *tallies; /* in registers */
        for (int64_t i = 0; i < job.width; i++) {
            tally column = {job.pivots[i], job.sums[i], job.squares[i]};
            if (are_apart)
                merge(&tallies[i], column, (double)job.rows);
            else
                merge(&all, column, (double)job.rows);
        }
        *tallies = are_apart ? *tallies : all;
    }
}

/* Dense elements are read as rows of a cache line, and then the rest. */
static void add_run(const pk_plan *plan, const float *from, int64_t count, workspace *space,
                    tally *total) {
    int64_t rows = count / PK_LINE_FLOATS;
    add_columns(plan, (pk_moments_job){from, PK_LINE_FLOATS, rows, PK_LINE_FLOATS}, space, total,
                false);
    tally all = *total;
    for (int64_t i = rows * PK_LINE_FLOATS; i < count; i++) {
        double distance = from[i] - all.origin;
        all.sum += distance;
        all.squares += distance * distance;
    }
    *total = all;
}

/* Tallies `count` channels of one image, from the element at `first` on. */
static void add_channels(const pk_plan *plan, const pk_view *input, const float *first,
                         int64_t count, workspace *space) {
    int64_t pixels = plan->info.input.shape.dims[PK_SPACE];
    int64_t channel_step = input->strides[PK_CHANNEL];
    int64_t pixel_step = input->strides[PK_SPACE];
    int64_t group = ((const moments_plan *)plan)->group;
    bool are_planes = pixel_step == 1 && pixels > 1;
    /* A group of dense planes is one run. It goes to the first tally, with whose origin the others
     * then add nothing. */
    int64_t joined = are_planes && channel_step == pixels ? group : 1;
    for (int64_t c = 0; c < count; c += joined)
        for (int64_t i = c; i < c + joined; i++)
            space->channels[i] = (tally){first[c * channel_step]};
    int64_t together = channel_step == 1 && !are_planes ? MOST_COLUMNS : joined;
    for (int64_t c = 0; c < count; c += together) {
        const float *from = first + c * channel_step;
        if (are_planes)
            add_run(plan, from, joined * pixels, space, &space->channels[c]);
        else
            add_columns(plan,
                        (pk_moments_job){from, pixel_step, pixels, pk_min(together, count - c)},
                        space, &space->channels[c], true);
    }
}

static void finish_group(const moments_plan *plan, const tally *channels, float *moments) {
    double pixels = (double)plan->base.info.input.shape.dims[PK_SPACE];
    double count = pixels * (double)plan->group;
    tally total = channels[0];
    for (int64_t c = 1; c < plan->group; c++)
        merge(&total, channels[c], pixels);
    double move = total.sum / count;
    double variance = total.squares / count - move * move;
    double gain = 1 / sqrt((variance < 0 ? 0 : variance) + plan->epsilon);
    moments[PK_CENTRE] = (float)(total.origin + move);
    moments[PK_GAIN] = (float)gain;
    moments[PK_SHIFT] = (float)((moments[PK_CENTRE] - total.origin - move) * gain);
}

static pk_box input_box(const pk_plan *base, const pk_box *output) {
    pk_box box = *output;
    box.axes[PK_SPACE] = (pk_range){0, base->info.input.shape.dims[PK_SPACE]};
    return box;
}

static void run(const pk_plan *base, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    const moments_plan *plan = (const moments_plan *)base;
    workspace *space = (workspace *)scratch;
    pk_view input = pk_view_of(&base->info.input, buffers->inputs[0], buffers->input_shifts[0]);
    pk_view output = pk_view_of(&base->info.output, buffers->output, buffers->output_shift);
    pk_range channels = box->axes[PK_CHANNEL];
    assert(channels.begin % plan->group == 0 && channels.end % plan->group == 0);
    for (int64_t n = box->axes[PK_BATCH].begin; n < box->axes[PK_BATCH].end; n++) {
        int64_t first = pk_point_at(&input, 3, (int64_t[]){n, channels.begin, 0});
        add_channels(base, &input, pk_view_at(&input, first), pk_range_size(channels), space);
        float moments[PK_MOMENTS] = {0};
        for (int64_t c = channels.begin; c < channels.end; c++) {
            if (c % plan->group == 0)
                finish_group(plan, &space->channels[c - channels.begin], moments);
            for (int64_t m = box->axes[PK_SPACE].begin; m < box->axes[PK_SPACE].end; m++)
                *(float *)pk_view_at(&output, pk_point_at(&output, 3, (int64_t[]){n, c, m})) =
                    moments[m];
        }
    }
}

pk_status pk_plan_moments(int64_t groups, float epsilon, const pk_plan_desc *desc,
                          pk_plan **result) {
    static const pk_plan_ops ops = {run, {input_box}};
    moments_plan *plan = pk_plan_start(sizeof *plan, &ops, desc->kernels, desc->cpu);
    PK_TRY(pk_check_memory(plan));
    pk_plan *base = &plan->base;
    const pk_shape *input = &desc->inputs[0].shape;
    int64_t channels = input->dims[PK_CHANNEL];
    plan->group = channels / groups;
    plan->epsilon = epsilon;
    base->info.algorithm = "moments";
    base->info.input = desc->inputs[0];
    base->info.output = desc->output;
    base->scratch_bytes = sizeof(workspace) + (size_t)channels * sizeof(tally);
    double bytes = sizeof(float) * (double)pk_shape_size(input);
    pk_count_traffic(&base->work, PK_WAIT, bytes, bytes);
    base->cuts[PK_SPACE].grain = PK_MOMENTS;
    base->cuts[PK_CHANNEL].grain = plan->group;
    if (input->strides[PK_CHANNEL] == 1) {
        base->cuts[PK_CHANNEL].grain *= pk_ceil_div(PK_LINE_FLOATS, plan->group);
        base->cuts[PK_CHANNEL].cycles = pk_split_cycles(&base->work, PK_LINE_FLOATS, channels);
    }
    return pk_plan_publish(base, PK_OK, result);
}
