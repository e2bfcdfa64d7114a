/* Softmax and standardization along the channel axis. The kernel's vectors run along a line if that
 * is long and dense, and across neighbouring lines otherwise. The plan fixes which, so that every
 * box has the same bits. */
#include <assert.h>

#include "kernels/elementwise/normalize.h"
#include "src/base/memory.h"
#include "src/normalize/normalize.h"
#include "src/shape/loops.h"
#include "src/staging/block.h"
#include "src/staging/stage.h"

/* A shorter line spends most of its time on joining lanes. */
enum { LONG_LINE = 32 };
enum { STAGED_FLOATS = 4096 };
/* The axes of a plane. */
enum { LINES, ELEMENTS };
enum { FROM, TO };

typedef struct {
    pk_plan base;
    pk_lines_job job; /* each block fills in the operands */
    int64_t block[2];
    pk_view staged;
} lines_plan;

static void run_block(const lines_plan *plan, const pk_view *given, const pk_range *block,
                      char *scratch) {
    const pk_kernels *kernels = plan->base.kernels;
    pk_lines_job job = plan->job;
    int dense = job.are_dense ? ELEMENTS : LINES;
    pk_view staged = plan->staged;
    pk_place(&staged, 2, block, scratch);
    const pk_view *from = given[FROM].strides[dense] == 1 ? &given[FROM] : &staged;
    const pk_view *to = given[TO].strides[dense] == 1 ? &given[TO] : &staged;
    if (from == &staged)
        pk_stage(kernels, 2, block, &staged, &given[FROM]);
    job.lines = pk_range_size(block[LINES]);
    job.from = pk_view_at(from, pk_corner_at(from, 2, block));
    job.to = pk_view_at(to, pk_corner_at(to, 2, block));
    job.from_step = from->strides[!dense];
    job.to_step = to->strides[!dense];
    kernels->normalize->lines(&job);
    if (to == &staged)
        pk_stage(kernels, 2, block, &given[TO], &staged);
}

static void run(const pk_plan *base, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    const lines_plan *plan = (const lines_plan *)base;
    int rank = base->info.output.shape.rank;
    assert(pk_range_size(box->axes[PK_CHANNEL]) == plan->job.length);
    pk_view views[] = {pk_view_of(&base->info.input, buffers->inputs[0], buffers->input_shifts[0]),
                       pk_view_of(&base->info.output, buffers->output, buffers->output_shift)};
    pk_loop padded[1 + PK_BOX_RANK] = {{1, {1, 1}}}; /* the first stands in if no loop is left */
    pk_loop *loops = padded + 1;
    for (int a = 0; a < rank; a++)
        loops[a] = (pk_loop){a == PK_CHANNEL ? 1 : pk_range_size(box->axes[a]),
                             {views[FROM].strides[a], views[TO].strides[a]}};
    pk_sort_loops(rank, loops);
    int count = pk_merge_loops(rank, loops);
    int64_t offsets[PK_LOOP_OPERANDS] = {0};
    for (int i = FROM; i <= TO; i++) {
        offsets[i] = views[i].offset + pk_corner_at(&views[i], rank, box->axes);
        views[i].strides[LINES] = padded[count].steps[i];
    }
    pk_box plane = {{{0, padded[count].count}, {0, plan->job.length}}};
    int64_t turns[PK_BOX_RANK] = {0};
    do {
        views[FROM].offset = offsets[FROM];
        views[TO].offset = offsets[TO];
        for (pk_blocks block = pk_blocks_of(2, &plane, plan->block); pk_next_block(&block);)
            run_block(plan, views, block.box.axes, scratch);
    } while (pk_next_turn(count - 1, loops, turns, offsets));
}

static pk_status plan_lines(pk_lines_job job, const pk_plan_desc *desc, pk_plan **result) {
    static const pk_plan_ops ops = {.run = run};
    lines_plan *plan = pk_plan_start(sizeof *plan, &ops, desc->kernels, desc->cpu);
    PK_TRY(pk_check_memory(plan));
    pk_plan *base = &plan->base;
    const pk_shape *input = &desc->inputs[0].shape;
    int64_t size = pk_shape_size(input);
    job.length = input->dims[PK_CHANNEL];
    job.are_dense = size / job.length < PK_LINE_FLOATS ||
                    (job.length >= LONG_LINE && input->strides[PK_CHANNEL] == 1);
    int64_t grain = job.are_dense ? 1 : PK_LINE_FLOATS;
    plan->job = job;
    plan->block[LINES] = pk_max(grain, pk_round_down(STAGED_FLOATS / job.length, grain));
    plan->block[ELEMENTS] = job.length;
    pk_axis_order order = {2, {job.are_dense, !job.are_dense}, 1};
    base->scratch_bytes = (size_t)pk_lay_out(&plan->staged, &order, plan->block);
    base->info.algorithm = job.is_softmax ? "softmax" : "standardize";
    base->info.input = desc->inputs[0];
    base->info.output = desc->output;
    base->may_overwrite[0] = true;
    base->cuts[PK_CHANNEL].grain = job.length;
    double bytes = 2 * sizeof(float) * (double)size;
    pk_count_traffic(&base->work, PK_FETCH, bytes, 0);
    pk_count(&base->work, PK_SMOOTH_LINE, bytes / PK_CACHE_LINE);
    return pk_plan_publish(base, PK_OK, result);
}

pk_status pk_plan_softmax(const pk_plan_desc *desc, pk_plan **result) {
    return plan_lines((pk_lines_job){.is_softmax = true}, desc, result);
}

pk_status pk_plan_standardize(float epsilon, const pk_plan_desc *desc, pk_plan **result) {
    return plan_lines((pk_lines_job){.epsilon = epsilon}, desc, result);
}
