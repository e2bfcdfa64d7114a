#include "tests/stream/graphs.h"

#include "common/integer.h"
#include "tests/support/test.h"

enum { MOST_NODES = 40, MOST_CHANNELS = 17, MOST_TAPS = 7, OUTPUTS = 2 };

typedef struct {
    pk_random *random;
    pk_graph *graph;
    pk_node nodes[MOST_NODES]; /* the signals */
    pk_shape shapes[MOST_NODES];
    int count;
} sketch;

static int64_t draw(const sketch *self, int64_t low, int64_t high) {
    return pk_random_int(self->random, low, high);
}

/* Drops a node that the graph refuses, or that is empty or large. A clamp keeps the numbers small.
 */
static void add(sketch *self, pk_node_desc desc) {
    pk_node node = 0;
    pk_layout layout;
    if (pk_graph_add(self->graph, &desc, &node) != PK_OK)
        return;
    pk_node_desc clamp = {PK_OP_ACTIVATION, .inputs = &node, .activation = {PK_ACT_CLAMP, -99, 99}};
    if (desc.op == PK_OP_CONV || desc.op == PK_OP_POOL || desc.op == PK_OP_MULTIPLY ||
        desc.op == PK_OP_ADD)
        assert_ok(pk_graph_add(self->graph, &clamp, &node));
    assert_ok(pk_graph_infer_shape(self->graph, NULL, node, &layout));
    const int64_t *dims = layout.shape.dims;
    if (dims[1] < 1 || dims[1] > MOST_CHANNELS || dims[2] < 1 || dims[2] > 3000)
        return;
    self->nodes[self->count] = node;
    self->shapes[self->count++] = layout.shape;
}

/* Half of the windows keep the length, so that branches can meet. */
static pk_window draw_window(const sketch *self) {
    pk_window window = {{draw(self, 1, MOST_TAPS)},
                        {pk_random_pick(self->random, 1, 1, 1, 2, 3, 8)},
                        {pk_random_pick(self->random, 1, 1, 2, 11)}};
    int64_t kept = pk_max(0, (window.kernel[0] - 1) * window.dilation[0] + 1 - window.stride[0]);
    bool keeps = pk_random_chance(self->random, 60);
    window.pad_before[0] =
        keeps ? pk_random_pick(self->random, kept, kept / 2, 0) : draw(self, 0, 40);
    window.pad_after[0] = keeps ? kept - window.pad_before[0] : draw(self, 0, 40);
    return window;
}

static void add_conv(sketch *self, int from) {
    float weights[MOST_CHANNELS * MOST_CHANNELS * MOST_TAPS];
    int64_t inputs = self->shapes[from].dims[1];
    int64_t outputs = pk_random_pick(self->random, inputs, inputs, 1, 3, 8, 16);
    pk_conv_desc desc = {weights, .bias = weights, .window = draw_window(self),
                         .transposed = pk_random_chance(self->random, 25)};
    desc.border = desc.transposed ? 0 : (pk_border)pk_random_pick(self->random, 0, 0, 0, 1, 2, 4);
    desc.weight_shape =
        pk_shape_new(3, (int64_t[]){desc.transposed ? inputs : outputs,
                                    desc.transposed ? outputs : inputs, desc.window.kernel[0]});
    pk_random_fill_integers(self->random, weights, PK_COUNT(weights), -1, 1);
    pk_conv *conv = NULL;
    assert_ok(pk_conv_create(&desc, &conv));
    add(self, (pk_node_desc){PK_OP_CONV, .inputs = &self->nodes[from], .conv = conv});
    pk_conv_destroy(conv);
}

/* Joins the node with the earliest one of its length from a random place on. */
static void add_join(sketch *self, int from) {
    int other = (int)draw(self, 0, from);
    while (self->shapes[other].dims[2] != self->shapes[from].dims[2])
        other++;
    pk_node inputs[] = {self->nodes[from], self->nodes[other]};
    pk_op op = (pk_op)pk_random_pick(self->random, PK_OP_ADD, PK_OP_MULTIPLY, PK_OP_CONCATENATE);
    add(self, (pk_node_desc){op, .inputs = inputs, 2, .axis = 1});
}

