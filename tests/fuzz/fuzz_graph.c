/* Any node is refused or added, and any graph prints, compiles and agrees with its nodes. */
#include <float.h>

#include "tests/fuzz/fuzz.h"
#include "tests/graph/random_graph.h"

const int pk_fuzz_quick_cases = 1000;

static void spoil_resize(pk_random *input, pk_resize_desc *resize) {
    static const double reals[] = {0,      -1,      DBL_TRUE_MIN, 1e-17,    1e9,
                                   0x1p63, DBL_MAX, -DBL_MAX,     INFINITY, NAN};
    int64_t i = pk_random_int(input, 0, 1);
    if (pk_random_chance(input, 40))
        resize->size[i] = pk_fuzz_absurd(input);
    if (pk_random_chance(input, 60))
        resize->scale[i] = reals[pk_random_int(input, 0, PK_COUNT(reals) - 1)];
    if (pk_random_chance(input, 20))
        resize->coordinates = (pk_coordinates)pk_random_int(input, -1, 4);
}

/* No scale that is taken is large, since the floats of a checked graph must stay finite. */
static void spoil_encoding(pk_random *input, pk_encoding *encoding) {
    static const float scales[] = {0, -1, FLT_TRUE_MIN, FLT_MIN, 1e-20F, 1e-7F, 3, INFINITY, NAN};
    if (pk_random_chance(input, 50))
        encoding->scale = scales[pk_random_int(input, 0, PK_COUNT(scales) - 1)];
    if (pk_random_chance(input, 15))
        encoding->zero_point = (int32_t)pk_fuzz_absurd(input);
    if (pk_random_chance(input, 15))
        encoding->type = (pk_type)pk_random_int(input, -1, 9);
}

static void spoil(pk_random *input, pk_node_desc *desc) {
    if (!pk_random_chance(input, 25))
        return;
    int64_t a = pk_random_int(input, 0, 3);
    int64_t *wide[] = {&desc->dims[a],
                       &desc->dims[a],
                       &desc->axes[a],
                       &desc->axis,
                       &desc->last_axis,
                       &desc->slices[a].start,
                       &desc->slices[a].stop,
                       &desc->slices[a].step,
                       &desc->pool.window.stride[a],
                       &desc->pool.window.pad_after[a]};
    int *narrow[] = {&desc->count, (int *)&desc->inputs[0], (int *)&desc->op,
                     (int *)&desc->activation.kind};
    int64_t value =
        pk_random_chance(input, 60) ? pk_fuzz_absurd(input) : pk_random_int(input, -2, 9);
    if (pk_random_chance(input, 75))
        *wide[pk_random_int(input, 0, PK_COUNT(wide) - 1)] = value;
    else
        *narrow[pk_random_int(input, 0, PK_COUNT(narrow) - 1)] = (int)value;
    if (desc->op == PK_OP_INTERPOLATE)
        spoil_resize(input, &desc->resize);
    if (desc->op >= PK_OP_QUANTIZE && desc->op <= PK_OP_QUANTIZED_ADD) {
        spoil_encoding(input, &desc->from[a % 2]);
        spoil_encoding(input, &desc->to);
    }
    desc->fill.kind = PK_FILL_RANDOM;
    desc->name = "a \"name\"\n";
}

void pk_fuzz_target(pk_random *input) {
    char text[64];
    pk_graph *graph = random_graph(input, NULL, spoil);
    assert_int_equal(pk_graph_dot(graph, text, sizeof text), pk_graph_dot(graph, NULL, 0));
    check_compiled(graph, NULL, input);
    pk_graph_destroy(graph);
}
