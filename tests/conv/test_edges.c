/* Every count of pixels and of channels up to past two register tiles, between guard pages. The
 * data are small integers, so the direct algorithms must be exact. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

/* An emulated run takes every fifth step. */
static int64_t step(void) {
    return pk_test_emulated() ? 5 : 1;
}

static void try_row(int64_t groups, int64_t inputs, int64_t outputs, int64_t width,
                    int64_t kernel) {
    pk_test_problem problem = pk_test_cube(2, groups * inputs, groups * outputs, width, kernel);
    problem.size[0] = 1 + width % 3;
    problem.desc.groups = groups;
    problem.data = PK_TEST_INTEGERS;
    problem.has_bias = true;
    problem.has_residual = (width + outputs) % 2;
    pk_test_try_all_ways(&problem);
}

static void output_channels(void **state) {
    (void)state;
    for (int64_t outputs = 1; outputs <= 132; outputs += step())
        try_row(1, 3, outputs, 5 + outputs % 4, 1 + 2 * (outputs % 3 > 0));
}

static void input_channels(void **state) {
    (void)state;
    for (int64_t inputs = 1; inputs <= 66; inputs += step())
        try_row(1, inputs, 17, 7, 1 + 2 * (inputs % 3 > 0));
}

/* Tiles are taller where they are narrower, so each width in vectors has its own sweep. */
static void pixels(void **state) {
    (void)state;
    const int64_t widths[] = {3, 8, 16, 24, 32, 48, 64};
    for (int i = 0; i < PK_COUNT(widths); i++)
        for (int64_t width = 1; width <= 32; width += step())
            try_row(1, 2, widths[i], width, 1 + 2 * (i % 2));
}

static void depthwise_channels_and_pixels(void **state) {
    (void)state;
    for (int64_t count = 2; count <= 67; count += step()) {
        try_row(count, 1, 1, 9, 3);
        try_row(17, 1, 1, count, 3 + 2 * (count % 3));
    }
}

static void try_stencil(int64_t channels, int64_t height, int64_t width, int64_t stride,
                        int64_t dilation) {
    pk_test_problem problem = pk_test_cube(2, channels, channels, width, 3);
    problem.size[0] = height;
    problem.desc.groups = channels;
    problem.desc.window = (pk_window){{3, 3},
                                      {stride, stride},
                                      {dilation, dilation},
                                      .pad_before = {width % 3, (width + 1) % 2},
                                      .pad_after = {height % 3, width / 2 % 2}};
    problem.data = PK_TEST_INTEGERS;
    problem.has_bias = width % 5;
    problem.has_residual = width % 3 == 1;
    if (pk_test_problem_measure(&problem))
        pk_test_try_all_ways(&problem);
}

/* Past two tiles of each kind, with every padding, and with pitches that shorten the bands. */
static void stencil_tiles(void **state) {
    (void)state;
    for (int64_t width = 1; width <= 270; width += step() * (width < 140 ? 1 : 7)) {
        try_stencil(1 + width % 19, 1 + width % 7, width, 1, width % 11 ? 1 : 2);
        try_stencil(1 + width % 19, 1 + width % 9, width, 2, 1);
    }
    try_stencil(20, 37, 9, 1, 1);
    try_stencil(512, 9, 9, 1, 1);
}

static void small_groups(void **state) {
    (void)state;
    for (int64_t groups = 2; groups <= 17; groups += step())
        for (int64_t width = 2; width <= 8; width *= 2)
            try_row(groups, width, width, 3 + groups, 3);
}

static void samples_along_a_row(void **state) {
    (void)state;
    for (int64_t length = 1; length <= 270; length += step() * (length < 70 ? 1 : 3)) {
        pk_test_problem problem =
            pk_test_cube(1, 1 + length % 2, 1 + length % 3, length, 1 + length % 11);
        problem.data = PK_TEST_INTEGERS;
        pk_test_try_all_ways(&problem);
    }
}

static int64_t try_tiles(const pk_test_problem *problem, const char *isa) {
    pk_conv *conv = pk_test_conv_new(problem, isa, NULL);
    int64_t ran = 0;
    for (int tile = 2; tile <= 7; tile++) {
        pk_test_trial trial = pk_test_dense_trial(problem, (problem->size[0] + tile / 2) % 2);
        trial.isa = isa;
        trial.desc.tile[0] = trial.desc.tile[1] = tile;
        if (!pk_test_trial_start(&trial, conv))
            continue;
        assert_int_equal(pk_plan_get_info(trial.plan)->tile[0], tile);
        pk_test_trial_finish(&trial);
        ran++;
    }
    pk_conv_destroy(conv);
    return ran;
}

static void transform_tiles(void **state) {
    (void)state;
    for (int64_t size = 2; size <= 26; size += step()) {
        for (int64_t kernel = 3; kernel <= 7; kernel += 2) {
            pk_test_problem problem = pk_test_cube(2, 5 + size, 30 - size, size, kernel);
            problem.size[0] = 2 + size * 5 % 14;
            problem.desc.transform_limit = SIZE_MAX;
            pk_test_problem_fill(&problem, NULL);
            pk_test_problem_solve(&problem);
            for_each_isa(isa) assert_true(try_tiles(&problem, isa) > 0);
            pk_test_problem_free(&problem);
        }
    }
}

/* Where a box starts inside a tile, its lattices start in different tiles. */
static void dilated_tiles_from_every_output(void **state) {
    (void)state;
    enum { SIZE = 26, CHANNELS = 8 };
    pk_test_problem problem = pk_test_cube(2, CHANNELS, CHANNELS, SIZE, 3);
    problem.desc.window = (pk_window){{3, 3}, {1, 1}, {2, 3}, .padding = PK_PAD_SAME_UPPER};
    problem.desc.transform_limit = SIZE_MAX;
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = pk_test_dense_trial(&problem, PK_TEST_CHANNELS_LAST);
    trial.desc.tile[0] = trial.desc.tile[1] = 2;
    assert_true(pk_test_trial_start(&trial, conv));
    for (int64_t first = 0; first < SIZE; first++) {
        pk_range outputs = {first, first + 1 + first * 5 % (SIZE - first)};
        pk_test_trial_run_box(&trial, &(pk_box){{{0, 1}, {0, CHANNELS}, outputs, outputs}});
    }
    pk_test_trial_finish(&trial);
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(output_channels),
        pk_unit_test(input_channels),
        pk_unit_test(pixels),
        pk_unit_test(depthwise_channels_and_pixels),
        pk_unit_test(small_groups),
        pk_unit_test(samples_along_a_row),
        pk_unit_test(transform_tiles),
        pk_unit_test(stencil_tiles),
        pk_unit_test(dilated_tiles_from_every_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
