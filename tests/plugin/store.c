/* A conv that was packed to be judged is used again, but only for the very same layer. */
#include "store.h"

#include "tests/support/test.h"

enum { CHANNELS = 32, WEIGHTS = CHANNELS * CHANNELS * 9 };

typedef struct {
    float weights[WEIGHTS], bias[CHANNELS], scale;
    int8_t bytes[WEIGHTS];
    int32_t sums[CHANNELS], zero_point;
    pk_quantization quantization;
    pk_conv_desc desc;
} layer;

static layer *new_layer(bool quantized) {
    layer *made = pk_test_calloc(1, sizeof *made);
    pk_random random = pk_random_for_case(0);
    pk_random_fill(&random, made->weights, WEIGHTS, -1, 1);
    made->scale = 1;
    made->desc =
        (pk_conv_desc){made->weights, pk_nchw(CHANNELS, CHANNELS, 3, 3), .bias = made->bias};
    made->quantization = (pk_quantization){
        {PK_UINT8, 1}, {PK_UINT8, 1}, &made->scale, 1, &made->zero_point, 1, made->sums};
    if (quantized)
        made->desc = (pk_conv_desc){made->bytes, made->desc.weight_shape, PK_INT8,
                                    .quantization = &made->quantization};
    return made;
}

/* Packs a layer, flips the lowest bit at that offset in it, and asks for it again. */
static bool is_reused(bool quantized, size_t offset) {
    pk_ort_store store = {0};
    layer *given = new_layer(quantized);
    pk_conv *first = NULL;
    pk_conv *second = NULL;
    assert_ok(pk_ort_pack_spare(&store, "y", &given->desc, &first));
    ((unsigned char *)given)[offset] ^= 1;
    assert_ok(pk_ort_take_spare(&store, "y", &given->desc, &second));
    bool same = first == second;
    pk_conv_destroy(first);
    pk_conv_destroy(second);
    pk_ort_store_clear(&store);
    free(given);
    return same;
}

#define AT(field) offsetof(layer, field)

static void any_change_packs_again(void **state) {
    (void)state;
    const size_t of_floats[] = {AT(weights),
                                AT(weights[WEIGHTS / 2]),
                                AT(weights[WEIGHTS - 1]),
                                AT(bias[CHANNELS - 1]),
                                AT(desc.window.stride[1]),
                                AT(desc.window.pad_after[1]),
                                AT(desc.border),
                                AT(desc.activation.kind),
                                AT(desc.transposed)};
    const size_t of_bytes[] = {AT(bytes[WEIGHTS - 1]),
                               AT(scale),
                               AT(zero_point),
                               AT(sums[CHANNELS - 1]),
                               AT(quantization.input.zero_point),
                               AT(quantization.output.scale),
                               AT(quantization.has_open_zero_point)};
    assert_true(is_reused(false, AT(bytes)));
    assert_true(is_reused(true, AT(weights)));
    for (int i = 0; i < PK_COUNT(of_floats); i++)
        assert_false(is_reused(false, of_floats[i]));
    for (int i = 0; i < PK_COUNT(of_bytes); i++)
        assert_false(is_reused(true, of_bytes[i]));
}

static void a_spare_serves_once_and_the_rest_are_freed(void **state) {
    (void)state;
    pk_ort_store store = {0};
    layer *layers[] = {new_layer(false), new_layer(false)};
    pk_conv *convs[5] = {0};
    pk_test_allocator_count();
    assert_ok(pk_ort_pack_spare(&store, "claimed", &layers[0]->desc, &convs[0]));
    assert_ok(pk_ort_pack_spare(&store, "left", &layers[0]->desc, &convs[1]));
    assert_ok(pk_ort_take_spare(&store, "other", &layers[1]->desc, &convs[2]));
    assert_ok(pk_ort_take_spare(&store, "claimed", &layers[1]->desc, &convs[3]));
    assert_ok(pk_ort_take_spare(&store, "claimed", &layers[1]->desc, &convs[4]));
    for (int i = 1; i < PK_COUNT(convs); i++)
        assert_int_equal(convs[i] == convs[0], i == 3);
    for (int i = 0; i < PK_COUNT(convs); i++)
        pk_conv_destroy(convs[i]);
    pk_ort_store_clear(&store);
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
    pk_test_allocator_restore();
    free(layers[0]);
    free(layers[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(any_change_packs_again),
                                       pk_unit_test(a_spare_serves_once_and_the_rest_are_freed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