static void add_node(sketch *self) {
    int from = (int)pk_max(0, self->count - pk_random_pick(self->random, 1, 1, 1, 2, 4));
    pk_node_desc desc = {.inputs = &self->nodes[from], .count = 1};
    desc.op = (pk_op)pk_random_pick(self->random, PK_OP_CONV, PK_OP_CONV, PK_OP_CONV, PK_OP_ADD,
                                    PK_OP_ADD, PK_OP_POOL, PK_OP_PAD, PK_OP_SLICE, PK_OP_UPSAMPLE);
    desc.axes[0] = pk_random_pick(self->random, 2, 2, -1, 1);
    desc.dims[0] = draw(self, 1, 3);
    desc.pool = (pk_pool_desc){(pk_pool_kind)pk_random_pick(self->random, PK_POOL_MAX, PK_POOL_SUM),
                               draw_window(self)};
    desc.pad = (pk_pad_desc){{draw(self, -3, 20)},
                             {draw(self, -3, 20)},
                             (pk_border)pk_random_pick(self->random, 0, 0, 1, 2, 4)};
    const int64_t *dims = self->shapes[from].dims;
    if (pk_min(desc.pad.before[0], 0) + pk_min(desc.pad.after[0], 0) <=
        -dims[(desc.axes[0] + 3) % 3])
        desc.pad.before[0] = desc.pad.after[0] = 1; /* or nothing would be left of the signal */
    desc.pad.value = (float)draw(self, 0, 1);
    desc.slices[0] = (pk_slice){draw(self, 0, 5), pk_random_pick(self->random, INT64_MAX, -1, -9),
                                pk_random_pick(self->random, 1, 1, 2)};
    if (desc.op == PK_OP_CONV)
        add_conv(self, from);
    else if (desc.op == PK_OP_ADD)
        add_join(self, from);
    else
        add(self, desc);
}

/* A whole signal, as [batch][channel][time], and how much of it has passed. */
typedef struct {
    pk_shape shape;
    float *values;
    int64_t done;
} track;

static float *element(const track *whole, const pk_shape *chunk, int64_t i, int64_t *offset) {
    int64_t row = i / chunk->dims[2];
    int64_t frame = i % chunk->dims[2];
    *offset = row / chunk->dims[1] * chunk->strides[0] + row % chunk->dims[1] * chunk->strides[1] +
              frame * chunk->strides[2];
    return whole->values + row * whole->shape.dims[2] + whole->done + frame;
}

static pk_shape chunk_of(const track *whole, int64_t frames, bool channels_last) {
    int64_t dims[] = {whole->shape.dims[0], whole->shape.dims[1], frames};
    assert_in_range(frames, 0, whole->shape.dims[2] - whole->done);
    return (channels_last ? pk_shape_channels_last : pk_shape_new)(3, dims);
}

/* Flushes when `frames` is negative. Track 0 is the input. */
static void call(pk_stream *stream, track *tracks, int64_t frames, bool channels_last) {
    pk_shape shapes[1 + OUTPUTS];
    float *buffers[1 + OUTPUTS];
    int64_t at = 0;
    for (int t = 0; t <= OUTPUTS; t++) {
        int64_t count = t == 0       ? pk_max(frames, 0)
                        : frames < 0 ? pk_stream_flush_frames_at(stream, t - 1)
                                     : pk_stream_output_frames_at(stream, t - 1, frames);
        shapes[t] = chunk_of(&tracks[t], count, channels_last);
        buffers[t] = pk_test_calloc(pk_shape_size(&shapes[t]), sizeof(float));
    }
    for (int64_t i = 0; i < pk_shape_size(shapes); i++) {
        float value = *element(tracks, shapes, i, &at);
        buffers[0][at] = value;
    }
    pk_stream_chunk chunks[OUTPUTS];
    int64_t written[OUTPUTS];
    for (int o = 0; o < OUTPUTS; o++)
        chunks[o] = (pk_stream_chunk){
            buffers[0],           frames, shapes[0].strides, buffers[1 + o], shapes[1 + o].dims[2],
            shapes[1 + o].strides};
    pk_test_allocator_trap();
    assert_ok((frames < 0 ? pk_stream_flush : pk_stream_process)(stream, chunks, written));
    pk_test_allocator_restore();
    for (int t = 0; t <= OUTPUTS; t++) {
        assert_true(t == 0 || written[t - 1] == shapes[t].dims[2]);
        for (int64_t i = 0; i < pk_shape_size(&shapes[t]); i++) {
            float want = *element(&tracks[t], &shapes[t], i, &at);
            if (buffers[t][at] != want)
                pk_test_fail("track %d has %g for %g", t, buffers[t][at], want);
        }
        tracks[t].done += shapes[t].dims[2];
        free(buffers[t]);
    }
}

