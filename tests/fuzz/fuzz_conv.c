/* From descriptors and shapes to a run. A legal problem is spoilt with absurd values. It must then
 * be refused, or match the oracle, or, if it is too large for that, run one row of its output. */
#include "common/integer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/conv/trial.h"

const int pk_fuzz_quick_cases = 2000;

static const double MOST_WORK = 2e5;
enum { MOST_MEMORY = 8 << 20, MOST_ELEMENTS = 20000 };

static const char *random_isa(pk_random *input) {
    int count = 0;
    while (pk_test_isa(count))
        count++;
    return pk_test_isa((int)pk_random_int(input, 0, count - 1));
}

static int64_t wild(pk_random *input) {
    return pk_random_chance(input, 60) ? pk_fuzz_absurd(input) : pk_random_int(input, -1, 40);
}

static void spoil_problem(pk_test_problem *problem, pk_random *input) {
    pk_conv_desc *desc = &problem->desc;
    pk_window *window = &desc->window;
    int a = (int)pk_random_int(input, 0, problem->rank - 1);
    int64_t *fields[] = {&window->stride[a],    &window->dilation[a],     &window->pad_before[a],
                         &window->pad_after[a], &desc->output_padding[a], &desc->output_size[a],
                         &window->kernel[a],    &problem->size[a],        &problem->batch,
                         &problem->inputs,      &problem->outputs,        &desc->groups};
    int64_t *field = fields[pk_random_int(input, 0, PK_COUNT(fields) - 1)];
    *field = wild(input);
    if (pk_random_chance(input, 10))
        desc->transform_limit = (size_t)wild(input);
}

static void spoil_layout(pk_layout *layout, pk_random *input) {
    int a = (int)pk_random_int(input, 0, PK_MAX_RANK - 1);
    int64_t choice = pk_random_int(input, 0, 9);
    int64_t value = wild(input);
    if (choice == 0)
        layout->shape.rank = (int)value;
    else if (choice == 1)
        layout->channel_block = (int)value;
    else if (choice == 2)
        layout->shape.offset = value;
    else
        (choice == 3 ? layout->shape.dims : layout->shape.strides)[a] = value;
}

/* With strides of 0, one value stands for a tensor of any size. */
static pk_status create(const pk_test_problem *problem, const char *isa, pk_conv **conv) {
    static const float weight = 0.25F;
    pk_conv_desc desc = problem->desc;
    int64_t groups = pk_max(desc.groups, 1);
    desc.isa = isa;
    desc.weights = &weight;
    desc.weight_type = PK_FLOAT32;
    desc.weight_shape =
        (pk_shape){2 + problem->rank,
                   {desc.transposed ? problem->inputs : problem->outputs,
                    (desc.transposed ? problem->outputs : problem->inputs) / groups}};
    memcpy(desc.weight_shape.dims + 2, desc.window.kernel, sizeof desc.window.kernel);
    return pk_conv_create(&desc, conv);
}

static pk_layout input_of(const pk_test_problem *problem) {
    pk_layout layout = {{2 + problem->rank, {problem->batch, problem->inputs}}};
    memcpy(layout.shape.dims + 2, problem->size, sizeof problem->size);
    return layout;
}

/* A few outputs along the last axis, from an input that is 1 everywhere. */
static void run_a_row(const pk_plan *plan, pk_random *input) {
    const pk_layout *layout = &pk_plan_get_info(plan)->output;
    int last = layout->shape.rank - 1;

    pk_box box = {0};
    for (int a = 0; a <= last; a++) {
        int64_t size = layout->shape.dims[a];
        int64_t at = pk_random_int(input, 0, pk_min(size - 1, 9));
        box.axes[a].begin = pk_random_chance(input, 50) ? size - 1 - at : at;
        box.axes[a].end = box.axes[a].begin + 1;
    }
    if (pk_abs(layout->shape.strides[last]) < 100)
        box.axes[last].end = pk_min(layout->shape.dims[last], box.axes[last].begin + 9);
    const float one = 1;
    pk_test_operand output = pk_test_operand_new(layout, &box, PK_GUARD_AFTER);
    pk_buffers buffers = {&one, output.data, .output_shift = output.shift};
    assert_ok(pk_plan_run_box(plan, &buffers, &box, NULL));
    int64_t point[2 + PK_MAX_SPATIAL] = {0};
    for (int a = 0; a <= last; a++)
        point[a] = box.axes[a].begin;
    for (; point[last] < box.axes[last].end; point[last]++)
        assert_true(isfinite(output.data[pk_test_offset(layout, point) - output.shift]));
    pk_test_operand_free(&output);
}

