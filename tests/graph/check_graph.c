/* A compiled graph against its nodes, each run alone on row-major tensors. */
#include "common/integer.h"
#include "tests/graph/definitions.h"
#include "tests/graph/random_graph.h"
#include "tests/support/operand.h"
#include "tests/support/report.h"
#include "tests/support/workers.h"

enum { DRAWN_OUTPUTS = 3, MOST_OUTPUTS = DRAWN_OUTPUTS + MOST_NODES, MOST_ELEMENTS = 1 << 15 };

static const double FUSED_ERROR = 5e-5, RESIZE_ERROR = 1e-6;

typedef struct {
    const pk_graph *graph;
    pk_tensor *values[MOST_NODES];
    double scale; /* the largest float of any node, to which errors are relative */
    pk_compile_desc desc;
    pk_node outputs[MOST_OUTPUTS];
    int watched[MOST_NODES]; /* the output that shows a Quantize of inexact values, or 0 */
    pk_layout input_layouts[MOST_NODES], output_layouts[MOST_OUTPUTS];
    const void *inputs[MOST_NODES];
} trial;

static const pk_node_desc *node_at(const trial *self, pk_node n) {
    const pk_node_desc *node = NULL;
    assert_ok(pk_graph_node(self->graph, n, &node));
    return node;
}

static pk_layout layout_at(const trial *self, pk_node n) {
    pk_layout layout;
    assert_ok(pk_graph_infer_shape(self->graph, NULL, n, &layout));
    return layout;
}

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
    pk_layout layout = layout_at(self, n);
    pk_tensor *result = NULL;
    assert_true(pk_shape_equal(&layout.shape, &pk_program_get_info(program)->outputs->shape));
    assert_ok(pk_tensor_create(&layout, &result));
    assert_ok(pk_program_run(program, NULL, (void *[]){pk_tensor_data(result)},
                             &(pk_run_options){.threads = 1}));
    pk_program_destroy(program);
    pk_graph_destroy(graph);
    return result;
}

/* Any order of the axes, with pitches and reversals where the helpers take that rank. */
static pk_layout random_layout(pk_layout layout, pk_random *random) {
    const pk_shape *shape = &layout.shape;
    if (shape->rank < 3 || shape->rank > 6 || pk_shape_size(shape) == 0)
        return layout;
    pk_test_order order = pk_random_pick(random, PK_TEST_CHANNELS_LAST, PK_TEST_CHANNELS_LAST,
                                         PK_TEST_CHANNELS_FIRST, PK_TEST_SHUFFLED);
    pk_random *gaps = pk_random_chance(random, 25) ? random : NULL;
    return (pk_layout){pk_test_layout(shape->rank, shape->dims, order, gaps).shape, layout.type};
}

static void *guarded(const pk_layout *layout) {
    return pk_guard_alloc(pk_layout_bytes(layout), PK_GUARD_AFTER);
}

static void make_inputs(trial *self, pk_random *random) {
    pk_tensor *made[MOST_NODES];
    int inputs = 0;
    assert_ok(pk_graph_from_fills(self->graph, made));
    for (pk_node n = 0; n < pk_graph_node_count(self->graph); n++) {
        if (node_at(self, n)->op != PK_OP_INPUT)
            continue;
        pk_tensor *value = self->values[n] = made[inputs];
        pk_layout *layout = &self->input_layouts[inputs];
        *layout = random_layout(layout_at(self, n), random);
        void *copy = guarded(layout);
        assert_ok(pk_copy(layout, copy, pk_tensor_layout(value), pk_tensor_data(value)));
        self->inputs[inputs++] = copy;
    }
}

/* Fusing changes a float's last bits, and so may tip a Quantize at a tie. Each one that could be
 * tipped becomes an output, so that the nodes after it can be run alone on the same values. */
static void watch_ties(trial *self) {
    bool inexact[MOST_NODES] = {0};
    for (pk_node n = 0; n < pk_graph_node_count(self->graph); n++) {
        const pk_node_desc *node = node_at(self, n);
        if (node->op == PK_OP_QUANTIZE && inexact[node->inputs[0]]) {
            self->watched[n] = self->desc.output_count;
            self->outputs[self->desc.output_count++] = n;
        }
        if (layout_at(self, n).type != PK_FLOAT32)
            continue;
        inexact[n] = node->op >= PK_OP_CONV && node->op != PK_OP_DEQUANTIZE;
        for (int i = 0; i < node->input_count; i++)
            inexact[n] |= inexact[node->inputs[i]];
    }
}

