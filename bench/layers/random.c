#include "layers/random.h"

#include <math.h>
#include <stdlib.h>

/* Between a layer that is all overhead and one that makes a sweep slow. */
static const double LEAST_FLOPS = 1e6, MOST_FLOPS = 1.5e9;
static const double MOST_ELEMENTS = 2.5e6;

typedef unsigned short dice[3];

static bool one_in(dice state, int count) {
    return nrand48(state) % count == 0;
}

/* Uniform in the logarithm. */
static int64_t between(dice state, double least, double most) {
    return (int64_t)(least * pow((most + 1) / least, erand48(state)));
}

/* One of the digits, which count up to 35 with letters. */
static int64_t one_of(dice state, const char *digits) {
    int count = 0;
    while (digits[count])
        count++;
    return strtol((char[]){digits[nrand48(state) % count], '\0'}, NULL, 36);
}

/* Half are multiples of 16, a quarter multiples of 4 or 8, and a quarter anything. */
static int64_t channels(dice state, double least, double most) {
    int64_t step = one_of(state, "gggg8411");
    return (between(state, least, most) + step - 1) / step * step;
}

static void set_window(layer *made, int64_t kernel, int64_t stride, int64_t dilation) {
    for (int a = 0; a < made->rank; a++) {
        made->window.kernel[a] = kernel;
        made->window.stride[a] = stride;
        made->window.dilation[a] = dilation;
    }
}

static void make_1d(layer *made, dice state) {
    made->rank = 1;
    made->input[0] = between(state, 50, 24000);
}

static void draw_pointwise(layer *made, dice state) {
    made->in_channels = channels(state, 12, 1500);
    made->out_channels = channels(state, 12, 1500);
    set_window(made, 1, one_of(state, "111112"), 1);
}

static void draw_stem(layer *made, dice state) {
    made->in_channels = one_of(state, "133334");
    made->out_channels = channels(state, 8, 96);
    made->input[0] = between(state, 96, 480);
    made->input[1] = between(state, 96, 480);
    int64_t kernel = one_of(state, "3334577");
    set_window(made, kernel, kernel == 4 ? 4 : one_of(state, "122"), 1);
}

static void draw_3x3(layer *made, dice state) {
    (void)state;
    set_window(made, 3, 1, 1);
}

static void draw_dense(layer *made, dice state) {
    set_window(made, one_of(state, "5557"), 1, 1);
    if (one_in(state, 2))
        made->window.kernel[one_in(state, 2)] = 1;
}

static void draw_dilated(layer *made, dice state) {
    set_window(made, 3, 1, one_of(state, "2223468c"));
}

static void draw_strided(layer *made, dice state) {
    set_window(made, one_of(state, "2333345"), 2, 1);
}

static void draw_conv1d(layer *made, dice state) {
    make_1d(made, state);
    made->in_channels = one_in(state, 8) ? 1 : channels(state, 4, 512);
    made->out_channels = one_in(state, 8) ? 1 : channels(state, 4, 512);
    int64_t kernel = one_of(state, "2333557779bf");
    int64_t stride = one_of(state, "111122");
    set_window(made, kernel, stride, stride == 1 ? one_of(state, "1112358") : 1);
}

static void draw_conv3d(layer *made, dice state) {
    made->rank = 3;
    made->input[0] = between(state, 2, 24);
    made->input[1] = made->input[2] = between(state, 7, 64);
    set_window(made, 3, one_of(state, "1112"), 1);
    if (one_in(state, 4))
        made->window.kernel[0] = made->window.stride[0] = 1;
}

static void draw_transposed(layer *made, dice state) {
    made->transposed = true;
    if (one_in(state, 3))
        make_1d(made, state);
    int64_t stride = made->rank == 1 ? one_of(state, "22458") : 2;
    int64_t extra = one_of(state, "0122");
    set_window(made, stride + (extra == 2 ? stride : extra), stride, 1);
}

static void draw_depthwise(layer *made, dice state) {
    made->groups = made->in_channels = channels(state, 16, 1200);
    made->out_channels = made->in_channels * one_of(state, "1111111112");
    if (one_in(state, 6))
        make_1d(made, state);
    int64_t kernel = one_of(state, made->rank == 1 ? "379fv" : "33335577");
    int64_t stride = one_of(state, "1112");
    set_window(made, kernel, stride, stride == 1 ? one_of(state, "11111112") : 1);
}

