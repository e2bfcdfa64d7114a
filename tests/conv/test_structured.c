/* Data as people hold it, under every algorithm: channels of very different scales, fill values,
 * sparse weights, masks, waves and flat images. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static pk_test_problem random_shapes(pk_random *random) {
    int rank = (int)pk_random_pick(random, 1, 1, 2, 2, 2, 2, 3);
    int64_t groups = pk_random_pick(random, 1, 1, 1, 1, 2, 5);
    int64_t inputs = pk_random_pick(random, 2, 4, 8, 16, 19, 64 / rank / groups);
    int64_t outputs = pk_random_pick(random, 4, 8, 16, 24, 72 / groups);
    int64_t kernel =
        rank == 3 ? 3 : pk_random_pick(random, 2, 3, 3, 3, 3, 5, rank == 1 ? 11 : 7 - groups / 2);
    int64_t size = rank == 1 ? 300 : rank == 2 ? 26 : 8;
    pk_test_problem problem = pk_test_cube(rank, groups * inputs, groups * outputs,
                                           size + pk_random_int(random, 0, 3), kernel);
    problem.desc.groups = groups;
    problem.desc.transform_limit = SIZE_MAX;
    problem.desc.window.padding = pk_random_pick(random, PK_PAD_SAME_UPPER, PK_PAD_VALID);
    int64_t kind = pk_random_int(random, 0, 9);
    problem.desc.transposed = kind == 0 && rank < 3;
    for (int a = 0; a < rank; a++) {
        problem.desc.window.stride[a] = kind <= 1 ? 2 : 1;
        problem.desc.window.dilation[a] = kind == 2 ? 2 : 1;
    }
    return problem;
}

/* A weight's channels, within their group. */
typedef struct {
    int64_t input, output;
} link;

static link link_of(const pk_test_problem *problem, int64_t index) {
    const pk_shape *shape = &problem->weight_shape;
    int64_t first = index / shape->strides[0] % (shape->dims[0] / problem->desc.groups);
    int64_t second = index / shape->strides[1] % shape->dims[1];
    return problem->desc.transposed ? (link){first, second} : (link){second, first};
}

static int64_t channel_of(const pk_test_problem *problem, int64_t index) {
    return index / problem->input_shape.strides[1] % (problem->inputs / problem->desc.groups);
}

enum { DENSE, COMPENSATED, DEAF, BLOCK_DIAGONAL, SPARSE, ONE_TAP, PATTERNS };

/* The first channel of each group is loud. Weights may make up for that, or ignore it. */
static void shape_weights(pk_test_problem *problem, int64_t pattern, float loud,
                          pk_random *random) {
    int64_t taps = problem->weight_shape.strides[1];
    for (int64_t i = 0; i < pk_shape_size(&problem->weight_shape); i++) {
        link at = link_of(problem, i);
        bool dropped = (pattern == DEAF && at.input == 0 && at.output % 3 == 1) ||
                       (pattern == BLOCK_DIAGONAL && at.input % 4 != at.output % 4) ||
                       (pattern == SPARSE && pk_random_chance(random, 75)) ||
                       (pattern == ONE_TAP && i % taps != taps / 2);
        bool compensated = at.input == 0 && (pattern == COMPENSATED || pattern == ONE_TAP);
        problem->weights[i] *= dropped ? 0 : compensated ? 1 / loud : 1;
    }
}

static void scale_channels(pk_test_problem *problem, float loud) {
    for (int64_t i = 0; i < pk_shape_size(&problem->input_shape); i++)
        if (channel_of(problem, i) == 0)
            problem->input[i] = loud * (1 + problem->input[i] / 8);
}

/* Marks a few cells, or so many that hardly a window is clear, in one channel or in all. */
static void plant_fill(pk_test_problem *problem, float value, pk_random *random) {
    int64_t plane = problem->input_shape.strides[1];
    int64_t marks = pk_random_pick(random, 1, 1, 4, 2 * plane / problem->weight_shape.strides[1]);
    bool everywhere = pk_random_chance(random, 30);
    while (marks-- > 0) {
        int64_t cell = pk_random_int(random, 0, plane - 1);
        problem->outlier = plane + cell;
        for (int64_t c = 1; c < (everywhere ? problem->inputs : 2); c++)
            problem->input[c * plane + cell] = value;
    }
}

