/* Pooling a block in two passes. The rows between them hold a total for each column of the input.
 * Their padding holds what an empty window gives, so every tap of the second pass is live. */
#include "src/pool/running/pass.h"

/* Pads the rows of a whole block, so that later blocks with the same columns can use them too. */
static void pad_rows(const pk_pool_pass *down, pk_box box, pk_range columns) {
    const pk_pool *pool = down->pool;
    int last = pk_pool_last(pool);
    for (int a = 0; a < last; a++)
        box.axes[a].end = box.axes[a].begin + pool->block[a];
    box.axes[last] = columns;
    pk_pool_set_empty(down, &box);
}

void pk_pool_separably(pk_pool_pass *whole, const pk_box *block) {
    const pk_pool *pool = whole->pool;
    const pk_axis *row = pk_pool_row_axis(pool);
    pk_pool_scratch *scratch = whole->scratch;
    int outer = pool->rank - 1;
    int last = pk_pool_last(pool);
    pk_range outputs = block->axes[last];
    pk_range valid = pool->patch->valid_output_zone[outer];
    pk_range reach = pk_axis_reach(row, outputs);
    pk_range live = pk_range_clip((pk_range){0, row->input}, reach);
    bool counts_columns = whole->counts && (outputs.begin < valid.begin || outputs.end > valid.end);

    pk_box columns = *block;
    columns.axes[last] = reach;
    pk_pool_pass pass = *whole;
    pass.pooled.end = pass.zoned = outer;
    pass.counts = false;
    pass.job = pk_pool_keeping_totals(whole->job);
    pass.out = pool->rows;
    pk_place(&pass.out, last + 1, columns.axes, scratch->rows);
    if (outputs.begin != scratch->padded.begin || outputs.end != scratch->padded.end) {
        pad_rows(&pass, *block, (pk_range){reach.begin, live.begin});
        pad_rows(&pass, *block, (pk_range){live.end, reach.end});
        for (int64_t o = outputs.begin; counts_columns && o < outputs.end; o++)
            scratch->divisors[o - outputs.begin] =
                (float)pk_max(1, pk_range_size(pk_live_taps(pool->patch, outer, o)));
        scratch->padded = outputs;
    }
    columns.axes[last] = live;
    if (pk_range_size(live) > 0)
        pk_pool_zones(&pass, &columns);

    /* In the second pass, only the divisor tells the zones of the outer axes apart. */
    pass.pooled = (pk_range){outer, pool->rank};
    pass.counts = whole->counts;
    pass.zoned = pass.counts ? outer : 0;
    pass.route = pool->row_route;
    pass.route.valid = pass.route.border = counts_columns ? pass.route.border : pass.route.valid;
    pass.in = pass.out;
    pass.out = whole->out;
    pass.job = pk_pool_taking_totals(whole->job);
    pass.job.has_slack = true;
    if (counts_columns)
        pass.job.finish.divisors = scratch->divisors;
    else if (pass.counts)
        pass.job.finish.divisor = (float)row->kernel;
    pk_pool_zones(&pass, block);
}
