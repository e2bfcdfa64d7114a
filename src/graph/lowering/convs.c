/* A Pad before a conv becomes its border. An Upsample before it, or a DepthToSpace after it, turns
 * it into a transposed conv, whose phases write the enlarged image. That is done only where the
 * machine model says that it is faster. */
#include <math.h>

#include "src/conv/derive.h"
#include "src/graph/lowering/lowering.h"

typedef struct {
    int64_t before[PK_MAX_SPATIAL], after[PK_MAX_SPATIAL];
    pk_border border;
} padding;

/* A conv, the source that it reads, and the padding in between. */
typedef struct {
    pk_conv *conv;
    pk_node input;
    padding pads;
    bool is_explicit; /* otherwise `pads` is not known before the input's size is */
    bool took_pad;
} padded_conv;

static bool has_pads(const padded_conv *self) {
    bool some = false;
    for (int a = 0; a < self->conv->rank; a++)
        some |= self->pads.before[a] > 0 || self->pads.after[a] > 0;
    return some;
}

/* A conv leaves out the taps on its padding, so it takes zeros only if its weights are finite. */
static bool take_pad(const pk_lowering *lowering, const pk_node_desc *pad, padded_conv *self) {
    const pk_conv *conv = self->conv;
    const pk_shape *input = pk_source_shape(lowering, pad->inputs[0]);
    bool zeros = pad->pad.border == PK_BORDER_ZEROS;
    if (conv->transposed || conv->quantized || !self->is_explicit || pk_shape_size(input) == 0 ||
        (zeros && (pad->pad.value != 0 || !isfinite(conv->filters->largest))) ||
        (has_pads(self) && (!zeros || self->pads.border != PK_BORDER_ZEROS)))
        return false;
    for (int i = 0; i < pad->count; i++) {
        int64_t a = (pad->axes[i] + input->rank) % input->rank - PK_SPACE;
        int64_t before = pad->pad.before[i];
        int64_t after = pad->pad.after[i];
        if (before < 0 || after < 0 || (a < 0 && before + after > 0))
            return false;
        if (a >= 0) {
            self->pads.before[a] += before;
            self->pads.after[a] += after;
        }
    }
    self->pads.border = pad->pad.border;
    self->input = pad->inputs[0];
    self->took_pad = true;
    return true;
}

static padded_conv read_conv(const pk_lowering *lowering, const pk_node_desc *node) {
    const pk_window *window = &node->conv->window;
    padded_conv plain = {node->conv,
                         node->inputs[0],
                         {.border = node->conv->border},
                         window->padding == PK_PAD_EXPLICIT || window->padding == PK_PAD_VALID};
    for (int a = 0; window->padding == PK_PAD_EXPLICIT && a < node->conv->rank; a++) {
        plain.pads.before[a] = window->pad_before[a];
        plain.pads.after[a] = window->pad_after[a];
    }
    const pk_node_desc *source = pk_source_node(lowering, plain.input);
    padded_conv fused = plain;
    return source->op == PK_OP_PAD && take_pad(lowering, source, &fused) ? fused : plain;
}

/* NULL after a failure. Destroy it. */
static pk_conv *repadded(pk_lowering *lowering, pk_conv *conv, const padding *pads) {
    pk_conv *made = NULL;
    pk_lowering_check(lowering,
                      pk_conv_repad(conv, pads->before, pads->after, pads->border, &made));
    return made;
}

static pk_node add_conv(pk_lowering *lowering, pk_node input, pk_conv *conv, const padding *pads) {
    pk_conv *made = repadded(lowering, conv, pads);
    pk_node result = pk_lower_on(lowering, input, (pk_node_desc){PK_OP_CONV, .conv = made});
    pk_conv_destroy(made);
    return result;
}

/* Infinite if it cannot be planned. */
static double cycles_of(pk_lowering *lowering, pk_shape input, pk_conv *conv, const padding *pads) {
    const pk_compiler *compiler = lowering->compiler;
    pk_conv_plan_desc desc = {{pk_shape_channels_last(input.rank, input.dims)},
                              .algorithm = compiler->desc->algorithm,
                              .cold_weights = compiler->cold_weights,
                              .cpu = compiler->desc->cpu};
    pk_conv *made = repadded(lowering, conv, pads);
    double cycles = INFINITY;
    if (lowering->status == PK_OK && pk_conv_estimate(made, &desc, &cycles) == PK_NO_MEMORY)
        pk_lowering_check(lowering, PK_NO_MEMORY);
    pk_conv_destroy(made);
    return cycles;
}

/* What the transposed conv crops, where `margin` cells of a border were added to its input. */
static bool find_crops(const padded_conv *self, const pk_enlargement *how, int64_t margin,
                       padding *crops) {
    *crops = (padding){0};
    for (int a = 0; a < self->conv->rank; a++) {
        int64_t reach = self->conv->window.kernel[a] - 1;
        int64_t widest = pk_max(self->pads.before[a], self->pads.after[a]);
        int64_t unit = how->kind == PK_INPUT_REPEATED ? 1 : how->factors[a];
        if (widest > reach || (margin && (unit > 1 || widest >= how->factors[a])))
            return false;
        crops->before[a] = (reach - self->pads.before[a]) * unit + margin * how->factors[a];
        crops->after[a] = (reach - self->pads.after[a]) * unit + margin * how->factors[a];
    }
    return self->is_explicit && !(margin && self->pads.border == PK_BORDER_CIRCULAR);
}