static void check_definition(const trial *self, const pk_node_desc *node, const pk_tensor *value) {
    pk_tensor *const *values = self->values;
    if (node->op == PK_OP_INTERPOLATE)
        check_resize(node, values[node->inputs[0]], value, RESIZE_ERROR * self->scale);
    else if (node->op == PK_OP_QUANTIZE)
        check_quantize(node, values[node->inputs[0]], value, 0);
    else if (node->op == PK_OP_DEQUANTIZE)
        check_dequantize(node, values[node->inputs[0]], value);
    else if (node->op == PK_OP_QUANTIZED_ADD)
        check_quantized_add(node, values[node->inputs[0]], values[node->inputs[1]], value);
}

static void run_node_by_node(trial *self, void *const *compiled) {
    for (pk_node n = 0; n < pk_graph_node_count(self->graph); n++) {
        const pk_node_desc *node = node_at(self, n);
        if (node->op != PK_OP_INPUT)
            self->values[n] = run_alone(self, n, node);
        pk_tensor *value = self->values[n];
        const pk_layout *layout = pk_tensor_layout(value);
        const float *data = pk_tensor_data(value);
        for (int64_t i = 0; layout->type == PK_FLOAT32 && i < pk_shape_size(&layout->shape); i++)
            self->scale = fabsf(data[i]) > self->scale ? fabsf(data[i]) : self->scale;
        check_definition(self, node, value);
        int output = self->watched[n];
        if (!output)
            continue;
        assert_ok(pk_copy(layout, pk_tensor_data(value), &self->output_layouts[output],
                          compiled[output]));
        check_quantize(node, self->values[node->inputs[0]], value,
                       (float)(FUSED_ERROR * self->scale));
    }
}

/* The gaps between the elements are compared too. */
static void compare_bytes(const trial *self, int output, const void *got) {
    const pk_layout *layout = &self->output_layouts[output];
    const pk_tensor *value = self->values[self->outputs[output]];
    void *want = guarded(layout);
    assert_ok(pk_copy(layout, want, pk_tensor_layout(value), pk_tensor_data(value)));
    if (memcmp(got, want, pk_layout_bytes(layout)) != 0)
        pk_test_fail("the bytes of output %d differ", output);
    pk_guard_free(want);
}

static void compare_floats(const trial *self, int output, const float *got) {
    const pk_layout *layout = &self->output_layouts[output];
    const float *want = pk_tensor_data(self->values[self->outputs[output]]);
    pk_shape_iterator walk = pk_shape_iter(&layout->shape);
    for (int64_t at = 0; pk_shape_next(&walk, &at); want++)
        if (!(fabsf(got[at] - *want) <= FUSED_ERROR * self->scale))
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
    make_inputs(self, random);
    watch_ties(self);
    int count = self->desc.output_count;
    for (int i = 0; i < count; i++)
        self->output_layouts[i] = random_layout(layout_at(self, self->outputs[i]), random);
    self->desc.input_layouts = self->input_layouts;
    self->desc.output_layouts = self->output_layouts;
    run_compiled(self, &(pk_run_options){.threads = 1}, whole);
    self->desc.strip_rows = (int)pk_random_int(random, 1, 5);
    run_compiled(self, &(pk_run_options){.threads = 3, .parallel_for = pk_test_backwards_for},
                 strips);
    run_node_by_node(self, whole);
    for (int i = 0; i < count; i++) {
        if (self->output_layouts[i].type == PK_FLOAT32)
            compare_floats(self, i, whole[i]);
        else
            compare_bytes(self, i, whole[i]);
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
        if (pk_graph_infer_shape(graph, NULL, n, &layout) != PK_OK)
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
    static const pk_cpu_info cpus[] = {
        {.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1},
        {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 32 << 20},
        {.l1_bytes = 1 << 30, .l2_bytes = 1 << 30, .l3_bytes = 1 << 30}};
    pk_node last = pk_graph_node_count(graph) - 1;
    self.desc = (pk_compile_desc){self.outputs, (int)pk_random_pick(random, 1, 1, 2, DRAWN_OUTPUTS),
                                  .threads = 1, .isa = isa, .cpu = &cpus[last % PK_COUNT(cpus)]};
    for (int i = 0; i < DRAWN_OUTPUTS; i++)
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
