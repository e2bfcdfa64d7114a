/* Offsets past 32 bits. Only the pages that are written cost memory; the rest read as zeros. */
#include "src/geometry/box.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static const int64_t FAR = (int64_t)1 << 32;

/* A buffer that holds a layout from the first element of a box on. */
typedef struct {
    float *data;
    int64_t shift;
    size_t bytes;
} mapping;

static mapping map(const pk_layout *layout, const pk_box *box) {
    int64_t point[PK_BOX_RANK] = {0};
    pk_first_point(layout->shape.rank, box->axes, point);
    mapping made = {.shift = pk_test_offset(layout, point)};
    made.bytes = pk_layout_bytes(layout) - (size_t)made.shift * sizeof(float);
    made.data = pk_test_map(made.bytes);
    pk_test_use_huge_pages(made.data, made.bytes, false);
    return made;
}

/* The box of `layout` that has the dims of `small`, and ends where it does. */
static pk_box far_corner(const pk_layout *layout, const pk_shape *small) {
    pk_box box = pk_whole_box(&layout->shape);
    for (int a = 0; a < small->rank; a++)
        box.axes[a].begin = box.axes[a].end - small->dims[a];
    return box;
}

static void copy_corner(const pk_layout *layout, mapping buffer, const pk_shape *small,
                        float *values, bool inwards) {
    pk_box box = far_corner(layout, small);
    int64_t point[PK_BOX_RANK] = {0};
    pk_first_point(small->rank, box.axes, point);
    do {
        float *cell = &buffer.data[pk_test_offset(layout, point) - buffer.shift];
        *(inwards ? cell : values) = *(inwards ? values : cell);
        values++;
    } while (pk_next_point(small->rank, box.axes, point));
}

/* The problem lies in the far corner of these layouts, where zeros stand for its padding. */
static void try_corner(const pk_test_problem *problem, pk_conv *conv, pk_test_trial *trial,
                       bool whole) {
    const pk_conv_plan_desc *desc = &trial->desc;
    pk_test_trial_note(trial);
    pk_status status = pk_conv_plan(conv, desc, &trial->plan);
    if (status == PK_UNSUPPORTED && strcmp(desc->algorithm, "auto") != 0)
        return;
    assert_ok(status);
    pk_test_trial_note(trial);
    pk_box box = whole ? pk_whole_box(&desc->output.shape)
                       : far_corner(&desc->output, &problem->output_shape);
    pk_box read = pk_whole_box(&desc->input.shape);
    if (!whole)
        assert_ok(pk_plan_input_box(trial->plan, &box, &read));
    mapping input = map(&desc->input, &read);
    mapping output = map(&desc->output, &box);
    if (whole && desc->input.shape.dims[2] > problem->size[0])
        pk_test_use_huge_pages(input.data, input.bytes, true);
    copy_corner(&desc->input, input, &problem->input_shape, problem->input, true);
    pk_buffers buffers = {input.data, output.data, .input_shift = input.shift,
                          .output_shift = output.shift};
    assert_ok(whole ? pk_plan_run(trial->plan, &buffers, &(pk_run_options){.threads = 2})
                    : pk_plan_run_box(trial->plan, &buffers, &box, NULL));
    float *got = pk_test_calloc(pk_shape_size(&problem->output_shape), sizeof *got);
    copy_corner(&desc->output, output, &problem->output_shape, got, false);
    pk_test_problem_check(problem, got, PK_TEST_TRANSFORMED);
    free(got);
    pk_test_unmap(input.data, input.bytes);
    pk_test_unmap(output.data, output.bytes);
    pk_plan_destroy(trial->plan);
}

static void try_algorithms(const pk_test_problem *problem, const pk_conv_plan_desc *desc,
                           bool whole) {
    for_each_isa(isa) {
        pk_conv *conv = pk_test_conv_new(problem, isa, NULL);
        for (int i = 0; pk_test_algorithm(i); i++) {
            pk_test_trial trial = {problem, isa, *desc};
            trial.desc.algorithm = pk_test_algorithm(i);
            try_corner(problem, conv, &trial, whole);
        }
        pk_conv_destroy(conv);
    }
    pk_test_note("%s", "");
}

