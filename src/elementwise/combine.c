/* Arithmetic, activations and their 8-bit kin, block by block. An operand whose rows are not
 * dense goes through the scratch. */
#include <math.h>

#include "kernels/elementwise/activate.h"
#include "src/base/activation.h"
#include "src/elementwise/elementwise.h"
#include "src/shape/copy.h"

enum { BLOCK_FLOATS = 2048, STAGED_WIDTH = 64 };

/* How many times the cost of a pass grows with a smooth activation. */
static const double SMOOTH_COST = 4;
static const double RECODE_CYCLES = 5; /* per vector */

typedef struct {
    pk_elementwise base;
    pk_combine_job job;       /* but for its rows */
    pk_activation activation; /* unless it is a clamp, which the job does */
    bool recodes;             /* in place of those */
    pk_recoding recoding;
} combine_plan;

/* The last two axes of some rows, or a block of them. */
typedef struct {
    int64_t dims[2];
    struct operand {
        float *data;
        int64_t strides[2];
    } operands[PK_OPERANDS];
} plane;

static int64_t element_size(const combine_plan *plan, int i) {
    return (int64_t)pk_type_size(plan->base.operands[i].type);
}

static float *moved(const combine_plan *plan, int i, const void *data, int64_t elements) {
    return (float *)((const char *)data + elements * element_size(plan, i));
}

static bool is_direct(const combine_plan *plan, const plane *block, int i) {
    int64_t stride = block->operands[i].strides[1];
    return stride == 1 || (stride == 0 && i == PK_SECOND && !plan->recodes);
}

static void copy_block(const combine_plan *plan, int i, const int64_t *dims, struct operand to,
                       struct operand from) {
    pk_copy_strided(plan->base.base.kernels, (size_t)element_size(plan, i), 2, dims, to.data,
                    to.strides, from.data, from.strides);
}

static void combine(const combine_plan *plan, const int64_t *dims, const struct operand *used) {
    const pk_kernels *kernels = plan->base.base.kernels;
    pk_combine_job job = plan->job;
    job.to = used[PK_OUTPUT].data;
    job.a = used[PK_FIRST].data;
    job.b = used[PK_SECOND].data;
    job.to_step = used[PK_OUTPUT].strides[0];
    job.a_step = used[PK_FIRST].strides[0];
    job.b_step = used[PK_SECOND].strides[0];
    job.b_is_scalar = used[PK_SECOND].strides[1] == 0;
    job.rows = dims[0];
    job.width = dims[1];
    kernels->combine->run(&job);
    if (plan->activation.kind != PK_ACT_NONE)
        kernels->activate->run(&plan->activation, job.to, NULL, job.to_step, job.rows, job.width);
}

static void recode(const combine_plan *plan, const int64_t *dims, const struct operand *used) {
    for (int64_t y = 0; y < dims[0]; y++) {
        float *row[PK_OPERANDS];
        for (int i = 0; i < PK_OPERANDS; i++)
            row[i] = moved(plan, i, used[i].data, y * used[i].strides[0]);
        plan->base.base.kernels->recode->run(&plan->recoding, row[PK_OUTPUT], row[PK_FIRST],
                                             row[PK_SECOND], dims[1]);
    }
}

static void run_block(const combine_plan *plan, const plane *block, float *scratch) {
    struct operand used[PK_OPERANDS];
    for (int i = 0; i < PK_OPERANDS; i++) {
        used[i] = block->operands[i];
        if (is_direct(plan, block, i) || (i == PK_SECOND && plan->base.base.input_count == 1))
            continue;
        used[i] = (struct operand){scratch + i * BLOCK_FLOATS, {block->dims[1], 1}};
        if (i != PK_OUTPUT)
            copy_block(plan, i, block->dims, used[i], block->operands[i]);
    }
    (plan->recodes ? recode : combine)(plan, block->dims, used);
    if (!is_direct(plan, block, PK_OUTPUT))
        copy_block(plan, PK_OUTPUT, block->dims, block->operands[PK_OUTPUT], used[PK_OUTPUT]);
}

