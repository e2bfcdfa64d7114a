/* Choosing an ISA. */
#include "tests/support/test.h"

static void the_last_isa_is_the_portable_one(void **state) {
    (void)state;
    int count = 0;
    while (pk_isa_name(count))
        print_message("this CPU runs %s\n", pk_isa_name(count++));
    assert_string_equal(pk_isa_name(count - 1), "portable");
    assert_null(pk_isa_name(-1));
    /* scripts/check says what each emulated CPU must choose. */
    const char *expected = getenv("PATCHKERN_TEST_BEST_ISA");
    if (expected)
        assert_string_equal(pk_isa_name(0), expected);
}

static void the_option_beats_the_environment(void **state) {
    (void)state;
    const char *name = NULL;
    pk_test_set_variable("PATCHKERN_ISA", "portable");
    assert_ok(pk_isa_resolve(NULL, &name));
    assert_string_equal(name, "portable");
    assert_ok(pk_isa_resolve(pk_isa_name(0), &name));
    assert_string_equal(name, pk_isa_name(0));
    pk_test_set_variable("PATCHKERN_ISA", NULL);
    assert_ok(pk_isa_resolve(NULL, &name));
    assert_string_equal(name, pk_isa_name(0));
}

static void expect_a_list(const char *wanted, const char *named) {
    const char *name = NULL;
    assert_int_not_equal(pk_isa_resolve(wanted, &name), PK_OK);
    assert_non_null(strstr(pk_last_error(), named));
    for (int i = 0; pk_isa_name(i); i++)
        assert_non_null(strstr(pk_last_error(), pk_isa_name(i)));
}

static void a_wrong_isa_is_an_error_that_lists_the_right_ones(void **state) {
    (void)state;
    const char *foreign = strncmp(pk_isa_name(0), "neon", 4) == 0 ? "avx2" : "neon";
    expect_a_list("mmx", "mmx");
    expect_a_list(foreign, foreign);
    if (strncmp(pk_isa_name(0), "avx512", 6) != 0)
        expect_a_list("avx512", "avx512");
    pk_test_set_variable("PATCHKERN_ISA", "mmx");
    expect_a_list(NULL, "mmx");
    pk_test_set_variable("PATCHKERN_ISA", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(the_last_isa_is_the_portable_one),
        pk_unit_test(the_option_beats_the_environment),
        pk_unit_test(a_wrong_isa_is_an_error_that_lists_the_right_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
