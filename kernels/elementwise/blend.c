#include "kernels/elementwise/blend.h"

#include "kernels/vec/vec.h"

enum { CORNERS = 4 };

PK_INLINE void blend(const float *const *corners, const float *weights, float *to, int64_t at,
                     bool partial, pk_part part) {
    pk_vec sum = pk_load_if(partial, corners[0] + at, part) * weights[0];
    PK_UNROLL
    for (int i = 1; i < CORNERS; i++)
        sum = pk_fma(pk_load_if(partial, corners[i] + at, part), pk_splat(weights[i]), sum);
    pk_store_if(partial, to + at, sum, part);
}

static void run(const pk_blend_job *given) {
    pk_blend_job job = *given;
    int64_t whole = job.channels - job.channels % PK_LANES;
    pk_part tail = pk_first_lanes(job.channels - whole);
    const float *above = job.image + job.row.before;
    const float *below = job.image + job.row.after;
    float down = job.row.share;
    for (int64_t x = 0; x < job.pixels; x++) {
        pk_between column = job.columns[x];
        float right = column.share;
        const float *corners[] = {above + column.before, above + column.after,
                                  below + column.before, below + column.after};
        float weights[] = {(1 - down) * (1 - right), (1 - down) * right, down * (1 - right),
                           down * right};
        float *to = job.to + x * job.to_step;
        for (int64_t c = 0; c < whole; c += PK_LANES)
            blend(corners, weights, to, c, false, tail);
        if (whole < job.channels)
            blend(corners, weights, to, whole, true, tail);
    }
}

const pk_blend_kernels PK_NAME(pk_blend) = {.run = run};