/* Every algorithm, and a random tile besides. */
static void try_and_free(pk_test_problem *problem, pk_random *random) {
    pk_test_problem_solve(problem);
    for_each_isa(isa) {
        pk_random ways = *random;
        pk_test_try_random_ways(problem, isa, &ways);
    }
    pk_test_problem_free(problem);
}

static void check_fill(pk_random *random) {
    pk_test_problem problem = random_shapes(random);
    problem.has_residual = pk_random_chance(random, 20);
    pk_test_problem_fill(&problem, random);
    float loud = (float)pk_random_pick(random, 1, 1000, 10000000, 10000000);
    scale_channels(&problem, loud);
    shape_weights(&problem, pk_random_int(random, 0, PATTERNS - 1), loud, random);
    int64_t exponent = pk_random_int(random, 2, pk_random_pick(random, 10, 10, 24, 120));
    plant_fill(&problem, -ldexpf(1.22F, (int)exponent), random);
    try_and_free(&problem, random);
}

static void fill_values_among_channels_of_any_scale(void **state) {
    (void)state;
    pk_test_run_cases(200, check_fill);
}

/* A weather field: pressure near 1e5, other channels near 1e-2, and a no-data mark in one. */
static void a_no_data_mark_beside_a_loud_channel(void **state) {
    (void)state;
    for (int64_t pattern = COMPENSATED; pattern <= DEAF; pattern++) {
        pk_test_problem problem = pk_test_cube(2, 64, 64, pk_test_brief() ? 14 : 56, 3);
        problem.desc.groups = 1;
        pk_test_problem_fill(&problem, NULL);
        scale_channels(&problem, 1e7F);
        for (int64_t i = 0; i < pk_shape_size(&problem.input_shape); i++)
            problem.input[i] /= 100;
        shape_weights(&problem, pattern, 1e7F, NULL);
        problem.outlier = problem.input_shape.strides[1] + 9 * problem.size[1] + 9;
        problem.input[problem.outlier] = -9999;
        pk_test_try_all_ways(&problem);
    }
}

/* Diagonal stripes, with a phase of its own in each channel. */
static void draw_wave(pk_test_problem *problem, double period, pk_random *random) {
    const pk_shape *shape = &problem->input_shape;
    for (int64_t c = 0; c < problem->inputs; c++) {
        double phase = pk_random_float(random, 0, 1);
        for (int64_t cell = 0; cell < shape->strides[1]; cell++) {
            int64_t along = 0;
            for (int a = 2; a < shape->rank; a++)
                along += cell / shape->strides[a] % shape->dims[a];
            problem->input[c * shape->strides[1] + cell] =
                (float)sin(2 * M_PI * ((double)along / period + phase));
        }
    }
}

static void check_wave(pk_random *random) {
    pk_test_problem problem = random_shapes(random);
    problem.cancels = PK_TEST_MAY_CANCEL;
    pk_test_problem_fill(&problem, random);
    draw_wave(&problem, pk_random_chance(random, 60) ? 4 : pk_random_float(random, 2, 12), random);
    try_and_free(&problem, random);
}

static void waves_in_any_geometry(void **state) {
    (void)state;
    pk_test_run_cases(100, check_wave);
}

/* A period of about 4 is the worst for every transform. With this many channels the outputs do not
 * cancel, so the relative bound holds by itself. */
static void stripes_under_the_planners_own_tiles(void **state) {
    (void)state;
    const double periods[] = {4, 3.6, 4.4};
    for (int way = 0; way < (pk_test_brief() ? 2 : 12); way++) {
        int64_t channels = way % 2 ? 64 : 16;
        pk_test_problem problem =
            pk_test_cube(2, channels, channels, pk_test_brief() ? 16 : 42, way / 2 % 2 ? 5 : 3);
        pk_random random = pk_random_for_case(way);
        pk_test_problem_fill(&problem, &random);
        draw_wave(&problem, periods[way / 4], &random);
        pk_test_try_all_ways(&problem);
    }
}

/* A mean over the window and the channels, or with `high_pass` the centre less that mean. */
static void try_mean(pk_test_problem problem, float level, bool high_pass) {
    problem.desc.window.padding = PK_PAD_VALID;
    problem.cancels = high_pass ? PK_TEST_CANCELS : PK_TEST_NO_CANCELLING;
    pk_test_problem_fill(&problem, NULL);
    int64_t depth = problem.weight_shape.strides[0];
    for (int64_t i = 0; i < pk_shape_size(&problem.weight_shape); i++)
        problem.weights[i] = 1 / (float)depth - (high_pass && i % depth == depth / 2);
    for (int64_t i = 0; i < pk_shape_size(&problem.input_shape); i++)
        problem.input[i] = level;
    pk_test_try_all_ways(&problem);
}

