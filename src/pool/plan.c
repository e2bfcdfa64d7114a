/* Checking a pooling descriptor, and binding it to layouts. */
#include <math.h>

#include "src/base/encoding.h"
#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/pool/pool.h"

static pk_status check_input(const pk_layout *input) {
    PK_TRY(pk_layout_check("input", input));
    if (input->shape.rank <= PK_SPACE || input->shape.rank > PK_BOX_RANK)
        return pk_fail(PK_INVALID,
                       "input: rank is %d; it must be 3 to %d: batch, channels and spatial axes",
                       input->shape.rank, PK_BOX_RANK);
    if (input->type != PK_FLOAT32 && !pk_is_8_bit(input->type))
        return pk_fail(PK_INVALID, "input: type is %s; it must be float32, int8 or uint8",
                       pk_type_name(input->type));
    return PK_OK;
}

static pk_status check_quantization(const char *side, pk_type type, float scale, int32_t zero) {
    if (type == PK_FLOAT32 && (scale != 0 || zero != 0))
        return pk_fail(PK_INVALID,
                       "%s_scale is %g and %s_zero_point is %d; they are only for 8-bit tensors",
                       side, scale, side, zero);
    if (scale != 0)
        PK_TRY(pk_check_scale(side, scale));
    return type == PK_FLOAT32 ? PK_OK : pk_check_zero_point(side, type, zero);
}

static pk_status resolve_quantization(pk_pool_desc *desc, pk_type type) {
    PK_TRY(check_quantization("input", type, desc->input_scale, desc->input_zero_point));
    PK_TRY(check_quantization("output", type, desc->output_scale, desc->output_zero_point));
    if (desc->input_scale == 0)
        desc->input_scale = 1;
    if (desc->output_scale == 0 && desc->output_zero_point != 0)
        return pk_fail(PK_INVALID, "output_zero_point is %d, so output_scale must be given too",
                       desc->output_zero_point);
    if (desc->output_scale == 0) {
        desc->output_scale = desc->input_scale;
        desc->output_zero_point = desc->input_zero_point;
    }
    if (!isnormal(desc->input_scale / desc->output_scale))
        return pk_fail(PK_INVALID,
                       "input_scale is %g and output_scale is %g; their ratio must fit float32",
                       desc->input_scale, desc->output_scale);
    return PK_OK;
}

static pk_status resolve_desc(pk_pool_desc *desc, pk_type type) {
    PK_TRY(pk_check_enum("kind", desc->kind, PK_POOL_LP));
    PK_TRY(pk_check_enum("indices", desc->indices, PK_INDICES_COLUMN_MAJOR));
    if (desc->indices && desc->kind != PK_POOL_MAX)
        return pk_fail(PK_INVALID, "indices is %d; only a max pool gives them", (int)desc->indices);
    if (desc->kind == PK_POOL_LP && type != PK_FLOAT32)
        return pk_fail(PK_INVALID, "input: type is %s; an Lp pool takes float32",
                       pk_type_name(type));
    if (desc->p == 0)
        desc->p = 2;
    if (!(desc->p > 0 && isnormal(desc->p)))
        return pk_fail(PK_INVALID, "p is %g; it must be positive and finite", desc->p);
    desc->count_include_pad &= desc->kind == PK_POOL_AVERAGE;
    return resolve_quantization(desc, type);
}

static pk_status resolve_axes(const pk_pool_desc *desc, const pk_shape *input, pk_axis *axes) {
    int rank = input->rank - PK_SPACE;
    pk_window window = desc->global ? (pk_window){0} : desc->window;
    for (int a = 0; desc->global && a < rank; a++) {
        window.pad_after[a] = input->dims[PK_SPACE + a] == 0;
        window.kernel[a] = input->dims[PK_SPACE + a] + window.pad_after[a];
    }
    PK_TRY(pk_window_resolve(&window, rank, &window));
    return pk_axes_resolve(&window, rank, input->dims + PK_SPACE, axes);
}

/* Sets the descriptor, the axes and the layouts. The output gets the default, dense layout. */
static pk_status resolve(const pk_pool_desc *desc, const pk_layout *input, pk_pool *pool) {
    PK_REQUIRE(desc, input);
    PK_TRY(check_input(input));
    pool->desc = *desc;
    PK_TRY(resolve_desc(&pool->desc, input->type));
    PK_TRY(resolve_axes(desc, &input->shape, pool->axes));
    int64_t dims[PK_BOX_RANK] = {input->shape.dims[PK_BATCH], input->shape.dims[PK_CHANNEL]};
    for (int a = PK_SPACE; a < input->shape.rank; a++)
        dims[a] = pool->axes[a - PK_SPACE].output;
    pool->plan.info.input = *input;
    pool->plan.info.output = pk_layout_like(input, dims);
    return pk_layout_check("output", &pool->plan.info.output);
}