/* Within one repeated cell, every mirror shows that cell again. */
static pk_node add_margin(pk_lowering *lowering, pk_node input) {
    pk_shape shape = pk_lowered_shape(lowering, input);
    for (int a = PK_SPACE; a < shape.rank; a++) {
        pk_node parts[] = {pk_lower_slice(lowering, input, a, 0, 1, 1), input,
                           pk_lower_slice(lowering, input, a, shape.dims[a] - 1, 1, 1)};
        input = pk_lower_node(lowering,
                              (pk_node_desc){PK_OP_CONCATENATE, .inputs = parts, 3, .axis = a});
    }
    return input;
}

/* The conv and the enlargement as one transposed conv of the source `small`, or PK_NO_NODE.
 * `large` is the image that the enlargement would have to write by itself. */
static pk_node try_phases(pk_lowering *lowering, const padded_conv *self, const pk_enlargement *how,
                          pk_node small, pk_node large) {
    int64_t margin = self->pads.border != PK_BORDER_ZEROS && has_pads(self);
    pk_shape input = *pk_source_shape(lowering, small);
    pk_conv *phases = NULL;
    padding crops;
    if (lowering->compiler->stream || pk_shape_size(&input) == 0 ||
        !find_crops(self, how, margin, &crops) ||
        !pk_lowering_check(lowering, pk_conv_enlarged(self->conv, how, &phases)) || !phases)
        return PK_NO_NODE;
    for (int a = PK_SPACE; a < input.rank; a++)
        input.dims[a] += 2 * margin;
    double bytes = 2 * sizeof(float) * (double)pk_shape_size(pk_source_shape(lowering, large));
    double apart =
        cycles_of(lowering, *pk_source_shape(lowering, self->input), self->conv, &self->pads) +
        pk_traffic_cycles(&lowering->compiler->program->machine, bytes, bytes) +
        pk_price(&lowering->compiler->program->machine, PK_SHUFFLED_ELEMENT,
                 how->kind == PK_CHANNELS_OUTERMOST ? bytes / 2 / sizeof(float) : 0);
    if (cycles_of(lowering, input, phases, &crops) >= apart)
        return PK_NO_NODE;
    pk_node image = pk_lowered(lowering, small);
    return add_conv(lowering, margin ? add_margin(lowering, image) : image, phases, &crops);
}

pk_node pk_lower_conv(pk_lowering *lowering, const pk_node_desc *node) {
    padded_conv self = read_conv(lowering, node);
    const pk_node_desc *source = pk_source_node(lowering, self.input);
    if (source->op == PK_OP_UPSAMPLE) {
        pk_enlargement how = {PK_INPUT_REPEATED};
        for (int a = 0; a < source->count; a++)
            how.factors[a] = source->dims[a];
        pk_node result = try_phases(lowering, &self, &how, source->inputs[0], self.input);
        if (result != PK_NO_NODE)
            return result;
    }
    pk_node input = pk_lowered(lowering, self.input);
    if (node->input_count > 1) {
        pk_shape one = pk_shape_new(1, (int64_t[]){1});
        pk_node zero = pk_lower_reshape(lowering, pk_lowered(lowering, node->inputs[1]), &one);
        return pk_lower_node(
            lowering,
            (pk_node_desc){PK_OP_CONV, .inputs = (pk_node[]){input, zero}, 2, .conv = node->conv});
    }
    return self.took_pad ? add_conv(lowering, input, self.conv, &self.pads)
                         : pk_lower_on(lowering, input, *node);
}

pk_node pk_lower_shuffled_conv(pk_lowering *lowering, const pk_node_desc *node) {
    pk_node source = node->inputs[0];
    const pk_node_desc *activation = NULL;
    if (pk_source_node(lowering, source)->op == PK_OP_ACTIVATION && lowering->uses[source] == 1) {
        activation = pk_source_node(lowering, source);
        source = activation->inputs[0];
    }
    if (pk_source_node(lowering, source)->op != PK_OP_CONV || lowering->uses[source] > 1)
        return PK_NO_NODE;
    padded_conv self = read_conv(lowering, pk_source_node(lowering, source));
    pk_enlargement how = {node->shuffle.channels_outermost ? PK_CHANNELS_OUTERMOST
                                                           : PK_PHASES_OUTERMOST,
                          {node->shuffle.block, node->shuffle.block}};
    pk_node shuffle = lowering->current;
    lowering->current = source; /* so that a program names the plan after the conv */
    pk_node result = try_phases(lowering, &self, &how, self.input, shuffle);
    lowering->current = node->inputs[0];
    if (result != PK_NO_NODE && activation)
        result = pk_lower_on(lowering, result, *activation);
    lowering->current = shuffle;
    return result;
}
