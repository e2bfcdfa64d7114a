/* Pooling a block in one pass for each axis. The pooling kernels convert what the passes read, and
 * finish what they give. */
#include "src/pool/methods/method.h"
#include "src/shape/copy.h"

/* So many elements pay for a call of their own, in which all the outputs have one divisor. */
enum { LONG_INTERIOR = 256 };

/* Some outputs of each row, counted from the block's first. */
typedef struct {
    int64_t first;
    float live; /* a factor of their divisor */
    pk_pool_job job;
} stretch;

typedef struct {
    pk_pool_pass *whole;
    int64_t channels;
    bool is_dense; /* a row's outputs are adjacent in the output, and in the terms or once picked */
    bool picks;    /* they are too narrow to be finished where a stride leaves them */
    int64_t step;  /* the elements from one output's terms to the next one's */
    int count;
    stretch stretches[3];
} finisher;

static void convert(void *context, const pk_box *cells, const pk_view *to) {
    const finisher *self = context;
    pk_pool_pass pass = *self->whole;
    pass.pooled.end = pass.zoned = 0;
    pass.counts = false;
    pass.job = pk_pool_keeping_totals(pass.job);
    pass.out = *to;
    pk_pool_zones(&pass, cells);
}

/* Combines the terms of the first so many cells of a row. */
static void reduce(const pk_pool *pool, const pk_row_terms *row, int64_t cells, char *to) {
    const pk_passes *passes = &pool->choice.passes;
    int64_t bytes = cells * passes->steps[passes->rank - 1];
    pk_rows_job job = {row->terms, row->count, to,
                       bytes,      1,          .bursts = {row->bursts[0], row->bursts[1]}};
    pool->plan.kernels->rows->reduce(passes->op, &job, NULL);
}

static void pick(const pk_pool *pool, const pk_row_terms *row, char *to) {
    int64_t stride = pk_pool_row_axis(pool)->stride;
    int64_t width = pool->choice.passes.width;
    reduce(pool, row, (row->outputs - 1) * stride + 1, (char *)row->spare);
    pk_loop loops[] = {{row->outputs, {width, stride * width}}, {width, {1, 1}}};
    pk_copy_loops(pool->plan.kernels, pool->choice.passes.steps[pool->rank - 1] / width,
                  1 + (width > 1), loops, to, row->spare);
}

static void finish_terms(finisher *self, const int64_t *at, const char *const *terms, int64_t count,
                         char *out) {
    const pk_pool_pass *whole = self->whole;
    const pk_pool *pool = whole->pool;
    int shift = self->stretches->job.in_type == PK_FLOAT32 ? 2 : 0;
    int64_t tap_at[PK_MOST_TERMS];
    for (int64_t t = 0; t < count; t++)
        tap_at[t] = (terms[t] - terms[0]) >> shift;
    pk_range live[PK_MAX_SPATIAL];
    for (int a = 0; whole->counts && a < pool->rank - 1; a++)
        live[a] = pk_live_taps(pool->patch, a, at[PK_SPACE + a]);
    for (stretch *part = self->stretches; part < self->stretches + self->count; part++) {
        pk_pool_job *job = &part->job;
        if (whole->counts)
            job->finish.divisor = pk_pool_divisor(1, pool->rank - 1, live) * part->live;
        job->in = terms[0] + (part->first * self->step << shift);
        job->out = out + part->first * whole->out.strides[pk_pool_last(pool)] *
                             pk_view_element(&whole->out);
        job->taps = count;
        job->tap_at = tap_at;
        pool->plan.kernels->pool->run[job->kernel](job);
        job->tap_at = NULL;
    }
}

static void finish(void *context, const pk_row_terms *row) {
    finisher *self = context;
    const pk_pool_pass *whole = self->whole;
    const pk_pool *pool = whole->pool;
    char *out = pk_view_at(&whole->out, pk_point_at(&whole->out, PK_SPACE + pool->rank, row->at));
    char *picked = pool->keeps_values ? out : whole->scratch->picked;
    if (self->picks)
        pick(pool, row, picked);
    else if (self->is_dense && pool->keeps_values)
        reduce(pool, row, row->outputs, out);
    else
        finish_terms(self, row->at, row->terms, row->count, out);
    if (self->picks && !pool->keeps_values)
        finish_terms(self, row->at, (const char *[]){picked}, 1, out);
}

