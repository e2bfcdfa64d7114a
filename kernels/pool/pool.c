/* The parts of the pooling kernels that are not inlined, and their table. */
#include "kernels/pool/tile_inline.h"

tiling PK_NAME(pk_pool_tiling)(const pk_pool_job *job, int64_t lanes, bool may_be_wide) {
    int64_t count = job->lanes.count;
    int64_t vectors = (count - 1) / lanes + 1;
    int64_t wide_work = pk_round_up(vectors, TILE) * job->lines.count;
    bool wide = may_be_wide && count > lanes &&
                wide_work * 8 <= pk_round_up(job->lines.count, TILE) * vectors * 9;
    tiling shape = {pk_min(lanes, count), pk_min(count, wide ? TILE * lanes : lanes),
                    wide ? 1 : pk_min(TILE, job->lines.count)};
    for (int i = 1; i < TILE; i++)
        shape.at[i] = wide ? times(job->lanes, pk_min(i * lanes, count - lanes))
                           : times(job->lines, pk_min(i, shape.height - 1));
    return shape;
}

pk_vec PK_NAME(pk_pool_power)(pk_vec x, float power) {
    x = (pk_vec)pk_magnitude(x);
    if (power == 1)
        return x;
    if (power == 3)
        return x * x * x;
    if (power != 0.5F)
        return pk_pow(x, power);
    for (int lane = 0; lane < PK_LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

void PK_NAME(pk_pool_finish)(const pk_pool_job *job, pk_vec totals, pk_vec divisor, char *to,
                             int64_t lanes) {
    if (job->in_type != PK_FLOAT32)
        totals -= total_of_zeros(job);
    totals *= job->finish.scale;
    if (job->op == PK_REDUCE_SUM)
        totals /= divisor;
    if (job->finish.root != 1)
        totals = PK_NAME(pk_pool_power)(totals, job->finish.root);
    if (job->out_type == PK_FLOAT32)
        pk_store_if(lanes < PK_LANES, (float *)to, totals, pk_first_lanes(lanes));
    else
        pk_store_narrowed(to, quantize(job, totals), lanes);
}

static void fill(const pk_pool_job *job) {
    assert(job->taps == 0 && job->lanes.out == 1);
    for (int64_t plane = 0; plane < job->planes.count; plane++)
        for (int64_t line = 0; line < job->lines.count; line++)
            for (int64_t lane = 0; lane < job->lanes.count; lane += PK_LANES) {
                int64_t at = plane * job->planes.out + line * job->lines.out + lane;
                int64_t lanes = pk_min(PK_LANES, job->lanes.count - lane);
                PK_NAME(pk_pool_finish)
                (job, identity(job->op), pk_splat(1), job->out + at * size_of(job->out_type),
                 lanes);
                for (int64_t i = 0; job->op == PK_REDUCE_ARGMAX && i < lanes; i++)
                    job->indices[at + i] = -1;
            }
}

const pk_pool_kernels PK_NAME(pk_pool) = {{[PK_POOL_FILL] = fill,
                                           [PK_POOL_ADJACENT] = PK_NAME(pk_pool_sweep),
                                           [PK_POOL_WIDENED] = PK_NAME(pk_pool_sweep),
                                           [PK_POOL_PACKED] = PK_NAME(pk_pool_sweep),
                                           [PK_POOL_PICKED] = PK_NAME(pk_pool_sweep),
                                           [PK_POOL_GATHERED] = PK_NAME(pk_pool_sweep),
                                           [PK_POOL_RUNS] = PK_NAME(pk_pool_sweep),
                                           [PK_POOL_STREAMED] = PK_NAME(pk_pool_stream),
                                           [PK_POOL_SQUARES] = PK_NAME(pk_pool_squares),
                                           [PK_POOL_COLUMNS] = PK_NAME(pk_pool_columns),
                                           [PK_POOL_SHUFFLE] = PK_NAME(pk_pool_shuffle)}};
