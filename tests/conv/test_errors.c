/* A bad descriptor gets a status, and a message that names the field and its value. */
#include "tests/support/test.h"

static const float VALUES[8 * 4 * 3 * 3];
static const int64_t HUGE_SIZE = (int64_t)1 << 40;

static pk_conv_desc good_conv(void) {
    return (pk_conv_desc){.weights = VALUES, .weight_shape = pk_nchw(8, 4, 3, 3)};
}

static pk_conv_plan_desc good_plan(void) {
    return (pk_conv_plan_desc){.input = {pk_nchw(1, 4, 6, 6)}};
}

/* Makes and plans. What fails must leave its result alone, and nothing allocated. */
static pk_status attempt(const pk_conv_desc *desc, const pk_conv_plan_desc *plan_desc) {
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    pk_test_allocator_limit(1 << 26);
    pk_status status = pk_conv_create(desc, &conv);
    assert_int_equal(status == PK_OK, conv != NULL);
    if (status == PK_OK)
        status = pk_conv_plan(conv, plan_desc, &plan);
    assert_int_equal(status == PK_OK, plan != NULL);
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    pk_test_allocator_restore();
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
    return status;
}

/* `change` is an expression that spoils the good descriptors `conv` and `plan`. */
#define refuses(change, status, text)                                                              \
    do {                                                                                           \
        pk_conv_desc conv = good_conv();                                                           \
        pk_conv_plan_desc plan = good_plan();                                                      \
        (change);                                                                                  \
        assert_refused(attempt(&conv, &plan), status, text);                                       \
    } while (0)

static void the_good_descriptors_pass(void **state) {
    (void)state;
    pk_conv_desc conv = good_conv();
    pk_conv_plan_desc plan = good_plan();
    assert_ok(attempt(&conv, &plan));
    assert_refused(attempt(NULL, &plan), PK_INVALID, "NULL");
    assert_refused(attempt(&conv, NULL), PK_INVALID, "NULL");
    assert_refused(pk_conv_create(&conv, NULL), PK_INVALID, "NULL");
    assert_refused(pk_conv_plan(NULL, &plan, &(pk_plan *){NULL}), PK_INVALID, "NULL");
    assert_refused(pk_conv_output_layout(NULL, &plan.input, &plan.output), PK_INVALID, "NULL");
}

static void bad_weights(void **state) {
    (void)state;
    refuses(conv.weights = NULL, PK_INVALID, "weights is NULL");
    refuses(conv.weights = (const char *)VALUES + 1, PK_INVALID, "aligned");
    refuses(conv.weight_shape.rank = 2, PK_INVALID, "rank is 2");
    refuses(conv.weight_shape.rank = 7, PK_INVALID, "rank is 7");
    refuses(conv.weight_shape.dims[1] = -4, PK_INVALID, "dims[1] is -4");
    refuses(conv.weight_shape.dims[3] = 0, PK_INVALID, "0");
    refuses(conv.weight_type = PK_INT32, PK_INVALID, "int32");
    refuses(conv.groups = 3, PK_INVALID, "groups is 3");
    refuses(conv.groups = -2, PK_INVALID, "groups is -2");
    refuses(conv.weight_shape = pk_nchw(HUGE_SIZE, HUGE_SIZE, 3, 3), PK_TOO_LARGE, "dims[1]");
    refuses(conv.weight_shape = ((pk_shape){4, {1 << 15, 1 << 15, 3, 3}, .has_strides = true}),
            PK_NO_MEMORY, "memory");
}

