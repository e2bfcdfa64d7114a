/* What the command concludes from outputs and times that it is handed. tests/python/test_command.py
 * tests it from the outside. */
#include <math.h>
#include <stdlib.h>

#include "tests/support/test.h"

#include "layers/benchdnn.h"
#include "output/advice.h"
#include "output/summary.h"
#include "trial.h"

static void a_damaged_output_is_caught(void **state) {
    (void)state;
    layer_list layers = {0};
    assert_true(parse_benchdnn("mb2ic8oc5ih9kh3ph1", FORWARD, &layers, &(text){0}));
    problem *given = new_problem(layers.items, &(variant){.type = PK_FLOAT32});
    variant how = {NCHW, NCHW, "checked", "portable", .threads = 1};
    entry made = open_entry(PEER_NONE, given, &how, -1);
    assert_int_equal(made.figures.verdict, VERIFIED);
    const tensor *output = made.runner->output(made.runner);
    float *values = output->data;
    int64_t count = pk_shape_size(&output->layout.shape);
    double error = 0;

    const int64_t corners[] = {0, 8, 72, 80, count - 81, count - 1};
    for (int i = 0; i < 2 * COUNT_OF(corners); i++) {
        float right = values[corners[i / 2]];
        values[corners[i / 2]] = i % 2 ? NAN : right + 0.01F;
        assert_false(check_output(given, output, &error));
        values[corners[i / 2]] = right;
    }
    assert_true(check_output(given, output, &error));
    for (int64_t i = 0; i < count; i++)
        values[i] *= 1.00005F;
    assert_false(check_output(given, output, &error));

    close_entry(&made);
    destroy_problem(given);
    free(layers.items);
}

/* Two layers of one network, of which the second occurs three times, in NCHW and in NHWC. */
typedef struct {
    options given;
    layer layers[2];
    variant variants[2];
    result results[4];
    session session;
} fixture;

static void set_up(fixture *self, const double *seconds, double spread) {
    *self =
        (fixture){.layers = {{"", "", "", .count = 1}, {"", "", "", .count = 3}},
                  .variants = {{NCHW, NCHW, "auto", "portable"}, {NHWC, NHWC, "auto", "portable"}}};
    self->session = (session){&self->given, {self->layers, 2}, {self->variants, 2}, self->results};
    for (int i = 0; i < 4; i++)
        self->results[i] = (result){&self->layers[i / 2],
                                    &self->variants[i % 2],
                                    {VERIFIED, .run = {seconds[i], seconds[i], spread}}};
}

static void conversions_count_only_at_the_ends(void **state) {
    (void)state;
    static fixture f;
    set_up(&f, (double[]){10, 9, 10, 9}, 0);
    f.results[1].import[NCHW].median = f.results[3].export[NCHW].median = 4;
    f.results[1].export[NCHW].median = f.results[3].import[NCHW].median = 100;
    advice free_choice = advise(&f.session, 0, ANY_HOME);
    assert_int_equal(free_choice.best.variant, NHWC);
    assert_int_equal(free_choice.tied.variant, -1);
    advice from_nchw = advise(&f.session, 0, NCHW);
    assert_int_equal(from_nchw.best.variant, NCHW);
    assert_float_equal(from_nchw.best.seconds, 40, 0);
    assert_float_equal(from_nchw.beaten.seconds, 44, 0);
}

static void a_difference_within_the_noise_is_a_tie(void **state) {
    (void)state;
    static fixture f;
    set_up(&f, (double[]){10, 9, 10, 9}, 0.6);
    assert_int_equal(advise(&f.session, 0, ANY_HOME).tied.variant, NCHW);
    set_up(&f, (double[]){10, 9, 10, 9}, 0.4);
    assert_int_equal(advise(&f.session, 0, ANY_HOME).tied.variant, -1);
}

static void a_wrong_result_is_never_recommended(void **state) {
    (void)state;
    static fixture f;
    set_up(&f, (double[]){10, 1, 10, 1}, 0);
    f.results[3].ours.verdict = WRONG;
    assert_int_equal(advise(&f.session, 0, ANY_HOME).best.variant, NCHW);
}

static void totals_weigh_layers_as_they_say(void **state) {
    (void)state;
    static fixture f;
    set_up(&f, (double[]){1, 0, 2, 0}, 0);
    f.results[0].peer.run.best = 8;
    f.results[2].peer.run.best = 1;
    total_list totals = summarize(&f.session, 0, BY_NETWORK);
    assert_int_equal(totals.count, 1);
    assert_float_equal(totals.items->ratio, 2, 1e-6);
    assert_float_equal(totals.items->summed_ratio, 11.0 / 7, 1e-6);
    assert_ptr_equal(totals.items->worst, &f.results[2]);
    assert_int_equal(totals.items->at_70, 1);
    free(totals.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_output_is_caught),
        cmocka_unit_test(conversions_count_only_at_the_ends),
        cmocka_unit_test(a_difference_within_the_noise_is_a_tie),
        cmocka_unit_test(a_wrong_result_is_never_recommended),
        cmocka_unit_test(totals_weigh_layers_as_they_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
