/* CMake sets LANES, and LOOPS, the name of the table at the end. */
#include "loops/loops.h"

typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define UNROLL _Pragma("GCC unroll 24")

#if LANES == 16 || defined(__aarch64__)
enum { VECTORS = 4 }; /* of 32 registers */
#else
enum { VECTORS = 2 };
#endif
enum { PIXELS = 6, BLOCK = VECTORS * LANES, CHAINS = PIXELS * VECTORS, STEPS = 1 << 15 };

static volatile float factor = 0.5F;

/* Independent chains of multiply-adds, enough to fill the pipelines. */
static void peak_loop(void *unused, int thread) {
    (void)unused, (void)thread;
    vector scale = (vector){0} + factor;
    vector sums[CHAINS];
    UNROLL
    for (int c = 0; c < CHAINS; c++)
        sums[c] = scale + factor;
    for (int step = 0; step < STEPS; step++) {
        UNROLL
        for (int c = 0; c < CHAINS; c++)
            sums[c] = sums[c] * scale + scale;
    }
    UNROLL
    for (int c = 0; c < CHAINS; c++)
        scale += sums[c];
    volatile vector kept = scale;
    (void)kept;
}

/* A run of PIXELS outputs in row-major order, by one block of output channels. */
typedef struct {
    int64_t corner[PIXELS][PK_MAX_SPATIAL]; /* the input coordinates of each one's first tap */
    const float *input, *weights;
    int64_t channels; /* of the block that are real */
    vector sums[PIXELS][VECTORS];
} tile;

static void advance(int rank, int64_t *coords, const int64_t *sizes) {
    for (int a = rank - 1; a >= 0 && ++coords[a] == sizes[a]; a--)
        coords[a] = 0;
}

/* The check that zones do away with. */
static inline const float *checked_source(const checked_conv *conv, const tile *at, int pixel,
                                          const int64_t *tap) {
    const layer *of = conv->layer;
    int64_t offset = 0;
    for (int a = 0; a < of->rank; a++) {
        int64_t coord = at->corner[pixel][a] + tap[a] * of->window.dilation[a];
        if (coord < 0 || coord >= of->input[a])
            return conv->zeros;
        offset += coord * conv->input->layout.shape.strides[2 + a];
    }
    return at->input + offset;
}

/* `vectors` is a constant where this is inlined. */
__attribute__((always_inline)) static inline void
add_dense_tap(tile *at, const float *const *sources, int64_t channels, int64_t step, int vectors) {
    vector sums[CHAINS];
    UNROLL
    for (int i = 0; i < PIXELS * vectors; i++)
        sums[i] = at->sums[i / vectors][i % vectors];
    const vector *weights = (const vector *)at->weights;
    for (int64_t c = 0; c < channels; c++, weights += VECTORS) {
        UNROLL
        for (int i = 0; i < PIXELS * vectors; i++)
            sums[i] += sources[i / vectors][c * step] * weights[i % vectors];
    }
    UNROLL
    for (int i = 0; i < PIXELS * vectors; i++)
        at->sums[i / vectors][i % vectors] = sums[i];
}

static void add_depthwise_tap(tile *at, const float *const *sources, int64_t step) {
    int64_t whole = step == 1 ? at->channels / LANES : 0;
    for (int p = 0; p < PIXELS; p++) {
        for (int64_t v = 0; v < whole; v++)
            at->sums[p][v] += ((const vector *)sources[p])[v] * ((const vector *)at->weights)[v];
        for (int64_t c = whole * LANES; c < at->channels; c++)
            ((float *)at->sums[p])[c] += sources[p][c * step] * at->weights[c];
    }
}

static void sum_tile(const checked_conv *conv, tile *at, int64_t taps, int64_t ins) {
    const layer *of = conv->layer;
    int64_t step = conv->input->layout.shape.strides[1];
    int64_t tap[PK_MAX_SPATIAL] = {0};
    for (int64_t t = 0; t < taps; t++, at->weights += ins * BLOCK) {
        const float *sources[PIXELS];
        for (int p = 0; p < PIXELS; p++)
            sources[p] = checked_source(conv, at, p, tap);
        if (conv->depthwise)
            add_depthwise_tap(at, sources, step);
        else if (at->channels > 2 * LANES)
            add_dense_tap(at, sources, ins, step, VECTORS);
        else if (at->channels > LANES)
            add_dense_tap(at, sources, ins, step, 2);
        else
            add_dense_tap(at, sources, ins, step, 1);
        advance(of->rank, tap, of->window.kernel);
    }
}

static void store_pixel(const vector *sums, int64_t channels, float *to, int64_t step) {
    if (step == 1 && channels == BLOCK)
        memcpy(to, sums, sizeof(float[BLOCK]));
    else
        for (int64_t c = 0; c < channels; c++)
            to[c * step] = ((const float *)sums)[c];
}

/* One thread's share of the pixels, for one image and one block of one group. */
static void run_block(const checked_conv *conv, int thread, int64_t image, int64_t group,
                      int64_t block) {
    const layer *of = conv->layer;
    const pk_layout *in = &conv->input->layout;
    const pk_layout *out = &conv->output->layout;
    int64_t taps = (int64_t)volume(of->rank, of->window.kernel);
    int64_t pixels = (int64_t)volume(of->rank, of->output);
    int64_t ins = of->in_channels / of->groups;
    int64_t outs = conv->depthwise ? of->out_channels : of->out_channels / of->groups;
    int64_t packed = (group * ((outs + BLOCK - 1) / BLOCK) + block) * BLOCK;
    int64_t first = group * outs + block * BLOCK;
    tile at = {.input = (const float *)conv->input->data +
                        element_offset(in, image, conv->depthwise ? first : group * ins, 0),
               .channels = outs - block * BLOCK < BLOCK ? outs - block * BLOCK : BLOCK};
    float *output = (float *)conv->output->data + element_offset(out, image, first, 0);
    int64_t begin = pixels * thread / conv->threads;
    int64_t end = pixels * (thread + 1) / conv->threads;
    int64_t coords[PK_MAX_SPATIAL];
    for (int64_t a = of->rank - 1, rest = begin; a >= 0; rest /= of->output[a--])
        coords[a] = rest % of->output[a];
    for (int64_t pixel = begin; pixel < end; pixel += PIXELS) {
        for (int p = 0; p < PIXELS; p++, advance(of->rank, coords, of->output)) {
            for (int a = 0; a < of->rank; a++)
                at.corner[p][a] = coords[a] * of->window.stride[a] - of->window.pad_before[a];
            memcpy(at.sums[p], conv->bias + packed, sizeof at.sums[p]);
        }
        at.weights = conv->weights + packed * taps * ins;
        sum_tile(conv, &at, taps, ins);
        for (int p = 0; p < PIXELS && pixel + p < end; p++)
            store_pixel(at.sums[p], at.channels,
                        output + (pixel + p) * out->shape.strides[1 + of->rank],
                        out->shape.strides[1]);
    }
}

static void run_checked(void *context, int thread) {
    const checked_conv *conv = context;
    const layer *of = conv->layer;
    int64_t groups = conv->depthwise ? 1 : of->groups;
    for (int64_t image = 0; image < of->batch; image++)
        for (int64_t group = 0; group < groups; group++)
            for (int64_t block = 0; block * BLOCK < of->out_channels / groups; block++)
                run_block(conv, thread, image, group, block);
}

const loops LOOPS = {LANES, peak_loop, 2.0 * LANES *CHAINS *STEPS, BLOCK, run_checked};
