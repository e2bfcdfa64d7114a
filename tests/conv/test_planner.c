/* What the planner chooses for stated caches, and the patches that a plan runs on. Nothing is
 * timed. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static const pk_cpu_info TINY = {.l1_bytes = 8 << 10, .l2_bytes = 128 << 10, .l3_bytes = 512 << 10};
static const pk_cpu_info USUAL = {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 32 << 20};
static const pk_cpu_info VAST = {.l1_bytes = 128 << 10, .l2_bytes = 16 << 20, .l3_bytes = 1 << 30};

static pk_test_problem square(int64_t inputs, int64_t outputs, int64_t groups, int64_t size,
                              int64_t kernel) {
    pk_test_problem problem = pk_test_cube(2, inputs, outputs, size, kernel);
    problem.desc.groups = groups;
    return problem;
}

static pk_plan *plan_for(pk_test_problem problem, const char *isa, pk_test_order order,
                         const char *algorithm, const pk_cpu_info *cpu) {
    pk_random random = pk_random_for_case(0);
    pk_test_problem_fill(&problem, &random);
    pk_conv *conv = pk_test_conv_new(&problem, isa, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, order);
    trial.desc.algorithm = algorithm;
    trial.desc.cpu = cpu;
    assert_ok(pk_conv_plan(conv, &trial.desc, &trial.plan));
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
    return trial.plan;
}

static void the_usual_layers_get_their_algorithms(void **state) {
    (void)state;
    const struct {
        pk_test_problem problem;
        pk_test_order order;
        const char *algorithm;
    } cases[] = {{square(64, 64, 1, 56, 3), PK_TEST_CHANNELS_LAST, "winograd"},
                 {square(256, 64, 1, 28, 1), PK_TEST_CHANNELS_LAST, "broadcast"},
                 {square(96, 96, 96, 56, 3), PK_TEST_CHANNELS_LAST, "stencil"},
                 {square(96, 96, 96, 28, 5), PK_TEST_CHANNELS_LAST, "lanewise"},
                 {square(1, 1, 1, 256, 7), PK_TEST_CHANNELS_FIRST, "planar"},
                 {square(64, 6, 1, 60, 1), PK_TEST_CHANNELS_FIRST, "row"}};
    for_each_isa(isa) {
        for (int i = 0; i < PK_COUNT(cases); i++) {
            pk_plan *plan = plan_for(cases[i].problem, isa, cases[i].order, NULL, &USUAL);
            assert_string_equal(pk_plan_get_info(plan)->algorithm, cases[i].algorithm);
            pk_plan_destroy(plan);
        }
    }
}

static void smaller_caches_give_smaller_blocks_and_more_cycles(void **state) {
    (void)state;
    pk_test_problem problem = square(32, 32, 1, 128, 3);
    pk_plan *tiny = plan_for(problem, NULL, PK_TEST_CHANNELS_FIRST, "broadcast", &TINY);
    pk_plan *huge = plan_for(problem, NULL, PK_TEST_CHANNELS_FIRST, "broadcast", &VAST);
    assert_true(2 * pk_plan_scratch_bytes(tiny, 1) < pk_plan_scratch_bytes(huge, 1));
    assert_true(pk_plan_get_info(tiny)->cycles > pk_plan_get_info(huge)->cycles);
    pk_plan_destroy(tiny);
    pk_plan_destroy(huge);
}

static double count_of(const pk_plan *plan, const char *name) {
    int item = 0;
    while (strcmp(pk_item_name(item), name) != 0)
        item++;
    return pk_plan_get_info(plan)->counts[item];
}

/* The largest tiles are exact enough only in short chains, which take twice the time. */
static void forced_winograd_takes_no_tile_that_needs_short_chains(void **state) {
    (void)state;
    for_each_isa(isa) {
        pk_plan *plan =
            plan_for(square(80, 80, 1, 80, 3), isa, PK_TEST_CHANNELS_LAST, "winograd", &USUAL);
        assert_true(count_of(plan, "WINOGRAD_MULTIPLY") > 0);
        assert_true(count_of(plan, "WINOGRAD_CHAIN_END") == 0);
        pk_plan_destroy(plan);
    }
}

/* A 1x1 layer of 256 to 192 channels has no padding, and its widths are whole vectors. */
static void the_counts_are_the_layers_own(void **state) {
    (void)state;
    pk_plan *plan =
        plan_for(square(256, 192, 1, 24, 1), "portable", PK_TEST_CHANNELS_LAST, "broadcast", &TINY);
    assert_float_equal(count_of(plan, "TILE_MULTIPLY") / (24.0 * 24 * 256 * 192 / 4), 1, 1e-5);
    assert_true(count_of(plan, "MEMORY_WAIT") > 0);
    assert_true(count_of(plan, "STAGED_BLOCK") == 0);
    pk_plan_destroy(plan);
}

static void a_plan_shows_the_patch_that_it_runs_on(void **state) {
    (void)state;
    pk_plan *plan =
        plan_for(square(16, 24, 1, 20, 3), NULL, PK_TEST_CHANNELS_LAST, "broadcast", NULL);
    const pk_patch *patch = pk_plan_patch(plan, 0);
    assert_int_equal(pk_plan_get_info(plan)->patch_count, 1);
    assert_null(pk_plan_patch(plan, 1));
    assert_int_equal(patch->zone_count, 9);
    assert_int_equal(patch->valid_zone_id, 4);
    for (int64_t tap = 0; tap < 9; tap++)
        assert_int_equal(patch->tap_offsets[tap], ((tap / 3 - 1) * 20 + tap % 3 - 1) * 16);
    pk_plan_destroy(plan);
}

/* Moving the border of the plan's own table of regions changes the outputs there, and only there.
 */
static void the_borders_come_from_the_patch(void **state) {
    (void)state;
    enum { SIZE = 20 };
    const char *algorithms[] = {"broadcast", "lanewise", "row"};
    for (int i = 0; i < PK_COUNT(algorithms); i++) {
        pk_test_problem problem = square(16, 16, 16, SIZE, 3);
        pk_random random = pk_random_for_case(i);
        pk_test_problem_fill(&problem, &random);
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
        trial.desc.algorithm = algorithms[i];
        assert_true(pk_test_trial_start(&trial, conv));
        ((pk_region *)pk_plan_patch(trial.plan, 0)->regions[0])->taps.begin++;
        pk_buffers buffers = pk_test_trial_buffers(&trial);
        assert_ok(pk_plan_run(trial.plan, &buffers, NULL));
        float changed[16 * SIZE * SIZE];
        pk_test_operand_take(&trial.output, changed);
        for (int cell = 0; cell < SIZE * SIZE; cell++)
            assert_int_equal(changed[cell] != trial.result[cell], cell < SIZE);
        pk_test_trial_finish(&trial);
        pk_conv_destroy(conv);
        pk_test_problem_free(&problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(the_usual_layers_get_their_algorithms),
        pk_unit_test(smaller_caches_give_smaller_blocks_and_more_cycles),
        pk_unit_test(forced_winograd_takes_no_tile_that_needs_short_chains),
        pk_unit_test(the_counts_are_the_layers_own),
        pk_unit_test(a_plan_shows_the_patch_that_it_runs_on),
        pk_unit_test(the_borders_come_from_the_patch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
