/* Plays a mono sound file through a WaveNet model of a guitar amp, in an audio callback:
 *     example_wavenet_amp WEIGHTS INPUT OUTPUT.wav
 * WEIGHTS is raw float32: for each conv in the order of its making below, the weights as
 * [output][input][tap], and then any bias. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <patchkern/patchkern.h>
#include <sndfile.h>

enum { BLOCK = 64, LAYERS = 10, WIDEST = 16, TAPS = 3 };

static pk_graph *graph;
static FILE *weights;

static void expect(bool holds, const char *problem) {
    if (holds)
        return;
    (void)fprintf(stderr, "%s\n", problem);
    exit(1);
}

static void check(pk_status status) {
    expect(status == PK_OK, pk_last_error());
}

static pk_node add_node(pk_node_desc desc) {
    pk_node node = 0;
    check(pk_graph_add(graph, &desc, &node));
    return node;
}

static pk_node sum(pk_node a, pk_node b) {
    return add_node((pk_node_desc){PK_OP_ADD, .inputs = (pk_node[]){a, b}});
}

/* A causal conv, with the file's next weights. A dilation of 0 gives it one tap. */
static pk_node conv(pk_node x, int64_t inputs, int64_t outputs, int64_t dilation, bool has_bias) {
    float values[WIDEST * WIDEST * TAPS + WIDEST];
    int64_t taps = dilation ? TAPS : 1;
    size_t count = (size_t)(outputs * inputs * taps + outputs * has_bias);
    expect(fread(values, sizeof(float), count, weights) == count, "there are too few weights");
    pk_conv_desc desc = {values, pk_shape_new(3, (int64_t[]){outputs, inputs, taps}),
                         .bias = has_bias ? values + outputs * inputs * taps : NULL,
                         .window = {.dilation = {dilation}, .pad_before = {(taps - 1) * dilation}}};
    pk_conv *made = NULL;
    check(pk_conv_create(&desc, &made));
    pk_node node = add_node((pk_node_desc){PK_OP_CONV, .inputs = &x, .conv = made});
    pk_conv_destroy(made);
    return node;
}

/* Two stacks of residual layers, with 16 and 8 channels. Each layer also sees the input, and adds
 * its activations to the head, which becomes the output. */
static pk_node add_wavenet(pk_node input) {
    static const int64_t channels[] = {1, WIDEST, 8, 1};
    pk_node x = input;
    pk_node head = -1;
    for (const int64_t *wide = channels + 1; wide < channels + 3; wide++) {
        x = conv(x, wide[-1], *wide, 0, false);
        for (int layer = 0; layer < LAYERS; layer++) {
            pk_node z = conv(x, *wide, *wide, 1 << layer, true);
            z = sum(z, conv(input, 1, *wide, 0, false));
            z = add_node(
                (pk_node_desc){PK_OP_ACTIVATION, .inputs = &z, .activation = {PK_ACT_TANH}});
            head = head < 0 ? z : sum(head, z);
            x = sum(x, conv(z, *wide, *wide, 0, true));
        }
        head = conv(head, *wide, wide[1], 0, true);
    }
    return head;
}

static pk_stream *load_amp(const char *path) {
    weights = fopen(path, "rb");
    expect(weights, "the weights cannot be opened");
    check(pk_graph_create(&graph));
    pk_node output =
        add_wavenet(add_node((pk_node_desc){PK_OP_INPUT, .count = 3, .dims = {1, 1, BLOCK}}));
    expect(fgetc(weights) == EOF, "there are too many weights");
    pk_stream *amp = NULL;
    check(pk_graph_stream(graph, &(pk_graph_stream_desc){&output, 1}, &amp));
    pk_graph_destroy(graph);
    (void)fclose(weights);
    return amp;
}

/* Allocates nothing and takes no lock. The model is causal, so each frame in gives one out. */
static void callback(pk_stream *amp, const float *input, float *output, int64_t frames) {
    check(pk_stream_process(amp, &(pk_stream_chunk){input, frames, NULL, output, frames}, NULL));
}

int main(int count, char **arguments) {
    expect(count == 4, "usage: example_wavenet_amp WEIGHTS INPUT OUTPUT.wav");
    expect(access(arguments[3], F_OK) != 0, "the output exists already");
    pk_stream *amp = load_amp(arguments[1]);
    SF_INFO info = {0};
    SNDFILE *dry = sf_open(arguments[2], SFM_READ, &info);
    expect(dry, sf_strerror(NULL));
    expect(info.channels == 1, "the input must be mono");
    info.format = SF_FORMAT_WAV | SF_FORMAT_FLOAT;
    SNDFILE *wet = sf_open(arguments[3], SFM_WRITE, &info);
    expect(wet, sf_strerror(NULL));
    float input[BLOCK];
    float output[BLOCK];
    for (int64_t frames = 0; (frames = sf_readf_float(dry, input, BLOCK)) > 0;) {
        callback(amp, input, output, frames);
        expect(sf_writef_float(wet, output, frames) == frames, "the output cannot be written");
    }
    expect(!sf_error(dry) && !sf_close(dry) && !sf_close(wet), "a sound file failed");
    pk_stream_destroy(amp);
    return 0;
}
