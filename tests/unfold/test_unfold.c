/* Unfolding and folding against their definition: whole, on threads and by boxes. */
#include "src/geometry/box.h"
#include "tests/support/report.h"
#include "tests/support/test.h"
#include "tests/support/typed.h"
#include "tests/support/workers.h"

enum { PAD = 7, HELD = 100 };

typedef struct {
    pk_unfold_desc desc;
    bool folds;
    pk_layout image, patches;
    pk_guard_side side;
    float *input, *want;
} problem;

static void draw_geometry(pk_random *random, pk_type type, problem *p) {
    int rank = (int)pk_random_pick(random, 1, 2, 2, 2, 3, 4);
    int64_t dims[PK_BOX_RANK] = {pk_random_int(random, 1, 2),
                                 pk_random_pick(random, 1, 2, 3, 5, 16, 19, 70)};
    const int64_t most[] = {400, 40, 9, 5};
    pk_window *w = &p->desc.window;
    bool tiled = pk_random_chance(random, 15);
    for (int a = 0; a < rank; a++) {
        dims[2 + a] = pk_random_int(random, 1, most[rank - 1]);
        w->kernel[a] = pk_random_pick(random, 1, 2, 2, 3, 3, 3, 5);
        w->stride[a] = pk_random_pick(random, 1, 1, 1, 1, 2, 2, 3, 7);
        w->dilation[a] = pk_random_pick(random, 1, 1, 1, 2, 3);
        if (tiled) {
            w->stride[a] = w->kernel[a];
            w->dilation[a] = 1;
            dims[2 + a] = pk_round_up(dims[2 + a], w->kernel[a]);
        }
        int64_t reach =
            tiled && pk_random_chance(random, 80) ? 0 : (w->kernel[a] - 1) * w->dilation[a];
        w->pad_before[a] = pk_random_pick(random, 0, reach / 2, reach / 2, reach + 2);
        w->pad_after[a] = pk_random_pick(random, 0, reach - reach / 2, reach - reach / 2, 3);
        w->pad_after[a] = pk_max(w->pad_after[a], reach + 1 - dims[2 + a] - w->pad_before[a]);
    }
    p->image = pk_test_random_layout(rank + 2, dims, random);
    p->image.type = type;
    p->desc.rows = (pk_range){0, 0};
    assert_ok(pk_unfold_output_layout(&p->desc, &p->image, &p->patches));
    if (pk_random_chance(random, 30)) {
        p->desc.rows.end = pk_random_int(random, 1, p->patches.shape.dims[2]);
        p->desc.rows.begin = pk_random_int(random, 0, p->desc.rows.end - 1);
        assert_ok(pk_unfold_output_layout(&p->desc, &p->image, &p->patches));
    }
    pk_layout other = pk_test_random_layout(rank + 2, p->patches.shape.dims, random);
    if (!other.channel_block && pk_random_chance(random, 35))
        p->patches.shape = other.shape;
}

/* The row-major number of the cell that an element of the patches reads, or -1. */
static int64_t source_of(const problem *p, const int64_t *point) {
    const pk_window *w = &p->desc.window;
    pk_shape image = pk_shape_new(p->image.shape.rank, p->image.shape.dims);
    int64_t taps = pk_max(1, p->patches.shape.dims[1] / image.dims[1]);
    bool tap_major = p->desc.order == PK_TAP_MAJOR;
    int64_t tap = tap_major ? point[1] / image.dims[1] : point[1] % taps;
    int64_t cell[PK_BOX_RANK] = {point[0], tap_major ? point[1] % image.dims[1] : point[1] / taps};
    for (int a = image.rank - 3; a >= 0; tap /= w->kernel[a--]) {
        int64_t output = point[2 + a] + (a == 0 ? p->desc.rows.begin : 0);
        cell[2 + a] =
            output * w->stride[a] + tap % w->kernel[a] * w->dilation[a] - w->pad_before[a];
        if (cell[2 + a] < 0 || cell[2 + a] >= image.dims[2 + a])
            return -1;
    }
    return pk_dot(image.rank, cell, image.strides);
}

static void solve(const problem *p) {
    pk_box box = pk_whole_box(&p->patches.shape);
    int64_t point[PK_BOX_RANK] = {0};
    int64_t element = 0;
    for (int64_t i = 0; p->desc.accumulate && i < pk_shape_size(&p->image.shape); i++)
        p->want[i] = HELD;
    do {
        int64_t cell = source_of(p, point);
        if (!p->folds)
            p->want[element] = cell < 0 ? PAD : p->input[cell];
        else if (cell >= 0)
            p->want[cell] += p->input[element];
        element++;
    } while (pk_next_point(p->patches.shape.rank, box.axes, point));
}

static void check_run(const problem *p, const pk_plan *plan, const pk_box *box, int threads) {
    const pk_plan_info *info = pk_plan_get_info(plan);
    int64_t count = pk_shape_size(&info->output.shape);
    float *got = pk_test_calloc(count, sizeof *got);
    pk_box needed;
    if (box)
        assert_ok(pk_plan_input_box(plan, box, &needed));
    pk_test_operand input = pk_test_operand_new(&info->input, box ? &needed : NULL, p->side);
    pk_test_operand output = pk_test_operand_new(&info->output, box, p->side);
    pk_test_operand_put(&input, p->input);
    for (int64_t i = 0; i < count; i++)
        got[i] = HELD;
    if (p->desc.accumulate)
        pk_test_operand_put(&output, got);
    pk_buffers buffers = {.input = pk_test_typed_new(&input, p->image.type, p->side),
                          .output = pk_test_typed_new(&output, p->image.type, p->side),
                          .input_shift = input.shift,
                          .output_shift = output.shift};
    pk_run_options options = {threads, pk_test_backwards_for,
                              .scratch_bytes = pk_plan_scratch_bytes(plan, threads)};
    options.scratch = pk_guard_alloc(options.scratch_bytes, PK_GUARD_AFTER);
    assert_ok(box ? pk_plan_run_box(plan, &buffers, box, &options)
                  : pk_plan_run(plan, &buffers, &options));
    memcpy(got, p->want, (size_t)count * sizeof *got);
    pk_test_typed_take(&output, buffers.output, p->image.type, got);
    assert_int_equal(pk_test_first_difference(got, p->want, count), -1);
    pk_guard_free(options.scratch);
    pk_guard_free((void *)buffers.input);
    pk_test_operand_free(&input);
    pk_test_operand_free(&output);
    free(got);
}

