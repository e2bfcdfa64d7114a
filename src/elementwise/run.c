/* Running an element-wise plan. A box becomes nested loops in the order of the output's memory, and
 * the kernels take the two innermost: rows, and the elements of a row. An operand whose rows are
 * not dense is staged, block by block. */
#include <math.h>

#include "kernels/elementwise/activate.h"
#include "src/elementwise/plan.h"
#include "src/shape/loops.h"
#include "src/staging/block.h"
#include "src/staging/stage.h"

/* Blocks are cut at multiples of these, which keeps vectors and transposed squares whole. */
enum { WIDTH_GRAIN = 64, STAGED_ROWS_GRAIN = 16 };

/* The two innermost loops. */
typedef struct {
    pk_box whole;
    int64_t block[2];
    pk_view views[PK_OPERANDS];
    bool staged[PK_OPERANDS];
} plane;

/* Gives each operand's view, and extends the box to all of the output's axes. */
static int open_box(const pk_elementwise *plan, const pk_pointers *buffers, const pk_box *box,
                    pk_view *views, pk_range *ranges) {
    const pk_layout *operands = plan->operands;
    views[PK_OUTPUT] = pk_view_of(&operands[PK_OUTPUT], buffers->output, buffers->output_shift);
    for (int i = PK_FIRST; i < PK_OPERANDS; i++) {
        int64_t input = pk_min(i, plan->base.input_count) - 1;
        views[i] = pk_view_of(&operands[i], buffers->inputs[input], buffers->input_shifts[input]);
    }
    for (int a = 0; a < operands->shape.rank; a++)
        ranges[a] = a < PK_BOX_RANK ? box->axes[a] : (pk_range){0, operands->shape.dims[a]};
    return operands->shape.rank;
}

static void run_copy(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                     char *scratch) {
    (void)scratch;
    pk_view views[PK_OPERANDS];
    pk_range ranges[PK_MAX_RANK];
    int rank = open_box((const pk_elementwise *)base, buffers, box, views, ranges);
    pk_stage(base->kernels, rank, ranges, &views[PK_OUTPUT], &views[PK_FIRST]);
}

static void *row_at(const pk_view *view, const pk_range *block, int64_t row) {
    return pk_view_at(view, pk_corner_at(view, 2, block) + row * view->strides[0]);
}

static void compute(const pk_elementwise *plan, const pk_view *views, const pk_range *block) {
    const pk_kernels *kernels = plan->base.kernels;
    pk_combine_job job = plan->job;
    job.rows = pk_range_size(block[0]);
    job.width = pk_range_size(block[1]);
    if (plan->recodes) {
        for (int64_t y = 0; y < job.rows; y++)
            kernels->recode->run(&plan->recoding, row_at(&views[PK_OUTPUT], block, y),
                                 row_at(&views[PK_FIRST], block, y),
                                 row_at(&views[PK_SECOND], block, y), job.width);
        return;
    }
    job.to = row_at(&views[PK_OUTPUT], block, 0);
    job.a = row_at(&views[PK_FIRST], block, 0);
    job.b = row_at(&views[PK_SECOND], block, 0);
    job.to_step = views[PK_OUTPUT].strides[0];
    job.a_step = views[PK_FIRST].strides[0];
    job.b_step = views[PK_SECOND].strides[0];
    job.b_is_scalar = views[PK_SECOND].strides[1] == 0;
    kernels->combine->run(&job);
    if (plan->activation.kind != PK_ACT_NONE)
        kernels->activate->run(&plan->activation, job.to, NULL, job.to_step, job.rows, job.width);
}

static void run_plane(const pk_elementwise *plan, const plane *rows, float *scratch) {
    pk_view used[PK_OPERANDS];
    for (int i = 0; i < PK_OPERANDS; i++)
        used[i] = !rows->staged[i]
                      ? rows->views[i]
                      : (pk_view){.strides = {pk_pitch(rows->block[1], sizeof(float)), 1},
                                  .type = rows->views[i].type};
    for (pk_blocks block = pk_blocks_of(2, &rows->whole, rows->block); pk_next_block(&block);) {
        for (int i = 0; i < PK_OPERANDS; i++) {
            if (rows->staged[i])
                pk_place(&used[i], 2, block.box.axes, scratch + i * PK_STAGED_FLOATS);
            if (rows->staged[i] && i != PK_OUTPUT)
                pk_stage(plan->base.kernels, 2, block.box.axes, &used[i], &rows->views[i]);
        }
        compute(plan, used, block.box.axes);
        if (rows->staged[PK_OUTPUT])
            pk_stage(plan->base.kernels, 2, block.box.axes, &rows->views[PK_OUTPUT],
                     &used[PK_OUTPUT]);
    }
}

