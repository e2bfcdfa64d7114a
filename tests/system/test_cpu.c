/* What the system says of the CPU, beside what the CPU says of itself. */
#include "src/system/os.h"
#include "tests/support/test.h"

static void the_counts_of_cores_agree(void **state) {
    (void)state;
    pk_cores cores = pk_count_cores();
    assert_in_range(cores.allowed, 1, cores.online);
    assert_in_range(pk_cpu()->cores, 1, cores.quota);
}

#if defined(__x86_64__)
#include <cpuid.h>

/* Intel lists its caches in one leaf, and AMD in another of the same format. 0 if neither does. */
static size_t cache_in_cpuid(unsigned level) {
    const unsigned leaves[] = {4, 0x8000001d};
    unsigned a = 0, b = 0, c = 0, d = 0;
    for (int l = 0; l < PK_COUNT(leaves); l++)
        for (unsigned i = 0; __get_cpuid_count(leaves[l], i, &a, &b, &c, &d) && a % 32; i++)
            if (a % 32 != 2 && (a >> 5 & 7) == level) /* type 2 holds instructions */
                return (size_t)((b >> 22) + 1) * ((b >> 12 & 1023) + 1) * (b % 4096 + 1) * (c + 1);
    return 0;
}

/* The two may describe different cores of a hybrid CPU. */
static void the_caches_are_about_those_in_cpuid(void **state) {
    (void)state;
    for (int level = 1; level <= 3; level++) {
        size_t bytes = cache_in_cpuid((unsigned)level);
        if (!bytes || pk_test_emulated())
            skip();
        print_message("L%d has %d KiB\n", level, (int)(pk_cache_bytes(level) >> 10));
        assert_in_range(pk_cache_bytes(level), bytes / 4, bytes * 4);
    }
}

/* The compiler's runtime is the oracle. A build may lack levels, but never has one too many. */
static void every_level_is_one_that_the_cpu_runs(void **state) {
    (void)state;
    for (int i = 0; pk_isa_name(i); i++) {
        const char *name = pk_isa_name(i);
        assert_true(!strstr(name, "avx") || __builtin_cpu_supports("avx2"));
        assert_true(!strstr(name, "avx512") || __builtin_cpu_supports("avx512vl"));
        assert_true(!strstr(name, "avx512_vnni") || __builtin_cpu_supports("avx512vnni"));
    }
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(the_counts_of_cores_agree),
#if defined(__x86_64__)
        pk_unit_test(the_caches_are_about_those_in_cpuid),
        pk_unit_test(every_level_is_one_that_the_cpu_runs),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