static void run_plane(const combine_plan *plan, const plane *whole, float *scratch) {
    bool direct = true;
    for (int i = 0; i < PK_OPERANDS; i++)
        direct &= is_direct(plan, whole, i);
    if (direct && plan->activation.kind == PK_ACT_NONE) {
        run_block(plan, whole, scratch);
        return;
    }
    int64_t widest = direct ? BLOCK_FLOATS : pk_max(STAGED_WIDTH, BLOCK_FLOATS / whole->dims[0]);
    int64_t width = pk_min(whole->dims[1], widest);
    int64_t height = BLOCK_FLOATS / width;
    for (int64_t y = 0; y < whole->dims[0]; y += height)
        for (int64_t x = 0; x < whole->dims[1]; x += width) {
            plane block = *whole;
            block.dims[0] = pk_min(height, whole->dims[0] - y);
            block.dims[1] = pk_min(width, whole->dims[1] - x);
            for (int i = 0; i < PK_OPERANDS; i++)
                block.operands[i].data =
                    moved(plan, i, block.operands[i].data,
                          pk_dot(2, (int64_t[]){y, x}, block.operands[i].strides));
            run_block(plan, &block, scratch);
        }
}

static void run(const pk_plan *base, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    const combine_plan *plan = (const combine_plan *)base;
    pk_rows rows = pk_elementwise_rows(&plan->base, buffers, box);
    int outer = rows.rank - 2;
    /* The kernel's scalar is the second, so operands that commute may change places. */
    bool swaps = !plan->recodes && plan->job.op != PK_COMBINE_DIVIDE &&
                 rows.strides[PK_FIRST][outer + 1] == 0;
    pk_range ranges[PK_MAX_RANK] = {0};
    int64_t at[PK_MAX_RANK] = {0};
    for (int a = 0; a < outer; a++)
        ranges[a] = (pk_range){0, rows.dims[a]};
    do {
        plane whole = {{rows.dims[outer], rows.dims[outer + 1]}};
        for (int i = 0; i < PK_OPERANDS; i++) {
            const int64_t *strides = rows.strides[i];
            whole.operands[swaps && i != PK_OUTPUT ? PK_OPERANDS - i : i] =
                (struct operand){moved(plan, i, rows.data[i], pk_dot(outer, at, strides)),
                                 {strides[outer], strides[outer + 1]}};
        }
        run_plane(plan, &whole, (float *)scratch);
    } while (pk_next_point(outer, ranges, at));
}

static pk_status publish(pk_plan *plan, const char *name, pk_plan **result) {
    static const pk_plan_ops ops = {.run = run, .input_box = pk_elementwise_input_box};
    plan->ops = &ops;
    plan->info.algorithm = name;
    plan->scratch_bytes = sizeof(float) * PK_OPERANDS * BLOCK_FLOATS;
    return pk_plan_publish(plan, result);
}

pk_status pk_plan_recode(const pk_recoding *how, const pk_stage_desc *stage, pk_plan **plan) {
    static const char *const names[] = {"quantize", "dequantize", "add"};
    pk_elementwise *start = NULL;
    PK_TRY(pk_elementwise_start(stage, sizeof(combine_plan), &start));
    combine_plan *made = (combine_plan *)start;
    made->recodes = true;
    made->recoding = *how;
    start->base.info.cycles =
        RECODE_CYCLES * (double)pk_shape_size(&stage->output.shape) / stage->kernels->lanes;
    return publish(&start->base, names[how->op], plan);
}

pk_status pk_plan_combine(pk_combine_op op, const pk_stage_desc *stage, pk_plan **plan) {
    static const char *const names[] = {"activate", "add", "multiply", "divide"};
    pk_activation activation;
    pk_elementwise *start = NULL;
    PK_TRY(pk_activation_resolve(&stage->activation, &activation));
    PK_TRY(pk_elementwise_start(stage, sizeof(combine_plan), &start));
    combine_plan *made = (combine_plan *)start;
    made->job = (pk_combine_job){.op = op, .min = -INFINITY, .max = INFINITY};
    if (activation.kind == PK_ACT_CLAMP) {
        made->job.min = activation.min;
        made->job.max = activation.max;
    } else if (activation.kind != PK_ACT_NONE) {
        made->activation = activation;
        start->base.info.cycles *= activation.kind == PK_ACT_LEAKY_RELU ? 1 : SMOOTH_COST;
    }
    return publish(&start->base, names[op], plan);
}
