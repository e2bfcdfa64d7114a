/* A compiled graph against its nodes, each run alone on row-major tensors. A resize, which has no
 * operator of its own to be tested through, is also held to its definition. */
#include "kernels/integer.h"
#include "tests/graph/random_graph.h"
#include "tests/support/operand.h"
#include "tests/support/report.h"
#include "tests/support/workers.h"

enum { MOST_OUTPUTS = 3, MOST_ELEMENTS = 1 << 15 };

typedef struct {
    const pk_graph *graph;
    pk_tensor *values[MOST_NODES];
    double scale; /* the largest value of any node, to which errors are relative */
    pk_compile_desc desc;
    pk_node outputs[MOST_OUTPUTS];
    pk_layout input_layouts[MOST_NODES], output_layouts[MOST_OUTPUTS];
    const void *inputs[MOST_NODES];
} trial;

static pk_tensor *run_alone(const trial *self, pk_node n, const pk_node_desc *node) {
    pk_graph *graph = new_graph();
    pk_node_desc alone = *node;
    pk_node inputs[3];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = add_node(
            graph, (pk_node_desc){PK_OP_CONSTANT, .tensor = self->values[node->inputs[i]]});
    alone.inputs = inputs;
    pk_program *program =
        compile_one(graph, add_node(graph, alone), (pk_compile_desc){.isa = self->desc.isa});
    pk_layout layout;
    pk_tensor *result = NULL;
    assert_ok(pk_graph_infer_shape(self->graph, NULL, n, &layout));
    assert_true(pk_shape_equal(&layout.shape, &pk_program_get_info(program)->outputs->shape));
    assert_ok(pk_tensor_create(&layout, &result));
    assert_ok(pk_program_run(program, NULL, (void *[]){pk_tensor_data(result)},
                             &(pk_run_options){.threads = 1}));
    pk_program_destroy(program);
    pk_graph_destroy(graph);
    return result;
}

static int64_t resized_length(const pk_resize_desc *resize, int i, int64_t length) {
    double scale = resize->scale[i];
    if (scale == 0 || length == 0)
        return resize->size[i] ? resize->size[i] : length;
    return (int64_t)(resize->float32_product ? floorf((float)scale * (float)length)
                                             : floor(scale * (double)length));
}

/* Where an output lies, by the formulas of ONNX's Resize. */
static double position(const pk_resize_desc *resize, int i, int64_t length, int64_t output) {
    double x = (double)output;
    double size = (double)resized_length(resize, i, length);
    double scale = resize->scale[i] > 0 ? resize->scale[i] : size / (double)length;
    if (size == (double)length)
        return x;
    switch (resize->coordinates) {
    case PK_COORDINATES_ALIGN_CORNERS:
        return size > 1 ? x * (double)(length - 1) / (size - 1) : 0;
    case PK_COORDINATES_ASYMMETRIC:
        return x / scale;
    case PK_COORDINATES_HALF_PIXEL_OR_FIRST:
        return size > 1 ? (x + 0.5) / scale - 0.5 : 0;
    default:
        return (x + 0.5) / scale - 0.5;
    }
}

/* The weight of an input on one axis: a triangle around the output's position. */
static double weight_of(double at, int64_t input, int64_t length) {
    return fmax(0, 1 - fabs(fmin(fmax(at, 0), (double)length - 1) - (double)input));
}

static double resized_pixel(const float *plane, const int64_t *sizes, double y, double x) {
    double sum = 0;
    for (int64_t row = 0; row < sizes[0]; row++) {
        double weight = weight_of(y, row, sizes[0]);
        for (int64_t column = 0; weight > 0 && column < sizes[1]; column++)
            sum += weight * weight_of(x, column, sizes[1]) * plane[row * sizes[1] + column];
    }
    return sum;
}

static void check_resize(const trial *self, const pk_node_desc *node, const pk_tensor *result) {
    const pk_tensor *input = self->values[node->inputs[0]];
    const int64_t *dims = pk_tensor_shape(input)->dims;
    const float *got = pk_tensor_data(result);
    int64_t rows = resized_length(&node->resize, 0, dims[2]);
    int64_t columns = resized_length(&node->resize, 1, dims[3]);
    pk_shape wanted = pk_nchw(dims[0], dims[1], rows, columns);
    assert_true(pk_shape_equal(pk_tensor_shape(result), &wanted));
    for (int64_t i = 0; i < pk_shape_size(&wanted); i++) {
        const float *plane =
            (const float *)pk_tensor_data(input) + i / (rows * columns) * dims[2] * dims[3];
        double want =
            resized_pixel(plane, dims + 2, position(&node->resize, 0, dims[2], i / columns % rows),
                          position(&node->resize, 1, dims[3], i % columns));
        if (!(fabs(got[i] - want) <= 1e-6 * self->scale))
            pk_test_fail("a resize at %" PRId64 " is %g, not %g", i, got[i], want);
    }
}

/* Any order of the axes, with pitches and reversals where the helpers take that rank. */
static pk_layout random_layout(const pk_shape *shape, pk_random *random) {
    if (shape->rank < 3 || shape->rank > 6 || pk_shape_size(shape) == 0)
        return (pk_layout){*shape};
    return pk_test_layout(shape->rank, shape->dims,
                          pk_random_pick(random, PK_TEST_CHANNELS_LAST, PK_TEST_CHANNELS_LAST,
                                         PK_TEST_CHANNELS_FIRST, PK_TEST_SHUFFLED),
                          pk_random_chance(random, 25) ? random : NULL);
}

static void *guarded(const pk_layout *layout) {
    return pk_guard_alloc(pk_layout_bytes(layout), PK_GUARD_AFTER);
}

