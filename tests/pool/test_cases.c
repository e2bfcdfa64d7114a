/* Known faults of other libraries, the limits, and bad input. */

#include "tests/support/test.h"

/* Gives the number of outputs. */
static int64_t pool(const pk_pool_desc *desc, const pk_layout *layout, const void *input,
                    void *output) {
    pk_plan *plan = NULL;
    assert_ok(pk_pool_plan(desc, layout, NULL, &plan));
    assert_ok(pk_plan_run(plan, &(pk_buffers){input, output}, NULL));
    int64_t count = pk_shape_size(&pk_plan_get_info(plan)->output.shape);
    pk_plan_destroy(plan);
    return count;
}

static pk_layout signal_of(int64_t length) {
    return (pk_layout){pk_shape_new(3, (int64_t[]){1, 1, length})};
}

static void expect(pk_pool_desc desc, pk_layout layout, const float *input, int64_t count,
                   const float *want) {
    for_each_isa(isa) {
        float got[16];
        desc.isa = isa;
        assert_int_equal(pool(&desc, &layout, input, got), count);
        assert_int_equal(pk_test_first_difference(got, want, count), -1);
    }
}

static const float ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
static const float ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

static void ceil_mode_drops_a_window_that_starts_in_the_end_padding(void **state) {
    (void)state;
    pk_pool_desc desc = {.window = {{2}, {2}, {1}, {1}, {1}, PK_PAD_POOL_CEIL}};
    expect(desc, signal_of(17), ramp, 9, (float[]){0, 2, 4, 6, 8, 10, 12, 14, 16});
}

static void an_overhang_is_not_counted(void **state) {
    (void)state;
    pk_pool_desc desc = {
        PK_POOL_AVERAGE, {{7}, {3}, {1}, {3}, {3}, PK_PAD_POOL_CEIL}, .count_include_pad = true};
    expect(desc, signal_of(9), ones, 4, (float[]){4.0F / 7, 1, 6.0F / 7, 3.0F / 6});
}

static void one_sided_padding_is_counted(void **state) {
    (void)state;
    pk_pool_desc desc = {PK_POOL_AVERAGE, {{2, 2}, .pad_after = {1, 1}}, .count_include_pad = true};
    expect(desc, (pk_layout){pk_nchw(1, 1, 2, 2)}, ones, 4, (float[]){1, 0.5F, 0.5F, 0.25F});
}

static void empty_windows_give_minus_infinity_or_zero(void **state) {
    (void)state;
    pk_pool_desc desc = {.window = {{3}, {4}, {1}, {5}, {5}}};
    expect(desc, signal_of(2), ones, 3, (float[]){-INFINITY, 1, -INFINITY});
    desc.kind = PK_POOL_AVERAGE;
    expect(desc, signal_of(2), ones, 3, (float[]){0, 1, 0});
}

static void same_padding_allows_for_dilation(void **state) {
    (void)state;
    pk_pool_desc desc = {PK_POOL_SUM, {{3}, {1}, {2}, .padding = PK_PAD_SAME_UPPER}};
    expect(desc, signal_of(6), ramp, 6, (float[]){2, 4, 6, 9, 6, 8});
}

static void an_absurd_stride_gives_one_output(void **state) {
    (void)state;
    pk_pool_desc desc = {.window = {{2, 2}, {PK_MAX_ELEMENTS, 1LL << 32}}};
    expect(desc, (pk_layout){pk_nchw(1, 1, 4, 4)}, ramp, 1, (float[]){5});
    expect(desc, (pk_layout){pk_nhwc(1, 2, 2, 4)}, ramp, 2, (float[]){10, 11});
}

static void nan_stays_in_every_lane_and_only_there(void **state) {
    (void)state;
    for (int64_t channels = 1; channels <= 33; channels++)
        for (int64_t at = 0; at < 4 * channels; at++) {
            float input[4 * 33] = {0};
            float got[33];
            input[at] = NAN;
            for_each_isa(isa) {
                pk_pool_desc desc = {.window.kernel = {2, 2}, .isa = isa};
                pool(&desc, &(pk_layout){pk_nhwc(1, channels, 2, 2)}, input, got);
                for (int64_t c = 0; c < channels; c++)
                    assert_int_equal(isnan(got[c]) != 0, c == at % channels);
            }
        }
}