static void draw_grouped(layer *made, dice state) {
    made->groups = one_of(state, "23468cgoww");
    made->in_channels = made->out_channels = made->groups * one_of(state, "2344688cggow");
    set_window(made, one_of(state, "1333335"), one_of(state, "1112"), 1);
}

static void draw_pool(layer *made, dice state, operator_kind op) {
    made->op = op;
    made->groups = made->out_channels = made->in_channels;
    int64_t kernel = one_of(state, "2233335");
    set_window(made, kernel, kernel == 2 ? 2 : one_of(state, "122"), 1);
}

static void draw_maxpool(layer *made, dice state) {
    draw_pool(made, state, OP_MAX_POOL);
}

static void draw_avgpool(layer *made, dice state) {
    draw_pool(made, state, OP_AVG_POOL);
}

static const struct {
    const char *name;
    void (*draw)(layer *made, dice state);
} classes_drawn[] = {
    {"pointwise", draw_pointwise}, {"stem", draw_stem},       {"3x3", draw_3x3},
    {"dense", draw_dense},         {"dilated", draw_dilated}, {"strided", draw_strided},
    {"conv1d", draw_conv1d},       {"conv3d", draw_conv3d},   {"transposed", draw_transposed},
    {"depthwise", draw_depthwise}, {"grouped", draw_grouped}, {"maxpool", draw_maxpool},
    {"avgpool", draw_avgpool}};

enum { CLASSES = COUNT_OF(classes_drawn), CONVOLUTION_CLASSES = CLASSES - 2 };

/* Mostly the padding that keeps the size; sometimes none. */
static void draw_padding(layer *made, dice state) {
    pk_window *w = &made->window;
    bool padded = !one_in(state, 6);
    for (int a = 0; padded && a < made->rank; a++) {
        int64_t spare = w->kernel[a] - w->stride[a];
        int64_t pad = made->transposed ? (spare + 1) / 2 : (w->kernel[a] - 1) * w->dilation[a] / 2;
        w->pad_before[a] = w->pad_after[a] = spare ? pad : 0;
        made->output_padding[a] = made->transposed ? spare % 2 : 0;
    }
}

static bool draw_layer(int class_index, dice state, layer *made) {
    *made = (layer){.count = 1, .rank = 2, .groups = 1, .batch = one_of(state, "11111123")};
    made->class_name = classes_drawn[class_index].name;
    made->in_channels = channels(state, 12, 512);
    made->out_channels = one_in(state, 2) ? made->in_channels : channels(state, 12, 512);
    made->input[0] = between(state, 7, 200);
    double height = (double)made->input[0];
    made->input[1] = one_in(state, 2) ? made->input[0] : between(state, height * 0.7, height * 1.8);
    classes_drawn[class_index].draw(made, state);
    draw_padding(made, state);
    if (!complete_layer(made))
        return false;
    double flops = layer_flops(made) * (made->op == OP_CONV ? 1 : 20);
    return flops >= LEAST_FLOPS && flops <= MOST_FLOPS &&
           fmax(weight_elements(made), fmax(input_elements(made), output_elements(made))) <=
               MOST_ELEMENTS;
}

bool draw_layers(int count, uint64_t seed, const char *const *classes, int class_count,
                 layer_list *layers) {
    const char *names[CLASSES];
    for (int i = 0; i < CLASSES; i++)
        names[i] = classes_drawn[i].name;
    seed = (seed + 1) * 0x9E3779B97F4A7C15U >> 16;
    dice state = {(unsigned short)seed, (unsigned short)(seed >> 16), (unsigned short)(seed >> 32)};
    for (int i = 0; i < count; i++) {
        int index = class_count ? find_name(classes[i % class_count], names, CLASSES)
                                : i % CONVOLUTION_CLASSES;
        if (index < 0)
            return refuse("--class: %s", last_failure());
        layer made;
        while (!draw_layer(index, state, &made)) {
        }
        add_layer(layers, &made);
    }
    return true;
}
