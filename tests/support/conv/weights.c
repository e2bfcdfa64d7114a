/* Making a problem's conv, from weights in any type and order. */
#include "src/geometry/box.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

/* For values that the type holds exactly, and as normal numbers. */
static void store(void *weights, int64_t offset, pk_type type, float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint32_t size = bits & 0x7fffffff;
    uint32_t half = (bits >> 16 & 0x8000) | (size ? (size >> 13) - ((127 - 15) << 10) : 0);
    if (type == PK_FLOAT32)
        ((float *)weights)[offset] = value;
    else
        ((uint16_t *)weights)[offset] = (uint16_t)(type == PK_FLOAT16 ? half : bits >> 16);
}

pk_conv *pk_test_conv_new(const pk_test_problem *problem, const char *isa, pk_random *random) {
    pk_test_trial_note(&(pk_test_trial){.problem = problem, .isa = isa});
    const pk_shape *shape = &problem->weight_shape;
    pk_conv_desc desc = problem->desc;
    pk_layout layout = {.shape = *shape};
    if (random && pk_random_chance(random, 50)) {
        pk_test_order order = pk_random_pick(random, PK_TEST_CHANNELS_LAST, PK_TEST_SHUFFLED);
        layout = pk_test_layout(shape->rank, shape->dims, order, random);
        memset(desc.window.kernel, 0, sizeof desc.window.kernel);
    }
    layout.type = desc.weight_type;
    void *weights = pk_guard_alloc(pk_layout_bytes(&layout), PK_GUARD_AFTER);
    pk_box box = pk_whole_box(shape);
    int64_t point[PK_BOX_RANK] = {0};
    const float *value = problem->weights;
    do
        store(weights, pk_test_offset(&layout, point), layout.type, *value++);
    while (pk_next_point(shape->rank, box.axes, point));

    size_t bias_bytes = (size_t)problem->outputs * sizeof(float);
    float *bias = pk_guard_alloc(bias_bytes, PK_GUARD_AFTER);
    desc.bias = problem->bias ? memcpy(bias, problem->bias, bias_bytes) : NULL;
    desc.weights = weights;
    desc.weight_shape = layout.shape;
    desc.isa = isa;
    pk_conv *conv = NULL;
    assert_ok(pk_conv_create(&desc, &conv));
    pk_guard_free(weights);
    pk_guard_free(bias);
    pk_test_note("%s", "");
    return conv;
}