static void a_long_average_stays_accurate(void **state) {
    (void)state;
    enum { COUNT = 1 << 22 };
    float *input = pk_test_calloc(COUNT, sizeof *input);
    for (int64_t i = 0; i < COUNT; i++)
        input[i] = 0.1F;
    const pk_layout layouts[] = {{pk_nchw(1, 2, 1024, 2048)}, {pk_nhwc(1, 2, 1024, 2048)}};
    for (int i = 0; i < 2; i++) {
        for_each_isa(isa) {
            float got[2];
            pool(&(pk_pool_desc){PK_POOL_AVERAGE, .global = true, .isa = isa}, &layouts[i], input,
                 got);
            assert_true(fabsf(got[0] - 0.1F) < 5e-7F && got[1] == got[0]);
        }
    }
    free(input);
}

static void offsets_and_indices_pass_32_bits(void **state) {
    (void)state;
    const int64_t count = (1LL << 32) + 3;
    uint8_t *input = pk_test_map(count);
    input[count - 1] = 9;
    pk_layout layout = signal_of(count);
    layout.type = PK_UINT8;
    pk_pool_desc desc = {.window = {{3}, {1LL << 31}}, .indices = PK_INDICES_PLANE};
    pk_plan *plan = NULL;
    uint8_t got[3];
    int64_t indices[3];
    assert_ok(pk_pool_plan(&desc, &layout, NULL, &plan));
    assert_ok(pk_plan_run(plan, &(pk_buffers){input, got, .indices = indices}, NULL));
    assert_true(got[1] == 0 && got[2] == 9 && indices[1] == 1LL << 31 && indices[2] == count - 1);
    pk_plan_destroy(plan);
    desc.window = (pk_window){{3}, {1}, {(1LL << 31) + 1}};
    assert_ok(pk_pool_plan(&desc, &layout, NULL, &plan));
    assert_ok(pk_plan_run(plan, &(pk_buffers){input, got, .indices = indices}, NULL));
    assert_true(got[0] == 9 && indices[0] == count - 1);
    pk_plan_destroy(plan);
    pk_test_unmap(input, count);
}

static void scratch_does_not_grow_with_the_image(void **state) {
    (void)state;
    const pk_layout layouts[] = {{pk_nchw(9, 900, 9000, 90000)}, {pk_nhwc(9, 900, 9000, 90000)}};
    const int64_t kernels[] = {2, 3, 13, 255, 3000};
    for (int i = 0; i < 2 * PK_COUNT(kernels); i++) {
        pk_plan *plan = NULL;
        pk_pool_desc desc = {.window.kernel = {kernels[i / 2], kernels[i / 2]}};
        assert_ok(pk_pool_plan(&desc, &layouts[i % 2], NULL, &plan));
        /* Runs hold a row for each tap of a column. */
        assert_true(pk_plan_scratch_bytes(plan, 1) < (kernels[i / 2] < 100 ? 2U : 16U) << 20);
        pk_plan_destroy(plan);
    }
}

static void bytes_round_half_to_even_about_the_zero_point(void **state) {
    (void)state;
    const uint8_t input[] = {129, 130, 131, 255};
    pk_layout layout = signal_of(4);
    layout.type = PK_UINT8;
    for_each_isa(isa) {
        uint8_t got[4];
        pk_pool_desc desc = {PK_POOL_AVERAGE,
                             {{2}, .pad_before = {1}},
                             .count_include_pad = true,
                             .input_zero_point = 128,
                             .isa = isa};
        pool(&desc, &layout, input, got);
        assert_memory_equal(got, ((uint8_t[]){128, 130, 130, 193}), 4);
        desc.output_scale = 0.125F;
        pool(&desc, &layout, input, got);
        assert_memory_equal(got, ((uint8_t[]){4, 12, 20, 255}), 4);
    }
}

static void refuse(pk_pool_desc desc, pk_type type, const char *text) {
    pk_plan *plan = NULL;
    pk_layout input = {pk_nchw(1, 2, 4, 4), type};
    assert_refused(pk_pool_plan(&desc, &input, NULL, &plan), PK_INVALID, text);
    assert_null(plan);
}

static void bad_descriptors_are_refused(void **state) {
    (void)state;
    refuse((pk_pool_desc){.window.kernel = {2}}, PK_FLOAT32, "kernel[1] is 0");
    refuse((pk_pool_desc){.window.kernel = {2, 5}}, PK_FLOAT32, "does not fit on spatial axis 1");
    refuse((pk_pool_desc){.window = {{2, 2}, {-1}}}, PK_FLOAT32, "stride[0] is -1");
    refuse((pk_pool_desc){.kind = 9}, PK_FLOAT32, "kind is 9");
    refuse((pk_pool_desc){PK_POOL_SUM, .indices = PK_INDICES_PLANE}, PK_FLOAT32, "only a max");
    refuse((pk_pool_desc){PK_POOL_LP, .p = -1}, PK_FLOAT32, "p is -1");
    refuse((pk_pool_desc){PK_POOL_LP}, PK_INT8, "an Lp pool takes float32");
    refuse((pk_pool_desc){0}, PK_FLOAT16, "type is float16");
    refuse((pk_pool_desc){.input_scale = 2}, PK_FLOAT32, "only for 8-bit");
    refuse((pk_pool_desc){.output_scale = NAN}, PK_INT8, "output_scale is nan");
    refuse((pk_pool_desc){.input_zero_point = 128}, PK_INT8, "input_zero_point is 128");
    refuse((pk_pool_desc){.output_zero_point = 1}, PK_INT8, "output_scale must be given");
    refuse((pk_pool_desc){.input_scale = 1e30F, .output_scale = 1e-30F}, PK_INT8, "ratio");
}

