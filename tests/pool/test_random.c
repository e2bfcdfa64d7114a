/* Random pools against the oracle: whole, on threads, and a box at a time from shifted buffers. */
#include "src/geometry/box.h"
#include "tests/pool/oracle.h"
#include "tests/support/report.h"
#include "tests/support/test.h"
#include "tests/support/typed.h"
#include "tests/support/workers.h"

typedef struct {
    pk_pool_desc desc;
    pk_layout input, output;
    pk_guard_side side;
    bool exact; /* the data are small integers */
    float *values;
    double *want, *want_indices;
} problem;

static void draw_axis(pk_random *random, int a, int64_t most, pk_window *window, int64_t *size) {
    *size = pk_random_int(random, pk_random_chance(random, 97), most);
    int64_t kernel = pk_random_pick(random, 1, 2, 2, 3, 3, 3, 4, 5, 7, 9, 19, *size, *size - 1);
    kernel = pk_clamp(kernel, 1, most);
    window->kernel[a] = kernel;
    window->stride[a] = pk_random_pick(random, 1, 1, 1, 2, 2, 2, 3, 4, 5, 17, kernel);
    window->dilation[a] = kernel > 9 ? 1 : pk_random_pick(random, 1, 1, 1, 1, 2, 3);
    int64_t span = (kernel - 1) * window->dilation[a] + 1;
    if (pk_random_chance(random, 60)) {
        window->pad_before[a] = pk_random_pick(random, 0, span / 2, span / 2, 1, span + 1);
        window->pad_after[a] = pk_random_pick(random, 0, span / 2, span / 2, 1, span + 1);
    }
    window->pad_after[a] = pk_max(window->pad_after[a], span - *size - window->pad_before[a]);
}

static void draw_operator(pk_random *random, pk_type type, pk_pool_desc *desc) {
    desc->kind = pk_random_pick(random, PK_POOL_MAX, PK_POOL_MAX, PK_POOL_AVERAGE, PK_POOL_AVERAGE,
                                PK_POOL_SUM, type == PK_FLOAT32 ? PK_POOL_LP : PK_POOL_AVERAGE);
    desc->count_include_pad = pk_random_chance(random, 40);
    desc->p = (float)pk_random_pick(random, 1, 2, 4, 4, 5, 6) / 2;
    if (desc->kind == PK_POOL_MAX)
        desc->indices = pk_random_pick(random, 0, 0, 0, 0, 1, 2, 3);
    if (type == PK_FLOAT32)
        return;
    int64_t lowest = type == PK_INT8 ? -128 : 0;
    desc->input_scale = desc->output_scale = pk_random_float(random, 0.01F, 2);
    desc->input_zero_point = desc->output_zero_point = pk_random_int(random, lowest, lowest + 255);
    if (pk_random_chance(random, 40)) {
        desc->output_scale *= pk_random_float(random, 0.4F, 3);
        desc->output_zero_point = pk_random_int(random, lowest, lowest + 255);
    }
}

static double work(const problem *p) {
    double taps = (double)pk_shape_size(&p->output.shape);
    for (int a = 0; a < p->input.shape.rank - 2; a++)
        taps *= (double)p->desc.window.kernel[a];
    return fmax(taps / 4, (double)pk_shape_size(&p->input.shape));
}

static void draw_geometry(pk_random *random, problem *p) {
    int rank = (int)pk_random_pick(random, 1, 1, 2, 2, 2, 2, 3, 4);
    int64_t dims[PK_BOX_RANK] = {pk_random_int(random, 1, 2),
                                 pk_random_pick(random, 1, 2, 3, 5, 8, 16, 17, 33, 64, 70, 300)};
    int64_t most[] = {pk_random_pick(random, 40, 300, 9000), pk_random_pick(random, 9, 40, 90), 12,
                      6};
    p->desc.window =
        (pk_window){.padding = pk_random_pick(random, PK_PAD_EXPLICIT, PK_PAD_POOL_CEIL)};
    p->desc.global = pk_random_chance(random, 10);
    for (int a = 0; a < rank; a++) {
        pk_window *w = &p->desc.window;
        draw_axis(random, a, most[rank - 1], w, &dims[2 + a]);
        if (p->desc.global) {
            w->kernel[a] = pk_max(1, dims[2 + a]);
            w->dilation[a] = 1;
            w->pad_before[a] = 0;
        }
    }
    if (rank == 2 && !p->desc.global &&
        pk_random_chance(random, 30)) /* it has a kernel of its own */
        for (int a = 0; a < rank; a++) {
            p->desc.window.kernel[a] = 3;
            p->desc.window.stride[a] = pk_random_int(random, 1, 2);
        }
    pk_type type = p->input.type;
    p->input = pk_test_random_layout(rank + 2, dims, random);
    p->input.type = type;
    if (pk_pool_output_layout(&p->desc, &p->input, &p->output) != PK_OK)
        p->output.shape.rank = 0; /* no window fits */
    else if (pk_random_chance(random, 35))
        p->output = pk_test_random_layout(rank + 2, p->output.shape.dims, random);
    p->output.type = type;
}

