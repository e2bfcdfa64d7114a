/* The kernels of the passes along an axis. */
#include <math.h>

#include "kernels/passes/rows.h"
#include "tests/kernels/checks.h"

enum { MOST_ROWS = 8 + PK_ROWS_TOGETHER, FLOAT = sizeof(float) };

/* Rows that lie in one operand, `apart` elements from each other. */
typedef struct {
    pk_rows_op op;
    operand *from;
    int64_t size, width, apart;
    const char *list[MOST_ROWS];
    pk_rows_job job;
} rows;

static operand *new_row(const rows *r) {
    return r->size == 1 ? new_integers(1) : new_floats(0);
}

static rows draw_rows(const pk_kernels *kernels, pk_rows_op op, int64_t lines) {
    rows r = {op, .size = op >= PK_ROWS_MAX_UINT8 ? 1 : FLOAT};
    r.from = new_row(&r);
    r.width = draw(1, (maybe() ? 3L : 14L) * kernels->lanes * FLOAT / r.size);
    r.apart = (r.width + 1) * lines;
    r.job = (pk_rows_job){NULL,
                          draw(1, 8),
                          NULL,
                          r.width * r.size,
                          lines,
                          (r.width + 1) * r.size,
                          (r.width + 2) * r.size};
    return r;
}

static const pk_rows_job *place_rows(rows *r, operand *to, int64_t slack) {
    const char *first = place(r->from, slack);
    for (int64_t i = 0; i < MOST_ROWS; i++)
        r->list[i] = (const char *)((uintptr_t)first + (uintptr_t)(i * r->apart * r->size));
    r->job.rows = r->list;
    r->job.to = place(to, 0);
    return &r->job;
}

static double value_at(const rows *r, operand *x, int64_t i) {
    if (r->size == FLOAT)
        return get(x, i);
    return r->op == PK_ROWS_MAX_INT8 ? (int8_t)get_bits(x, i) : (uint8_t)get_bits(x, i);
}

static double combine(const rows *r, double total, double x) {
    return r->op == PK_ROWS_SUM ? total + x : isnan(total + x) ? NAN : fmax(total, x);
}

static void want_value(const rows *r, operand *y, int64_t i, double value) {
    if (r->size == FLOAT)
        want(y, i, value);
    else
        want_bits(y, i, (uint32_t)(int32_t)value);
}

/* Combines the rows at one element of a line. */
static double total_at(const rows *r, int64_t line, int64_t i) {
    int64_t at = line * (r->width + 1) + i;
    double total = value_at(r, r->from, at);
    for (int64_t row = 1; row < r->job.count; row++)
        total = combine(r, total, value_at(r, r->from, row * r->apart + at));
    return total;
}

void check_reduce(const pk_kernels *kernels) {
    bool forks = maybe();
    rows r = draw_rows(kernels, (pk_rows_op)draw(0, PK_ROWS_MAX_INT8), forks ? 1 : draw(1, 2));
    operand *start = maybe() ? new_row(&r) : NULL;
    operand *with[] = {forks && maybe() ? new_row(&r) : NULL, forks ? new_row(&r) : NULL};
    operand *to[] = {new_row(&r), new_row(&r)};
    if (r.op == PK_ROWS_MAX && maybe())
        set(r.from, draw(0, r.job.count - 1) * r.apart + draw(0, r.width - 1), NAN);
    for (int64_t n = 0; n < r.job.lines * r.width; n++) {
        int64_t at = n / r.width * (r.width + 2) + n % r.width;
        double total = total_at(&r, n / r.width, n % r.width);
        total = start ? combine(&r, total, value_at(&r, start, at)) : total;
        for (int i = 0; i <= forks; i++)
            want_value(&r, to[i], at,
                       with[i] ? combine(&r, total, value_at(&r, with[i], at)) : total);
    }
    const pk_rows_job *job = place_rows(&r, to[0], 0);
    const char *first = start ? place(start, 0) : NULL;
    pk_rows_fork fork = {{with[0] ? place(with[0], 0) : NULL, with[1] ? place(with[1], 0) : NULL},
                         place(to[1], 0)};
    if (forks)
        TESTED(kernels->rows->fork)(r.op, job, first, &fork);
    else
        TESTED(kernels->rows->reduce)(r.op, job, first);
}

