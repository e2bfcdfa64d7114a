#include "kernels/elementwise/normalize.h"

#include "common/integer.h"
#include "kernels/elementwise/elementary_inline.h"
#include "kernels/vec/shuffle.h"

/* So many vectors are summed plainly, before they join a compensated total. */
enum { CHUNK = 64 };

typedef enum { LARGEST, EXPONENTIALS, SUM, SQUARES, SCALE, STANDARDIZE } pass;

/* One dense line, or a vector of lines that lie side by side. */
typedef struct {
    float *to;
    const float *from;
    int64_t to_step, from_step; /* between vectors */
    int64_t whole, vectors;     /* those past the whole ones have only the lanes of `part` */
    pk_part part;
    pk_bits live;
    pk_vec centre, rest, gain;
} line;

typedef struct {
    pk_vec first, squares;
} totals;

PK_INLINE void visit(pass what, const line *self, int64_t i, bool partial, totals *sums) {
    float *to = self->to + i * self->to_step;
    pk_vec x =
        pk_load_if(partial, what == SCALE ? to : self->from + i * self->from_step, self->part);
    if (what == LARGEST) {
        x = partial ? pk_select(self->live, x, pk_splat(-INFINITY)) : x;
        sums->first = pk_at_least(sums->first, x);
        return;
    }
    if (what != SCALE && what != SUM)
        x -= self->centre;
    if (what == EXPONENTIALS) {
        pk_exponential e = pk_exp_parts(pk_at_least(x, pk_splat(-110)), -pk_zero());
        x = pk_scale_by(e.rest + 1, e.n);
    }
    if (what == STANDARDIZE)
        x -= self->rest;
    if (what == SCALE || what == STANDARDIZE)
        x *= self->gain;
    if (what != SUM && what != SQUARES)
        pk_store_if(partial, to, x, self->part);
    x = partial ? pk_select(self->live, x, pk_zero()) : x;
    sums->first += x;
    sums->squares = pk_fma(x, x, sums->squares);
}

PK_INLINE totals visit_range(pass what, const line *self, int64_t begin, int64_t end) {
    totals sums = {pk_splat(what == LARGEST ? -INFINITY : 0), pk_zero()};
    int64_t i = begin;
    for (; i < pk_min(end, self->whole); i++)
        visit(what, self, i, false, &sums);
    for (; i < end; i++)
        visit(what, self, i, true, &sums);
    return sums;
}

/* Kahan's summation. */
PK_INLINE void add_carefully(pk_vec *total, pk_vec *lost, pk_vec x) {
    pk_vec term = x - *lost;
    pk_vec sum = *total + term;
    *lost = (sum - *total) - term;
    *total = sum;
}

PK_INLINE pk_vec join_lanes(bool largest, pk_vec x) {
    PK_UNROLL
    for (int distance = PK_LANES / 2; distance > 0; distance /= 2) {
        pk_vec other = pk_permute(x, pk_lane_numbers() ^ distance);
        if (largest)
            x = pk_at_least(x, other);
        else
            x += other;
    }
    return x;
}

PK_INLINE totals sum_over(pass what, bool is_dense, const line *self) {
    totals sums = visit_range(what, self, 0, pk_min(CHUNK, self->vectors));
    totals lost = {pk_zero(), pk_zero()};
    for (int64_t begin = CHUNK; begin < self->vectors; begin += CHUNK) {
        totals more = visit_range(what, self, begin, pk_min(begin + CHUNK, self->vectors));
        add_carefully(&sums.first, &lost.first, more.first);
        add_carefully(&sums.squares, &lost.squares, more.squares);
    }
    return is_dense ? (totals){join_lanes(false, sums.first), join_lanes(false, sums.squares)}
                    : sums;
}

PK_INLINE void softmax(bool is_dense, line self) {
    pk_vec largest = visit_range(LARGEST, &self, 0, self.vectors).first;
    self.centre = is_dense ? join_lanes(true, largest) : largest;
    self.gain = 1 / sum_over(EXPONENTIALS, is_dense, &self).first;
    visit_range(SCALE, &self, 0, self.vectors);
}

