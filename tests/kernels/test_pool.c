/* Each pooling kernel of each ISA by itself, against a plain loop. The data are small integers, so
 * that every order of summing gives the same bits. */
#include "common/integer.h"
#include "kernels/pool/pool.h"
#include "src/base/isa.h"
#include "tests/support/test.h"

enum { MOST_TAPS = 40, MOST_OUTPUTS = 40, INDEX_STEP = 3, FIRST_INDEX = 100 };

typedef struct {
    pk_pool_job job;
    pk_pool_row row; /* a job with no row is checked as if it had one of a single cell */
    pk_region regions[MOST_OUTPUTS];
    int64_t tap_at[MOST_TAPS], index_at[MOST_TAPS];
    int64_t inputs, outputs; /* elements in the buffers */
} problem;

static int64_t size_of(pk_type type) {
    return (int64_t)pk_type_size(type);
}

static float value_at(const char *data, pk_type type, int64_t at) {
    if (type == PK_FLOAT32)
        return ((const float *)data)[at];
    return type == PK_INT8 ? (float)(int8_t)data[at] : (float)(uint8_t)data[at];
}

static void draw_operator(pk_random *random, pk_pool_job *job) {
    pk_pool_kernel kernel = job->kernel;
    bool plain = kernel >= PK_POOL_STREAMED && kernel != PK_POOL_SHUFFLE;
    bool floats = plain || kernel == PK_POOL_ADJACENT || kernel == PK_POOL_PICKED;
    bool bytes = kernel == PK_POOL_WIDENED || kernel == PK_POOL_PACKED ||
                 (!floats && pk_random_chance(random, 40));
    bool indexes = kernel == PK_POOL_ADJACENT || kernel == PK_POOL_GATHERED;
    job->op = pk_random_pick(random, PK_REDUCE_MAX, PK_REDUCE_SUM);
    if (!plain && !bytes && kernel != PK_POOL_PICKED && pk_random_chance(random, 25))
        job->op = PK_REDUCE_POWERS;
    if (indexes && pk_random_chance(random, 25))
        job->op = PK_REDUCE_ARGMAX;
    job->power = 2;
    job->in_type = job->out_type = bytes ? pk_random_pick(random, PK_INT8, PK_UINT8) : PK_FLOAT32;
    job->finish = (pk_pool_finish){1, job->op == PK_REDUCE_SUM ? 4 : 1, 1};
    job->has_slack = kernel == PK_POOL_PICKED;
    if (!bytes)
        return;
    job->in_zero_point = (int32_t)pk_random_int(random, 0, 100);
    if (kernel != PK_POOL_SHUFFLE && pk_random_chance(random, 25)) {
        job->out_type = PK_FLOAT32;
        job->finish.divisor = 1;
        return;
    }
    job->finish.scale = pk_random_chance(random, 50) ? 1 : 0.5F;
    job->finish.zero_point = pk_random_chance(random, 50) ? job->in_zero_point : 7;
}

static void draw_row(pk_random *random, int lanes, problem *p) {
    pk_pool_row *row = &p->row;
    row->kernel = pk_random_int(random, 1, 7);
    row->stride = pk_random_int(random, 1, 3);
    int64_t pad = pk_random_int(random, 0, row->kernel - 1);
    int64_t outputs = pk_random_int(random, 1, MOST_OUTPUTS);
    int64_t last = (outputs - 1) * row->stride - pad;
    row->end = pk_random_int(random, pk_max(last, 0) + 1, last + row->kernel);
    pk_region *region = p->regions;
    for (int64_t o = 0; o < outputs; o++) {
        int64_t start = o * row->stride - pad;
        pk_range taps = {pk_max(-start, 0), pk_min(row->end - start, row->kernel)};
        if (o > 0 && memcmp(&taps, &region->taps, sizeof taps) != 0)
            (++region)->outputs.begin = o;
        region->outputs.end = o + 1;
        region->taps = taps;
    }
    row->regions = p->regions;
    row->first = pk_random_chance(random, 50) ? 0 : pk_random_int(random, 0, outputs - 1);
    row->outputs = outputs - row->first;
    row->start = row->first * row->stride - pad;
    row->in = row->out = p->job.lanes.count;
    row->counts = p->job.op == PK_REDUCE_SUM && pk_random_chance(random, 50);
    row->vectors = (int)pk_random_int(random, 1, 2);
    row->lanes = (int)pk_min(lanes, (row->vectors * lanes - row->kernel) / row->stride + 1);
    p->job.row = row;
}

