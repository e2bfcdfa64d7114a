/* Random quantized layers. */
#include "tests/quantized/layer.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

pk_encoding draw_encoding(pk_random *random) {
    pk_type type = pk_random_pick(random, PK_UINT8, PK_UINT8, PK_INT8);
    int64_t zero = pk_random_pick(random, 0, 0, 0, 128, 255, pk_random_int(random, 0, 255));
    return (pk_encoding){type, 1, (int32_t)zero - (type == PK_INT8 ? 128 : 0)};
}

static layer draw_layer(pk_random *random) {
    double work = 1e5 * (double)pk_random_pick(random, 1, 1, 3, 3, 3, 10, 10, 30, 100);
    pk_test_problem shapes = pk_test_random_shapes(random, work);
    /* Deeper sums could overflow. */
    while (pk_shape_size(&shapes.weight_shape) / shapes.outputs > 30000)
        shapes = pk_test_random_shapes(random, work);
    pk_quantization quantization = {.input = draw_encoding(random)};
    quantization.output = draw_encoding(random);
    if (pk_random_chance(random, 40))
        quantization.output.type = pk_random_pick(random, PK_INT32, PK_INT32, PK_FLOAT32);
    quantization.weight_scale_count = pk_random_pick(random, 1, shapes.outputs);
    quantization.weight_zero_point_count = pk_random_pick(random, 0, 0, 0, 0, 1, shapes.outputs);
    shapes.desc.weight_type = pk_random_pick(random, PK_INT8, PK_INT8, PK_UINT8);
    shapes.has_bias = pk_random_chance(random, 70);
    shapes.has_residual = quantization.output.type == PK_FLOAT32 && pk_random_chance(random, 50);
    quantization.has_open_zero_point = !shapes.has_residual && pk_random_chance(random, 25);
    if (quantization.output.type != PK_INT32 && pk_random_chance(random, 40))
        shapes.desc.activation =
            (pk_activation){pk_random_int(random, PK_ACT_RELU, PK_ACT_CLAMP), -1.3F, 2.71875F};
    layer_data data = pk_random_pick(random, ANY_VALUES, ANY_VALUES, EXTREMES, WORST_PRODUCTS,
                                     SEVEN_BITS, BELL, BELL);
    if (shapes.has_bias && quantization.output.type != PK_INT32 && pk_random_chance(random, 25))
        data = HUGE_BIAS;
    return layer_new(shapes, quantization, data, random);
}

void check_random_layer(pk_random *random) {
    static const char *const algorithms[] = {NULL,  "broadcast", "lanewise",
                                             "row", "winograd",  "stencil"};
    layer drawn = draw_layer(random);
    for_each_level(level) {
        pk_random ways = *random; /* the same at each level, so that a replay may choose one */
        pk_conv *conv = NULL;
        assert_ok(layer_create(&drawn, level, &ways, &conv));
        for (int i = 0; i < PK_COUNT(algorithms); i++) {
            pk_test_trial trial = pk_random_chance(&ways, 35)
                                      ? pk_test_dense_trial(&drawn.shapes, PK_TEST_CHANNELS_LAST)
                                      : pk_test_random_trial(&drawn.shapes, &ways);
            trial.desc.algorithm = algorithms[i];
            if (algorithms[i] && !strcmp(algorithms[i], "winograd") && pk_random_chance(&ways, 50))
                trial.desc.tile[pk_random_int(&ways, 0, drawn.shapes.rank - 1)] =
                    (int)pk_random_int(&ways, 1, 4);
            layer_check(&drawn, conv, trial.desc, &ways);
        }
        pk_conv_destroy(conv);
    }
    layer_free(&drawn);
}
