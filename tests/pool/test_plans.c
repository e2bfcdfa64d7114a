/* What a pooling plan chooses and shows. Nothing here is timed. */
#include "tests/support/test.h"

static const pk_cpu_info tiny = {.l1_bytes = 4 << 10, .l2_bytes = 128 << 10, .l3_bytes = 1};
static const pk_cpu_info huge = {.l1_bytes = 1 << 20, .l2_bytes = 1 << 30, .l3_bytes = 1 << 30};

static pk_pool_desc window_of(int64_t kernel, int64_t stride) {
    return (pk_pool_desc){
        .window = {{kernel, kernel}, {stride, stride}, .padding = PK_PAD_SAME_UPPER}};
}

static void expect(pk_pool_desc desc, pk_shape shape, const char *method, const char *words) {
    pk_plan *plan = NULL;
    char text[1024];
    assert_ok(pk_pool_plan(&desc, &(pk_layout){shape}, NULL, &plan));
    pk_plan_explain(plan, text, sizeof text);
    if (strcmp(pk_plan_get_info(plan)->algorithm, method) != 0 || !strstr(text, words))
        pk_test_fail("expected %s with \"%s\", but the plan is:\n%s", method, words, text);
    pk_plan_destroy(plan);
}

static void plans_name_their_method_and_its_kernels(void **state) {
    (void)state;
    const pk_shape last = pk_nhwc(1, 64, 56, 56);
    const pk_shape first = pk_nchw(1, 64, 56, 56);
    for_each_isa(isa) {
        pk_pool_desc descs[] = {window_of(2, 2),
                                window_of(3, 2),
                                window_of(5, 2),
                                window_of(41, 1),
                                {PK_POOL_AVERAGE, .global = true}};
        for (int i = 0; i < PK_COUNT(descs); i++)
            descs[i].isa = isa;
        expect(descs[0], last, "direct", "streamed in the valid zone");
        expect(descs[1], last, "squares", "squares in the valid zone, streamed at the borders");
        expect(descs[2], last, "columns", "squares declines: the window is not 3x3");
        expect(descs[3], first, "runs", "each axis is reduced by itself");
        expect(window_of(41, 1), pk_nchw(8, 64, 12, 12), "runs", "staged channels-last");
        expect(descs[4], first, "direct", "runs in the valid zone");
        if (strncmp(isa, "avx", 3) == 0)
            expect(descs[0], first, "shuffled", "shuffle in the valid zone");
        descs[1].indices = PK_INDICES_PLANE;
        expect(descs[1], last, "direct", "adjacent in the valid zone");
    }
}

static void blocks_and_cycles_follow_the_caches(void **state) {
    (void)state;
    pk_pool_desc desc = window_of(2, 1);
    desc.window.kernel[0] = 1;
    pk_layout input = {pk_nhwc(1, 64, 32, 32)};
    double cycles[2];
    for (int i = 0; i < 2; i++) {
        pk_plan *plan = NULL;
        desc.cpu = i ? &huge : &tiny;
        expect(desc, input.shape, "direct", i ? "blocks of 1x64x32x32" : "blocks of 1x64x4x32");
        assert_ok(pk_pool_plan(&desc, &input, NULL, &plan));
        cycles[i] = pk_plan_get_info(plan)->cycles;
        pk_plan_destroy(plan);
    }
    assert_true(cycles[0] > cycles[1]);
}

static void a_plan_shows_the_patch_that_it_runs_on(void **state) {
    (void)state;
    pk_pool_desc desc = window_of(3, 1);
    desc.kind = PK_POOL_AVERAGE;
    desc.count_include_pad = true;
    pk_plan *plan = NULL;
    assert_ok(pk_pool_plan(&desc, &(pk_layout){pk_nhwc(1, 48, 10, 12)}, NULL, &plan));
    const pk_patch *patch = pk_plan_patch(plan, 0);
    assert_null(pk_plan_patch(plan, 1));
    assert_int_equal(patch->zone_count, 9);
    assert_int_equal(patch->input_storage_strides[0], 12 * 48);
    assert_int_equal(patch->output_storage_strides[1], 48);
    pk_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(plans_name_their_method_and_its_kernels),
                                       cmocka_unit_test(blocks_and_cycles_follow_the_caches),
                                       cmocka_unit_test(a_plan_shows_the_patch_that_it_runs_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