/* Gives a job its loops over that many outputs of a row, and its kernel. */
static void lay_row(const finisher *self, int64_t outputs, pk_pool_job *job) {
    const pk_pool *pool = self->whole->pool;
    const int64_t *strides = self->whole->out.strides;
    int64_t width = pool->choice.passes.width;
    pk_pool_loop pixels = {outputs, self->step, strides[pk_pool_last(pool)], 0, width};
    pk_pool_loop channels = {self->channels, 1, strides[PK_CHANNEL], 0, 1};
    job->planes = job->lines = job->lanes = (pk_pool_loop){1, 1, 1};
    if (self->is_dense) {
        job->lanes = (pk_pool_loop){outputs * width, 1, 1, 0, 1};
    } else if (width == 1 && pixels.out == 1) {
        job->lanes = pixels;
    } else {
        job->planes = pixels;
        *(channels.out == 1 && width > 1 ? &job->lanes : &job->lines) = channels;
    }
    job->has_slack = job->in_type == PK_FLOAT32;
    job->run = 1;
    job->kernel = pk_pool_kernel_for(pool, job, job->lanes.in, PK_MOST_TERMS, job->lanes.count);
}

/* Adds a stretch, unless it is empty. Outside the valid zone, each output may have its own divisor.
 */
static void add_stretch(finisher *self, int64_t start, pk_range outputs, bool is_valid) {
    const pk_pool_pass *whole = self->whole;
    const pk_pool *pool = whole->pool;
    int64_t width = pool->choice.passes.width;
    if (pk_range_size(outputs) == 0)
        return;
    stretch *part = &self->stretches[self->count++];
    part->first = outputs.begin - start;
    part->live = is_valid ? (float)pk_pool_row_axis(pool)->kernel : 1;
    part->job = pk_pool_converts(&whole->job) ? pk_pool_taking_totals(whole->job) : whole->job;
    float *divisors =
        whole->counts && !is_valid ? whole->scratch->divisors + part->first * width : NULL;
    part->job.finish.divisors = divisors;
    for (int64_t o = outputs.begin; divisors && o < outputs.end; o++) {
        float live = (float)pk_range_size(pk_live_taps(pool->patch, pool->rank - 1, o));
        for (int64_t c = 0; c < width; c++)
            *divisors++ = live;
    }
    lay_row(self, pk_range_size(outputs), &part->job);
}

void pk_pool_by_runs(pk_pool_pass *whole, const pk_box *block) {
    const pk_pool *pool = whole->pool;
    const int64_t *strides = whole->out.strides;
    int64_t width = pool->choice.passes.width;
    int64_t stride = pk_pool_row_axis(pool)->stride;
    pk_range outputs = block->axes[pk_pool_last(pool)];
    finisher self;
    self.whole = whole;
    self.channels = pk_range_size(block->axes[PK_CHANNEL]);
    self.is_dense = (width == 1 || strides[PK_CHANNEL] == 1) && self.channels == width &&
                    strides[pk_pool_last(pool)] == width &&
                    (stride == 1 || pk_pool_picks(pool, &pool->choice.passes));
    self.picks = self.is_dense && stride > 1;
    self.step = self.picks ? width : stride * width;
    self.count = 0;
    pk_range valid = pk_range_clip(pool->patch->valid_output_zone[pool->rank - 1], outputs);
    if (!whole->counts)
        valid = outputs;
    else if (pk_range_size(valid) * width < LONG_INTERIOR &&
             pk_range_size(valid) < pk_range_size(outputs))
        valid = (pk_range){outputs.end, outputs.end};
    add_stretch(&self, outputs.begin, (pk_range){outputs.begin, valid.begin}, false);
    add_stretch(&self, outputs.begin, valid, true);
    add_stretch(&self, outputs.begin, (pk_range){valid.end, outputs.end}, false);
    pk_passes_job job = {pool->plan.kernels,
                         &whole->in,
                         &whole->out,
                         {0},
                         pk_pool_converts(&whole->job) ? convert : NULL,
                         finish,
                         &self};
    pk_passes_run(&pool->choice.passes, &job, block, (char *)whole->scratch->rows);
}