pk_status pk_pool_output_layout(const pk_pool_desc *desc, const pk_layout *input,
                                pk_layout *output) {
    pk_pool pool;
    PK_REQUIRE(output);
    PK_TRY(resolve(desc, input, &pool));
    *output = pool.plan.info.output;
    return PK_OK;
}

static pk_pool_job describe_job(const pk_pool_desc *desc, pk_type type) {
    static const pk_pool_op ops[] = {PK_REDUCE_MAX, PK_REDUCE_SUM, PK_REDUCE_SUM, PK_REDUCE_POWERS};
    return (pk_pool_job){.op = desc->indices ? PK_REDUCE_ARGMAX : ops[desc->kind],
                         .power = desc->p,
                         .in_type = type,
                         .out_type = type,
                         .in_zero_point = desc->input_zero_point,
                         .finish = {.scale = desc->input_scale / desc->output_scale,
                                    .divisor = 1,
                                    .root = desc->kind == PK_POOL_LP ? 1 / desc->p : 1,
                                    .zero_point = desc->output_zero_point}};
}

static pk_view number_elements(pk_pool_indices indices, const pk_shape *input) {
    pk_view numbers = {0};
    int64_t plane = indices != PK_INDICES_NONE;
    for (int i = PK_SPACE; i < input->rank; i++) {
        int a = indices == PK_INDICES_COLUMN_MAJOR ? i : input->rank - 1 + PK_SPACE - i;
        numbers.strides[a] = plane;
        plane *= input->dims[a];
    }
    numbers.strides[PK_CHANNEL] = indices == PK_INDICES_PLANE ? 0 : plane;
    numbers.strides[PK_BATCH] = numbers.strides[PK_CHANNEL] * input->dims[PK_CHANNEL];
    return numbers;
}

static bool is_trivial(const pk_axis *axis) {
    return axis->input == 1 && axis->output == 1 && axis->kernel == 1 && axis->pad_before == 0;
}

static pk_box input_box(const pk_plan *plan, const pk_box *output) {
    const pk_pool *pool = (const pk_pool *)plan;
    pk_box box = *output;
    for (int a = 0; a < pool->rank; a++)
        box.axes[PK_SPACE + a] = pk_axis_inputs(&pool->axes[a], output->axes[PK_SPACE + a]);
    return box;
}

/* The plan's patch has the strides of what the kernels read and write, which may be staged blocks.
 */
static pk_status add_patches(pk_pool *pool) {
    pk_plan *plan = &pool->plan;
    int rank = plan->info.input.shape.rank - PK_SPACE;
    pk_view in = pk_view_of(&pool->input, NULL, 0);
    pk_view out = pool->stages_output ? pool->staged : pk_view_of(&pool->output, NULL, 0);
    PK_TRY(pk_plan_add_patch(plan, true, rank, pool->axes, &in, &out, &pool->patch));
    if (!pool->desc.count_include_pad)
        return PK_OK;
    pk_axis padded[PK_MAX_SPATIAL];
    for (int a = 0; a < rank; a++) {
        padded[a] = pool->axes[a];
        padded[a].input += padded[a].pad_before + padded[a].pad_after;
        padded[a].pad_before = padded[a].pad_after = 0;
    }
    return pk_plan_add_patch(plan, false, rank, padded, &in, &out, &pool->counted);
}

static pk_status fill_plan(const pk_pool_desc *desc, const pk_layout *input,
                           const pk_layout *output, pk_pool *pool) {
    PK_TRY(resolve(desc, input, pool));
    if (output)
        PK_TRY(pk_choose_output(output, &pool->plan.info.output, &pool->plan.info.output));
    pool->plan.has_indices = desc->indices != PK_INDICES_NONE;
    pool->job = describe_job(&pool->desc, input->type);
    pool->numbers = number_elements(desc->indices, &input->shape);
    pool->rank = input->shape.rank - PK_SPACE;
    while (pool->rank > 1 && is_trivial(&pool->axes[pool->rank - 1]))
        pool->rank--;
    pk_pool_choose(pool);
    return add_patches(pool);
}

pk_status pk_pool_plan(const pk_pool_desc *desc, const pk_layout *input, const pk_layout *output,
                       pk_plan **plan) {
    static const pk_plan_ops ops = {
        .run = pk_pool_run, .input_box = {input_box}, .explain = pk_pool_explain};
    const pk_kernels *kernels = NULL;
    PK_REQUIRE(desc, plan);
    PK_TRY(pk_kernels_for(desc->isa, &kernels));
    pk_pool *pool = pk_plan_start(sizeof *pool, &ops, kernels, desc->cpu);
    PK_TRY(pk_check_memory(pool));
    return pk_plan_publish(&pool->plan, fill_plan(desc, input, output, pool), plan);
}
