/* Float16 leaves a network's dead channels little but their signs, so their weights repeat. Each
 * must keep its own accuracy, and they should not slow the layer more than that needs. */
#include "src/conv/conv.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static const float FAINT = 0x1p-24F;

static void shuffle_signs(float *weights, int64_t count, float size, int percent_positive,
                          pk_random *random) {
    for (int64_t i = 0; i < count; i++)
        weights[i] = pk_random_chance(random, percent_positive) ? size : -size;
}

/* Every channel has the same wave, but with `opposed` the second half have its opposite. */
static void draw_equal_channels(pk_test_problem *problem, bool opposed, pk_random *random) {
    double period = pk_random_chance(random, 50) ? 4 : pk_random_float(random, 2, 12);
    double phase = pk_random_float(random, 0, 1);
    float level = pk_random_float(random, 1, 2);
    int64_t side = problem->size[1];
    for (int64_t i = 0; i < pk_shape_size(&problem->input_shape); i++) {
        int64_t along = i % side + i / side % side;
        bool flips = opposed && i / (side * side) >= problem->inputs / 2;
        problem->input[i] =
            (flips ? -level : level) * (float)sin(2 * M_PI * ((double)along / period + phase));
    }
}

static void try_the_planners_choice(pk_test_problem *problem) {
    pk_test_problem_solve(problem);
    for_each_isa(isa) {
        pk_conv *conv = pk_test_conv_new(problem, isa, NULL);
        pk_test_trial trial = pk_test_dense_trial(problem, PK_TEST_CHANNELS_LAST);
        trial.isa = isa;
        assert_true(pk_test_trial_start(&trial, conv));
        pk_test_trial_finish(&trial);
        pk_conv_destroy(conv);
    }
    pk_test_problem_free(problem);
}

static void check_dead_channels(pk_random *random) {
    int64_t kernel = pk_random_pick(random, 1, 1, 3, 3, 3, 5, 7);
    int64_t inputs = kernel == 1  ? pk_random_pick(random, 64, 256, 512, 1024)
                     : kernel > 3 ? pk_random_pick(random, 3, 16)
                                  : pk_random_pick(random, 16, 32, 64, 128);
    pk_test_problem problem = pk_test_cube(2, inputs, 64, kernel == 1 ? 7 : 26, kernel);
    problem.desc.window.stride[0] = problem.desc.window.stride[1] = kernel == 7 ? 2 : 1;
    problem.cancels = PK_TEST_MAY_CANCEL;
    pk_test_problem_fill(&problem, random);
    int64_t depth = problem.weight_shape.strides[0];
    int percent = (int)pk_random_pick(random, 50, 60, 70, 80, 90, 100);
    shuffle_signs(problem.weights + depth, 8 * depth, FAINT, percent, random);
    draw_equal_channels(&problem, pk_random_chance(random, 50), random);
    if (pk_random_chance(random, 25)) {
        problem.outlier = pk_random_int(random, 0, problem.input_shape.strides[1] - 1);
        problem.input[problem.outlier] = -ldexpf(1.22F, (int)pk_random_int(random, 4, 24));
    }
    try_the_planners_choice(&problem);
}

static void each_keeps_its_accuracy(void **state) {
    (void)state;
    pk_test_run_cases(100, check_dead_channels);
}

enum { DEPTH = 1024, OUTPUTS = 128 };

/* The chain of a layer of learned weights, whose first channel has these instead. */
static int64_t chain_with(const float *channel, bool *skips) {
    float *weights = pk_test_calloc((int64_t)OUTPUTS * DEPTH, sizeof(float));
    pk_random random = pk_random_for_case(0);
    pk_random_fill(&random, weights, (int64_t)OUTPUTS * DEPTH, -1, 1);
    memcpy(weights, channel, DEPTH * sizeof(float));
    pk_conv *conv = NULL;
    assert_ok(pk_conv_create(&(pk_conv_desc){weights, pk_nchw(OUTPUTS, DEPTH, 1, 1)}, &conv));
    int64_t chain = pk_longest_chain(conv->filters->traits);
    *skips = conv->filters->skips;
    pk_conv_destroy(conv);
    free(weights);
    return chain;
}

static void only_shuffled_faint_signs_lengthen_the_chains(void **state) {
    (void)state;
    float channel[DEPTH];
    bool skips = false;
    pk_random random = {.state = 1};
    shuffle_signs(channel, DEPTH, FAINT, 75, &random);
    assert_true(chain_with(channel, &skips) > PK_SHORT_CHAIN && skips);
    for (int i = 0; i < DEPTH; i++)
        channel[i] *= 0.1F / FAINT;
    assert_true(chain_with(channel, &skips) == PK_SHORT_CHAIN && !skips);
    const int runs[] = {1, DEPTH / 2, DEPTH};
    for (int r = 0; r < PK_COUNT(runs); r++) {
        for (int i = 0; i < DEPTH; i++)
            channel[i] = i / runs[r] % 2 ? FAINT : -FAINT;
        assert_true(chain_with(channel, &skips) == PK_SHORT_CHAIN && !skips);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(each_keeps_its_accuracy),
                                       pk_unit_test(only_shuffled_faint_signs_lengthen_the_chains)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
