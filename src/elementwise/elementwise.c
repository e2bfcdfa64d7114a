#include "src/elementwise/elementwise.h"

#include "src/base/memory.h"
#include "src/shape/copy.h"

static const double BYTES_PER_CYCLE = 48;
static const double CYCLES_PER_ROW = 10;

static pk_layout boxed(pk_layout layout) {
    layout.shape.rank = (int)pk_min(layout.shape.rank, PK_BOX_RANK);
    return layout;
}

/* A cut across an axis starts a new row in each run of memory that the axis spans. */
static void estimate(pk_elementwise *plan, int operands) {
    const pk_layout *output = &plan->operands[PK_OUTPUT];
    double size = (double)pk_shape_size(&output->shape);
    plan->base.info.cycles = size * (double)pk_type_size(output->type) * operands / BYTES_PER_CYCLE;
    for (int a = 0; a < plan->base.info.output.shape.rank; a++) {
        int64_t stride = pk_max(pk_abs(output->shape.strides[a]), 1);
        plan->base.cuts[a].cycles =
            CYCLES_PER_ROW * size / (double)(stride * output->shape.dims[a]);
    }
}

pk_status pk_elementwise_start(const pk_stage_desc *stage, size_t bytes, pk_elementwise **plan) {
    pk_layout operands[] = {stage->output, stage->input,
                            stage->second ? *stage->second : stage->input};
    pk_shape *output = &operands[PK_OUTPUT].shape;
    PK_TRY(pk_shape_extend_front(output, pk_max(output->rank, 1), output));
    for (int i = PK_FIRST; i < PK_OPERANDS; i++)
        PK_TRY(pk_shape_broadcast(&operands[i].shape, output, PK_MAX_RANK, &operands[i].shape));
    pk_elementwise *made = pk_alloc_zeroed(1, bytes);
    if (!made)
        return PK_NO_MEMORY;
    for (int i = 0; i < PK_OPERANDS; i++)
        made->operands[i] = operands[i];
    made->base.kernels = stage->kernels;
    made->base.info.output = boxed(operands[PK_OUTPUT]);
    made->base.info.input = boxed(operands[PK_FIRST]);
    if (stage->second)
        pk_plan_add_input(&made->base, (pk_layout[]){boxed(operands[PK_SECOND])}, true);
    estimate(made, stage->second ? 3 : 2);
    *plan = made;
    return PK_OK;
}

pk_box pk_elementwise_input_box(const pk_plan *plan, int index, const pk_box *output) {
    (void)index;
    (void)plan;
    return *output;
}

static bool continues_last_axis(const pk_rows *rows, const pk_elementwise *plan, int a,
                                int64_t dim) {
    bool continues = rows->rank > 0;
    for (int i = 0; continues && i < PK_OPERANDS; i++)
        continues = rows->strides[i][rows->rank - 1] == plan->operands[i].shape.strides[a] * dim;
    return continues;
}

static void add_axis(pk_rows *rows, const pk_elementwise *plan, int a, int64_t dim) {
    if (continues_last_axis(rows, plan, a, dim))
        rows->dims[rows->rank - 1] *= dim;
    else
        rows->dims[rows->rank++] = dim;
    for (int i = 0; i < PK_OPERANDS; i++)
        rows->strides[i][rows->rank - 1] = plan->operands[i].shape.strides[a];
}

static void add_front_axis(pk_rows *rows) {
    rows->dims[1] = rows->dims[0];
    rows->dims[0] = 1;
    for (int i = 0; i < PK_OPERANDS; i++) {
        rows->strides[i][1] = rows->strides[i][0];
        rows->strides[i][0] = 1;
    }
    rows->rank++;
}

pk_rows pk_elementwise_rows(const pk_elementwise *plan, const pk_pointers *buffers,
                            const pk_box *box) {
    pk_shape output = plan->operands[PK_OUTPUT].shape;
    int64_t first[PK_MAX_RANK] = {0};
    for (int a = 0; a < plan->base.info.output.shape.rank; a++) {
        first[a] = box->axes[a].begin;
        output.dims[a] = pk_range_size(box->axes[a]);
    }
    int order[PK_MAX_RANK];
    for (int a = 0; a < output.rank; a++) {
        int at = a;
        for (; at > 0 && pk_abs(output.strides[order[at - 1]]) < pk_abs(output.strides[a]); at--)
            order[at] = order[at - 1];
        order[at] = a;
    }
    pk_rows rows = {0};
    for (int i = 0; i < output.rank; i++)
        if (output.dims[order[i]] > 1)
            add_axis(&rows, plan, order[i], output.dims[order[i]]);
    while (rows.rank < 2)
        add_front_axis(&rows);
    int last = plan->base.input_count - 1;
    const void *data[] = {buffers->output, buffers->inputs[0], buffers->inputs[last]};
    int64_t shifts[] = {buffers->output_shift, buffers->input_shifts[0],
                        buffers->input_shifts[last]};
    for (int i = 0; i < PK_OPERANDS; i++) {
        const pk_layout *operand = &plan->operands[i];
        rows.data[i] = pk_origin(data[i], operand,
                                 shifts[i] - pk_dot(output.rank, first, operand->shape.strides));
    }
    return rows;
}

static void run_copy(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box,
                     char *scratch) {
    (void)scratch;
    pk_rows rows = pk_elementwise_rows((const pk_elementwise *)plan, buffers, box);
    pk_copy_strided(plan->kernels, pk_type_size(plan->info.output.type), rows.rank, rows.dims,
                    rows.data[PK_OUTPUT], rows.strides[PK_OUTPUT], rows.data[PK_FIRST],
                    rows.strides[PK_FIRST]);
}

pk_status pk_plan_copy(const pk_stage_desc *stage, pk_plan **plan) {
    static const pk_plan_ops ops = {.run = run_copy, .input_box = pk_elementwise_input_box};
    pk_elementwise *made = NULL;
    PK_TRY(pk_elementwise_start(stage, sizeof *made, &made));
    made->base.ops = &ops;
    made->base.info.algorithm = "copy";
    return pk_plan_publish(&made->base, plan);
}
