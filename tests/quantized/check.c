/* Running a layer, with every buffer beside a guard page. */
#include "src/geometry/box.h"
#include "tests/quantized/layer.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"

/* The bytes that a box of a tensor needs. All others hold 0xff. */
typedef struct {
    char *data;
    int64_t shift;
    size_t bytes;
} buffer;

static void put(const buffer *to, const pk_layout *layout, const pk_box *box,
                const int32_t *values) {
    int last = layout->shape.rank - 1;
    int64_t size = (int64_t)pk_type_size(layout->type);
    pk_shape dense = pk_shape_new(last + 1, layout->shape.dims);
    int64_t point[PK_BOX_RANK];
    pk_first_point(last + 1, box->axes, point);
    for (bool more = pk_ranges_size(last + 1, box->axes) > 0; more;
         more = pk_next_point(last, box->axes, point)) {
        char *row = to->data + (pk_test_offset(layout, point) - to->shift) * size;
        for (int64_t i = 0; i < pk_range_size(box->axes[last]); i++) {
            int32_t value = values ? values[pk_dot(last + 1, point, dense.strides) + i] : 0;
            char *element = row + i * layout->shape.strides[last] * size;
            if (size == 1)
                *element = (char)value;
            else
                memcpy(element, &value, sizeof value);
        }
    }
}

/* With no box it is the whole tensor; with no values it is empty. */
static buffer buffer_new(const pk_layout *layout, const pk_box *box, const int32_t *values,
                         pk_guard_side side) {
    pk_test_operand extent = pk_test_operand_new(layout, box, side);
    pk_test_operand_free(&extent);
    buffer made = {NULL, extent.shift, (size_t)extent.count * pk_type_size(layout->type)};
    made.data = pk_guard_alloc(made.bytes, side);
    if (values)
        put(&made, layout, &extent.box, values);
    return made;
}

static void *guarded_copy(const void *values, int64_t count) {
    size_t bytes = (size_t)count * sizeof(int32_t);
    return memcpy(pk_guard_alloc(bytes, PK_GUARD_AFTER), values, bytes);
}

pk_status layer_create(const layer *self, const char *isa, pk_random *random, pk_conv **conv) {
    const pk_shape *shape = &self->shapes.weight_shape;
    pk_conv_desc desc = self->shapes.desc;
    pk_quantization quantization = self->quantization;
    pk_layout layout = {*shape};
    if (random && pk_random_chance(random, 50))
        layout = pk_test_layout(shape->rank, shape->dims, PK_TEST_SHUFFLED, random);
    layout.type = desc.weight_type;
    if (desc.weight_type == PK_UINT8 && quantization.weight_zero_point_count == 0)
        quantization.weight_zero_point_count = 1;
    if (quantization.has_open_zero_point) /* only the run's may count */
        quantization.input.zero_point ^= 0x55;
    void *blocks[] = {buffer_new(&layout, NULL, self->weights, PK_GUARD_AFTER).data,
                      guarded_copy(self->scales, quantization.weight_scale_count),
                      guarded_copy(self->zero_points, quantization.weight_zero_point_count),
                      guarded_copy(self->bias, self->shapes.outputs)};
    desc.weights = blocks[0];
    desc.weight_shape = layout.shape;
    desc.quantization = &quantization;
    desc.isa = isa;
    quantization.weight_scales = blocks[1];
    quantization.weight_zero_points = quantization.weight_zero_point_count ? blocks[2] : NULL;
    quantization.bias = self->shapes.has_bias ? blocks[3] : NULL;
    pk_status status = pk_conv_create(&desc, conv);
    for (int i = 0; i < PK_COUNT(blocks); i++)
        pk_guard_free(blocks[i]);
    return status;
}

static buffer expected_output(const layer *self, const pk_layout *layout, const pk_box *box) {
    buffer want = buffer_new(layout, box, self->want, PK_GUARD_AFTER);
    pk_box spare = box ? *box : pk_whole_box(&layout->shape);
    int64_t channels = layout->shape.dims[PK_CHANNEL];
    if (layout->channel_block && spare.axes[PK_CHANNEL].end == channels && want.bytes) {
        spare.axes[PK_CHANNEL] = (pk_range){channels, pk_round_up(channels, layout->channel_block)};
        put(&want, layout, &spare, NULL);
    }
    return want;
}

/* Empties the output for the next run. */
static void expect_bytes(const buffer *got, const buffer *want, const char *how) {
    for (size_t i = 0; i < want->bytes; i++)
        if (got->data[i] != want->data[i])
            pk_test_fail("%s: byte %zu of %zu is %d, not %d", how, i, want->bytes,
                         (uint8_t)got->data[i], (uint8_t)want->data[i]);
    memset(got->data, 0xff, got->bytes);
}