/* Staging mostly transposes, which suits narrow blocks of many rows, so it cuts the width first. An
 * activation's second pass suits whole rows. With neither, a plane is one block. */
static void size_blocks(const pk_elementwise *plan, const pk_loop *loops, plane *rows) {
    bool staged = rows->staged[PK_OUTPUT] || rows->staged[PK_FIRST] || rows->staged[PK_SECOND];
    int width = !staged; /* its place among the rule's axes, of which the first is cut first */
    int64_t sizes[2];
    pk_block_rule rule = {2, (int64_t[]){loops[!width].count, loops[width].count},
                          .counts_channels = true, .room = PK_ELEMENTWISE_BLOCK};
    rule.grains[width] = WIDTH_GRAIN;
    rule.grains[!width] = staged ? STAGED_ROWS_GRAIN : 1;
    if (!staged && plan->activation.kind == PK_ACT_NONE)
        rule.room = INFINITY;
    pk_size_block(&rule, sizes);
    rows->whole = (pk_box){{{0, loops[0].count}, {0, loops[1].count}}};
    rows->block[0] = sizes[!width];
    rows->block[1] = sizes[width];
}

/* Lists a box's loops from the outermost inward, and returns how many there are. */
static int list_loops(int rank, const pk_range *ranges, const pk_view *views, pk_loop *loops) {
    for (int a = 0; a < rank; a++)
        loops[a] = (pk_loop){
            pk_range_size(ranges[a]),
            {views[PK_OUTPUT].strides[a], views[PK_FIRST].strides[a], views[PK_SECOND].strides[a]}};
    pk_sort_loops(rank, loops);
    return pk_merge_loops(rank, loops);
}

static void run_arithmetic(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                           char *scratch) {
    const pk_elementwise *plan = (const pk_elementwise *)base;
    pk_view views[PK_OPERANDS];
    pk_range ranges[PK_MAX_RANK];
    int rank = open_box(plan, buffers, box, views, ranges);
    pk_loop padded[2 + PK_MAX_RANK]; /* loops of one turn stand in where fewer than two are left */
    padded[0] = padded[1] = (pk_loop){1, {1, 1, 1}};
    int count = list_loops(rank, ranges, views, padded + 2);
    const pk_loop *inner = padded + count;
    /* Only the kernel's second operand may be a scalar, so operands that commute may be swapped. */
    bool swaps = !plan->recodes && plan->job.op != PK_COMBINE_DIVIDE && !inner[1].steps[PK_FIRST];
    int sources[] = {PK_OUTPUT, swaps ? PK_SECOND : PK_FIRST, swaps ? PK_FIRST : PK_SECOND};
    int64_t offsets[PK_LOOP_OPERANDS] = {0};
    plane rows;
    for (int i = 0; i < PK_OPERANDS; i++) {
        int64_t step = inner[1].steps[sources[i]];
        bool is_scalar = step == 0 && i == PK_SECOND && !plan->recodes;
        offsets[i] = views[i].offset + pk_corner_at(&views[i], rank, ranges);
        rows.views[i] = views[sources[i]];
        rows.views[i].strides[0] = inner[0].steps[sources[i]];
        rows.views[i].strides[1] = step;
        rows.staged[i] = i <= base->input_count && step != 1 && !is_scalar;
    }
    size_blocks(plan, inner, &rows);
    int64_t turns[PK_MAX_RANK] = {0};
    do {
        for (int i = 0; i < PK_OPERANDS; i++)
            rows.views[i].offset = offsets[sources[i]];
        run_plane(plan, &rows, (float *)scratch);
    } while (pk_next_turn(count - 2, padded + 2, turns, offsets));
}

const pk_plan_ops pk_copy_ops = {.run = run_copy};
const pk_plan_ops pk_arithmetic_ops = {.run = run_arithmetic};
