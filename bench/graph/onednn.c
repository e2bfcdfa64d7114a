/* The blocks as oneDNN runs them best: primitives and weights prepared beforehand, three buffers in
 * turn, and each sum in place. What it makes lasts as long as the process. */
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <string.h>

#include "engines/onednn.h"
#include "graph/blocks.h"
#include "support.h"

enum { MOST_ARGUMENTS = 6, FUSED = DNNL_ARG_ATTR_POST_OP_DW };

typedef struct {
    dnnl_primitive_t primitive;
    dnnl_primitive_desc_t described;
    int count;
    dnnl_exec_arg_t arguments[MOST_ARGUMENTS];
} step;

typedef struct {
    int count, threads;
    dnnl_format_tag_t tag;
    step steps[MOST_LAYERS];
} sequence;

static dnnl_engine_t engine;
static dnnl_stream_t stream;

static bool ok(dnnl_status_t status) {
    return status == dnnl_success;
}

static dnnl_memory_desc_t describe(int rank, const dnnl_dims_t dims, dnnl_format_tag_t tag) {
    dnnl_memory_desc_t made = NULL;
    dnnl_memory_desc_create_with_tag(&made, rank, dims, dnnl_f32, tag);
    return made;
}

static dnnl_memory_desc_t image(int64_t channels, int64_t size, dnnl_format_tag_t tag) {
    return describe(4, (dnnl_dims_t){1, channels, size, size}, tag);
}

static dnnl_memory_desc_t weights_of(const block_layer *layer, bool plain) {
    if (layer->depthwise)
        return describe(5, (dnnl_dims_t){layer->out, 1, 1, 3, 3},
                        plain ? dnnl_goihw : dnnl_format_tag_any);
    return describe(4, (dnnl_dims_t){layer->out, layer->in, 1, 1},
                    plain ? dnnl_oihw : dnnl_format_tag_any);
}

static dnnl_memory_t memory_of(const_dnnl_memory_desc_t described, void *data) {
    dnnl_memory_t made = NULL;
    dnnl_memory_create(&made, described, engine, data);
    return made;
}

static void reorder(const_dnnl_memory_desc_t to, void *to_data, const_dnnl_memory_desc_t from,
                    void *from_data) {
    dnnl_primitive_desc_t described = NULL;
    dnnl_primitive_t primitive = NULL;
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, memory_of(from, from_data)},
                                   {DNNL_ARG_TO, memory_of(to, to_data)}};
    dnnl_reorder_primitive_desc_create(&described, from, engine, to, engine, NULL);
    dnnl_primitive_create(&primitive, described);
    dnnl_primitive_execute(primitive, stream, COUNT_OF(arguments), arguments);
    dnnl_stream_wait(stream);
}

static const_dnnl_memory_desc_t operand(const step *self, int role) {
    return dnnl_primitive_desc_query_md(self->described, dnnl_query_exec_arg_md, role);
}

static void *attach(step *self, int role, void *data) {
    if (!data)
        data = allocate_buffer(dnnl_memory_desc_get_size(operand(self, role)));
    self->arguments[self->count++] = (dnnl_exec_arg_t){role, memory_of(operand(self, role), data)};
    return data;
}

static void attach_constants(step *self, int fused, const block_layer *layer) {
    int role = fused | DNNL_ARG_WEIGHTS;
    reorder(operand(self, role), attach(self, role, NULL), weights_of(layer, true), layer->weights);
    attach(self, fused | DNNL_ARG_BIAS, layer->bias);
}

/* With `fuses`, the depthwise layer after this one is a post-op too. */
static bool make_step(step *self, const block_layer *layer, bool fuses, dnnl_format_tag_t tag) {
    dnnl_post_ops_t post = NULL;
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_post_ops_create(&post);
    if (layer->residual)
        dnnl_post_ops_append_sum(post, 1, 0, dnnl_f32);
    if (layer->relu6)
        dnnl_post_ops_append_eltwise(post, dnnl_eltwise_clip, 0, 6);
    if (fuses) {
        dnnl_post_ops_append_dw(post, dnnl_f32, dnnl_f32, dnnl_f32, 3, layer[1].stride, 1);
        dnnl_post_ops_append_eltwise(post, dnnl_eltwise_clip, 0, 6);
    }
    dnnl_primitive_attr_create(&attributes);
    dnnl_primitive_attr_set_post_ops(attributes, post);
    dnnl_dims_t pads = {layer->depthwise, layer->depthwise};
    TRY(ok(dnnl_convolution_forward_primitive_desc_create(
        &self->described, engine, dnnl_forward_inference, dnnl_convolution_direct,
        image(layer->in, layer->size, tag), weights_of(layer, false),
        describe(1, (dnnl_dims_t){layer->out}, dnnl_a), image(layer->out, output_size(layer), tag),
        (dnnl_dims_t){layer->stride, layer->stride}, (dnnl_dims_t){0}, pads, pads, attributes)));
    TRY(ok(dnnl_primitive_create(&self->primitive, self->described)));
    attach_constants(self, 0, layer);
    if (fuses)
        attach_constants(self, FUSED, layer + 1);
    return true;
}

static void run(void *context) {
    const sequence *self = context;
    omp_set_num_threads(self->threads);
    for (const step *next = self->steps; next < self->steps + self->count; next++)
        dnnl_primitive_execute(next->primitive, stream, next->count, next->arguments);
    dnnl_stream_wait(stream);
}

static dnnl_format_tag_t start(bool blocked) {
    const char *isa = "";
    require(pk_isa_resolve(NULL, &isa));
    if (!engine) {
        hold_onednn_to(isa);
        dnnl_engine_create(&engine, dnnl_cpu, 0);
        dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
    }
    if (!blocked)
        return dnnl_nhwc;
    return strstr(isa, "avx512") ? dnnl_nChw16c : dnnl_nChw8c;
}

bool prepare_onednn(const network *net, peer_way way, int threads, job *work, float *output) {
    static sequence sequences[2][2];
    sequence *self = &sequences[way.blocked][way.fuses_depthwise];
    *self = (sequence){.threads = threads, .tag = start(way.blocked)};
    omp_set_num_threads(threads);
    size_t bytes = 3 * pk_layout_bytes(&net->input_layout); /* of the widest tensor */
    void *wide[] = {allocate_buffer(bytes), allocate_buffer(bytes)};
    void *narrow = allocate_buffer(bytes);
    void *input = allocate_buffer(bytes);
    const block_layer *layer = net->layers;
    reorder(image(layer->in, layer->size, self->tag), input,
            image(layer->in, layer->size, dnnl_nhwc), net->input);
    for (; layer < net->layers + net->count; layer++) {
        step *next = &self->steps[self->count++];
        bool expands = layer->relu6 && !layer->depthwise;
        if (expands && way.fuses_depthwise && make_step(next, layer, true, self->tag))
            layer++;
        else
            TRY(make_step(next, layer, false, self->tag));
        attach(next, DNNL_ARG_SRC, input);
        input = attach(next, DNNL_ARG_DST, layer->relu6 ? wide[layer->depthwise] : narrow);
    }
    run(self);
    layer--;
    reorder(image(layer->out, layer->size, dnnl_nhwc), output,
            image(layer->out, layer->size, self->tag), narrow);
    *work = (job){run, self};
    return true;
}
