#include "kernels/elementwise/combine.h"

#include "kernels/vec/vec.h"

typedef struct {
    pk_combine_op op;
    bool scalar;
} variant;

PK_INLINE void combine_vector(variant kind, const pk_combine_job *row, int64_t at, bool partial,
                              pk_part part) {
    pk_vec x = pk_load_if(partial, row->a + at, part);
    if (kind.op != PK_COMBINE_FIRST) {
        pk_vec y = kind.scalar ? pk_splat(*row->b) : pk_load_if(partial, row->b + at, part);
        x = kind.op == PK_COMBINE_ADD ? x + y : kind.op == PK_COMBINE_MULTIPLY ? x * y : x / y;
    }
    pk_store_if(partial, row->to + at, pk_between_bounds(x, row->min, row->max), part);
}

PK_INLINE void combine_rows(variant kind, pk_combine_job job) {
    int64_t whole = job.width - job.width % PK_LANES;
    pk_part tail = pk_first_lanes(job.width - whole);
    for (int64_t r = 0; r < job.rows; r++) {
        for (int64_t at = 0; at < whole; at += PK_LANES)
            combine_vector(kind, &job, at, false, tail);
        if (whole < job.width)
            combine_vector(kind, &job, whole, true, tail);
        job.to += job.to_step;
        job.a += job.a_step;
        job.b += job.b_step;
    }
}

static void run(const pk_combine_job *job) {
    PK_UNROLL
    for (int op = PK_COMBINE_FIRST; op <= PK_COMBINE_DIVIDE; op++)
        if (op == (int)job->op && op != PK_COMBINE_FIRST && job->b_is_scalar)
            combine_rows((variant){op, true}, *job);
        else if (op == (int)job->op)
            combine_rows((variant){op, false}, *job);
}

const pk_combine_kernels PK_NAME(pk_combine) = {.run = run};
