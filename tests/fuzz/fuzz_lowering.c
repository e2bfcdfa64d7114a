/* Any run of the nodes that the compiler rewrites is refused or added, survives each failure to
 * allocate, and gives the same bits with strips and without. The Python tests check its values. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

const int pk_fuzz_quick_cases = 1000;

enum { RANK = 4, MOST_ELEMENTS = 1 << 16 };

static int64_t draw_size(pk_random *input, int64_t low, int64_t high) {
    return pk_random_chance(input, 3) ? pk_fuzz_absurd(input) : pk_random_int(input, low, high);
}

/* Under the small limit, Winograd transforms the weights as it runs. NULL if it is too large. */
static pk_conv *draw_conv(pk_random *input, int rank, int64_t inputs,
                          const pk_quantization *quantization) {
    int64_t kernel = rank == 1 ? 1 : pk_random_pick(input, 1, 2, 3, 3, 5);
    int64_t dims[] = {pk_random_pick(input, 4, 16, 36), inputs, kernel, kernel};
    pk_conv_desc desc = {.weight_shape = pk_shape_new(2 + rank, dims)};
    if (inputs < 1 || inputs > 200)
        return NULL;
    int64_t count = pk_shape_size(&desc.weight_shape);
    float *weights = pk_test_calloc(count, sizeof *weights);
    pk_random_fill(input, weights, count, -0.2F, 0.2F);
    desc.weights = weights;
    desc.bias = pk_random_chance(input, 50) ? weights : NULL;
    desc.transform_limit = pk_random_chance(input, 40) ? (size_t)count * 4 : 0;
    for (int a = 0; a < rank; a++)
        desc.window.pad_before[a] = desc.window.pad_after[a] = pk_random_int(input, 0, kernel - 1);
    if (quantization) { /* The floats' bytes serve as weights. It keeps the size, so any fits. */
        desc = (pk_conv_desc){weights, desc.weight_shape, .weight_type = PK_INT8,
                              .quantization = quantization};
        desc.window.padding = PK_PAD_SAME_UPPER;
    }
    pk_conv *conv = NULL;
    assert_ok(pk_conv_create(&desc, &conv));
    free(weights);
    return conv;
}

static pk_node_desc draw_node(pk_random *input, const pk_shape *shape) {
    int64_t op = pk_random_chance(input, 30) ? PK_OP_CONV
                                             : pk_random_int(input, PK_OP_SUBTRACT, PK_OP_UPSAMPLE);
    if (pk_random_chance(input, 20))
        op = pk_random_pick(input, PK_OP_ACTIVATION, PK_OP_MULTIPLY, PK_OP_CONCATENATE,
                            PK_OP_FIND_ENCODING);
    pk_node_desc desc = {(pk_op)op, .count = 2, .axes = {2, 3}, .epsilon = 0.1F, .exponent = 2};
    desc.axis = draw_size(input, -1, 3);
    desc.last_axis = pk_random_chance(input, 50) ? desc.axis : draw_size(input, -1, 3);
    desc.activation.kind = op == PK_OP_ACTIVATION ? PK_ACT_SILU : PK_ACT_NONE;
    desc.groups = draw_size(input, 0, 2);
    desc.shuffle.block = draw_size(input, 1, 2);
    desc.shuffle.channels_outermost = pk_random_chance(input, 50);
    desc.pad.border = (pk_border)pk_random_int(input, 0, 5);
    for (int i = 0; i < 2; i++) {
        desc.dims[i] = draw_size(input, 1, 3);
        desc.pad.before[i] = draw_size(input, -1, 2);
        desc.pad.after[i] = draw_size(input, 0, 2);
    }
    if (op == PK_OP_CONV || op == PK_OP_LINEAR)
        desc.conv = op == PK_OP_CONV ? draw_conv(input, 2, shape->dims[1], NULL)
                                     : draw_conv(input, 1, shape->dims[RANK - 1], NULL);
    return desc;
}

static pk_node add(pk_graph *graph, pk_node_desc desc, int count, const pk_node *inputs) {
    pk_node added = 0;
    desc.inputs = inputs;
    desc.input_count = count;
    assert_ok(pk_graph_add(graph, &desc, &added));
    return added;
}

static pk_encoding draw_encoding(pk_random *input, pk_type type) {
    int32_t zero = (int32_t)pk_random_pick(input, 0, 128, 255) + (type == PK_INT8 ? INT8_MIN : 0);
    return (pk_encoding){type, pk_random_chance(input, 50) ? 0.0625F : 0.01F, zero};
}

/* Gives the bytes and their zero point, in the encoding that each run finds for x. */
static void quantize_dynamically(pk_graph *graph, pk_node x, pk_type type, pk_node *results) {
    pk_node found = add(graph, (pk_node_desc){PK_OP_FIND_ENCODING}, 1, &x);
    pk_node inputs[3] = {x};
    for (int i = 0; i < 2; i++)
        inputs[1 + i] =
            add(graph, (pk_node_desc){PK_OP_SLICE, .count = 1, .slices = {{i, i + 1}}}, 1, &found);
    pk_node_desc quantize = {PK_OP_QUANTIZE, .to = {type, 1}};
    results[1] = inputs[2] = add(graph, quantize, 1, &inputs[2]);
    results[0] = add(graph, quantize, 3, inputs);
}