static void draw_values(pk_random *random, problem *p) {
    int64_t count = pk_shape_size(&p->input.shape);
    int lowest = p->input.type == PK_INT8 ? -128 : 0;
    p->values = pk_test_calloc(count, sizeof(float));
    p->exact = p->input.type != PK_FLOAT32 || pk_random_chance(random, 50);
    if (p->input.type != PK_FLOAT32)
        pk_random_fill_integers(random, p->values, count,
                                lowest + (int)pk_random_pick(random, 0, 0, 250), lowest + 255);
    else if (p->exact)
        pk_random_fill_integers(random, p->values, count, -9, 4);
    else
        pk_random_fill(random, p->values, count, -0.25F, 1);
    const float odd[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; p->input.type == PK_FLOAT32 && count && pk_random_chance(random, 50); i++)
        p->values[pk_random_int(random, 0, count - 1)] = odd[i % 3];
}

static void run_plan(const problem *p, const pk_plan *plan, const pk_box *box, int threads,
                     float *got, float *got_indices) {
    pk_box needed;
    if (box)
        assert_ok(pk_plan_input_box(plan, box, &needed));
    pk_test_operand input = pk_test_operand_new(&p->input, box ? &needed : NULL, p->side);
    pk_test_operand output = pk_test_operand_new(&p->output, box, p->side);
    pk_test_operand_put(&input, p->values);
    pk_buffers buffers = {.input = pk_test_typed_new(&input, p->input.type, p->side),
                          .output = pk_test_typed_new(&output, p->input.type, p->side),
                          .input_shift = input.shift,
                          .output_shift = output.shift};
    if (p->desc.indices)
        buffers.indices = pk_test_typed_new(&output, PK_INT64, p->side);
    pk_run_options options = {threads, pk_test_backwards_for,
                              .scratch_bytes = pk_plan_scratch_bytes(plan, threads)};
    options.scratch = pk_guard_alloc(options.scratch_bytes, PK_GUARD_AFTER);
    assert_ok(box ? pk_plan_run_box(plan, &buffers, box, &options)
                  : pk_plan_run(plan, &buffers, &options));
    pk_test_typed_take(&output, buffers.output, p->input.type, got);
    if (p->desc.indices)
        pk_test_typed_take(&output, buffers.indices, PK_INT64, got_indices);
    pk_guard_free(options.scratch);
    pk_guard_free((void *)buffers.input);
    pk_test_operand_free(&input);
    pk_test_operand_free(&output);
}

static void compare(const problem *p, const float *got, const float *indices, int64_t count) {
    bool exact = p->desc.kind == PK_POOL_MAX || (p->exact && p->desc.kind != PK_POOL_LP);
    for (int64_t i = 0; i < count; i++) {
        float want = (float)p->want[i];
        float bound = exact || isinf(want) ? 0 : 3e-6F * fmaxf(fabsf(want), 1);
        if (!(got[i] == want || fabsf(got[i] - want) <= bound || (isnan(want) && isnan(got[i]))))
            pk_test_fail("output %" PRId64 " is %.9g, not %.9g", i, got[i], want);
        if (p->desc.indices && indices[i] != p->want_indices[i])
            pk_test_fail("index %" PRId64 " is %g, not %g", i, indices[i], p->want_indices[i]);
    }
}

