#include "tests/support/conv/trial.h"

#include "src/base/error.h"
#include "tests/support/test.h"

static pk_test_trial trial_of(const pk_test_problem *problem, pk_layout input, pk_layout output) {
    pk_test_trial trial = {.problem = problem, .desc = {.input = input, .output = output}};
    if (problem->has_residual)
        trial.desc.residual = output;
    return trial;
}

pk_test_trial pk_test_dense_trial(const pk_test_problem *problem, pk_test_order order) {
    int rank = 2 + problem->rank;
    return trial_of(problem, pk_test_layout(rank, problem->input_shape.dims, order, NULL),
                    pk_test_layout(rank, problem->output_shape.dims, order, NULL));
}

pk_test_trial pk_test_random_trial(const pk_test_problem *problem, pk_random *random) {
    int rank = 2 + problem->rank;
    pk_layout input = pk_test_random_layout(rank, problem->input_shape.dims, random);
    pk_test_trial trial =
        trial_of(problem, input, pk_test_random_layout(rank, problem->output_shape.dims, random));
    if (pk_random_chance(random, 35))
        trial = pk_test_dense_trial(problem, pk_random_int(random, 0, PK_TEST_BLOCKED_16));
    trial.side = pk_random_chance(random, 30) ? PK_GUARD_BEFORE : PK_GUARD_AFTER;
    trial.in_place = problem->has_residual && pk_random_chance(random, 40);
    if (problem->has_residual && !trial.in_place && pk_random_chance(random, 50))
        trial.desc.residual = pk_test_random_layout(rank, problem->output_shape.dims, random);
    /* Tiny caches cut even these small problems into many blocks. */
    static const pk_cpu_info cpus[] = {
        {.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1},
        {.l1_bytes = SIZE_MAX, .l2_bytes = SIZE_MAX, .l3_bytes = SIZE_MAX}};
    if (pk_random_chance(random, 50))
        trial.desc.cpu = &cpus[pk_random_chance(random, 25)];
    return trial;
}

static bool is_forced(const pk_conv_plan_desc *desc) {
    const char *name = desc->algorithm ? desc->algorithm : "auto";
    return desc->tile[0] || (strcmp(name, "auto") != 0 && strcmp(name, "direct") != 0);
}

/* A transposed conv's plan goes by one of its parts, and the others may differ. */
static pk_test_sums sums_of(const pk_test_trial *trial) {
    char text[2048];
    pk_plan_explain(trial->plan, text, sizeof text);
    if (strstr(text, "FFTs of") && !strstr(text, "tiles of"))
        return PK_TEST_RESTORED;
    if (!strstr(text, "tiles of"))
        return PK_TEST_PLAIN;
    if (!is_forced(&trial->desc) && pk_test_is_hand_made(trial->problem))
        pk_test_fail("hand-made weights were transformed, and nobody asked for that");
    return PK_TEST_TRANSFORMED;
}

static int64_t output_count(const pk_test_trial *trial) {
    return pk_shape_size(&trial->problem->output_shape);
}

pk_buffers pk_test_trial_buffers(pk_test_trial *trial) {
    pk_buffers buffers = {trial->input.data, trial->output.data, trial->residual.data};
    if (trial->in_place) {
        pk_test_operand_put(&trial->output, trial->problem->residual);
        buffers.residual = buffers.output;
    }
    return buffers;
}

/* The scratch starts as NaN, and has exactly the size that the plan asks for. */
static void run_first(pk_test_trial *trial) {
    pk_run_options options = {.threads = 1, .scratch_bytes = pk_plan_scratch_bytes(trial->plan, 1)};
    options.scratch = pk_guard_alloc(options.scratch_bytes, trial->side);
    pk_buffers buffers = pk_test_trial_buffers(trial);
    pk_test_allocator_trap();
    assert_ok(pk_plan_run(trial->plan, &buffers, &options));
    pk_test_allocator_restore();
    pk_guard_free(options.scratch);
    pk_test_operand_take(&trial->output, trial->result);
}

