/* A causal stream's throughput, as a share of its conv's on the whole signal, on one thread. */
#include <stdio.h>
#include <stdlib.h>

#include "patchkern/patchkern.h"
#include "stream/compare.h"
#include "stream/wavenet.h"
#include "support.h"
#include "timing/race.h"

enum { FRAMES = 4096 };

typedef struct {
    int64_t channels, taps, dilation, groups, block;
} layer;

static const layer layers[] = {
    {16, 3, 2, 1, 64},     {16, 3, 16, 1, 64},  {16, 3, 512, 1, 64}, {16, 3, 16, 1, 32},
    {16, 3, 16, 1, 256},   {8, 3, 16, 1, 64},   {40, 5, 3, 1, 64},   {64, 3, 4, 1, 64},
    {256, 3, 1, 1, 16},    {64, 15, 1, 64, 64}, {1, 4096, 1, 1, 64}, {8, 1024, 1, 1, 64},
    {32, 2048, 1, 32, 64},
};

typedef struct {
    const layer *of;
    pk_plan *plan;
    pk_stream *stream;
    float *signal, *whole; /* the batch's input and output */
    float *chunks, *parts; /* the same in dense blocks, one after another */
} contest;

static void run_batch(void *context) {
    const contest *c = context;
    require(
        pk_plan_run(c->plan, &(pk_buffers){c->signal, c->whole}, &(pk_run_options){.threads = 1}));
}

static void run_stream(void *context) {
    const contest *c = context;
    int64_t block = c->of->block;
    for (int64_t at = 0; at < FRAMES * c->of->channels; at += block * c->of->channels)
        require(pk_stream_process(
            c->stream, &(pk_stream_chunk){c->chunks + at, block, NULL, c->parts + at, block},
            NULL));
}

/* Where element i of the blocks lies in the whole signal. */
static int64_t place(const layer *of, bool channels_last, int64_t i) {
    int64_t frame = i / (of->block * of->channels) * of->block + i % of->block;
    return channels_last ? i : i / of->block % of->channels * FRAMES + frame;
}

static void verify(contest *c, bool channels_last) {
    int64_t count = FRAMES * c->of->channels;
    for (int64_t i = 0; i < count; i++)
        c->chunks[i] = c->signal[place(c->of, channels_last, i)];
    run_batch(c);
    run_stream(c);
    for (int64_t i = 0; i < count; i++)
        c->chunks[i] = c->whole[place(c->of, channels_last, i)];
    require_same("the stream", c->parts, c->chunks, count);
}

static void compare(pk_conv *conv, const layer *of, bool channels_last) {
    int64_t count = FRAMES * of->channels;
    contest c = {of, .signal = random_floats(count, 1, 1), .whole = random_floats(count, 2, 1),
                 .chunks = random_floats(count, 3, 1), .parts = random_floats(count, 4, 1)};
    pk_shape (*shape)(int, const int64_t *) = channels_last ? pk_shape_channels_last : pk_shape_new;
    require(pk_conv_plan(
        conv, &(pk_conv_plan_desc){{shape(3, (int64_t[]){1, of->channels, FRAMES})}}, &c.plan));
    require(pk_stream_create(
        conv, &(pk_stream_desc){shape(3, (int64_t[]){1, of->channels, of->block})}, &c.stream));
    verify(&c, channels_last);
    timing batch = {0};
    timing stream = {0};
    race((lane[]){{{run_batch, &c}, &batch}, {{run_stream, &c}, &stream}}, 2, 0.05);
    double blocks = (double)FRAMES / (double)of->block;
    printf("%8d %4d %8d %6d %5d %-6s %-10s %8.0f %-10s %8.0f %4.0f%%\n", (int)of->channels,
           (int)of->taps, (int)of->dilation, (int)of->groups, (int)of->block,
           channels_last ? "last" : "first", pk_plan_get_info(c.plan)->algorithm,
           batch.best * 1e9 / blocks,
           pk_plan_get_info(pk_stream_get_info(c.stream)->plan)->algorithm,
           stream.best * 1e9 / blocks, 100 * batch.best / stream.best);
    pk_plan_destroy(c.plan);
    pk_stream_destroy(c.stream);
    free(c.signal);
    free(c.whole);
    free(c.chunks);
    free(c.parts);
}

int main(void) {
    puts(
        "channels taps dilation groups block layout batch      ns/block stream     ns/block share");
    for (const layer *of = layers; of < layers + COUNT_OF(layers); of++) {
        pk_shape shape =
            pk_shape_new(3, (int64_t[]){of->channels, of->channels / of->groups, of->taps});
        float *weights = random_floats(pk_shape_size(&shape), 5, 1);
        pk_conv_desc desc = {
            weights, shape, .groups = of->groups,
            .window = {.dilation = {of->dilation}, .pad_before = {(of->taps - 1) * of->dilation}}};
        pk_conv *conv = NULL;
        require(pk_conv_create(&desc, &conv));
        compare(conv, of, true);
        compare(conv, of, false);
        pk_conv_destroy(conv);
        free(weights);
    }
    time_wavenet();
    return 0;
}