/* The mean is carried as two floats, so that a large offset costs no accuracy. */
PK_INLINE void standardize(bool is_dense, line self, float share, float epsilon) {
    self.centre = sum_over(SUM, is_dense, &self).first * share;
    totals sums = sum_over(SQUARES, is_dense, &self);
    self.rest = sums.first * share;
    pk_vec variance =
        pk_at_least(sums.squares * share - self.rest * self.rest, pk_zero()) + epsilon;
    if (is_dense)
        self.gain = pk_splat(1 / sqrtf(variance[0]));
    for (int lane = 0; !is_dense && lane < PK_LANES; lane++)
        self.gain[lane] = 1 / sqrtf(variance[lane]);
    visit_range(STANDARDIZE, &self, 0, self.vectors);
}

PK_INLINE void run_lines(bool are_dense, pk_lines_job job) {
    float share = 1 / (float)job.length;
    for (int64_t i = 0; i < job.lines; i += are_dense ? 1 : PK_LANES) {
        int64_t lanes = are_dense ? job.length % PK_LANES : pk_min(job.lines - i, PK_LANES);
        line self = {.to = job.to + (are_dense ? i * job.to_step : i),
                     .from = job.from + (are_dense ? i * job.from_step : i),
                     .to_step = are_dense ? PK_LANES : job.to_step,
                     .from_step = are_dense ? PK_LANES : job.from_step,
                     .whole = are_dense ? job.length / PK_LANES : job.length * (lanes == PK_LANES),
                     .vectors = are_dense ? (job.length + PK_LANES - 1) / PK_LANES : job.length,
                     .part = pk_first_lanes(lanes),
                     .live = pk_lane_numbers() < (int32_t)lanes};
        if (job.is_softmax)
            softmax(are_dense, self);
        else
            standardize(are_dense, self, share, job.epsilon);
    }
}

static void lines(const pk_lines_job *job) {
    assert(job->length >= 1);
    if (job->are_dense)
        run_lines(true, *job);
    else
        run_lines(false, *job);
}

/* Each column is read this many rows at a time, and its pivot is the mean of the first so many. */
enum { BAND = 16 };

PK_INLINE void add_band(const pk_moments_job *job, int64_t begin, int64_t at, bool partial,
                        pk_part part) {
    int64_t end = pk_min(begin + BAND, job->rows);
    line band = {.to = job->sums,
                 .from = job->from + at,
                 .from_step = job->step,
                 .whole = partial ? 0 : end,
                 .part = part,
                 .live = pk_splat_bits(-1)};
    if (begin == 0) {
        pk_store(job->pivots + at, visit_range(SUM, &band, 0, end).first / (float)end);
        pk_store(job->sums + at, pk_zero());
        pk_store(job->squares + at, pk_zero());
    }
    band.centre = pk_load(job->pivots + at);
    totals sums = visit_range(SQUARES, &band, begin, end);
    pk_store(job->sums + at, pk_load(job->sums + at) + sums.first);
    pk_store(job->squares + at, pk_load(job->squares + at) + sums.squares);
}

static void moments(const pk_moments_job *given) {
    const pk_moments_job job = *given;
    assert(job.rows >= 1 && job.rows <= PK_MOMENT_ROWS);
    int64_t whole = job.width - job.width % PK_LANES;
    pk_part tail = pk_first_lanes(job.width - whole);
    for (int64_t begin = 0; begin < job.rows; begin += BAND) {
        for (int64_t at = 0; at < whole; at += PK_LANES)
            add_band(&job, begin, at, false, tail);
        if (whole < job.width)
            add_band(&job, begin, whole, true, tail);
    }
}

const pk_normalize_kernels PK_NAME(pk_normalize) = {.lines = lines, .moments = moments};