static pk_test_problem small_problem(int kind, int64_t batch) {
    pk_test_problem problem = pk_test_cube(2, 4, 4, 6, kind == 1 ? 1 : 3);
    problem.batch = batch;
    problem.desc.groups = kind == 2 ? 4 : 1;
    problem.desc.transposed = kind == 3;
    problem.desc.window.stride[0] = problem.desc.window.stride[1] = 1 + (kind == 3);
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    return problem;
}

static void a_stride_past_32_bits_on_each_axis(void **state) {
    (void)state;
    for (int kind = 0; kind < (pk_test_emulated() ? 1 : 4); kind++) {
        pk_test_problem problem = small_problem(kind, 2);
        for (int way = 0; way < 8; way++) {
            pk_conv_plan_desc desc = pk_test_dense_trial(&problem, way % 2).desc;
            desc.input.shape.strides[way / 2] += FAR;
            desc.output.shape.strides[way / 2] += FAR;
            /* qemu keeps a record of each page that is mapped. */
            if (!pk_test_emulated() || way == 0)
                try_algorithms(&problem, &desc, true);
        }
        pk_test_problem_free(&problem);
    }
}

static pk_conv_plan_desc grown(pk_test_problem large, int64_t height, int64_t width,
                               pk_test_order order) {
    large.size[0] = height;
    large.size[1] = width;
    assert_true(pk_test_problem_measure(&large));
    return pk_test_dense_trial(&large, order).desc;
}

static void the_far_end_of_a_huge_image(void **state) {
    (void)state;
    if (pk_test_emulated())
        skip();
    for (int kind = 0; kind < 4; kind++) {
        pk_test_problem problem = small_problem(kind, 2);
        for (pk_test_order order = 0; order <= PK_TEST_CHANNELS_LAST; order++) {
            const pk_conv_plan_desc descs[] = {grown(problem, 50001, 50003, order),
                                               grown(problem, 6, FAR + 7, order),
                                               grown(problem, FAR + 7, 6, order)};
            for (int i = 0; i < PK_COUNT(descs); i++)
                try_algorithms(&problem, &descs[i], false);
        }
        pk_test_problem_free(&problem);
    }
}

/* Element 0 would lie below address 0, which the sanitizers report if it is ever formed. */
static void a_box_further_in_than_any_address(void **state) {
    (void)state;
    const int64_t beyond = (int64_t)1 << 46;
    for (int kind = 0; kind < 4; kind++) {
        pk_test_problem problem = small_problem(kind, 1);
        pk_test_problem many = problem;
        many.batch = beyond;
        const pk_conv_plan_desc descs[] = {grown(problem, beyond + 7, 6, PK_TEST_CHANNELS_LAST),
                                           grown(many, 6, 6, PK_TEST_CHANNELS_FIRST),
                                           grown(many, 6, 6, PK_TEST_CHANNELS_LAST)};
        for (int i = 0; i < PK_COUNT(descs); i++)
            try_algorithms(&problem, &descs[i], false);
        pk_test_problem_free(&problem);
    }
}

static void run_whole(int64_t inputs, int64_t outputs) {
    pk_test_problem problem = pk_test_cube(2, inputs, outputs, 6, 1);
    pk_test_problem_fill(&problem, NULL);
    pk_test_problem_solve(&problem);
    pk_conv *conv = pk_test_conv_new(&problem, NULL, NULL);
    pk_test_trial trial = {&problem, NULL, grown(problem, 4096, 4100, PK_TEST_CHANNELS_LAST)};
    assert_true(pk_max(pk_shape_size(&trial.desc.input.shape),
                       pk_shape_size(&trial.desc.output.shape)) > FAR / 2);
    trial.desc.algorithm = "auto";
    try_corner(&problem, conv, &trial, true);
    pk_conv_destroy(conv);
    pk_test_problem_free(&problem);
    pk_test_note("%s", "");
}

static void a_whole_input_of_more_than_2_to_the_31_elements(void **state) {
    (void)state;
    if (pk_test_brief())
        skip();
    run_whole(128, 1);
}

/* It writes 8.6 GB. */
static void a_whole_output_of_more_than_2_to_the_31_elements(void **state) {
    (void)state;
    if (pk_test_scale() < 10)
        skip();
    run_whole(1, 128);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(a_stride_past_32_bits_on_each_axis),
        pk_unit_test(the_far_end_of_a_huge_image),
        pk_unit_test(a_box_further_in_than_any_address),
        pk_unit_test(a_whole_input_of_more_than_2_to_the_31_elements),
        pk_unit_test(a_whole_output_of_more_than_2_to_the_31_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
