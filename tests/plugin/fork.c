/* A child that is forked while a thread is changing a subgraph's list of programs goes on. */
#include "programs.h"
#include "tests/support/test.h"
#include "tests/threads/child.h"

/* A run that succeeds asks the runtime nothing else. */
static OrtStatus *log_nothing(const OrtLogger *logger, OrtLoggingLevel *least) {
    (void)logger;
    *least = ORT_LOGGING_LEVEL_FATAL;
    return NULL;
}

static pk_ort_programs *new_relu(void) {
    static const pk_ort_options options = {.threads = 1};
    const pk_ort_step steps[] = {
        {{PK_OP_INPUT, "x"}},
        {{PK_OP_ACTIVATION, "relu", (pk_node[]){0}, 1, .activation = {PK_ACT_RELU}}}};
    pk_ort_programs *programs = pk_test_calloc(1, sizeof *programs);
    *programs = (pk_ort_programs){.input_count = 1,
                                  .output_count = 1,
                                  .outputs = pk_test_calloc(1, sizeof(pk_node)),
                                  .are_keys = pk_test_calloc(1, sizeof(bool)),
                                  .options = &options};
    programs->outputs[0] = 1;
    for (int i = 0; i < PK_COUNT(steps); i++)
        assert_true(pk_ort_recipe_add(&programs->recipe, steps[i]));
    return programs;
}

/* More sizes than are kept, so that every program in the list is dropped. */
static bool runs_many_sizes(void *programs) {
    enum { SIZES = 2 * PK_MOST_CACHED };
    const float x[SIZES] = {3};
    bool correct = true;
    for (int size = 1; correct && size <= SIZES; size++) {
        float y[SIZES] = {0};
        pk_cached *found = NULL;
        correct = !pk_ort_programs_get(
                      programs, &(pk_ort_form){true, PK_FLOAT32, .rank = 1, {size}}, &found) &&
                  pk_program_run(found->value, (const void *[]){x}, (void *[]){y},
                                 &(pk_run_options){.threads = 1}) == PK_OK &&
                  y[0] == 3;
        pk_cached_release(found);
    }
    return correct;
}

static void a_child_takes_over_a_half_changed_list(void **state) {
    (void)state;
    static const OrtApi runtime = {.Logger_GetLoggingSeverityLevel = log_nothing};
    pk_ort = &runtime;
    pk_ort_programs *programs = new_relu();
    assert_true(runs_many_sizes(programs));
    pk_lock_acquire(&programs->cache.lock);
    pk_cached *second = programs->cache.kept[1];
    programs->cache.kept[1] = programs->cache.kept[0];
    assert_true(pk_test_in_child(runs_many_sizes, programs));
    programs->cache.kept[1] = second;
    pk_lock_release(&programs->cache.lock);
    assert_true(runs_many_sizes(programs));
    pk_ort_programs_destroy(programs);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(a_child_takes_over_a_half_changed_list)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