/* The totals start at 2^30, beside which a float32 would lose the rows. A second call takes that
 * away. */
void check_total(const pk_kernels *kernels) {
    rows r = draw_rows(kernels, PK_ROWS_SUM, 1);
    operand *to = new_floats(0);
    int64_t whole = pk_round_up(r.width, kernels->lanes);
    double *totals = (double *)new_scratch(2 * whole);
    float *undoing = new_scratch(r.width);
    for (int64_t i = 0; i < whole; i++)
        totals[i] = 0x1p30;
    for (int64_t i = 0; i < r.width; i++) {
        want(to, i, total_at(&r, 0, i));
        undoing[i] = -0x1p30F;
    }
    TESTED(kernels->rows->total)(place_rows(&r, to, 0), totals);
    r.list[0] = (const char *)undoing;
    r.job.count = 1;
    kernels->rows->total(&r.job, totals);
}

void check_weigh(const pk_kernels *kernels) {
    rows r = draw_rows(kernels, PK_ROWS_SUM, draw(1, 2));
    int64_t outputs = r.job.count >= PK_ROWS_TOGETHER - 1 && maybe() ? PK_ROWS_TOGETHER : 1;
    int64_t spacing = 2 * r.width + 5;
    operand *weights = new_floats(0);
    operand *to = new_floats(0);
    for (int64_t o = 0; o < outputs; o++)
        for (int64_t n = 0; n < r.job.lines * r.width; n++) {
            double sum = 3;
            for (int64_t t = 0; t < r.job.count; t++)
                sum += get(weights, t) *
                       get(r.from, (o + t) * r.apart + n / r.width * (r.width + 1) + n % r.width);
            want(to, o * spacing + n / r.width * (r.width + 2) + n % r.width, sum);
        }
    const pk_rows_job *job = place_rows(&r, to, 0);
    TESTED(kernels->rows->weigh)(job, place(weights, 0), 3, outputs > 1 ? spacing * FLOAT : 0);
}

void check_quadruple(const pk_kernels *kernels) {
    rows r = draw_rows(kernels, PK_ROWS_SUM, 1);
    int64_t slack = (int64_t)PK_ROWS_TILE * kernels->lanes;
    int digit = (int)draw(1, 3);
    bool adds = maybe();
    operand *partial = new_floats(0);
    operand *to = new_floats(0);
    for (int64_t i = 0; i < r.width; i++) {
        r.job.count = digit;
        want(partial, i, total_at(&r, 0, i) + (adds ? get(partial, i) : 0));
        r.job.count = 4;
        want(to, i, total_at(&r, 0, i));
    }
    for (int64_t i = r.width; i < r.width + slack; i++) {
        want_anything(partial, i);
        want_anything(to, i);
    }
    const pk_rows_job *job = place_rows(&r, to, slack);
    TESTED(kernels->rows->quadruple)(job, digit, place(partial, 0), adds);
}

void check_row_slide(const pk_kernels *kernels) {
    rows r = draw_rows(kernels, PK_ROWS_SUM, 1);
    int64_t step = draw(1, maybe() ? 4 : 24);
    r.job.count = draw(1, maybe() ? 5 : 60);
    operand *weights = new_floats(0);
    operand *to = new_floats(0);
    for (int64_t i = 0; i < r.width; i++) {
        double sum = -2;
        for (int64_t t = 0; t < r.job.count; t++)
            sum += get(weights, t) * get(r.from, i + t * step);
        want(to, i, sum);
    }
    const pk_rows_job *job =
        place_rows(&r, to, pk_max(0, (int64_t)PK_ROWS_TILE * kernels->lanes - r.width));
    TESTED(kernels->rows->slide)(job, place(weights, 0), -2, step);
}