static void draw_loops(pk_random *random, int lanes, problem *p) {
    pk_pool_job *job = &p->job;
    pk_pool_kernel kernel = job->kernel;
    bool strided = kernel == PK_POOL_PICKED || kernel == PK_POOL_GATHERED || kernel == PK_POOL_RUNS;
    int64_t count = kernel == PK_POOL_SHUFFLE ? 1 : pk_random_int(random, 1, 9L * lanes);
    job->lanes = (pk_pool_loop){count, strided ? pk_random_int(random, 1, 4) : 1, 1, 1};
    job->run = kernel == PK_POOL_RUNS ? pk_random_pick(random, 1, 3, 16, 21, 300) : 1;
    job->taps = kernel == PK_POOL_SQUARES ? 9 : pk_random_pick(random, 1, 2, 3, 8, 9, MOST_TAPS);
    job->taps = pk_min(job->taps, job->run > 21 ? 3 : MOST_TAPS);
    p->row = (pk_pool_row){.outputs = 1, .kernel = 1, .end = 1};
    if (kernel == PK_POOL_COLUMNS || kernel == PK_POOL_SHUFFLE)
        draw_row(random, lanes, p);
    int64_t width = (count * p->row.end - 1) * job->lanes.in + job->run;
    int64_t pitch = width + (kernel == PK_POOL_SQUARES ? 2 * count : 0);
    job->has_even_taps = kernel != PK_POOL_SQUARES && pk_random_chance(random, 50);
    for (int64_t t = 0; t < job->taps; t++) {
        p->tap_at[t] = kernel == PK_POOL_SQUARES ? t / 3 * pitch + t % 3 * count
                                                 : t * pitch + (job->has_even_taps ? 0 : t % 2);
        p->index_at[t] = t * INDEX_STEP;
    }
    job->tap_at = p->tap_at;
    job->index_at = p->index_at;
    job->first_index = FIRST_INDEX;
    int64_t line = count * p->row.outputs + pk_random_int(random, 0, 1);
    job->lines = (pk_pool_loop){pk_random_pick(random, 1, 1, 2, 5),
                                pitch * pk_random_int(random, 1, 2), line, 1000};
    job->planes = (pk_pool_loop){pk_random_int(random, 1, 2), 7, job->lines.count * line, 9000};
    p->inputs = (job->planes.count - 1) * job->planes.in + (job->lines.count - 1) * job->lines.in +
                p->tap_at[job->taps - 1] + width + (job->has_slack ? lanes : 0);
    p->outputs = job->planes.count * job->planes.out;
}

static float finished(const pk_pool_job *job, float total, float divisor) {
    total = total * job->finish.scale / divisor;
    if (job->out_type == PK_FLOAT32)
        return total;
    float lowest = job->out_type == PK_INT8 ? -128 : 0;
    return fminf(fmaxf(rintf(total) + (float)job->finish.zero_point, lowest), lowest + 255);
}