static void bad_windows(void **state) {
    (void)state;
    refuses(conv.window.kernel[1] = 5, PK_INVALID, "kernel[1] is 5");
    refuses(conv.window.stride[1] = -1, PK_INVALID, "stride[1] is -1");
    refuses(conv.window.dilation[0] = -2, PK_INVALID, "dilation[0] is -2");
    refuses(conv.window.pad_after[0] = -1, PK_INVALID, "pad_after[0] is -1");
    refuses(conv.window.stride[0] = INT64_MAX, PK_TOO_LARGE, "stride[0] is 9223372036854775807");
    refuses(conv.window.padding = 17, PK_INVALID, "padding is 17");
    refuses((conv.window.padding = PK_PAD_SAME_UPPER, conv.window.pad_before[1] = 1), PK_INVALID,
            "pad_before[1] is 1");
    refuses(conv.window.dilation[1] = 3, PK_INVALID, "does not fit");
    refuses(conv.border = 9, PK_INVALID, "border is 9");
    refuses(conv.output_padding[0] = 1, PK_INVALID, "output_padding[0] is 1");
    refuses(conv.output_size[1] = 4, PK_INVALID, "output_size[1] is 4");
}

static void transpose(pk_conv_desc *conv) {
    conv->transposed = true;
    conv->weight_shape = pk_nchw(4, 8, 3, 3);
    conv->window.stride[0] = conv->window.stride[1] = 2;
}

static void bad_transposed_windows(void **state) {
    (void)state;
    refuses((transpose(&conv), conv.border = PK_BORDER_REFLECT), PK_INVALID, "border");
    refuses((transpose(&conv), conv.output_padding[1] = -1), PK_INVALID, "output_padding[1] is -1");
    refuses((transpose(&conv), conv.output_size[0] = -5), PK_INVALID, "output_size[0] is -5");
    refuses((transpose(&conv), conv.window.pad_before[0] = 13), PK_INVALID, "13");
    refuses((transpose(&conv), conv.window.stride[0] = (int64_t)1 << 55), PK_TOO_LARGE, "");
}

static void bad_choices(void **state) {
    (void)state;
    refuses(conv.activation.kind = 99, PK_INVALID, "99");
    refuses(conv.activation = ((pk_activation){PK_ACT_CLAMP, 2, 1}), PK_INVALID, "2");
    refuses(conv.algorithm = "fastest", PK_INVALID, "fastest");
    refuses(plan.algorithm = "fastest", PK_INVALID, "winograd");
    refuses(conv.isa = "mmx", PK_UNSUPPORTED, "portable");
    refuses(plan.tile[0] = -1, PK_INVALID, "tile[0] is -1");
}

static void bad_layouts(void **state) {
    (void)state;
    refuses(plan.input.shape = pk_nchw(1, 5, 6, 6), PK_INVALID, "5");
    refuses(plan.input.shape.rank = 3, PK_INVALID, "rank is 3");
    refuses(plan.input.shape.rank = 99, PK_INVALID, "rank is 99");
    refuses(plan.input.shape.dims[2] = -6, PK_INVALID, "input: dims[2] is -6");
    refuses(plan.input.type = PK_FLOAT64, PK_INVALID, "float64");
    refuses(plan.input.channel_block = 3, PK_INVALID, "channel_block is 3");
    refuses(plan.input.shape = pk_nchw(1, 4, HUGE_SIZE, HUGE_SIZE), PK_TOO_LARGE, "input");
    refuses(plan.input.shape.strides[2] = INT64_MIN, PK_TOO_LARGE, "strides[2]");
    refuses(plan.output.shape = pk_nchw(1, 8, 4, 5), PK_INVALID,
            "[1, 8, 4, 5]; they must be [1, 8, 4, 4]");
    refuses(plan.output.shape = ((pk_shape){4, {1, 8, 4, 4}, {0, 16, 3, 1}}), PK_INVALID,
            "overlap");
    refuses(plan.residual.shape = pk_nchw(2, 8, 4, 4), PK_INVALID,
            "residual: dims are [2, 8, 4, 4]");
    refuses(conv.window.pad_after[0] = conv.window.pad_after[1] = HUGE_SIZE, PK_TOO_LARGE,
            "output");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(the_good_descriptors_pass),
        pk_unit_test(bad_weights),
        pk_unit_test(bad_windows),
        pk_unit_test(bad_transposed_windows),
        pk_unit_test(bad_choices),
        pk_unit_test(bad_layouts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
