/* The many ways to run one problem. */
#include "src/geometry/box.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"

const char *pk_test_algorithm(int index) {
    if (index < 2)
        return index ? "direct" : "auto";
    return pk_algorithm_name(index - 2);
}

void pk_test_try_all_ways(pk_test_problem *problem) {
    if (!problem->input)
        pk_test_problem_fill(problem, NULL);
    if (!problem->want)
        pk_test_problem_solve(problem);
    for_each_isa(isa) {
        pk_conv *conv = pk_test_conv_new(problem, isa, NULL);
        for (int i = 0; pk_test_algorithm(i / 2); i++) {
            pk_test_trial trial = pk_test_dense_trial(problem, i % 2);
            trial.isa = isa;
            trial.desc.algorithm = pk_test_algorithm(i / 2);
            trial.side = i / 2 == 1 ? PK_GUARD_BEFORE : PK_GUARD_AFTER;
            if (pk_test_trial_start(&trial, conv))
                pk_test_trial_finish(&trial);
        }
        pk_conv_destroy(conv);
    }
    pk_test_problem_free(problem);
}

static pk_box random_box(const pk_shape *shape, pk_random *random) {
    pk_box box = pk_whole_box(shape);
    for (int a = 0; a < shape->rank; a++) {
        if (shape->dims[a] == 0 || pk_random_chance(random, 40))
            continue;
        box.axes[a].begin = pk_random_int(random, 0, shape->dims[a] - 1);
        box.axes[a].end = pk_random_int(random, box.axes[a].begin + 1, shape->dims[a]);
    }
    return box;
}

static void run_again(pk_test_trial *trial, pk_random *random) {
    pk_box box = random_box(&trial->problem->output_shape, random);
    pk_test_trial_run_box(trial, &box);
    if (pk_random_chance(random, 50)) {
        pk_test_trial_run_parts(trial, (int)pk_random_pick(random, 2, 3, 4, 7, 16, 61));
        return;
    }
    /* OpenMP's idle threads spin, which slows a busy machine, so it is used less often. */
    pk_run_options options = {.threads = 2};
    if (pk_random_chance(random, 97))
        options = (pk_run_options){(int)pk_random_int(random, 2, 9), pk_test_backwards_for};
    pk_test_trial_run_threads(trial, &options);
}

void pk_test_try_random_ways(const pk_test_problem *problem, const char *isa, pk_random *random) {
    pk_conv *conv = pk_test_conv_new(problem, isa, random);
    const char *algorithm = "";
    for (int i = 0; algorithm; i++) {
        pk_test_trial trial = pk_test_random_trial(problem, random);
        trial.isa = isa;
        trial.desc.algorithm = algorithm = pk_test_algorithm(i);
        for (int a = 0; !algorithm && a < problem->rank; a++) {
            /* Mostly tiles of 4, 6 or 8 inputs. */
            int64_t taps =
                pk_ceil_div(problem->weight_shape.dims[2 + a], problem->desc.window.stride[a]);
            int64_t tile = pk_clamp(pk_random_pick(random, 4, 6, 8) + 1 - taps, 1, 7);
            trial.desc.tile[a] =
                (int)(pk_random_chance(random, 40) ? pk_random_int(random, 1, 7) : tile);
        }
        if (!pk_test_trial_start(&trial, conv))
            continue;
        run_again(&trial, random);
        pk_test_trial_finish(&trial);
    }
    pk_conv_destroy(conv);
}