static void run_node_by_node(trial *self, pk_random *random) {
    pk_tensor *made[MOST_NODES];
    int inputs = 0;
    assert_ok(pk_graph_from_fills(self->graph, made));
    for (pk_node n = 0; n < pk_graph_node_count(self->graph); n++) {
        const pk_node_desc *node = NULL;
        assert_ok(pk_graph_node(self->graph, n, &node));
        pk_tensor *value = node->op == PK_OP_INPUT ? made[inputs] : run_alone(self, n, node);
        const float *data = pk_tensor_data(value);
        self->values[n] = value;
        for (int64_t i = pk_shape_size(pk_tensor_shape(value)) - 1; i >= 0; i--)
            self->scale = fabsf(data[i]) > self->scale ? fabsf(data[i]) : self->scale;
        if (node->op == PK_OP_INTERPOLATE)
            check_resize(self, node, value);
        if (node->op != PK_OP_INPUT)
            continue;
        pk_layout *layout = &self->input_layouts[inputs];
        *layout = random_layout(pk_tensor_shape(value), random);
        void *copy = guarded(layout);
        assert_ok(pk_copy(layout, copy, pk_tensor_layout(value), data));
        self->inputs[inputs++] = copy;
    }
}

static void compare(const trial *self, int output, const float *got) {
    const pk_layout *layout = &self->output_layouts[output];
    const float *want = pk_tensor_data(self->values[self->outputs[output]]);
    pk_shape_iterator walk = pk_shape_iter(&layout->shape);
    for (int64_t at = 0; pk_shape_next(&walk, &at); want++)
        if (!(fabsf(got[at] - *want) <= 5e-5 * self->scale))
            pk_test_fail("output %d at %" PRId64 " is %g, not %g", output, at, got[at], *want);
    int64_t written = 0;
    for (size_t i = pk_layout_bytes(layout) / sizeof(float); i > 0; i--)
        written += !isnan(got[i - 1]);
    assert_int_equal(written, pk_shape_size(&layout->shape));
}

static void run_compiled(trial *self, const pk_run_options *options, void **outputs) {
    static char text[8192];
    pk_program *program = NULL;
    assert_ok(pk_graph_compile(self->graph, &self->desc, &program));
    size_t length = pk_min(pk_graph_format(self->graph, text, sizeof text), sizeof text - 1);
    pk_program_explain(program, text + length, sizeof text - length);
    pk_test_note("%s", text);
    for (int i = 0; i < self->desc.output_count; i++)
        outputs[i] = guarded(&self->output_layouts[i]);
    pk_run_options own = *options;
    own.scratch_bytes = pk_program_scratch_bytes(program, own.threads);
    own.scratch = pk_guard_alloc(own.scratch_bytes, PK_GUARD_AFTER);
    assert_ok(pk_program_run(program, self->inputs, outputs, &own));
    pk_guard_free(own.scratch);
    pk_program_destroy(program);
}

static void check_small(trial *self, pk_random *random) {
    void *whole[MOST_OUTPUTS];
    void *strips[MOST_OUTPUTS];
    int count = self->desc.output_count;
    run_node_by_node(self, random);
    for (int i = 0; i < count; i++)
        self->output_layouts[i] =
            random_layout(pk_tensor_shape(self->values[self->outputs[i]]), random);
    self->desc.input_layouts = self->input_layouts;
    self->desc.output_layouts = self->output_layouts;
    run_compiled(self, &(pk_run_options){.threads = 1}, whole);
    self->desc.strip_rows = (int)pk_random_int(random, 1, 5);
    run_compiled(self, &(pk_run_options){.threads = 3, .parallel_for = pk_test_backwards_for},
                 strips);
    for (int i = 0; i < count; i++) {
        compare(self, i, whole[i]);
        if (memcmp(whole[i], strips[i], pk_layout_bytes(&self->output_layouts[i])) != 0)
            pk_test_fail("strips or threads change the bits of output %d", i);
        pk_guard_free(whole[i]);
        pk_guard_free(strips[i]);
    }
    for (int i = 0; i < pk_graph_input_count(self->graph); i++)
        pk_guard_free((void *)self->inputs[i]);
    for (pk_node n = 0; n < pk_graph_node_count(self->graph); n++)
        pk_tensor_release(self->values[n]);
}

static bool is_small(const pk_graph *graph) {
    for (pk_node n = 0; n < pk_graph_node_count(graph); n++) {
        pk_layout layout;
        if (pk_graph_infer_shape(graph, NULL, n, &layout) != PK_OK || layout.type != PK_FLOAT32)
            return false;
        int64_t size = 1;
        for (int a = 0; a < layout.shape.rank; a++)
            size *= pk_max(layout.shape.dims[a], 1);
        if (size > MOST_ELEMENTS)
            return false;
    }
    return true;
}

void check_compiled(const pk_graph *graph, const char *isa, pk_random *random) {
    trial self = {graph, .scale = 1};
    pk_node last = pk_graph_node_count(graph) - 1;
    self.desc = (pk_compile_desc){self.outputs, (int)pk_random_pick(random, 1, 1, 2, MOST_OUTPUTS),
                                  .threads = 1, .isa = isa};
    for (int i = 0; i < MOST_OUTPUTS; i++)
        self.outputs[i] = i ? (pk_node)pk_random_int(random, 0, last) : last;
    if (is_small(graph)) {
        check_small(&self, random);
        return;
    }
    pk_program *program = NULL;
    pk_test_allocator_limit((int64_t)1 << 28);
    pk_status status = pk_graph_compile(graph, &self.desc, &program);
    assert_int_equal(status == PK_OK, program != NULL);
    pk_program_destroy(program);
    pk_test_allocator_restore();
}
