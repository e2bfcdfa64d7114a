/* Pooling a block in two passes. The rows between them hold a column per input column, and their
 * padding holds what an empty window gives, so the second pass has no borders. */
#include "src/geometry/old_zone.h"
#include "src/pool/pool.h"

static const pk_range first_tap = {0, 1};

static void pad_rows(const pk_pool_pass *down, const pk_box *block, pk_range columns) {
    const pk_pool *pool = down->pool;
    int last = PK_SPACE + pool->rank - 1;
    pk_box padding = *block;
    for (int a = 0; a < last; a++)
        padding.axes[a].end = padding.axes[a].begin + pool->block[a];
    padding.axes[last] = columns;
    if (pk_range_size(columns) > 0)
        pk_pool_zone(down, &padding, (pk_range[PK_MAX_SPATIAL]){{0}});
}

static void count_columns(const pk_axis *row, pk_range outputs, float *divisors) {
    for (int64_t at = outputs.begin; at < outputs.end;) {
        pk_region region = pk_axis_region_from(row, at);
        float count = (float)pk_max(1, pk_range_size(region.taps));
        for (; at < pk_min(region.outputs.end, outputs.end); at++)
            *divisors++ = count;
    }
}

static void pool_down(const pk_pool_pass *down, pk_box box) {
    int outer = down->pool->rank - 1;
    const pk_box whole = box;
    pk_zone_walk zone = {0};
    pk_old_first_zone(outer, down->axes, whole.axes + PK_SPACE, &zone);
    zone.taps[outer] = first_tap;
    do {
        for (int a = 0; a < outer; a++)
            box.axes[PK_SPACE + a] = zone.outputs[a];
        pk_pool_zone(down, &box, zone.taps);
    } while (pk_old_next_zone(outer, down->axes, whole.axes + PK_SPACE, &zone));
}

/* Only an average's divisor tells the zones of the outer axes apart. */
static void pool_along(pk_pool_pass *along, pk_box box) {
    const pk_pool *pool = along->pool;
    int outer = pool->rank - 1;
    pk_range taps[PK_MAX_SPATIAL] = {first_tap, first_tap, first_tap, first_tap};
    taps[outer].end = pool->axes[outer].kernel;
    if (pool->desc.kind != PK_POOL_AVERAGE || pool->desc.count_include_pad) {
        along->job.finish.divisor = pk_pool_divisor(pool, box.axes + PK_SPACE, taps);
        pk_pool_zone(along, &box, taps);
        return;
    }
    const pk_box whole = box;
    pk_zone_walk zone = {0};
    pk_old_first_zone(outer, pool->axes, whole.axes + PK_SPACE, &zone);
    zone.taps[outer] = along->job.finish.divisors ? first_tap : taps[outer];
    do {
        for (int a = 0; a < outer; a++)
            box.axes[PK_SPACE + a] = zone.outputs[a];
        along->job.finish.divisor = pk_pool_divisor(pool, zone.outputs, zone.taps);
        pk_pool_zone(along, &box, taps);
    } while (pk_old_next_zone(outer, pool->axes, whole.axes + PK_SPACE, &zone));
}

void pk_pool_separably(const pk_pool_pass *whole, const pk_box *block, pk_pool_rows *rows) {
    const pk_pool *pool = whole->pool;
    int outer = pool->rank - 1;
    const pk_axis *row = &pool->axes[outer];
    pk_range outputs = block->axes[PK_SPACE + outer];
    pk_range reach = pk_axis_reach(row, outputs);
    pk_range live = pk_range_clip((pk_range){0, row->input}, reach);
    bool counts_columns = pool->desc.kind == PK_POOL_AVERAGE && !pool->desc.count_include_pad &&
                          pk_range_size(live) < pk_range_size(reach);

    pk_axis axes[PK_MAX_SPATIAL];
    for (int a = 0; a < pool->rank; a++)
        axes[a] = a < outer ? pool->axes[a] : PK_UNIT_AXIS;
    pk_box columns = *block;
    columns.axes[PK_SPACE + outer] = reach;
    pk_pool_pass pass = {pool, axes, whole->job, .in = whole->in, .out.data = rows->data};
    for (int a = 0; a < PK_BOX_RANK; a++)
        pass.out.strides[a] = pool->row_strides[a];
    pass.out.offset = -pk_pool_offset(&pass.out, pool->rank, &columns);
    pk_pool_keep_totals(&pass.job);
    if (outputs.begin != rows->columns.begin || outputs.end != rows->columns.end) {
        pad_rows(&pass, block, (pk_range){reach.begin, live.begin});
        pad_rows(&pass, block, (pk_range){live.end, reach.end});
        if (counts_columns)
            count_columns(row, outputs, rows->divisors);
        rows->columns = outputs;
    }
    columns.axes[PK_SPACE + outer] = live;
    if (pk_range_size(live) > 0)
        pool_down(&pass, columns);

    for (int a = 0; a < pool->rank; a++)
        axes[a] = a < outer ? PK_UNIT_AXIS : *row;
    pass.in = pass.out;
    pass.out = whole->out;
    pass.job = whole->job;
    pass.folds_runs = pool->folds_runs;
    pass.job.has_slack = true;
    pass.job.finish.divisors = counts_columns ? rows->divisors : NULL;
    pass.first_divided = outputs.begin;
    pk_pool_take_totals(&pass.job);
    pool_along(&pass, *block);
}
