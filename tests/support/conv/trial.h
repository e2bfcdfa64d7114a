/* One way to run a problem: an ISA, an algorithm and layouts, with every buffer beside a guard
 * page. Whatever goes wrong fails the test, which prints the problem and the plan. */
#ifndef PK_TEST_CONV_TRIAL_H
#define PK_TEST_CONV_TRIAL_H

#include "tests/support/conv/problem.h"
#include "tests/support/operand.h"

typedef struct pk_test_trial {
    /* Given. */
    const pk_test_problem *problem;
    const char *isa;
    pk_conv_plan_desc desc;
    bool in_place; /* the residual is the output */
    pk_guard_side side;

    /* From pk_test_trial_start. */
    pk_plan *plan;
    pk_test_operand input, output, residual;
    float *result; /* of a run on one thread, in row-major order */
} pk_test_trial;

/* "auto", "direct", then the names that can be forced; NULL past the last. */
const char *pk_test_algorithm(int index);

/* With a generator, the weights lie in any order, and the kernel may be left to their shape. */
pk_conv *pk_test_conv_new(const pk_test_problem *problem, const char *isa, pk_random *random);

/* A trial with every operand dense in that order, or each in a random layout. */
pk_test_trial pk_test_dense_trial(const pk_test_problem *problem, pk_test_order order);
pk_test_trial pk_test_random_trial(const pk_test_problem *problem, pk_random *random);

/* Plans, runs on one thread while allocation is forbidden, and checks the result. False, with
 * nothing to finish, if a forced algorithm declines. */
bool pk_test_trial_start(pk_test_trial *trial, pk_conv *conv);
void pk_test_trial_finish(pk_test_trial *trial);

/* The buffers for another run, and then the check that it gave the same bits. */
pk_buffers pk_test_trial_buffers(pk_test_trial *trial);
void pk_test_trial_expect_same(pk_test_trial *trial, const char *how);

/* Each of these runs again in another way, and expects the same bits. */
void pk_test_trial_run_threads(pk_test_trial *trial, const pk_run_options *options);
void pk_test_trial_run_parts(pk_test_trial *trial, int parts);
void pk_test_trial_run_box(pk_test_trial *trial, const pk_box *box);

/* Runs a problem on every ISA and algorithm, channels-first and channels-last, and then frees it.
 * It is first filled and solved, if it has not been. */
void pk_test_try_all_ways(pk_test_problem *problem);

/* Runs it on one ISA under every algorithm and a forced tile, in random layouts and ways. */
void pk_test_try_random_ways(const pk_test_problem *problem, const char *isa, pk_random *random);

/* One filled problem of each kind that has a path of its own, large enough for several threads.
 * False past the last. */
bool pk_test_sample(int index, pk_test_problem *problem);

/* Makes the problem, and the trial's layouts and plan, the note that a failure prints. */
void pk_test_trial_note(const pk_test_trial *trial);

#endif