static void run_whole(const pk_plan *plan, const pk_buffers *buffers, const buffer *output,
                      const buffer *want, pk_random *random) {
    pk_run_options options = {.threads = 1, .scratch_bytes = pk_plan_scratch_bytes(plan, 1)};
    options.scratch = pk_guard_alloc(options.scratch_bytes, PK_GUARD_AFTER);
    pk_test_allocator_trap();
    assert_ok(pk_plan_run(plan, buffers, &options));
    pk_test_allocator_restore();
    pk_guard_free(options.scratch);
    expect_bytes(output, want, "on one thread");
    int parts = (int)pk_random_pick(random, 2, 3, 7, 16);
    for (int part = 0; part < parts; part++)
        assert_ok(pk_plan_run_part(plan, buffers, part, parts, NULL));
    expect_bytes(output, want, "in parts");
    options = (pk_run_options){parts, pk_test_pthread_for};
    assert_ok(pk_plan_run(plan, buffers, &options));
    expect_bytes(output, want, "on threads");
}

/* With a box, the buffers hold only that and the input that the plan says it needs. */
static void run(const layer *self, const pk_plan *plan, const pk_conv_plan_desc *desc,
                const pk_box *box, pk_random *random) {
    pk_guard_side side = pk_random_pick(random, PK_GUARD_AFTER, PK_GUARD_BEFORE);
    pk_box needed;
    if (box)
        assert_ok(pk_plan_input_box(plan, box, &needed));
    buffer input = buffer_new(&desc->input, box ? &needed : NULL, self->input, side);
    buffer output = buffer_new(&desc->output, box, NULL, side);
    buffer want = expected_output(self, &desc->output, box);
    buffer residual = {0};
    if (self->residual)
        residual = buffer_new(&desc->residual, NULL, self->residual, side);
    if (self->quantization.has_open_zero_point)
        residual = buffer_new(&desc->residual, NULL, &self->quantization.input.zero_point, side);
    pk_buffers buffers = {input.data, output.data, residual.data, NULL, input.shift, output.shift};
    if (box) {
        assert_ok(pk_plan_run_box(plan, &buffers, box, NULL));
        expect_bytes(&output, &want, "in a box");
    } else {
        run_whole(plan, &buffers, &output, &want, random);
    }
    pk_guard_free(input.data);
    pk_guard_free(output.data);
    pk_guard_free(want.data);
    pk_guard_free(residual.data);
}

static pk_conv_plan_desc with_types(const layer *self, pk_conv_plan_desc desc) {
    desc.input.type = self->quantization.input.type;
    desc.output.type = self->quantization.output.type;
    if (self->quantization.has_open_zero_point)
        desc.residual = (pk_layout){pk_shape_new(3, (int64_t[]){1, 1, 1}), desc.input.type};
    return desc;
}

bool layer_check(const layer *self, pk_conv *conv, pk_conv_plan_desc desc, pk_random *random) {
    desc = with_types(self, desc);
    pk_test_trial trial = {.problem = &self->shapes, .desc = desc};
    pk_test_trial_note(&trial);
    pk_status status = pk_conv_plan(conv, &desc, &trial.plan);
    if (status == PK_UNSUPPORTED && desc.algorithm && strcmp(desc.algorithm, "broadcast") != 0)
        return false;
    assert_ok(status);
    pk_test_trial_note(&trial);
    const pk_plan_info *info = pk_plan_get_info(trial.plan);
    for (int a = 0; a < self->shapes.rank && info->patch_count > 0; a++)
        assert_true(!desc.tile[a] || self->shapes.desc.transposed || info->tile[a] == desc.tile[a]);
    run(self, trial.plan, &desc, NULL, random);
    const pk_shape *shape = &desc.output.shape;
    pk_box box = pk_whole_box(shape);
    for (int a = 0; a < shape->rank; a++)
        if (shape->dims[a] > 0 && pk_random_chance(random, 60)) {
            box.axes[a].begin = pk_random_int(random, 0, shape->dims[a] - 1);
            box.axes[a].end = pk_random_int(random, box.axes[a].begin + 1, shape->dims[a]);
        }
    run(self, trial.plan, &desc, &box, random);
    pk_plan_destroy(trial.plan);
    pk_test_note("%s", "");
    return true;
}

static pk_conv_plan_desc dense_desc(const layer *self, layer_way way, pk_test_order order) {
    pk_conv_plan_desc desc = pk_test_dense_trial(&self->shapes, order).desc;
    desc.algorithm = way.algorithm;
    memcpy(desc.tile, way.tile, sizeof desc.tile);
    return with_types(self, desc);
}

void layer_expect_runs(const layer *self, layer_way way, pk_random *random) {
    for_each_level(level) {
        pk_conv *conv = NULL;
        assert_ok(layer_create(self, level, NULL, &conv));
        for (pk_test_order order = 0; order <= PK_TEST_CHANNELS_LAST; order++)
            if (!layer_check(self, conv, dense_desc(self, way, order), random))
                pk_test_fail("on %s: %s", level, pk_last_error());
        pk_conv_destroy(conv);
    }
}

void layer_expect_declines(const layer *self, layer_way way, const char *reason,
                           pk_random *random) {
    pk_conv_plan_desc desc = dense_desc(self, way, PK_TEST_CHANNELS_LAST);
    for_each_level(level) {
        pk_conv *conv = NULL;
        pk_plan *plan = NULL;
        assert_ok(layer_create(self, level, NULL, &conv));
        assert_refused(pk_conv_plan(conv, &desc, &plan), PK_UNSUPPORTED, reason);
        pk_conv_destroy(conv);
    }
    layer_expect_runs(self, (layer_way){0}, random);
}
