/* The peer: oneDNN 3, with its primitives, weights and buffers prepared outside the timing. It
 * computes in whichever layout is fastest for it. Only a channels-first input or output is held
 * against it: the reorder from or to that is timed too. */
#include "engines/onednn.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engines/engines.h"
#include "patchkern/cpu.h"

typedef enum { WAY_OWN, WAY_CHANNELS_LAST, WAY_BLOCKED, WAY_CHANNELS_FIRST } peer_way;

enum { MOST_ARGUMENTS = 10, MOST_OBJECTS = 24 };

typedef struct {
    dnnl_primitive_t primitive; /* NULL does nothing */
    int count;
    dnnl_exec_arg_t arguments[MOST_ARGUMENTS];
} step;

typedef struct {
    runner base;
    const problem *given;
    variant how;
    step import, compute, export;
    tensor output;
    /* What it owns. */
    int descriptions, memories, buffers;
    dnnl_memory_desc_t description[MOST_OBJECTS];
    dnnl_memory_t memory[MOST_OBJECTS];
    void *buffer[MOST_OBJECTS];
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t chosen;
} peer_runner;

static dnnl_engine_t engine;
static dnnl_stream_t stream;
static layout_kind blocked_layout;

static bool ok(dnnl_status_t status) {
    return status == dnnl_success || refuse("oneDNN: %s", dnnl_status2str(status));
}

const char *hold_onednn_to(const char *isa) {
    static const struct {
        const char *ours, *theirs;
        dnnl_cpu_isa_t level;
    } levels[] = {{"avx512", "AVX-512 without VNNI", dnnl_cpu_isa_avx512_core},
                  {"avx2_vnni", "AVX2 with VNNI", dnnl_cpu_isa_avx2_vnni},
                  {"avx2", "AVX2", dnnl_cpu_isa_avx2},
                  {"portable", "SSE4.1", dnnl_cpu_isa_sse41}};
    for (int i = 0; i < COUNT_OF(levels) && strcmp(isa, pk_isa_name(0)) != 0; i++)
        if (strcmp(isa, levels[i].ours) == 0 && ok(dnnl_set_max_cpu_isa(levels[i].level)))
            return levels[i].theirs;
    return NULL;
}

bool start_onednn(const char *isa, text *title) {
    const char *held = hold_onednn_to(isa);
    TRY(ok(dnnl_engine_create(&engine, dnnl_cpu, 0)));
    TRY(ok(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags)));
    blocked_layout = strncmp(isa, "avx512", 6) == 0 ? NCHW16C : NCHW8C;
    const dnnl_version_t *version = dnnl_version();
    *title = text_of("oneDNN %d.%d.%d", version->major, version->minor, version->patch);
    if (held)
        append(title, " held to %s", held);
    return true;
}

static void execute(const step *self) {
    if (self->primitive)
        dnnl_primitive_execute(self->primitive, stream, self->count, self->arguments);
}

static void run(void *context) {
    const peer_runner *self = context;
    omp_set_num_threads(self->how.threads);
    if (self->how.input == NCHW)
        execute(&self->import);
    execute(&self->compute);
    if (self->how.output == NCHW)
        execute(&self->export);
    dnnl_stream_wait(stream);
}

static const tensor *output(void *context) {
    const peer_runner *self = context;
    execute(&self->export);
    return ok(dnnl_stream_wait(stream)) ? &self->output : NULL;
}

static void destroy(void *context) {
    peer_runner *self = context;
    dnnl_primitive_destroy(self->import.primitive);
    dnnl_primitive_destroy(self->compute.primitive);
    dnnl_primitive_destroy(self->export.primitive);
    dnnl_primitive_desc_destroy(self->chosen);
    dnnl_primitive_attr_destroy(self->attributes);
    while (self->memories)
        dnnl_memory_destroy(self->memory[--self->memories]);
    while (self->descriptions)
        dnnl_memory_desc_destroy(self->description[--self->descriptions]);
    while (self->buffers)
        free(self->buffer[--self->buffers]);
    free(self->output.data);
    free(self);
}

static dnnl_data_type_t data_type(pk_type type) {
    if (type == PK_INT8 || type == PK_UINT8)
        return type == PK_INT8 ? dnnl_s8 : dnnl_u8;
    return type == PK_INT32 ? dnnl_s32 : dnnl_f32;
}

