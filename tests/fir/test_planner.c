/* The planner's choices follow from the descriptor alone, once that names the caches. */
#include "src/fir/estimate.h"
#include "tests/fir/scenario.h"

enum { MOST_TAPS = 20000 };

static void expect_choice(const pk_cpu_info *cpu, int64_t count, int64_t block,
                          const char *algorithm, int64_t transform) {
    static const float taps[MOST_TAPS] = {1};
    pk_fir *fir = NULL;
    pk_test_note("%" PRId64 " taps, block %" PRId64 ", L1 %zu", count, block, cpu->l1_bytes);
    assert_ok(pk_fir_create(
        &(pk_fir_desc){taps, count, .block = block, .isa = "portable", .cpu = cpu}, &fir));
    assert_string_equal(pk_fir_get_info(fir)->algorithm, algorithm);
    assert_int_equal(pk_fir_get_info(fir)->transform, transform);
    pk_fir_destroy(fir);
}

static void the_algorithm_follows_the_taps_and_the_block(void **state) {
    (void)state;
    const pk_cpu_info *cpus[] = {&pk_test_tiny_caches, &pk_test_huge_caches};
    for (int i = 0; i < 2; i++) {
        expect_choice(cpus[i], 16, 0, "direct", 0);
        expect_choice(cpus[i], 1000, 1024, "fft", 2048);
        expect_choice(cpus[i], 4096, 64, "partitioned", 512);
    }
}

static void a_tiny_cache_gets_shorter_transforms_for_overlap_save(void **state) {
    (void)state;
    expect_choice(&pk_test_tiny_caches, 1000, 0, "fft", 4096);
    expect_choice(&pk_test_huge_caches, 1000, 0, "fft", 8192);
}

/* Longer partitions mean fewer of them, and so fewer spectra to fetch for each output. */
static void a_tiny_cache_gets_longer_partitions(void **state) {
    (void)state;
    expect_choice(&pk_test_tiny_caches, MOST_TAPS, 1024, "partitioned", 4096);
    expect_choice(&pk_test_huge_caches, MOST_TAPS, 1024, "partitioned", 2048);
}

static double estimate(pk_fir_desc desc) {
    double cycles = 0;
    desc.block = 64;
    desc.isa = "portable";
    desc.cpu = &pk_test_huge_caches;
    pk_test_allocator_trap();
    assert_ok(pk_fir_estimate(&desc, &cycles));
    pk_test_allocator_restore();
    return cycles;
}

/* A matrix has the products of a filter for each entry, but fewer transforms. */
static void a_matrix_costs_less_than_its_entries(void **state) {
    (void)state;
    double matrix = estimate((pk_fir_desc){.tap_count = 1024, .channels = 16, .outputs = 2});
    assert_true(matrix < estimate((pk_fir_desc){.tap_count = 1024, .channels = 32}));
    assert_true(matrix > estimate((pk_fir_desc){.tap_count = 1024, .channels = 16, .outputs = 1}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(the_algorithm_follows_the_taps_and_the_block),
        pk_unit_test(a_tiny_cache_gets_shorter_transforms_for_overlap_save),
        pk_unit_test(a_matrix_costs_less_than_its_entries),
        pk_unit_test(a_tiny_cache_gets_longer_partitions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