static void plan_spoilt_layouts(pk_conv *conv, pk_conv_plan_desc desc, pk_random *input) {
    desc.residual = desc.output;
    pk_layout *layouts[] = {&desc.input, &desc.output, &desc.residual};
    for (int64_t count = pk_random_int(input, 0, 3); count > 0; count--)
        spoil_layout(layouts[pk_random_int(input, 0, 2)], input);
    if (pk_random_chance(input, 20))
        desc.tile[pk_random_int(input, 0, 1)] =
            (int)pk_random_pick(input, -1, 1, 2, 4, 7, 8, INT32_MAX);
    pk_plan *plan = NULL;
    if (pk_conv_plan(conv, &desc, &plan) == PK_OK)
        assert_true(pk_plan_explain(plan, NULL, 0) > 0);
    pk_plan_destroy(plan);
}

/* Returns whether the library takes the problem, whose output it then gives. */
static bool probe(const pk_test_problem *problem, const char *isa, pk_random *input,
                  pk_layout *output) {
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    pk_conv_plan_desc desc = {.input = input_of(problem)};
    desc.algorithm = pk_test_algorithm((int)pk_random_pick(input, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7));
    bool taken = create(problem, isa, &conv) == PK_OK && pk_conv_plan(conv, &desc, &plan) == PK_OK;
    if (taken) {
        *output = desc.output = pk_plan_get_info(plan)->output;
        if (pk_shape_size(&output->shape) > 0)
            run_a_row(plan, input);
        desc.input.shape = pk_shape_channels_last(desc.input.shape.rank, desc.input.shape.dims);
        plan_spoilt_layouts(conv, desc, input);
    }
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return taken;
}

static bool suits_the_oracle(pk_test_problem *problem, const pk_layout *output) {
    int64_t groups = pk_max(problem->desc.groups, 1);
    pk_layout input = input_of(problem);
    if (pk_shape_size(&input.shape) == 0 || problem->inputs % groups || problem->outputs % groups)
        return false;
    assert_true(pk_test_problem_measure(problem));
    assert_memory_equal(problem->output_shape.dims, output->shape.dims,
                        (size_t)output->shape.rank * sizeof(int64_t));
    return pk_test_problem_work(problem) < MOST_WORK &&
           pk_shape_size(&input.shape) < MOST_ELEMENTS &&
           pk_shape_size(&output->shape) < MOST_ELEMENTS;
}

void pk_fuzz_target(pk_random *input) {
    const char *isa = random_isa(input);
    int64_t spoils = pk_random_pick(input, 0, 0, 1, 1, 1, 2, 3);
    pk_test_problem problem = pk_test_random_shapes(input, MOST_WORK);
    problem.empty_batch &= spoils == 0;
    for (int64_t i = 0; i < spoils; i++)
        spoil_problem(&problem, input);
    pk_layout output = {0};
    pk_test_trial_note(&(pk_test_trial){&problem, isa});
    pk_test_allocator_limit(MOST_MEMORY);
    bool taken = spoils > 0 && probe(&problem, isa, input, &output);
    pk_test_allocator_restore();
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
    if (spoils > 0 && !(taken && suits_the_oracle(&problem, &output)))
        return;
    pk_test_random_data(&problem, input);
    pk_test_try_random_ways(&problem, isa, input);
    pk_test_problem_free(&problem);
}