/* Quantizes x, perhaps convolves it, and dequantizes it. The element-wise nodes between two of
 * these become a table. */
static pk_node through_bytes(pk_random *input, pk_graph *graph, pk_node x, const pk_shape *shape) {
    pk_type type = pk_random_pick(input, PK_UINT8, PK_UINT8, PK_INT8);
    pk_quantization given = {draw_encoding(input, type), .weight_scales = (float[]){0.01F}, 1};
    given.output = draw_encoding(input, type);
    given.has_open_zero_point = pk_random_chance(input, 30);
    pk_node bytes[2];
    if (given.has_open_zero_point)
        quantize_dynamically(graph, x, type, bytes);
    else
        bytes[0] = add(graph, (pk_node_desc){PK_OP_QUANTIZE, .to = given.input}, 1, &x);
    pk_conv *conv = shape->rank == RANK && pk_random_chance(input, 50)
                        ? draw_conv(input, 2, shape->dims[1], &given)
                        : NULL;
    if (conv)
        bytes[0] = add(graph, (pk_node_desc){PK_OP_CONV, .conv = conv},
                       1 + given.has_open_zero_point, bytes);
    pk_conv_destroy(conv);
    return add(graph, (pk_node_desc){PK_OP_DEQUANTIZE, .from = {given.output}}, 1, bytes);
}

/* Gives the last node whose result is small enough to run. */
static pk_node grow(pk_random *input, pk_graph *graph, pk_layout *layout) {
    pk_node last = 0;
    int percent_bytes = (int)pk_random_pick(input, 0, 50);
    for (int64_t n = pk_random_int(input, 1, 7); n > 0; n--) {
        bool quantizes = pk_random_chance(input, percent_bytes);
        pk_node_desc desc = quantizes ? (pk_node_desc){0} : draw_node(input, &layout->shape);
        pk_node added = 0;
        pk_layout result = {0};
        desc.inputs = (pk_node[]){last, (pk_node)pk_random_int(input, 0, last)};
        if (quantizes)
            added = through_bytes(input, graph, last, &layout->shape);
        if (quantizes || pk_graph_add(graph, &desc, &added) == PK_OK) {
            assert_ok(pk_graph_infer_shape(graph, NULL, added, &result));
            int64_t size = pk_shape_size(&result.shape);
            last = size > 0 && size <= MOST_ELEMENTS && result.type == PK_FLOAT32 ? added : last;
            *layout = last == added ? result : *layout;
        }
        pk_conv_destroy(desc.conv);
    }
    assert_true(pk_graph_format(graph, NULL, 0) > 0);
    return last;
}

typedef struct {
    pk_graph *graph;
    pk_compile_desc desc;
    const float *from;
    float *to;
} job;

static pk_status compile_and_run(void *context) {
    const job *self = context;
    pk_program *program = NULL;
    pk_status status = pk_graph_compile(self->graph, &self->desc, &program);
    if (status == PK_OK)
        status = pk_program_run(program, (const void *[]){self->from}, (void *[]){self->to}, NULL);
    pk_program_destroy(program);
    return status;
}

void pk_fuzz_target(pk_random *input) {
    pk_node_desc image = {PK_OP_INPUT, .count = RANK};
    for (int a = 0; a < RANK; a++)
        image.dims[a] = a == 0   ? pk_random_int(input, 1, 2)
                        : a == 1 ? pk_random_pick(input, 1, 4, 20, 36)
                                 : pk_random_int(input, 1, 12);
    pk_layout given = {pk_random_chance(input, 50) ? pk_shape_new(RANK, image.dims)
                                                   : pk_shape_channels_last(RANK, image.dims)};
    pk_layout result = given;
    pk_node output = 0;
    job work = {.desc = {&output, 1, &given, .threads = 1, .strip_rows = -1}};
    work.desc.algorithm = pk_random_chance(input, 40) ? "winograd" : NULL;
    assert_ok(pk_graph_create(&work.graph));
    assert_ok(pk_graph_add(work.graph, &image, &output));
    output = grow(input, work.graph, &result);
    int64_t inputs = pk_shape_size(&given.shape);
    int64_t outputs = pk_shape_size(&result.shape);
    float *data = pk_test_calloc(inputs + 2 * outputs, sizeof *data);
    pk_random_fill(input, data, inputs, -1, 1);
    work.from = data;
    work.to = data + inputs;
    /* Plans choose among the forms that earlier ones made, so the choices take a while to settle.
     */
    for (int round = 0; round < 3; round++)
        assert_ok(compile_and_run(&work));
    if (pk_random_chance(input, 3))
        pk_test_fail_each_allocation(compile_and_run, &work);
    assert_ok(compile_and_run(&work));
    work.to += outputs;
    work.desc.strip_rows = (int)pk_random_int(input, 1, 3);
    assert_ok(compile_and_run(&work));
    assert_memory_equal(data + inputs, work.to, (size_t)outputs * sizeof *data);
    free(data);
    pk_graph_destroy(work.graph);
}
