/* Choosing a pooling plan's method, and saying what was chosen. */
#include "src/pool/methods/method.h"

static const pk_pool_method *const methods[] = {&pk_pool_direct, &pk_pool_squares, &pk_pool_columns,
                                                &pk_pool_separable, &pk_pool_shuffled};
enum { METHODS = sizeof methods / sizeof methods[0] };

/* A cut across the lanes repeats about this many outputs' work in each line that it splits. */
enum { SPLIT_OUTPUTS = 64 };

/* Makes `best` the method's cheapest variant, if that is cheaper or `best` has no method yet.
 * Returns NULL, or the reason why every variant declines. */
static const char *try_method(const pk_pool *pool, const pk_pool_method *method,
                              pk_pool_choice *best) {
    const char *reason = "";
    for (int variant = 0; variant < method->variants; variant++) {
        pk_pool_choice choice = {method, {&pool->plan.machine}, PK_CHANNEL};
        const char *declined = method->consider(pool, variant, &choice);
        reason = reason ? declined : NULL;
        if (!declined && (!best->method || pk_cycles(&choice.work) < pk_cycles(&best->work)))
            *best = choice;
    }
    return reason;
}

static void count_work(const pk_pool *pool, const pk_pool_choice *choice, pk_work *work) {
    const pk_plan_info *info = &pool->plan.info;
    double outputs = (double)pk_shape_size(&info->output.shape);
    double inputs = pk_smaller((double)pk_shape_size(&info->input.shape),
                               outputs * pk_pool_most_taps(pool, pool->rank));
    double bytes = (inputs + outputs) * (double)pk_size_of(info->input.type);
    pk_add_work(work, &choice->work, outputs);
    pk_count_traffic(work, PK_FETCH, bytes, bytes);
}

/* Each cut adds zones, and the further in its axis is, the more of them it adds. */
static void set_cuts(pk_pool *pool) {
    pk_plan *plan = &pool->plan;
    int lane_axis = pool->choice.lane_axis;
    for (int a = 0; a <= pk_pool_last(pool); a++)
        plan->cuts[a].cycles = pk_price(&plan->machine, PK_POOL_ZONE, 1 + a);
    plan->cuts[lane_axis].grain = plan->machine.lanes;
    int64_t block = pk_max(plan->info.input.channel_block, plan->info.output.channel_block);
    if (block)
        plan->cuts[PK_CHANNEL].grain = block;
    if (!block || lane_axis != PK_CHANNEL)
        plan->cuts[lane_axis].cycles +=
            pk_split_cycles(&plan->work, SPLIT_OUTPUTS, plan->info.output.shape.dims[lane_axis]);
}

void pk_pool_choose(pk_pool *pool) {
    pk_plan_info *info = &pool->plan.info;
    pool->has_channels_last =
        info->input.shape.dims[PK_CHANNEL] > 1 &&
        (info->input.channel_block || pk_is_channels_last(&info->input.shape));
    for (int m = 0; m < METHODS; m++)
        try_method(pool, methods[m], &pool->choice);
    int lane_axis = pool->choice.lane_axis;
    pool->order = (pk_axis_order){.rank = 1, .axes = {lane_axis}};
    for (int a = pk_pool_last(pool); a >= 0; a--)
        if (a != lane_axis)
            pool->order.axes[pool->order.rank++] = a;
    info->algorithm = pool->choice.method->name;
    info->stages_output =
        info->output.shape.dims[lane_axis] > 1 && pk_layout_step(&info->output, lane_axis) != 1;
    pool->choice.method->prepare(pool);
    pool->staged.type = info->output.type;
    pk_lay_out(&pool->staged, &pool->order, pool->block);
    pool->plan.scratch_bytes = pk_pool_scratch_bytes(pool);
    count_work(pool, &pool->choice, &pool->plan.work);
    set_cuts(pool);
}

static void explain_route(pk_text *text, const char *pass, pk_pool_route route) {
    static const char *const names[PK_POOL_KERNELS] = {"adjacent", "widened", "packed",   "picked",
                                                       "gathered", "runs",    "streamed", "squares",
                                                       "columns",  "shuffle"};
    pk_text_add(text, "%s: %s in the valid zone, %s at the borders\n", pass, names[route.valid],
                names[route.border]);
}

void pk_pool_explain(const pk_plan *plan, pk_text *text) {
    const pk_pool *pool = (const pk_pool *)plan;
    const char *lanes =
        pool->choice.lane_axis == PK_CHANNEL ? "the channels" : "the outputs of a row";
    pk_text_add(text, "vectors run along %s, in blocks of ",
                pool->choice.along_taps ? "the taps" : lanes);
    pk_text_add_dims(text, PK_SPACE + pool->rank, pool->block);
    explain_route(text, "\nkernels", pool->route);
    if (pool->row_bytes)
        explain_route(text, "kernels along the row", pool->row_route);
    for (int m = 0; m < METHODS; m++) {
        pk_pool_choice choice = {0};
        pk_work work = {&plan->machine};
        const char *reason = try_method(pool, methods[m], &choice);
        count_work(pool, &choice, &work);
        if (reason)
            pk_text_add(text, "  %s declines: %s\n", methods[m]->name, reason);
        else
            pk_text_add(text, "  %s: about %.0f cycles\n", methods[m]->name, pk_cycles(&work));
    }
}