static void check_isa(pk_random *random, const problem *p) {
    int64_t count = pk_shape_size(&p->output.shape);
    float *got = pk_test_calloc(4 * count, sizeof(float));
    float *again = got + 2 * count;
    pk_plan *plan = NULL;
    char text[1024];
    assert_ok(pk_pool_plan(&p->desc, &p->input, &p->output, &plan));
    pk_plan_explain(plan, text, sizeof text);
    pk_test_note("kind %d, %s, %s", (int)p->desc.kind, pk_type_name(p->input.type), text);
    run_plan(p, plan, NULL, 1, got, got + count);
    compare(p, got, got + count, count);

    pk_box box = {0};
    for (int a = 0; a < p->output.shape.rank; a++) {
        int64_t size = p->output.shape.dims[a];
        box.axes[a].begin = pk_random_chance(random, 50) ? 0 : pk_random_int(random, 0, size - 1);
        box.axes[a].end = pk_random_chance(random, 50)
                              ? size
                              : pk_random_int(random, box.axes[a].begin + 1, size);
    }
    run_plan(p, plan, NULL, (int)pk_random_int(random, 2, 7), again, again + count);
    assert_int_equal(pk_test_first_difference(got, again, 2 * count), -1);
    run_plan(p, plan, &box, 1, again, again + count);
    assert_int_equal(pk_test_first_difference(got, again, 2 * count), -1);
    pk_plan_destroy(plan);
    free(got);
}

/* Overlapping windows of up to twice the input's size, for which passes along each axis pay. */
static void draw_large_geometry(pk_random *random, problem *p) {
    static const int64_t most[] = {2000, 60, 14, 7};
    int rank = (int)pk_random_pick(random, 1, 2, 2, 2, 3, 4);
    int64_t dims[PK_BOX_RANK] = {pk_random_pick(random, 1, 1, 3),
                                 pk_random_pick(random, 1, 1, 3, 20)};
    pk_window *w = &p->desc.window;
    *w = (pk_window){0};
    for (int a = 0; a < rank; a++) {
        bool is_tall = rank == 2 && a == 0 && pk_random_chance(random, 20);
        dims[2 + a] = pk_random_int(random, 2, is_tall ? 600 : most[rank - 1]);
        w->kernel[a] =
            pk_random_int(random, 2, pk_random_pick(random, 12, dims[2 + a], 2 * dims[2 + a]));
        w->stride[a] = pk_random_pick(random, 1, 1, 1, 2, 3);
        w->dilation[a] = pk_random_pick(random, 1, 1, 1, 1, 2);
        w->pad_before[a] = w->pad_after[a] = w->kernel[a] / 2 * w->dilation[a];
    }
    pk_type type = p->input.type;
    p->input = pk_test_random_layout(rank + 2, dims, random);
    p->input.type = type;
    assert_ok(pk_pool_output_layout(&p->desc, &p->input, &p->output));
}

static void check_pool(pk_random *random, void (*draw)(pk_random *, problem *), double most_work) {
    problem p = {.input.type = pk_random_pick(random, PK_FLOAT32, PK_FLOAT32, PK_INT8, PK_UINT8),
                 .side = pk_random_pick(random, PK_GUARD_AFTER, PK_GUARD_AFTER, PK_GUARD_BEFORE)};
    draw_operator(random, p.input.type, &p.desc);
    do
        draw(random, &p);
    while (p.output.shape.rank == 0 || work(&p) > most_work);
    draw_values(random, &p);
    int64_t count = pk_shape_size(&p.output.shape);
    p.want = pk_test_calloc(2 * count, sizeof(double));
    p.want_indices = p.want + count;
    pk_test_pool(&p.desc, p.input.type, &p.input.shape, p.values, &p.output.shape, p.want,
                 p.want_indices);
    const pk_cpu_info caches[] = {{.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1},
                                  {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 1 << 25},
                                  {.l1_bytes = 1 << 30, .l2_bytes = 1 << 30, .l3_bytes = 1 << 30}};
    for_each_isa(isa) {
        p.desc.isa = isa;
        p.desc.cpu = &caches[pk_random_int(random, 0, 2)];
        check_isa(random, &p);
    }
    free(p.values);
    free(p.want);
}

static void check_case(pk_random *random) {
    check_pool(random, draw_geometry, 6e4);
}

static void check_large_case(pk_random *random) {
    check_pool(random, draw_large_geometry, 1e6);
}

static void large_windows_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(200, check_large_case);
}

static void random_pools_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(1500, check_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_pools_match_the_oracle),
                                       pk_unit_test(large_windows_match_the_oracle)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
