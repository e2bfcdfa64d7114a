/* What convs and plans hold, and how that grows. */
#include <stdio.h>

#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

enum { MOST_SCRATCH = 16 << 20 };

/* Strides of 1 make a few values serve as all of the weights. They are random, since equal ones
 * would never be transformed. */
static pk_conv *conv_of(pk_test_problem *problem, const char *isa) {
    static float weights[1 << 14];
    pk_random random = pk_random_for_case(0);
    pk_random_fill(&random, weights, PK_COUNT(weights), -1, 1);
    assert_true(pk_test_problem_measure(problem));
    pk_conv_desc desc = problem->desc;
    desc.weights = weights;
    desc.weight_shape = problem->weight_shape;
    for (int a = 0; a < desc.weight_shape.rank; a++)
        desc.weight_shape.strides[a] = 1;
    desc.isa = isa;
    pk_conv *conv = NULL;
    assert_ok(pk_conv_create(&desc, &conv));
    return conv;
}

static pk_plan *plan_of(pk_conv *conv, pk_test_problem *problem, pk_test_order order) {
    assert_true(pk_test_problem_measure(problem));
    pk_test_trial trial = pk_test_dense_trial(problem, order);
    pk_test_trial_note(&trial);
    assert_ok(pk_conv_plan(conv, &trial.desc, &trial.plan));
    pk_test_trial_note(&trial);
    return trial.plan;
}

/* Reads "3" or "3x3" and the tab after it. Returns the count. */
static int read_field(char **cursor, int64_t *values) {
    int count = 0;
    do
        values[count++] = strtoll(*cursor, cursor, 10);
    while (*(*cursor)++ == 'x');
    return count;
}

static pk_test_problem read_layer(char *line) {
    pk_test_problem problem = {0};
    pk_window *window = &problem.desc.window;
    int64_t transposed = 0;
    int64_t count = 0;
    int64_t *fields[] = {&count,           &transposed,        &problem.batch,
                         &problem.inputs,  &problem.outputs,   &problem.desc.groups,
                         problem.size,     window->kernel,     window->stride,
                         window->dilation, window->pad_before, window->pad_after};
    char *cursor = strchr(strchr(line, '\t') + 1, '\t') + 1; /* past the network and the class */
    for (int i = 0; i < PK_COUNT(fields); i++)
        problem.rank = read_field(&cursor, fields[i]);
    problem.desc.transposed = transposed;
    return problem;
}

static void scratch_is_bounded_on_real_layers(void **state) {
    (void)state;
    FILE *table = fopen(PK_SOURCE_DIR "/bench/layers/layers.tsv", "r");
    char line[256];
    assert_true(table && fgets(line, sizeof line, table));
    size_t most = 0;
    for (int row = 0; fgets(line, sizeof line, table); row++) {
        pk_test_problem problem = read_layer(line);
        for (int i = 0; pk_test_isa(i); i++) {
            /* Packing is slow, so below ten times the usual scale, later ISAs get a few rows. */
            if (row % 8 != i && pk_test_scale() < (i ? 10 : 1))
                continue;
            const char *isa = pk_test_isa(i);
            pk_conv *conv = conv_of(&problem, isa);
            for (pk_test_order order = 0; order <= PK_TEST_CHANNELS_LAST; order++) {
                pk_plan *plan = plan_of(conv, &problem, order);
                size_t bytes = pk_plan_scratch_bytes(plan, 1);
                assert_in_range(bytes, 1, MOST_SCRATCH);
                most = bytes > most ? bytes : most;
                pk_plan_destroy(plan);
            }
            pk_conv_destroy(conv);
        }
    }
    (void)fclose(table);
    pk_test_note("%s", "");
    assert_true(most > 0);
    print_message("the most scratch is %" PRIu64 " bytes per thread\n", (uint64_t)most);
}

typedef struct {
    double cycles, outputs;
    int64_t allocations, bytes;
} cost;

static cost cost_of(pk_test_problem *problem, pk_test_order order) {
    pk_conv *conv = conv_of(problem, NULL);
    pk_test_allocator_count();
    pk_plan *plan = plan_of(conv, problem, order);
    pk_test_memory used = pk_test_allocator_stats();
    pk_test_allocator_restore();
    cost result = {pk_plan_get_info(plan)->cycles, (double)pk_shape_size(&problem->output_shape),
                   used.calls, used.peak_bytes};
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return result;
}

