/* Which buffers and options a run takes, and that a refused run writes nothing. */
#include "tests/support/test.h"

enum { CELLS = 30, SLICE = 2 * CELLS, COUNT = 3 * SLICE };

/* Its output channels are x + y and x - y. */
static pk_plan *butterfly(pk_conv_plan_desc desc) {
    pk_conv_desc conv_desc = {.weights = (float[]){1, 1, 1, -1},
                              .weight_shape = pk_nchw(2, 2, 1, 1)};
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    assert_ok(pk_conv_create(&conv_desc, &conv));
    assert_ok(pk_conv_plan(conv, &desc, &plan));
    pk_conv_destroy(conv);
    return plan;
}

static pk_layout dense(void) {
    return (pk_layout){pk_nhwc(1, 2, 5, 6)};
}

/* Two of the six channels of a channels-last tensor. */
static pk_layout slice(int64_t first) {
    pk_layout layout = {pk_nhwc(1, 6, 5, 6)};
    layout.shape.dims[1] = 2;
    layout.shape.offset = first;
    return layout;
}

static void count_up(float *values) {
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)i;
}

static void expect_untouched(const float *values) {
    for (int i = 0; i < COUNT; i++)
        assert_true(values[i] == (float)i);
}

static void bad_buffers_are_refused(void **state) {
    (void)state;
    float all[COUNT];
    count_up(all);
    float *output = all + SLICE;
    const struct {
        pk_buffers buffers;
        const char *text;
    } cases[] = {
        {{NULL, output}, "input is NULL"},
        {{all, NULL}, "output is NULL"},
        {{all, (char *)output + 2}, "not aligned"},
        {{output, output}, "output shares elements with input"},
        {{all + 1, output}, "output shares elements with input"},
        {{output + SLICE - 1, output}, "output shares elements with input"},
        {{all, output, all}, "residual is given"},
        {{all, output, NULL, &(int64_t){0}}, "indices is given"},
        {{all, output, .input_shift = 1}, "input_shift"},
    };
    pk_plan *plan = butterfly((pk_conv_plan_desc){dense()});
    for (int i = 0; i < PK_COUNT(cases); i++) {
        assert_refused(pk_plan_run(plan, &cases[i].buffers, NULL), PK_INVALID, cases[i].text);
        assert_refused(pk_plan_run_part(plan, &cases[i].buffers, 0, 1, NULL), PK_INVALID,
                       cases[i].text);
    }
    pk_plan_destroy(plan);

    plan = butterfly((pk_conv_plan_desc){dense(), .residual = dense()});
    assert_refused(pk_plan_run(plan, &(pk_buffers){all, output}, NULL), PK_INVALID,
                   "residual is NULL");
    assert_refused(pk_plan_run(plan, &(pk_buffers){all, output, output + 2}, NULL), PK_INVALID,
                   "shares elements with residual");
    pk_plan_destroy(plan);
    expect_untouched(all);
}

static void bad_options_parts_and_boxes_are_refused(void **state) {
    (void)state;
    float all[COUNT];
    count_up(all);
    pk_buffers buffers = {all, all + SLICE};
    pk_plan *plan = butterfly((pk_conv_plan_desc){dense()});
    pk_run_options little = {.scratch = &little, .scratch_bytes = 8};
    assert_refused(pk_plan_run(NULL, &buffers, NULL), PK_INVALID, "plan is NULL");
    assert_refused(pk_plan_run(plan, NULL, NULL), PK_INVALID, "buffers is NULL");
    assert_refused(pk_plan_run(plan, &buffers, &(pk_run_options){-1}), PK_INVALID, "threads is -1");
    assert_refused(pk_plan_run(plan, &buffers, &little), PK_INVALID, "scratch_bytes is 8");
    assert_refused(pk_plan_run_part(plan, &buffers, 2, 2, NULL), PK_INVALID, "part is 2");
    assert_refused(pk_plan_run_part(plan, &buffers, 0, 0, NULL), PK_INVALID, "parts");
    pk_box box = {{{0, 1}, {0, 2}, {0, 5}, {2, 7}}};
    assert_refused(pk_plan_run_box(plan, &buffers, &box, NULL), PK_INVALID, "axes[3] is 2..7");
    assert_refused(pk_plan_run_box(plan, &buffers, NULL, NULL), PK_INVALID, "NULL");
    box.axes[3].end = 2;
    assert_ok(pk_plan_run_box(plan, &buffers, &box, NULL));
    box.axes[3].end = 4;
    assert_refused(pk_plan_run_box(plan, &(pk_buffers){all, all}, &box, NULL), PK_INVALID,
                   "shares");
    pk_plan_destroy(plan);
    expect_untouched(all);
}

static void disjoint_channel_slices_may_share_a_buffer(void **state) {
    (void)state;
    float all[COUNT];
    count_up(all);
    pk_plan *plan = butterfly((pk_conv_plan_desc){slice(0), slice(1)});
    assert_refused(pk_plan_run(plan, &(pk_buffers){all, all}, NULL), PK_INVALID, "shares");
    expect_untouched(all);
    pk_plan_destroy(plan);

    plan = butterfly((pk_conv_plan_desc){slice(0), slice(2), slice(4)});
    assert_ok(pk_plan_run(plan, &(pk_buffers){all, all, all}, NULL));
    for (int i = 0; i < COUNT; i += 6) {
        float x = (float)i;
        const float want[] = {x, x + 1, 3 * x + 5, x + 4, x + 4, x + 5};
        assert_memory_equal(all + i, want, sizeof want);
    }
    pk_plan_destroy(plan);
}

/* A buffer that holds only a box may lie anywhere that the box does not meet the residual. */
static void a_box_is_checked_against_its_own_residual(void **state) {
    (void)state;
    float all[COUNT];
    count_up(all);
    pk_plan *plan = butterfly((pk_conv_plan_desc){dense(), .residual = dense()});
    float *residual = all + 2 * SLICE;
    pk_box row = {{{0, 1}, {0, 2}, {1, 2}, {0, 6}}};
    pk_buffers buffers = {all, residual + 13, residual, .output_shift = 12};
    assert_refused(pk_plan_run_box(plan, &buffers, &row, NULL), PK_INVALID, "with residual");
    buffers.output = residual + 12;
    assert_ok(pk_plan_run_box(plan, &buffers, &row, NULL));
    assert_true(residual[12] == 12 + 13 + 132);
    row.axes[2] = (pk_range){0, 1};
    buffers = (pk_buffers){all, residual - 12, residual};
    assert_ok(pk_plan_run_box(plan, &buffers, &row, NULL));
    assert_true(residual[-12] == 0 + 1 + 120);
    pk_plan_destroy(plan);
}

static void the_input_may_be_broadcast_and_may_be_the_residual(void **state) {
    (void)state;
    const float pixel[] = {5, 3};
    float output[SLICE];
    pk_layout everywhere = {{4, {1, 2, 5, 6}, {0, 1, 0, 0}}};
    pk_plan *plan = butterfly((pk_conv_plan_desc){everywhere, dense(), everywhere});
    assert_ok(pk_plan_run(plan, &(pk_buffers){pixel, output, pixel}, NULL));
    for (int i = 0; i < SLICE; i++)
        assert_true(output[i] == (i % 2 ? 5 : 13));
    pk_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(bad_buffers_are_refused),
        pk_unit_test(bad_options_parts_and_boxes_are_refused),
        pk_unit_test(disjoint_channel_slices_may_share_a_buffer),
        pk_unit_test(a_box_is_checked_against_its_own_residual),
        pk_unit_test(the_input_may_be_broadcast_and_may_be_the_residual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
