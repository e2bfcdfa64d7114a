/* Choosing a pooling plan's method, and saying what was chosen. */
#include "src/pool/methods/method.h"

static const pk_pool_method *const methods[] = {&pk_pool_direct,   &pk_pool_squares,
                                                &pk_pool_columns,  &pk_pool_separable,
                                                &pk_pool_shuffled, &pk_pool_runs};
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
    double inputs = pk_smaller((double)pk_shape_size(&info->input.shape),
                               (double)pk_shape_size(&info->output.shape) *
                                   pk_pool_most_taps(pool, pool->rank));
    double bytes = (inputs + (double)pk_shape_size(&info->output.shape)) *
                   (double)pk_size_of(info->input.type);
    pk_add_work(work, &choice->work,
                (double)pk_shape_size(&pool->output.shape) * pool->transposing.turns);
    pk_count_traffic(work, pk_pool_transposes(pool) ? PK_WAIT : PK_FETCH, bytes, bytes);
    pk_count(work, PK_POOL_CALL, 1);
    if (pk_pool_transposes(pool))
        pk_pool_count_transposing(pool, work);
}

/* Each cut adds zones, and the further in its axis is, the more of them it adds. */
static void set_cuts(pk_pool *pool) {
    pk_plan *plan = &pool->plan;
    int lane_axis = pool->choice.lane_axis;
    for (int a = 0; a <= pk_pool_last(pool); a++)
        plan->cuts[a].cycles = pk_price(&plan->machine, PK_POOL_ZONE, 1 + a);
    plan->cuts[lane_axis].grain = plan->machine.lanes;
    int64_t block = pk_max(pool->input.channel_block, pool->output.channel_block);
    /* Under "runs", both sides of a cut reduce the window's width of cells that they share. */
    const pk_passes *passes = &pool->choice.passes;
    for (int a = 0; a < passes->rank; a++)
        plan->cuts[PK_SPACE + a].cycles +=
            pk_split_cycles(&plan->work, pk_axis_span(&pool->axes[a]) / 2, pool->axes[a].input);
    if (passes->width > 1)
        plan->cuts[PK_CHANNEL].grain = passes->width;
    if (block)
        plan->cuts[PK_CHANNEL].grain = block;
    if (!block || lane_axis != PK_CHANNEL)
        plan->cuts[lane_axis].cycles +=
            pk_split_cycles(&plan->work, SPLIT_OUTPUTS, plan->info.output.shape.dims[lane_axis]);
    if (pk_pool_transposes(pool)) {
        plan->cuts[PK_BATCH].grain = pool->transposing.block[PK_BATCH];
        plan->cuts[PK_CHANNEL].grain = pool->transposing.block[PK_CHANNEL];
    }
}

/* Chooses the method for the layouts that the pool has, and returns its cycles. */
static double choose_method(pk_pool *pool) {
    pool->has_channels_last =
        pool->input.shape.dims[PK_CHANNEL] > 1 &&
        (pool->input.channel_block || pk_is_channels_last(&pool->input.shape));
    pool->choice.method = NULL;
    for (int m = 0; m < METHODS; m++)
        try_method(pool, methods[m], &pool->choice);
    pk_work work = {&pool->plan.machine};
    count_work(pool, &pool->choice, &work);
    return pk_cycles(&work);
}

static void choose_layouts(pk_pool *pool) {
    pool->input = pool->plan.info.input;
    pool->output = pool->plan.info.output;
    pool->transposing.turns = 1;
    double least = choose_method(pool);
    const pk_pool given = *pool;
    for (int to_pixels = 0; to_pixels < 2; to_pixels++) {
        pk_pool trial = given;
        double cycles = pk_pool_set_transposing(&trial, to_pixels) ? choose_method(&trial) : least;
        if (cycles < least) {
            least = cycles;
            *pool = trial;
        }
    }
    pool->choice.work.machine = &pool->plan.machine;
}

void pk_pool_choose(pk_pool *pool) {
    pk_plan_info *info = &pool->plan.info;
    choose_layouts(pool);
    int lane_axis = pool->choice.lane_axis;
    pool->order = (pk_axis_order){.rank = 1, .axes = {lane_axis}};
    for (int a = pk_pool_last(pool); a >= 0; a--)
        if (a != lane_axis)
            pool->order.axes[pool->order.rank++] = a;
    info->algorithm = pool->choice.method->name;
    pool->stages_output =
        pool->output.shape.dims[lane_axis] > 1 && pk_layout_step(&pool->output, lane_axis) != 1;
    pool->choice.method->prepare(pool);
    info->stages_input = pk_pool_transposes(pool);
    info->stages_output = pool->stages_output || pk_pool_transposes(pool);
    pool->staged.type = pool->output.type;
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
    if (pk_pool_transposes(pool))
        pk_text_add(text, "\nthe operands are staged channels-%s",
                    pool->has_channels_last ? "last" : "first");
    if (pool->choice.passes.rank)
        pk_text_add(text, "\neach axis is reduced by itself\n");
    else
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