/* `at` has the offsets of output `o` of the row, but for the row's own steps. */
static void check_output(const problem *p, pk_pool_loop at, int64_t o) {
    const pk_pool_job *job = &p->job;
    const pk_pool_row *row = &p->row;
    bool takes_max = pk_pool_takes_max(job->op);
    float total = takes_max ? -INFINITY : 0;
    int64_t index = -1;
    int64_t start = row->start + o * row->stride;
    pk_range columns = {pk_max(start, 0), pk_min(start + row->kernel, row->end)};
    for (int64_t column = columns.begin; column < columns.end; column++)
        for (int64_t i = 0; i < job->taps * job->run; i++) {
            int64_t cell = at.in + column * row->in + p->tap_at[i / job->run] + i % job->run;
            float x = value_at(job->in, job->in_type, cell) - (float)job->in_zero_point;
            if (job->op == PK_REDUCE_ARGMAX && x > total)
                index = FIRST_INDEX + at.index + p->index_at[i];
            total = takes_max ? fmaxf(total, x) : total + (job->op == PK_REDUCE_SUM ? x : x * x);
        }
    float want = finished(
        job, total, job->finish.divisor * (row->counts ? (float)(columns.end - columns.begin) : 1));
    int64_t out = at.out + o * row->out;
    float got = value_at(job->out, job->out_type, out);
    if (got != want || (job->indices && job->indices[out] != index))
        pk_test_fail("kernel %d, op %d, %s: output %" PRId64
                     " is %g, not %g, or its index is wrong",
                     (int)job->kernel, (int)job->op, pk_type_name(job->in_type), out, got, want);
}

static void check_outputs(const problem *p) {
    const pk_pool_job *job = &p->job;
    const pk_pool_loop *loops[] = {&job->lanes, &job->lines, &job->planes};
    int64_t width = job->lanes.count * p->row.outputs;
    for (int64_t i = 0; i < job->lanes.count * job->lines.count * job->planes.count; i++) {
        pk_pool_loop at = {0};
        for (int64_t level = 0, rest = i; level < 3; rest /= loops[level++]->count) {
            int64_t turn = rest % loops[level]->count;
            at.in += turn * loops[level]->in;
            at.out += turn * loops[level]->out;
            at.index += turn * loops[level]->index;
        }
        for (int64_t o = 0; o < p->row.outputs; o++)
            check_output(p, at, o);
    }
    for (int64_t gap = width; width < job->lines.out && gap < p->outputs; gap += job->lines.out)
        assert_int_equal((uint8_t)job->out[gap * size_of(job->out_type)], 0xff);
}

static void check_kernel(pk_random *random, const pk_kernels *kernels, pk_pool_kernel kernel) {
    problem p = {.job.kernel = kernel};
    pk_pool_job *job = &p.job;
    draw_operator(random, job);
    draw_loops(random, kernels->lanes, &p);
    pk_guard_side side = pk_random_pick(random, PK_GUARD_AFTER, PK_GUARD_BEFORE);
    char *in = pk_guard_alloc((size_t)(p.inputs * size_of(job->in_type)), side);
    for (int64_t i = 0; i < p.inputs; i++)
        if (job->in_type == PK_FLOAT32)
            ((float *)in)[i] = (float)pk_random_int(random, -30, 30);
        else
            in[i] = (char)pk_random_bits(random);
    job->in = in;
    job->out = pk_guard_alloc((size_t)(p.outputs * size_of(job->out_type)), side);
    if (job->op == PK_REDUCE_ARGMAX)
        job->indices = pk_guard_alloc((size_t)p.outputs * sizeof(int64_t), side);
    kernels->pool->run[kernel](job);
    check_outputs(&p);
    pk_guard_free(in);
    pk_guard_free(job->out);
    pk_guard_free(job->indices);
}

static void check_case(pk_random *random) {
    for_each_isa(isa) {
        const pk_kernels *kernels = NULL;
        assert_ok(pk_kernels_for(isa, &kernels));
        for (int kernel = 0; kernel < PK_POOL_KERNELS; kernel++)
            if (kernel != PK_POOL_SHUFFLE || kernels->lanes >= PK_POOL_SHUFFLE_LANES)
                check_kernel(random, kernels, kernel);
    }
}

static void each_kernel_matches_a_plain_loop(void **state) {
    (void)state;
    pk_test_run_cases(60, check_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(each_kernel_matches_a_plain_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
