/* Default numbers of threads under a CPU quota. The library reads that once, so each case runs in
 * a child of a process that has not used it. */
#include <limits.h>

#include "src/system/linux/linux.h"
#include "src/threads/team.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"
#include "tests/threads/child.h"

enum { OPENMP_DEFAULT = 6 };

#ifdef _OPENMP
#include <omp.h>
#endif

typedef struct {
    int quota;
    const char *variable; /* OMP_NUM_THREADS */
    pk_run_options options;
    int workers;
} scene;

static int quota;

/* The linker takes this in place of the library's, which tests/system/test_cgroup.c tests. */
int pk_cgroup_cores(const char *root) {
    (void)root;
    return quota;
}

static bool gets_its_workers(void *context) {
    const scene *given = context;
    quota = given->quota;
    pk_test_set_variable("OMP_NUM_THREADS", given->variable);
#ifdef _OPENMP
    omp_set_num_threads(OPENMP_DEFAULT); /* The runtime may have read the variable already. */
#endif
    pk_machine machine = pk_machine_of(NULL, 4);
    int workers = 0;
    return pk_team_size(&machine, &given->options, 1e12, 0, &workers) == PK_OK &&
           workers == given->workers && pk_cpu()->cores <= quota;
}

static void the_quota_bounds_only_a_default(void **state) {
    (void)state;
    scene scenes[] = {
        {1, NULL, {0}, 1},
        {1, NULL, {.parallel_for = pk_test_backwards_for}, 1},
        {1, NULL, {5}, 5},
        {1, NULL, {5, pk_test_backwards_for}, 5},
#ifdef _OPENMP
        {3, NULL, {0}, 3},
#ifndef KMP_VERSION_MAJOR /* LLVM's runtime aborts on an empty variable. */
        {3, "", {0}, 3},
#endif
        {3, "6", {0}, OPENMP_DEFAULT},
        {8, NULL, {0}, OPENMP_DEFAULT},
        {INT_MAX, NULL, {0}, OPENMP_DEFAULT},
#endif
    };
    for (int i = 0; i < PK_COUNT(scenes); i++) {
        pk_test_note("scene %d", i);
        assert_true(pk_test_in_child(gets_its_workers, &scenes[i]));
    }
    pk_test_note("%s", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(the_quota_bounds_only_a_default)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
