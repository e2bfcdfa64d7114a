/* A pass pools a block over some of its spatial axes. Only the separable method takes two. */
#ifndef PK_POOL_RUNNING_PASS_H
#define PK_POOL_RUNNING_PASS_H

#include "src/pool/pool.h"
#include "src/shape/loops.h"

/* One worker's arrays. Those that the plan does not use are empty. */
typedef struct pk_pool_scratch {
    void *transposed_input, *transposed_output;
    void *picked; /* under "runs", the totals of one row's strided outputs */
    void *staged;
    int64_t *staged_indices;
    /* For the separable method: the column totals, and the live columns of each output in a row. */
    float *rows, *divisors;
    pk_range padded; /* the outputs of a row that the padding and the divisors were last made for */
    /* For large windows: the results of one piece, and those of all the pieces so far. */
    float *piece;
    double *totals;
    int64_t *piece_indices, *indices;
} pk_pool_scratch;

typedef struct pk_pool_pass {
    const pk_pool *pool;
    pk_pool_scratch *scratch;
    pk_range pooled; /* the spatial axes with a window; on the others, output i reads cell i */
    int zoned;       /* how many leading spatial axes are split into zones */
    bool counts;     /* a zone's live taps on those axes multiply the divisor */
    pk_pool_route route;
    pk_pool_job job; /* its kernel, loops and taps are set anew for each zone */
    pk_view in, out, numbers;
} pk_pool_pass;

/* The methods' run functions. */
void pk_pool_zones(pk_pool_pass *pass, const pk_box *block);
void pk_pool_by_rows(pk_pool_pass *whole, const pk_box *block);
void pk_pool_by_runs(pk_pool_pass *whole, const pk_box *block);
void pk_pool_separably(pk_pool_pass *whole, const pk_box *block);

/* The number of taps in a box of them, times `factor`, as a divisor: it is at least 1. */
static inline float pk_pool_divisor(double factor, int count, const pk_range *taps) {
    for (int a = 0; a < count; a++)
        factor *= (double)pk_range_size(taps[a]);
    return (float)pk_larger(factor, 1);
}

/* Copies a box of indices, if the passes have any. */
void pk_pool_stage_indices(const pk_pool_pass *to, const pk_pool_pass *from, const pk_box *box);

/* Sets a box of the pass's output to the element at `value`, and its indices to `index`. */
void pk_pool_set(const pk_pool_pass *pass, const pk_box *box, const void *value, int64_t index);

/* Gives a box of outputs the result of a window with no live tap. */
void pk_pool_set_empty(const pk_pool_pass *pass, const pk_box *box);

/* The operands of a pk_loop. */
enum { PK_POOL_IN, PK_POOL_OUT, PK_POOL_INDEX, PK_POOL_DIVISOR };

/* A zone as nested loops, outermost first. */
typedef struct pk_pool_nest {
    /* Loop 0 over the outputs has one turn, unless pieces.c deals out the taps with it. */
    pk_loop outputs[1 + PK_BOX_RANK];
    /* The last loop over the taps is the job's run. There are at least two. */
    pk_loop taps[PK_BOX_RANK];
    int output_loops, tap_loops;
    int64_t first[PK_LOOP_OPERANDS]; /* the offsets of the first output, and of its first tap */
} pk_pool_nest;

/* `taps` has the live taps of the pooled axes, and is not empty. */
void pk_pool_lay(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps,
                 pk_pool_nest *nest);

/* Calls the job's kernel, for a nest whose taps it can take in one call. This uses up the nest. */
void pk_pool_launch(pk_pool_pass *pass, pk_pool_nest *nest);

/* Pools a zone that has more taps than that. */
void pk_pool_in_pieces(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps);

#endif