/* dnnl_format_tag_undef takes the layout's own strides. */
static dnnl_memory_desc_t describe(peer_runner *self, const pk_layout *layout,
                                   dnnl_format_tag_t tag) {
    const pk_shape *shape = &layout->shape;
    dnnl_memory_desc_t *made = &self->description[self->descriptions++];
    dnnl_dims_t dims = {0};
    dnnl_dims_t strides = {0};
    memcpy(dims, shape->dims, sizeof shape->dims);
    memcpy(strides, shape->strides, sizeof shape->strides);
    dnnl_data_type_t type = data_type(layout->type);
    if (tag == dnnl_format_tag_undef)
        dnnl_memory_desc_create_with_strides(made, shape->rank, dims, type, strides);
    else
        dnnl_memory_desc_create_with_tag(made, shape->rank, dims, type, tag);
    return *made;
}

static void *new_buffer(peer_runner *self, size_t bytes) {
    return self->buffer[self->buffers++] = memset(allocate_buffer(bytes), 0, bytes);
}

/* With no data, it gets a buffer from the allocator that our own tensors come from. */
static dnnl_memory_t new_memory(peer_runner *self, const_dnnl_memory_desc_t described, void *data) {
    if (!data)
        data = new_buffer(self, dnnl_memory_desc_get_size(described));
    dnnl_memory_t *made = &self->memory[self->memories++];
    dnnl_memory_create(made, described, engine, data);
    return *made;
}

static void add_argument(step *to, int role, dnnl_memory_t memory) {
    to->arguments[to->count++] = (dnnl_exec_arg_t){role, memory};
}

/* Gives the primitive one operand. If the operand is not in the primitive's layout, `reorder` is
 * set to convert it. */
static bool bind(peer_runner *self, int role, const tensor *operand, step *reorder) {
    const_dnnl_memory_desc_t inner =
        dnnl_primitive_desc_query_md(self->chosen, dnnl_query_exec_arg_md, role);
    const_dnnl_memory_desc_t outer = describe(self, &operand->layout, dnnl_format_tag_undef);
    dnnl_memory_t ours = new_memory(self, outer, operand->data);
    bool same = dnnl_memory_desc_equal(inner, outer);
    dnnl_memory_t theirs = same ? ours : new_memory(self, inner, NULL);
    add_argument(&self->compute, role, theirs);
    bool out = role == DNNL_ARG_DST;
    if (out || role == DNNL_ARG_SRC) {
        bool converted = !same && (out ? self->how.output : self->how.input) == NCHW;
        if (converted)
            add_activation(&self->base, operand->data, pk_layout_bytes(&operand->layout));
        add_activation(&self->base, same ? operand->data : self->buffer[self->buffers - 1],
                       dnnl_memory_desc_get_size(inner));
    }
    if (same)
        return true;
    add_argument(reorder, DNNL_ARG_FROM, out ? theirs : ours);
    add_argument(reorder, DNNL_ARG_TO, out ? ours : theirs);
    dnnl_primitive_desc_t described = NULL;
    TRY(ok(dnnl_reorder_primitive_desc_create(&described, out ? inner : outer, engine,
                                              out ? outer : inner, engine, NULL)));
    bool made = ok(dnnl_primitive_create(&reorder->primitive, described));
    dnnl_primitive_desc_destroy(described);
    return made;
}

static bool bind_weights(peer_runner *self, tensor weights) {
    step reorder = {0};
    TRY(bind(self, DNNL_ARG_WEIGHTS, &weights, &reorder));
    execute(&reorder);
    dnnl_stream_wait(stream);
    dnnl_primitive_destroy(reorder.primitive);
    return true;
}

/* oneDNN's dims are groups, output channels, input channels, kernel, transposed or not. */
static tensor weights_view(const problem *given) {
    const layer *of = given->layer;
    const pk_shape *from = &given->weights.layout.shape;
    tensor view = given->weights;
    pk_shape *to = &view.layout.shape;
    int grouped = of->groups > 1;
    to->rank += grouped;
    for (int a = 0; a < from->rank; a++) {
        int source = a < 2 && of->transposed ? 1 - a : a;
        to->dims[grouped + a] = from->dims[source] / (source == 0 ? of->groups : 1);
        to->strides[grouped + a] = from->strides[source];
    }
    if (grouped) {
        to->dims[0] = of->groups;
        to->strides[0] = from->dims[0] / of->groups * from->strides[0];
    }
    return view;
}