static void a_vast_border_is_refused_at_once(void **state) {
    (void)state;
    pk_plan *plan = NULL;
    pk_layout input = signal_of(5);
    pk_pool_desc desc = {
        .window = {{1LL << 40}, .pad_before = {1LL << 40}, .pad_after = {1LL << 40}}};
    assert_refused(pk_pool_plan(&desc, &input, NULL, &plan), PK_TOO_LARGE, "axis 0 all pass 2^26");
    desc.window.pad_after[0] = 0;
    expect(desc, input, ramp, 6, (float[]){-INFINITY, 0, 1, 2, 3, 4});
}

static void an_empty_batch_succeeds(void **state) {
    (void)state;
    pk_pool_desc desc = {.window.kernel = {2, 2}};
    assert_int_equal(pool(&desc, &(pk_layout){pk_nhwc(0, 3, 4, 4)}, NULL, NULL), 0);
    assert_int_equal(pool(&desc, &(pk_layout){pk_nchw(2, 0, 4, 4)}, NULL, NULL), 0);
}

static pk_status plan_and_run(void *context) {
    (void)context;
    pk_plan *plan = NULL;
    pk_layout input = signal_of(9);
    pk_status status = pk_pool_plan(&(pk_pool_desc){.window.kernel = {3}}, &input, NULL, &plan);
    int64_t calls = pk_test_allocator_stats().calls;
    float output[7];
    if (status == PK_OK)
        assert_ok(pk_plan_run(plan, &(pk_buffers){ramp, output}, NULL));
    assert_int_equal(pk_test_allocator_stats().calls, calls);
    pk_plan_destroy(plan);
    return status;
}

static void only_planning_allocates_and_each_allocation_may_fail(void **state) {
    (void)state;
    assert_true(pk_test_fail_each_allocation(plan_and_run, NULL) >= 1);
}

static void indices_may_not_overlap_another_operand(void **state) {
    (void)state;
    int64_t input[4] = {0};
    int64_t output[4];
    pk_pool_desc desc = {.window = {{2}, {2}}, .indices = PK_INDICES_PLANE};
    pk_plan *plan = NULL;
    pk_box all = {{{0, 1}, {0, 1}, {0, 2}}};
    assert_ok(
        pk_pool_plan(&desc, &(pk_layout){pk_shape_new(3, (int64_t[]){1, 1, 4})}, NULL, &plan));
    pk_buffers buffers = {input, output, .indices = input + 1};
    assert_refused(pk_plan_run(plan, &buffers, NULL), PK_INVALID, "with input");
    buffers.indices = output;
    assert_refused(pk_plan_run_box(plan, &buffers, &all, NULL), PK_INVALID, "with output");
    buffers.indices = output + 1;
    assert_ok(pk_plan_run(plan, &buffers, NULL));
    pk_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ceil_mode_drops_a_window_that_starts_in_the_end_padding),
        cmocka_unit_test(an_overhang_is_not_counted),
        cmocka_unit_test(one_sided_padding_is_counted),
        cmocka_unit_test(empty_windows_give_minus_infinity_or_zero),
        cmocka_unit_test(same_padding_allows_for_dilation),
        cmocka_unit_test(an_absurd_stride_gives_one_output),
        cmocka_unit_test(nan_stays_in_every_lane_and_only_there),
        cmocka_unit_test(a_long_average_stays_accurate),
        cmocka_unit_test(offsets_and_indices_pass_32_bits),
        cmocka_unit_test(indices_may_not_overlap_another_operand),
        cmocka_unit_test(scratch_does_not_grow_with_the_image),
        cmocka_unit_test(bytes_round_half_to_even_about_the_zero_point),
        cmocka_unit_test(bad_descriptors_are_refused),
        cmocka_unit_test(a_vast_border_is_refused_at_once),
        cmocka_unit_test(an_empty_batch_succeeds),
        cmocka_unit_test(only_planning_allocates_and_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
