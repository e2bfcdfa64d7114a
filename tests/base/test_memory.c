#include "src/base/memory.h"
#include "tests/support/test.h"

static void blocks_start_on_a_cache_line(void **state) {
    (void)state;
    for (size_t bytes = 0; bytes < 200; bytes += 7) {
        void *block = pk_alloc(bytes, 1);
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % 64, 0);
        pk_free(block);
    }
}

static void a_block_returns_to_the_allocator_that_made_it(void **state) {
    (void)state;
    void *early = pk_alloc(10, 1);
    pk_test_allocator_count();
    void *hosted = pk_alloc(10, 1);
    pk_free(early);
    assert_int_equal(pk_test_allocator_stats().live_blocks, 1);
    pk_test_allocator_restore();
    pk_free(hosted);
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
}

static void an_overflowing_size_never_reaches_the_allocator(void **state) {
    (void)state;
    pk_test_allocator_trap();
    assert_null(pk_alloc(SIZE_MAX / 2, 4));
    assert_null(pk_alloc_zeroed(SIZE_MAX - 8, 1));
    pk_test_allocator_restore();
    assert_non_null(strstr(pk_last_error(), "no memory"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_start_on_a_cache_line),
        cmocka_unit_test(a_block_returns_to_the_allocator_that_made_it),
        cmocka_unit_test(an_overflowing_size_never_reaches_the_allocator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
