/* Worked examples and refusals. tests/python/test_shape.py compares random chains with NumPy. */
#include "tests/support/test.h"

static pk_shape parsed(const char *text) {
    pk_shape shape;
    assert_ok(pk_shape_parse(text, &shape));
    return shape;
}

static void assert_shape(const pk_shape *shape, const char *want) {
    char text[PK_SHAPE_TEXT_BYTES];
    pk_shape_format(shape, text, sizeof text);
    assert_string_equal(text, want);
}

static void examples(void **state) {
    (void)state;
    pk_shape shape = parsed(" Shape [3,2,\t2] ");
    assert_ok(pk_shape_step(&shape, 3, (int64_t[]){1, -1, 1}, &shape));
    assert_shape(&shape, "Shape[3, 2, 2] strides [4, -2, 1] offset 2");
    shape = parsed("Shape[5]");
    assert_ok(pk_shape_step(&shape, 1, (int64_t[]){-2}, &shape));
    assert_shape(&shape, "Shape[3] strides [-2] offset 4");
    shape = parsed("Shape[3, 4]");
    pk_shape other = parsed("Shape[5, 4, 2]");
    assert_ok(pk_shape_broadcast(&shape, &other, -2, &shape));
    assert_shape(&shape, "Shape[5, 3, 4] strides [0, 4, 1]");
    shape = parsed("Shape[1, 3]");
    assert_ok(pk_shape_transpose(&shape, 0, -1, &shape));
    assert_true(pk_shape_contiguous(&shape));
    shape = parsed("Shape[]");
    assert_ok(pk_shape_extend_front(&shape, 3, &shape));
    assert_ok(pk_shape_squeeze_first(&shape, 2, &shape));
    assert_shape(&shape, "Shape[1]");
    assert_int_equal(pk_shape_at_or(&shape, -2, 7), 7);
    assert_ok(pk_shape_squeeze_all(&shape, &shape));
    assert_int_equal(pk_shape_rank(&shape), 0);
}

static void refusals_leave_the_result(void **state) {
    (void)state;
    pk_shape shape = parsed("Shape[2, 3] strides [1, 2]");
    assert_refused(pk_shape_view(&shape, 1, (int64_t[]){6}, &shape), PK_INVALID, "contiguous");
    assert_refused(pk_shape_range(&shape, 1, &(pk_range){1, 3}, &shape), PK_INVALID, "1..3");
    assert_refused(pk_shape_step(&shape, 1, (int64_t[]){0}, &shape), PK_INVALID, "steps[0] is 0");
    assert_refused(pk_shape_permute(&shape, 2, (int64_t[]){0, -2}, &shape), PK_INVALID, "repeated");
    assert_refused(pk_shape_at(&shape, 2, &(int64_t){0}), PK_INVALID, "axis is 2");
    assert_refused(pk_shape_parse("Shape[2,]", &shape), PK_INVALID, "an integer at position 8");
    assert_refused(pk_shape_parse("Shape[2] x", &shape), PK_INVALID, "its end");
    assert_refused(pk_shape_parse("Shape[99999999999999999999]", &shape), PK_TOO_LARGE,
                   "overflows");
    assert_refused(pk_shape_parse("Shape[4294967296, 4294967296]", &shape), PK_TOO_LARGE, "2^56");
    assert_shape(&shape, "Shape[2, 3] strides [1, 2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(examples),
                                       cmocka_unit_test(refusals_leave_the_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
