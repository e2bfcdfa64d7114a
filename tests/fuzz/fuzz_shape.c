/* Any text is refused or gives a shape, whose own text, and that of any shape derived from it,
 * reads back. */
#include "tests/fuzz/fuzz.h"

const int pk_fuzz_quick_cases = 20000;

static void check_round_trip(const pk_shape *shape) {
    char text[PK_SHAPE_TEXT_BYTES];
    pk_shape read;
    assert_in_range(pk_shape_format(shape, text, sizeof text), 1, sizeof text - 1);
    assert_ok(pk_shape_parse(text, &read));
    assert_true(pk_shape_equal(shape, &read));
}

static void derive(pk_random *input, pk_shape *shape) {
    int64_t values[PK_MAX_RANK];
    pk_range ranges[PK_MAX_RANK];
    int count = (int)pk_random_int(input, 0, PK_MAX_RANK);
    for (int i = 0; i < PK_MAX_RANK; i++) {
        values[i] =
            pk_random_chance(input, 15) ? pk_fuzz_absurd(input) : pk_random_int(input, -2, 4);
        ranges[i] = (pk_range){values[i], pk_random_chance(input, 70) ? shape->dims[i] : values[0]};
    }
    pk_shape other = pk_shape_new(count, values);
    pk_shape results[7] = {0};
    pk_status statuses[] = {pk_shape_view(shape, count, values, &results[0]),
                            pk_shape_range(shape, count / 2, ranges, &results[1]),
                            pk_shape_step(shape, count / 2, values, &results[2]),
                            pk_shape_squeeze(shape, count / 4, values, &results[3]),
                            pk_shape_unsqueeze(shape, values[0], &results[4]),
                            pk_shape_broadcast(shape, &other, values[7], &results[5]),
                            pk_shape_transpose(shape, values[0], values[1], &results[6])};
    int64_t chosen = pk_random_int(input, 0, PK_COUNT(results) - 1);
    if (statuses[chosen] == PK_OK)
        *shape = results[chosen];
}

void pk_fuzz_target(pk_random *input) {
    char *text = pk_test_calloc((int64_t)input->size + 1, 1);
    if (input->size > 0)
        memcpy(text, input->bytes, input->size);
    pk_shape shape = pk_nhwc(2, 3, 1, 4);
    if (pk_shape_parse(text, &shape) != PK_OK)
        assert_int_equal(pk_shape_size(&shape), 24);
    free(text);
    for (int i = 0; i < 4; i++) {
        check_round_trip(&shape);
        derive(input, &shape);
    }
}