/* Each axis in turn grows tenfold, five times. All that a plan allocates, scratch included, stays
 * bounded, and its estimate of the work follows the outputs. */
static void nothing_but_the_work_grows_with_the_image(void **state) {
    (void)state;
    pk_test_problem sample;
    for (int kind = 0; pk_test_sample(kind, &sample); kind++) {
        for (int way = 0; way < 2 * sample.rank; way++) {
            pk_test_problem problem = sample;
            cost first = cost_of(&problem, way % 2);
            for (int step = 0; step < 5; step++) {
                problem.size[way / 2] *= 10;
                cost now = cost_of(&problem, way % 2);
                assert_in_range(now.bytes, 1, MOST_SCRATCH);
                assert_in_range(now.allocations, 1, first.allocations + 4);
                assert_true(now.cycles / now.outputs < 2 * first.cycles / first.outputs);
            }
        }
        pk_test_problem_free(&sample);
    }
    pk_test_note("%s", "");
}

static size_t memory_after_many_sizes(pk_test_problem problem, size_t *packed) {
    pk_test_allocator_count();
    pk_conv *conv = conv_of(&problem, NULL);
    *packed = pk_conv_memory_bytes(conv);
    int64_t allocated = pk_test_allocator_stats().live_bytes;
    assert_in_range(*packed, allocated - 4096, allocated + 4096);
    size_t held[2] = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t size = 1; size < 150; size++) {
            problem.size[0] = size;
            problem.size[1] = 1 + size * 37 % 101;
            pk_plan_destroy(plan_of(conv, &problem, size % 2));
        }
        held[pass] = pk_conv_memory_bytes(conv);
    }
    pk_test_note("%s", "");
    assert_int_equal(held[1], held[0]);
    allocated = pk_test_allocator_stats().live_bytes;
    assert_in_range(held[0], allocated - 16384, allocated + 16384);
    pk_conv_destroy(conv);
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
    pk_test_allocator_restore();
    return held[0];
}

static void a_conv_stays_bounded_however_many_sizes_it_sees(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 64, 64, 1, 3);
    size_t weights = sizeof(float) * 64 * 64 * 9;
    size_t packed = 0;
    size_t held = memory_after_many_sizes(problem, &packed);
    assert_in_range(packed, weights, weights + 8192);
    assert_in_range(held, packed + 1, 11 * packed);

    problem.desc.transform_limit = 2 * weights;
    assert_in_range(memory_after_many_sizes(problem, &packed), packed, packed + 2 * weights);

    problem.desc.transform_limit = 0;
    problem.desc.algorithm = "direct";
    assert_int_equal(memory_after_many_sizes(problem, &packed), packed);
}

static void a_new_size_does_not_transform_the_weights_again(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(1, 128, 128, 4000, 7);
    pk_conv *conv = conv_of(&problem, NULL);
    pk_plan *first = plan_of(conv, &problem, PK_TEST_CHANNELS_LAST);
    size_t held = pk_conv_memory_bytes(conv);
    for (problem.size[0] = 4001; problem.size[0] < 4100; problem.size[0]++)
        pk_plan_destroy(plan_of(conv, &problem, PK_TEST_CHANNELS_LAST));
    assert_int_equal(pk_conv_memory_bytes(conv), held);
    pk_plan_destroy(first);
    pk_conv_destroy(conv);
    pk_test_note("%s", "");
}

static void a_plan_outlives_its_conv(void **state) {
    (void)state;
    pk_test_problem problem;
    for (int kind = 0; pk_test_sample(kind, &problem); kind++) {
        pk_test_problem_solve(&problem);
        pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
        pk_test_trial trial = pk_test_dense_trial(&problem, kind % 2);
        assert_true(pk_test_trial_start(&trial, conv));
        pk_conv_destroy(conv);
        pk_test_allocator_trap(); /* nor does the library's own scratch need an allocation */
        pk_test_trial_run_threads(&trial, &(pk_run_options){.threads = 1});
        pk_test_allocator_restore();
        pk_test_trial_finish(&trial);
        pk_test_problem_free(&problem);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(scratch_is_bounded_on_real_layers),
        pk_unit_test(nothing_but_the_work_grows_with_the_image),
        pk_unit_test(a_conv_stays_bounded_however_many_sizes_it_sees),
        pk_unit_test(a_new_size_does_not_transform_the_weights_again),
        pk_unit_test(a_plan_outlives_its_conv),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