static tensor vector_of(int64_t count, pk_type type, void *data) {
    return (tensor){{pk_shape_new(1, &count), type}, data};
}

static void add_vector(peer_runner *self, int role, tensor values) {
    add_argument(&self->compute, role,
                 new_memory(self, describe(self, &values.layout, dnnl_a), values.data));
}

/* Without VNNI oneDNN saturates on 8-bit weights, so it gets half of each at twice the scale. Its
 * bias is a real value. */
static bool bind_quantized(peer_runner *self) {
    const problem *given = self->given;
    int64_t channels = given->layer->out_channels;
    tensor weights = weights_view(given);
    size_t count = (size_t)weight_elements(given->layer);
    int8_t *halves = weights.data = new_buffer(self, count);
    for (size_t i = 0; i < count; i++)
        halves[i] = (int8_t)(((const int8_t *)given->weights.data)[i] / 2);
    float *scales = new_buffer(self, (size_t)channels * sizeof(float));
    float *bias = new_buffer(self, (size_t)channels * sizeof(float));
    for (int64_t c = 0; c < channels; c++) {
        scales[c] = 2 * given->scales[c];
        bias[c] = given->scales[c] * (float)((const int32_t *)given->bias.data)[c];
    }
    add_vector(self, DNNL_ARG_BIAS, vector_of(channels, PK_FLOAT32, bias));
    add_vector(self, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
               vector_of(channels, PK_FLOAT32, scales));
    if (self->how.zero_point) {
        tensor zero_point = vector_of(1, PK_INT32, &self->how.zero_point);
        add_vector(self, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, zero_point);
        add_vector(self, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, zero_point);
    }
    return bind_weights(self, weights);
}

static bool bind_constants(peer_runner *self) {
    if (self->given->scales)
        return bind_quantized(self);
    add_vector(self, DNNL_ARG_BIAS, self->given->bias);
    return bind_weights(self, weights_view(self->given));
}

static bool set_attributes(peer_runner *self) {
    TRY(ok(dnnl_primitive_attr_create(&self->attributes)));
    if (!self->given->scales)
        return true;
    int by_channel = self->given->layer->groups > 1 ? 3 : 1;
    TRY(ok(dnnl_primitive_attr_set_scales_mask(self->attributes, DNNL_ARG_WEIGHTS, by_channel)));
    return !self->how.zero_point ||
           (ok(dnnl_primitive_attr_set_zero_points_mask(self->attributes, DNNL_ARG_SRC, 0)) &&
            ok(dnnl_primitive_attr_set_zero_points_mask(self->attributes, DNNL_ARG_DST, 0)));
}

static dnnl_format_tag_t tag_of(peer_way way, int rank) {
    static const dnnl_format_tag_t tags[LAYOUT_COUNT][3] = {
        [NCHW] = {dnnl_ncw, dnnl_nchw, dnnl_ncdhw},
        [NHWC] = {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc},
        [NCHW8C] = {dnnl_nCw8c, dnnl_nChw8c, dnnl_nCdhw8c},
        [NCHW16C] = {dnnl_nCw16c, dnnl_nChw16c, dnnl_nCdhw16c}};
    if (way == WAY_OWN)
        return dnnl_format_tag_any;
    if (way == WAY_BLOCKED)
        return tags[blocked_layout][rank - 1];
    return tags[way == WAY_CHANNELS_LAST ? NHWC : NCHW][rank - 1];
}

