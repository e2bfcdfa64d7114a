/* The kernels of a pass along one axis. They combine rows of adjacent elements, element by element,
 * so an output's bits do not depend on where it lies in its row. */
#ifndef PK_KERNELS_PASSES_ROWS_H
#define PK_KERNELS_PASSES_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/shared/burst.h"

enum {
    PK_ROWS_TOGETHER = 6, /* The outputs of a weighing that share their loads. */
    PK_ROWS_TILE = 12     /* The vectors that `slide` computes at once. */
};

/* The first two are on floats, and the maximum keeps NaN. */
typedef enum pk_rows_op {
    PK_ROWS_SUM,
    PK_ROWS_MAX,
    PK_ROWS_MAX_UINT8,
    PK_ROWS_MAX_INT8
} pk_rows_op;

/* A row is `lines` lines of `bytes` each. Steps count bytes, and `rows` share `from_step`. */
typedef struct pk_rows_job {
    const char *const *rows;
    int64_t count; /* At least 1. */
    char *to;
    int64_t bytes, lines, from_step, to_step;
    pk_bytes bursts[PK_BURSTS]; /* Memory to prefetch for a later job. `total` ignores it. */
} pk_rows_job;

/* A job of one line may have a second output. Each of the two is then the job's total, combined
 * with one more row: `with[0]` for the job's own, unless that is NULL, and `with[1]` for `to`. */
typedef struct pk_rows_fork {
    const char *with[2];
    char *to;
} pk_rows_fork;

typedef struct pk_rows_kernels {
    /* Combines `start`, unless it is NULL, and then the rows in their order. `start` is laid out as
     * `to` is. `to` may be `start`, a row, or the lowest of rows that overlap. */
    void (*reduce)(pk_rows_op op, const pk_rows_job *job, const char *start);

    /* The same, with a fork. */
    void (*fork)(pk_rows_op op, const pk_rows_job *job, const char *start,
                 const pk_rows_fork *fork);

    /* Adds the rows of floats to `totals`, and rounds those into `to`. The totals have twice the
     * step of `to`, and are touched in whole vectors. */
    void (*total)(const pk_rows_job *job, double *totals);

    /* to = bias + the sum of weights[t] * rows[t], on floats. With a `spacing` other than 0, it
     * does so for PK_ROWS_TOGETHER outputs that lie that many bytes apart. Output r then takes
     * `count` rows from rows[r] on, and `count` is at least PK_ROWS_TOGETHER - 1. */
    void (*weigh)(const pk_rows_job *job, const float *weights, float bias, int64_t spacing);

    /* Sums four rows of floats, of one line. The sum of the first `digit` of them, from 1 to 3,
     * also goes to `partial`, or is added to it. It may touch a tile past the end of each. */
    void (*quadruple)(const pk_rows_job *job, int digit, char *partial, bool adds);

    /* to[i] = bias + the sum of weights[t] * row[i + t * step], for t below `count`. The job has
     * one row of one line, which is read as if there were at least PK_ROWS_TILE vectors of outputs.
     */
    void (*slide)(const pk_rows_job *job, const float *weights, float bias, int64_t step);
} pk_rows_kernels;

#endif
