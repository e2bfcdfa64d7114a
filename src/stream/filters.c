/* A 1-D conv with a long kernel, as FIR filters, which cut it into partitions. Lowering puts its
 * padding before them, and its delay, its stride, its bias and its activation after them. */
#include <math.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/derive.h"
#include "src/fir/estimate.h"
#include "src/stream/builder.h"

enum { LEAST_TAPS = 16 };

/* A filter for each group of each signal in the batch; a depthwise conv's groups share one. */
typedef struct {
    pk_plan base;
    int64_t groups, count;
    pk_fir *filters[];
} filter_plan;

static int64_t filters_per_signal(const pk_conv *conv) {
    return pk_is_depthwise(conv->filters) ? 1 : conv->groups;
}

static pk_fir_desc describe(const pk_conv *conv, int64_t block) {
    int64_t groups = filters_per_signal(conv);
    bool is_depthwise = pk_is_depthwise(conv->filters);
    return (pk_fir_desc){.tap_count = conv->filters->taps,
                         .channels = conv->in_channels / groups,
                         .block = block,
                         .separate_taps = is_depthwise,
                         .keep_denormals = true, /* which leaves the mode to the stream */
                         .isa = conv->kernels->isa,
                         .outputs = is_depthwise ? 0 : conv->out_channels / groups};
}

/* The filters keep a conv's promises, but for those on whole numbers and on weights that are not
 * finite. A tap that dilation skips would let a NaN through. */
static bool can_filter(const pk_conv *conv, const char *algorithm) {
    const pk_filter *filter = conv->filters;
    bool is_forced = strcmp(algorithm, "fft") == 0;
    return !conv->transposed && conv->window.dilation[0] == 1 && isfinite(filter->largest) &&
           (is_forced || (strcmp(algorithm, "auto") == 0 && filter->taps >= LEAST_TAPS &&
                          !filter->traits.whole));
}

/* Whether the filters take fewer cycles for a block than the conv's best plan without an FFT. */
static bool filters_win(pk_lowering *lowering, pk_conv *conv, int64_t batch, int64_t block) {
    pk_fir_desc desc = describe(conv, block);
    int64_t dims[] = {batch, conv->in_channels, block + conv->filters->taps - 1};
    double filters = 0;
    double direct = INFINITY;
    pk_conv *bare = NULL;
    if (pk_fir_estimate(&desc, &filters) != PK_OK ||
        !pk_lowering_check(
            lowering, pk_conv_repad(conv, (int64_t[]){0}, (int64_t[]){0}, PK_BORDER_ZEROS, &bare)))
        return false;
    for (int last = 0; last < 2; last++) {
        pk_conv_plan_desc plan = {{(last ? pk_shape_channels_last : pk_shape_new)(3, dims)},
                                  .algorithm = "direct"};
        double cycles = INFINITY;
        if (pk_conv_estimate(bare, &plan, &cycles) == PK_NO_MEMORY)
            pk_lowering_check(lowering, PK_NO_MEMORY);
        direct = fmin(direct, cycles);
    }
    pk_conv_destroy(bare);
    double floats = (double)(batch * conv->out_channels * block);
    return filters * (double)(batch * filters_per_signal(conv)) +
               pk_price(&lowering->compiler->program->machine, PK_STREAM_TRANSPOSED_FLOAT, floats) <
           direct;
}

/* Takes in a Pad of zeros, so that the filters need not go through a causal conv's long lead. */
static pk_node take_padding(const pk_lowering *lowering, pk_node input, pk_pads *pads) {
    const pk_node_desc *before = lowering->compiler->graph->nodes[input];
    const pk_pad_desc *pad = &before->pad;
    if (before->op != PK_OP_RETIME || before->slices[0].step > 1 || pad->before[0] < 0 ||
        pad->after[0] < 0 || pad->border || pad->value != 0 || pads->border)
        return input;
    pads->lead += pad->before[0];
    pads->trail += pad->after[0];
    return before->inputs[0];
}

static pk_node add_bias(pk_lowering *lowering, pk_node x, const pk_conv *conv) {
    pk_node_desc bias = {PK_OP_CONSTANT};
    pk_layout layout = {pk_shape_new(2, (int64_t[]){conv->out_channels, 1})};
    if (!pk_lowering_check(lowering, pk_tensor_create(&layout, &bias.tensor))) {
        pk_tensor_release(bias.tensor);
        return 0;
    }
    memcpy(pk_tensor_data(bias.tensor), conv->bias, (size_t)conv->out_channels * sizeof(float));
    pk_node sum = pk_lower_pair(lowering, PK_OP_ADD, x, pk_lower_node(lowering, bias));
    pk_tensor_release(bias.tensor);
    return sum;
}