static bool choose(peer_runner *self, peer_way way, dnnl_primitive_desc_t *chosen) {
    const layer *of = self->given->layer;
    dnnl_dims_t kernel = {0};
    dnnl_dims_t stride = {0};
    dnnl_dims_t gaps = {0};
    dnnl_dims_t before = {0};
    dnnl_dims_t after = {0};
    for (int a = 0; a < of->rank; a++) {
        kernel[a] = of->window.kernel[a];
        stride[a] = of->window.stride[a];
        gaps[a] = of->window.dilation[a] - 1;
        before[a] = of->window.pad_before[a];
        after[a] = of->window.pad_after[a] - of->output_padding[a];
    }
    pk_layout in = input_layout(of, NCHW, self->how.type);
    pk_layout out = output_layout(of, NCHW, self->how.type);
    dnnl_memory_desc_t source = describe(self, &in, tag_of(way, of->rank));
    dnnl_memory_desc_t result = describe(self, &out, tag_of(way, of->rank));
    if (of->op != OP_CONV)
        return ok(dnnl_pooling_forward_primitive_desc_create(
            chosen, engine, dnnl_forward_inference,
            of->op == OP_MAX_POOL ? dnnl_pooling_max : dnnl_pooling_avg_exclude_padding, source,
            result, stride, kernel, gaps, before, after, NULL));
    tensor weights = weights_view(self->given);
    tensor bias = vector_of(of->out_channels, PK_FLOAT32, NULL);
    return ok((of->transposed ? dnnl_deconvolution_forward_primitive_desc_create
                              : dnnl_convolution_forward_primitive_desc_create)(
        chosen, engine, dnnl_forward_inference,
        of->transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct, source,
        describe(self, &weights.layout, dnnl_format_tag_any), describe(self, &bias.layout, dnnl_a),
        result, stride, gaps, before, after, self->attributes));
}

static bool same_operand(dnnl_primitive_desc_t a, dnnl_primitive_desc_t b, dnnl_query_t what) {
    return dnnl_memory_desc_equal(dnnl_primitive_desc_query_md(a, what, 0),
                                  dnnl_primitive_desc_query_md(b, what, 0));
}

/* Leaves out a way that oneDNN's own choice already is, or that it has only reference code for. */
static bool worth_timing(peer_runner *self, peer_way way) {
    dnnl_primitive_desc_t own = NULL;
    if (way == WAY_OWN || !choose(self, WAY_OWN, &own))
        return true;
    bool same = same_operand(own, self->chosen, dnnl_query_src_md) &&
                same_operand(own, self->chosen, dnnl_query_dst_md);
    dnnl_primitive_desc_destroy(own);
    return (!same && !strstr(self->base.chosen.algorithm, "ref:")) || refuse("it adds nothing");
}

static bool prepare(peer_runner *self, problem *given, peer_way way) {
    const layer *of = given->layer;
    choice *chosen = &self->base.chosen;
    const char *name = "";
    if (of->rank > 3 || of->op == OP_FIR)
        return refuse("oneDNN has no such operator");
    if (way == WAY_CHANNELS_FIRST && self->how.input != NCHW && self->how.output != NCHW)
        return refuse("it adds nothing");
    omp_set_num_threads(self->how.threads);
    TRY(set_attributes(self) && choose(self, way, &self->chosen));
    dnnl_primitive_desc_query(self->chosen, dnnl_query_impl_info_str, 0, (void *)&name);
    (void)snprintf(chosen->algorithm, sizeof chosen->algorithm, "%s", name);
    TRY(worth_timing(self, way));
    TRY(ok(dnnl_primitive_create(&self->compute.primitive, self->chosen)));
    int64_t scratch = 0;
    dnnl_primitive_desc_query(self->chosen, dnnl_query_memory_consumption_s64, 0, &scratch);
    chosen->scratch_bytes = (size_t)scratch;
    chosen->weight_bytes = dnnl_memory_desc_get_size(
        dnnl_primitive_desc_query_md(self->chosen, dnnl_query_weights_md, 0));

    TRY(of->op != OP_CONV || bind_constants(self));
    self->output =
        new_tensor(output_layout(of, self->how.output == NCHW ? NCHW : NHWC, self->how.type));
    TRY(bind(self, DNNL_ARG_DST, &self->output, &self->export));
    TRY(bind(self, DNNL_ARG_SRC, problem_input(given, self->how.input == NCHW ? NCHW : NHWC),
             &self->import));
    execute(&self->import);
    return true;
}

runner *new_onednn_runner(problem *given, const variant *how, int way) {
    peer_runner *self = allocate(1, sizeof *self);
    *self = (peer_runner){{run, output, destroy}, given, *how};
    if (prepare(self, given, (peer_way)way))
        return &self->base;
    destroy(self);
    return NULL;
}