static void feed(const sketch *self, pk_stream *stream, track *tracks, int64_t usual) {
    int64_t length = tracks->shape.dims[2];
    for (int t = 0; t <= OUTPUTS; t++)
        tracks[t].done = 0;
    for (int calls = 0; tracks->done < length; calls++) {
        int64_t frames =
            pk_random_pick(self->random, usual, usual, usual, usual, 0, 1, draw(self, 1, length));
        call(stream, tracks, pk_min(calls > 60 ? length : frames, length - tracks->done),
             pk_stream_get_info(stream)->channels_last != pk_random_chance(self->random, 10));
    }
    call(stream, tracks, -1, false);
    for (int t = 0; t <= OUTPUTS; t++)
        assert_int_equal(tracks[t].done, tracks[t].shape.dims[2]);
}

static void compare(const sketch *self, const pk_node *outputs, pk_stream *stream, int64_t usual) {
    pk_program *program = NULL;
    assert_ok(pk_graph_compile(self->graph, &(pk_compile_desc){outputs, OUTPUTS}, &program));
    const pk_program_info *info = pk_program_get_info(program);
    track tracks[1 + OUTPUTS];
    for (int t = 0; t <= OUTPUTS; t++) {
        tracks[t].shape = t ? info->outputs[t - 1].shape : info->inputs->shape;
        tracks[t].values = pk_test_calloc(pk_shape_size(&tracks[t].shape), sizeof(float));
    }
    pk_random_fill_integers(self->random, tracks->values, pk_shape_size(&tracks->shape), -3, 3);
    assert_ok(pk_program_run(program, (const void *[]){tracks->values},
                             (void *[]){tracks[1].values, tracks[2].values},
                             &(pk_run_options){.threads = 1}));
    feed(self, stream, tracks, usual);
    feed(self, stream, tracks, usual);
    for (int t = 0; t <= OUTPUTS; t++)
        free(tracks[t].values);
    pk_program_destroy(program);
}

bool pk_test_random_graph_stream(pk_random *random) {
    sketch self = {random};
    assert_ok(pk_graph_create(&self.graph));
    pk_node_desc input = {PK_OP_INPUT, .count = 3, .dims = {draw(&self, 1, 2)}};
    input.dims[1] = pk_random_pick(random, 1, 2, 8, 16);
    input.dims[2] = pk_random_pick(random, 1, 5, 48, 240, 960, draw(&self, 1, 500));
    add(&self, input);
    for (int64_t n = draw(&self, 1, 14); n > 0; n--)
        add_node(&self);
    pk_node outputs[OUTPUTS] = {self.nodes[self.count - 1],
                                self.nodes[draw(&self, 0, self.count - 1)]};
    input.dims[2] = pk_random_pick(random, 1, 7, 16, 24, 64);
    pk_shape usual =
        (pk_random_chance(random, 50) ? pk_shape_channels_last : pk_shape_new)(3, input.dims);
    pk_stream *stream = NULL;
    pk_status status =
        pk_graph_stream(self.graph, &(pk_graph_stream_desc){outputs, OUTPUTS, &usual}, &stream);
    if (status == PK_OK)
        compare(&self, outputs, stream, input.dims[2]);
    else if (!strstr(pk_last_error(), "different rates") && !strstr(pk_last_error(), "2^16"))
        assert_ok(status);
    pk_stream_destroy(stream);
    pk_graph_destroy(self.graph);
    return status == PK_OK;
}