static void check_case(pk_random *random) {
    const float float_pad = PAD;
    const int64_t integer_pad = PAD;
    problem p = {.folds = pk_random_chance(random, 40), .side = pk_random_int(random, 0, 1)};
    pk_type type =
        p.folds ? PK_FLOAT32 : pk_random_pick(random, PK_FLOAT32, PK_FLOAT32, PK_INT8, PK_INT64);
    p.desc.order = pk_random_int(random, 0, 1);
    p.desc.accumulate = p.folds && pk_random_chance(random, 30);
    p.desc.pad_value = type == PK_FLOAT32 ? (const void *)&float_pad : &integer_pad;
    do
        draw_geometry(random, type, &p);
    while (pk_shape_size(&p.patches.shape) > 100000);
    const pk_shape *output = p.folds ? &p.image.shape : &p.patches.shape;
    int64_t count = pk_shape_size(p.folds ? &p.patches.shape : &p.image.shape);
    p.input = pk_test_calloc(count, sizeof(float));
    p.want = pk_test_calloc(pk_shape_size(output), sizeof(float));
    pk_random_fill_integers(random, p.input, count, -128, 127);
    solve(&p);
    const pk_cpu_info caches[] = {{.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1},
                                  {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 1 << 25},
                                  {.l1_bytes = 1 << 30, .l2_bytes = 1 << 30, .l3_bytes = 1 << 30}};
    for_each_isa(isa) {
        pk_plan *plan = NULL;
        pk_box box = {0};
        for (int a = 0; a < output->rank; a++) {
            bool whole = pk_random_chance(random, 50);
            box.axes[a].end = whole ? output->dims[a] : pk_random_int(random, 1, output->dims[a]);
            box.axes[a].begin = whole ? 0 : pk_random_int(random, 0, box.axes[a].end - 1);
        }
        p.desc.isa = isa;
        p.desc.cpu = &caches[pk_random_int(random, 0, 2)];
        assert_ok((p.folds ? pk_fold_plan : pk_unfold_plan)(&p.desc, &p.image, &p.patches, &plan));
        check_run(&p, plan, NULL, (int)pk_random_pick(random, 1, 1, 2, 5));
        check_run(&p, plan, &box, 1);
        pk_plan_destroy(plan);
    }
    free(p.input);
    free(p.want);
}

static void random_patches_match_the_definition(void **state) {
    (void)state;
    pk_test_run_cases(800, check_case);
}

static void bad_descriptors_are_refused(void **state) {
    (void)state;
    pk_plan *plan = NULL;
    pk_layout image = {pk_nchw(1, 2, 5, 5)};
    pk_unfold_desc desc = {.window.kernel = {3, 3}, .rows = {2, 4}};
    assert_refused(pk_unfold_plan(&desc, &image, NULL, &plan), PK_INVALID, "rows is 2..4");
    desc.rows.end = 3;
    assert_refused(pk_unfold_plan(&desc, &image, &image, &plan), PK_INVALID, "[1, 18, 1, 3]");
    pk_layout blocked = pk_layout_blocked(4, (int64_t[]){1, 18, 1, 3}, 8);
    assert_refused(pk_fold_plan(&desc, &image, &blocked, &plan), PK_INVALID, "channel_block");
    assert_refused(pk_unfold_plan(NULL, &image, NULL, &plan), PK_INVALID, "desc is NULL");
    image.shape.strides[2] = 1;
    assert_refused(pk_fold_plan(&desc, &image, NULL, &plan), PK_INVALID, "overlap");
    image.type = PK_UINT8;
    assert_refused(pk_fold_plan(&desc, &image, NULL, &plan), PK_INVALID, "float32");
    desc.window = (pk_window){.kernel = {1LL << 40, 1LL << 40}, .padding = PK_PAD_SAME_UPPER};
    assert_refused(pk_unfold_plan(&desc, &image, NULL, &plan), PK_TOO_LARGE, "kernel[1]");
    assert_null(plan);
}

static pk_status plan_both(void *context) {
    pk_layout image = {pk_nhwc(*(int64_t *)context, 8, 5, 5)};
    pk_unfold_desc desc = {.window.kernel = {3, 3}};
    pk_plan *plans[2] = {NULL};
    pk_status status = pk_unfold_plan(&desc, &image, NULL, &plans[0]);
    if (status == PK_OK)
        status = pk_fold_plan(&desc, &image, NULL, &plans[1]);
    for (int i = 0; i < 2; i++) {
        if (status == PK_OK && image.shape.dims[0] == 0)
            status = pk_plan_run(plans[i], &(pk_buffers){0}, NULL);
        pk_plan_destroy(plans[i]);
    }
    return status;
}

static void empty_batches_succeed_and_each_allocation_may_fail(void **state) {
    (void)state;
    for (int64_t batch = 0; batch < 2; batch++)
        assert_true(pk_test_fail_each_allocation(plan_both, &batch) >= 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(random_patches_match_the_definition),
        pk_unit_test(bad_descriptors_are_refused),
        pk_unit_test(empty_batches_succeed_and_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
