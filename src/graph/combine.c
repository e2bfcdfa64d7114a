/* Sums, products and activations, block by block. An operand whose rows are not dense goes through
 * the scratch. */
#include <math.h>

#include "kernels/activate.h"
#include "src/base/activation.h"
#include "src/graph/elementwise.h"
#include "src/shape/copy.h"

enum { BLOCK_FLOATS = 2048, STAGED_WIDTH = 64 };

/* How many times the cost of a pass grows with a smooth activation. */
static const double SMOOTH_COST = 4;

typedef struct {
    pk_elementwise base;
    pk_combine_job job;   /* but for its rows */
    pk_activation smooth; /* what the job cannot do */
} combine_plan;

/* The last two axes of some rows, or a block of them. */
typedef struct {
    int64_t dims[2];
    struct operand {
        float *data;
        int64_t strides[2];
    } operands[PK_OPERANDS];
} plane;

static bool is_direct(const plane *block, int i) {
    int64_t stride = block->operands[i].strides[1];
    return stride == 1 || (stride == 0 && i == PK_SECOND);
}

static void copy_block(const combine_plan *plan, const int64_t *dims, struct operand to,
                       struct operand from) {
    pk_copy_strided(plan->base.base.kernels, sizeof(float), 2, dims, to.data, to.strides, from.data,
                    from.strides);
}

static void run_block(const combine_plan *plan, const plane *block, float *scratch) {
    const pk_kernels *kernels = plan->base.base.kernels;
    struct operand used[PK_OPERANDS];
    for (int i = 0; i < PK_OPERANDS; i++) {
        used[i] = block->operands[i];
        if (is_direct(block, i) || (i == PK_SECOND && plan->job.op == PK_COMBINE_FIRST))
            continue;
        used[i] = (struct operand){scratch + (i == PK_SECOND) * BLOCK_FLOATS, {block->dims[1], 1}};
        if (i != PK_OUTPUT)
            copy_block(plan, block->dims, used[i], block->operands[i]);
    }
    pk_combine_job job = plan->job;
    job.to = used[PK_OUTPUT].data;
    job.a = used[PK_FIRST].data;
    job.b = used[PK_SECOND].data;
    job.to_step = used[PK_OUTPUT].strides[0];
    job.a_step = used[PK_FIRST].strides[0];
    job.b_step = used[PK_SECOND].strides[0];
    job.b_is_scalar = used[PK_SECOND].strides[1] == 0;
    job.rows = block->dims[0];
    job.width = block->dims[1];
    kernels->combine->run(&job);
    if (plan->smooth.kind != PK_ACT_NONE)
        kernels->activate->run(&plan->smooth, job.to, NULL, job.to_step, job.rows, job.width);
    if (!is_direct(block, PK_OUTPUT))
        copy_block(plan, block->dims, block->operands[PK_OUTPUT], used[PK_OUTPUT]);
}

static void run_plane(const combine_plan *plan, const plane *whole, float *scratch) {
    bool direct = true;
    for (int i = 0; i < PK_OPERANDS; i++)
        direct &= is_direct(whole, i);
    if (direct && plan->smooth.kind == PK_ACT_NONE) {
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
                block.operands[i].data += pk_dot(2, (int64_t[]){y, x}, block.operands[i].strides);
            run_block(plan, &block, scratch);
        }
}

static void run(const pk_plan *base, const pk_buffers *buffers, const pk_box *box, char *scratch) {
    const combine_plan *plan = (const combine_plan *)base;
    pk_rows rows = pk_elementwise_rows(&plan->base, buffers, box);
    int outer = rows.rank - 2;
    bool swaps = rows.strides[PK_FIRST][outer + 1] == 0; /* the kernel's scalar is the second */
    pk_range ranges[PK_MAX_RANK] = {0};
    int64_t at[PK_MAX_RANK] = {0};
    for (int a = 0; a < outer; a++)
        ranges[a] = (pk_range){0, rows.dims[a]};
    do {
        plane whole = {{rows.dims[outer], rows.dims[outer + 1]}};
        for (int i = 0; i < PK_OPERANDS; i++) {
            const int64_t *strides = rows.strides[i];
            whole.operands[swaps && i != PK_OUTPUT ? PK_OPERANDS - i : i] =
                (struct operand){(float *)rows.data[i] + pk_dot(outer, at, strides),
                                 {strides[outer], strides[outer + 1]}};
        }
        run_plane(plan, &whole, (float *)scratch);
    } while (pk_next_point(outer, ranges, at));
}

pk_status pk_plan_combine(pk_combine_op op, const pk_stage_desc *stage, pk_plan **plan) {
    static const pk_plan_ops ops = {.run = run, .input_box = pk_elementwise_input_box};
    static const char *const names[] = {"activate", "add", "multiply"};
    pk_activation activation;
    pk_elementwise *start = NULL;
    PK_TRY(pk_activation_resolve(&stage->activation, &activation));
    PK_TRY(pk_elementwise_start(stage, sizeof(combine_plan), &start));
    combine_plan *made = (combine_plan *)start;
    made->job = (pk_combine_job){.op = op, .slope = 1, .min = -INFINITY, .max = INFINITY};
    if (activation.kind == PK_ACT_LEAKY_RELU) {
        made->job.slope = activation.slope;
    } else if (activation.kind == PK_ACT_CLAMP) {
        made->job.min = activation.min;
        made->job.max = activation.max;
    } else if (activation.kind != PK_ACT_NONE) {
        made->smooth = activation;
        start->base.info.cycles *= SMOOTH_COST;
    }
    start->base.ops = &ops;
    start->base.info.algorithm = names[op];
    start->base.scratch_bytes = sizeof(float) * 2 * BLOCK_FLOATS;
    return pk_plan_publish(&start->base, plan);
}