bool pk_test_trial_start(pk_test_trial *trial, pk_conv *conv) {
    const pk_test_problem *problem = trial->problem;
    pk_test_trial_note(trial);
    pk_status status = pk_conv_plan(conv, &trial->desc, &trial->plan);
    if (status == PK_UNSUPPORTED && is_forced(&trial->desc)) {
        pk_test_note("%s", "");
        return false;
    }
    assert_ok(status);
    pk_test_trial_note(trial);
    trial->input = pk_test_operand_new(&trial->desc.input, NULL, trial->side);
    trial->output = pk_test_operand_new(&trial->desc.output, NULL, trial->side);
    pk_test_operand_put(&trial->input, problem->input);
    if (problem->has_residual && !trial->in_place) {
        trial->residual = pk_test_operand_new(&trial->desc.residual, NULL, trial->side);
        pk_test_operand_put(&trial->residual, problem->residual);
    }
    trial->result = pk_test_calloc(output_count(trial), sizeof(float));
    run_first(trial);
    pk_test_problem_check(problem, trial->result, sums_of(trial));
    return true;
}

void pk_test_trial_finish(pk_test_trial *trial) {
    pk_test_operand_free(&trial->input);
    pk_test_operand_free(&trial->output);
    pk_test_operand_free(&trial->residual);
    pk_plan_destroy(trial->plan);
    free(trial->result);
    pk_test_note("%s", "");
}

static void expect_same(const pk_test_trial *trial, pk_test_operand *output, const char *how) {
    int64_t count = output_count(trial);
    float *again = pk_test_calloc(count, sizeof(float));
    memcpy(again, trial->result, (size_t)count * sizeof(float));
    pk_test_operand_take(output, again);
    int64_t i = pk_test_first_difference(again, trial->result, count);
    if (i >= 0)
        pk_test_fail("%s: output %" PRId64 " is %.9g, but %.9g in a whole run on one thread", how,
                     i, again[i], trial->result[i]);
    free(again);
}

void pk_test_trial_expect_same(pk_test_trial *trial, const char *how) {
    expect_same(trial, &trial->output, how);
}

void pk_test_trial_run_threads(pk_test_trial *trial, const pk_run_options *options) {
    pk_buffers buffers = pk_test_trial_buffers(trial);
    assert_ok(pk_plan_run(trial->plan, &buffers, options));
    pk_test_trial_expect_same(trial, "on threads");
}

void pk_test_trial_run_parts(pk_test_trial *trial, int parts) {
    pk_buffers buffers = pk_test_trial_buffers(trial);
    for (int part = parts - 1; part >= 0; part--)
        assert_ok(pk_plan_run_part(trial->plan, &buffers, part, parts, NULL));
    pk_test_trial_expect_same(trial, "in parts");
}

static void describe_box(pk_text *text, const char *name, int rank, const pk_box *box) {
    pk_text_add(text, "%s", name);
    for (int a = 0; a < rank; a++)
        pk_text_add(text, " %" PRId64 "..%" PRId64, box->axes[a].begin, box->axes[a].end);
}

/* The buffers hold nothing but the box and the input that the plan says it needs. */
void pk_test_trial_run_box(pk_test_trial *trial, const pk_box *box) {
    const pk_test_problem *problem = trial->problem;
    pk_box needed;
    assert_ok(pk_plan_input_box(trial->plan, box, &needed));
    char how[512];
    pk_text text = {how, sizeof how, 0};
    describe_box(&text, "in the box", 2 + problem->rank, box);
    describe_box(&text, ", from", 2 + problem->rank, &needed);
    for (int a = 0; a < 2 + problem->rank; a++)
        if (needed.axes[a].begin < 0 || needed.axes[a].end > problem->input_shape.dims[a])
            pk_test_fail("%s: that is not inside the input", how);

    pk_test_operand input = pk_test_operand_new(&trial->desc.input, &needed, trial->side);
    pk_test_operand output =
        pk_test_operand_new(&trial->desc.output, trial->in_place ? NULL : box, trial->side);
    output.box = *box;
    pk_test_operand_put(&input, problem->input);
    if (trial->in_place)
        pk_test_operand_put(&output, problem->residual);
    pk_buffers buffers = {.input = input.data,
                          .output = output.data,
                          .residual = trial->in_place ? output.data : trial->residual.data,
                          .input_shift = input.shift,
                          .output_shift = output.shift};
    assert_ok(pk_plan_run_box(trial->plan, &buffers, box, NULL));
    expect_same(trial, &output, how);
    pk_test_operand_free(&input);
    pk_test_operand_free(&output);
}