pk_node pk_lower_to_filters(pk_lowering *lowering, const pk_node_desc *node, pk_timeline time) {
    const pk_builder *builder = pk_builder_of(lowering->compiler);
    pk_conv *conv = node->conv;
    const char *algorithm = builder->algorithm ? builder->algorithm : conv->algorithm;
    double block = fmin(ceil((double)builder->hint * builder->rates[node->inputs[0]]), 4096);
    if (!can_filter(conv, algorithm) ||
        (strcmp(algorithm, "fft") != 0 &&
         !filters_win(lowering, conv, pk_result_shape(lowering)->dims[PK_BATCH], (int64_t)block)))
        return PK_NO_NODE;
    pk_node x = take_padding(lowering, pk_lowered(lowering, node->inputs[0]), &time.pads);
    /* A filter starts with a history of zeros. */
    int64_t given = time.pads.border ? 0 : pk_min(time.pads.lead, time.width - 1);
    time.pads.lead -= given;
    x = pk_lower_retime(lowering, x, time.pads, 1);
    x = pk_lower_on(lowering, x, (pk_node_desc){PK_OP_FILTER, .conv = conv});
    x = pk_lower_retime(lowering, x, (pk_pads){given - (time.width - 1)}, time.step);
    x = conv->bias ? add_bias(lowering, x, conv) : x;
    if (conv->activation.kind == PK_ACT_NONE)
        return x;
    return pk_lower_on(lowering, x,
                       (pk_node_desc){PK_OP_ACTIVATION, .activation = conv->activation});
}

/* Unlike other plans, this one has a state: each run must take the frames after the last one's. */
static void run(const pk_plan *base, const pk_pointers *buffers, const pk_box *box, char *scratch) {
    (void)scratch;
    const filter_plan *plan = (const filter_plan *)base;
    const pk_shape *in = &base->info.input.shape;
    const pk_shape *out = &base->info.output.shape;
    int64_t frames = pk_range_size(box->axes[PK_SPACE]);
    for (int64_t i = 0; i < plan->count; i++) {
        int64_t from[] = {i / plan->groups, i % plan->groups * in->dims[PK_CHANNEL] / plan->groups};
        int64_t to[] = {from[0], i % plan->groups * out->dims[PK_CHANNEL] / plan->groups};
        pk_fir_chunk chunk = {
            (const float *)buffers->inputs[0] +
                (in->offset + pk_dot(2, from, in->strides) - buffers->input_shifts[0]),
            frames,
            {in->strides[PK_SPACE], in->strides[PK_CHANNEL]},
            (float *)buffers->output +
                (out->offset + pk_dot(2, to, out->strides) - buffers->output_shift),
            frames,
            {out->strides[PK_SPACE], out->strides[PK_CHANNEL]}};
        (void)pk_fir_process_strided(plan->filters[i], &chunk, NULL);
    }
}

static void release(pk_plan *base) {
    filter_plan *plan = (filter_plan *)base;
    for (int64_t i = 0; i < plan->count; i++)
        pk_fir_destroy(plan->filters[i]);
}

static const pk_plan_ops ops = {run, .release = release};

void pk_reset_filters(const pk_plan *base) {
    const filter_plan *plan = (const filter_plan *)base;
    for (int64_t i = 0; base->ops == &ops && i < plan->count; i++)
        pk_fir_reset(plan->filters[i]);
}

/* Gives the weights as [output][input][tap], with the newest frame's tap first. */
static void unpack(const pk_filter *filter, float *taps) {
    for (int64_t channel = 0; channel < pk_filter_channels(filter); channel++) {
        const float *weights = pk_panel_weights(filter, pk_filter_panel(filter, channel));
        for (int64_t input = 0; input < filter->inputs; input++)
            for (int64_t tap = filter->taps - 1; tap >= 0; tap--)
                *taps++ = weights[(tap * filter->inputs + input) * filter->pitch];
    }
}

static pk_status make_filters(const pk_conv *conv, const float *taps, filter_plan *plan) {
    pk_plan_info *info = &plan->base.info;
    pk_fir_desc desc = describe(conv, info->output.shape.dims[PK_SPACE]);
    int64_t floats = conv->out_channels * pk_filter_depth(conv->filters) / plan->groups;
    for (int64_t i = 0; i < plan->count; i++) {
        desc.taps = taps + i % plan->groups * floats;
        PK_TRY(i < plan->groups ? pk_fir_create(&desc, &plan->filters[i])
                                : pk_fir_copy(plan->filters[i - plan->groups], &plan->filters[i]));
    }
    info->algorithm = pk_fir_get_info(plan->filters[0])->algorithm;
    return PK_OK;
}

pk_status pk_plan_filters(const pk_layer_desc *layer, pk_plan **result) {
    const pk_conv *conv = layer->node->conv;
    int64_t count = layer->plan.output.shape.dims[PK_BATCH] * filters_per_signal(conv);
    filter_plan *plan =
        pk_plan_start(sizeof *plan + (size_t)count * sizeof(pk_fir *), &ops, conv->kernels, NULL);
    PK_TRY(pk_check_memory(plan));
    plan->groups = filters_per_signal(conv);
    plan->count = count;
    plan->base.info.input = layer->plan.inputs[0];
    plan->base.info.output = layer->plan.output;
    float *taps =
        pk_alloc((size_t)(conv->out_channels * pk_filter_depth(conv->filters)), sizeof *taps);
    if (taps)
        unpack(conv->filters, taps);
    pk_status status = taps ? make_filters(conv, taps, plan) : PK_NO_MEMORY;
    pk_free(taps);
    PK_TRY(pk_plan_publish(&plan->base, status, result));
    pk_fir_desc desc = describe(conv, layer->plan.output.shape.dims[PK_SPACE]);
    (void)pk_fir_estimate(&desc, &plan->base.info.cycles);
    plan->base.info.cycles *= (double)count;
    return PK_OK;
}