static void flat_images_and_equal_channels(void **state) {
    (void)state;
    pk_test_problem depthwise = pk_test_cube(2, 8, 8, 33, 31);
    pk_test_problem grouped = pk_test_cube(2, 8, 8, 17, 15);
    depthwise.desc.groups = 8;
    grouped.desc.groups = 4;
    const pk_test_problem all[] = {pk_test_cube(2, 1, 1, 68, 62),
                                   pk_test_cube(2, 4096, 4, 3, 1),
                                   pk_test_cube(2, 64, 16, 12, 3),
                                   pk_test_cube(3, 1, 1, 20, 17),
                                   pk_test_cube(1, 1, 1, 20040, 20000),
                                   pk_test_cube(1, 3, 2, 400003, 400000),
                                   depthwise,
                                   grouped};
    pk_random random = pk_random_for_case(0);
    for (int round = 0; round < (pk_test_brief() ? 2 : 12); round++)
        for (int i = 0; i < PK_COUNT(all); i++)
            if (all[i].size[0] < 100000 || (round < 2 && !pk_test_brief()))
                try_mean(all[i], pk_random_float(&random, 1, 4), round % 2);
}

/* The trials hold whole numbers to exact results, and non-negative operands to their sign. */
static void check_hand_made(pk_random *random) {
    pk_test_problem problem = random_shapes(random);
    bool whole = pk_random_chance(random, 50);
    problem.data = whole ? PK_TEST_INTEGERS : PK_TEST_NON_NEGATIVE;
    pk_test_problem_fill(&problem, random);
    bool ones = pk_random_chance(random, 50);
    for (int64_t i = 0; i < pk_shape_size(&problem.weight_shape); i++)
        problem.weights[i] = ones                           ? 1
                             : pk_random_chance(random, 90) ? 0
                             : whole                        ? problem.weights[i]
                                                            : fabsf(problem.weights[i]);
    int zeros = (int)pk_random_pick(random, 1, 50, 97);
    for (int64_t i = 0; i < pk_shape_size(&problem.input_shape); i++)
        problem.input[i] = pk_random_chance(random, zeros) ? 0 : whole ? 1 : problem.input[i];
    try_and_free(&problem, random);
}

static void masks_and_hand_made_filters(void **state) {
    (void)state;
    pk_test_run_cases(100, check_hand_made);
}

/* The trials hold a window of zeros to exactly the bias. */
static void check_sparse_input(pk_random *random) {
    pk_test_problem problem = random_shapes(random);
    problem.has_bias = pk_random_chance(random, 50);
    pk_test_problem_fill(&problem, random);
    int64_t plane = problem.input_shape.strides[1];
    int64_t blank = pk_random_int(random, 0, plane);
    int zeros = (int)pk_random_pick(random, 0, 50, 95, 99);
    for (int64_t i = 0; i < pk_shape_size(&problem.input_shape); i++)
        if (i % plane < blank || pk_random_chance(random, zeros))
            problem.input[i] = 0;
    try_and_free(&problem, random);
}

static void silence_and_sparse_inputs(void **state) {
    (void)state;
    pk_test_run_cases(100, check_sparse_input);
}

static void measuring_keeps_whole_numbers_exact(void **state) {
    (void)state;
    pk_test_problem problem = pk_test_cube(2, 32, 32, 24, 3);
    problem.data = PK_TEST_INTEGERS;
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
    trial.desc.measure = true;
    assert_true(pk_test_trial_start(&trial, conv));
    assert_int_equal(pk_plan_get_info(trial.plan)->tile[1], 1);
    pk_test_trial_finish(&trial);
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(fill_values_among_channels_of_any_scale),
        pk_unit_test(a_no_data_mark_beside_a_loud_channel),
        pk_unit_test(waves_in_any_geometry),
        pk_unit_test(stripes_under_the_planners_own_tiles),
        pk_unit_test(flat_images_and_equal_channels),
        pk_unit_test(masks_and_hand_made_filters),
        pk_unit_test(silence_and_sparse_inputs),
        pk_unit_test(measuring_keeps_whole_numbers_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
