/* Turning the nodes into layers, once their tensors have been placed. */
#include <string.h>

#include "src/conv/conv.h"
#include "src/graph/compiler.h"
#include "src/shape/derive.h"

/* Lists the caller's node that node n stands for, once. */
static void credit(const pk_compiler *compiler, pk_node n, pk_layer *layer) {
    if (n == PK_NO_NODE)
        return;
    pk_node origin = compiler->origins[n];
    for (int i = 0; i < layer->node_count; i++)
        if (layer->nodes[i] == origin)
            return;
    layer->nodes[layer->node_count] = origin;
    layer->ops[layer->node_count++] = compiler->source->nodes[origin]->op;
}

pk_status pk_plan_layer(const pk_layer_desc *desc, const pk_formula *formula, pk_plan **plan) {
    return desc->node ? pk_kind_of(desc->node->op)->plan(desc, plan)
           : formula  ? pk_plan_formula(formula, &desc->plan, plan)
                      : pk_plan_copy(&desc->plan, plan);
}

pk_status pk_list_layer(pk_compiler *compiler, pk_layer layer) {
    pk_program *program = compiler->program;
    pk_status status = pk_reserve(&program->layers, sizeof layer, program->info.plans);
    if (status != PK_OK) {
        pk_plan_destroy(layer.plan);
        return status;
    }
    const char *name = compiler->source->nodes[layer.nodes[0]]->name;
    layer.name = name ? pk_alloc(strlen(name) + 1, 1) : NULL;
    if (layer.name)
        memcpy(layer.name, name, strlen(name) + 1);
    program->layers[program->info.plans++] = layer;
    return name ? pk_check_memory(layer.name) : PK_OK;
}

static pk_status add_layer(pk_compiler *compiler, pk_layer layer, pk_layer_desc *desc,
                           const pk_formula *formula) {
    if (pk_shape_size(&desc->plan.output.shape) == 0)
        return PK_OK;
    desc->plan.kernels = compiler->kernels;
    desc->plan.cpu = compiler->desc->cpu;
    if (compiler->stream)
        return compiler->stream->add_layer(compiler, &layer, desc, formula);
    PK_TRY(pk_plan_layer(desc, formula, &layer.plan));
    return pk_list_layer(compiler, layer);
}

/* Adds a layer that copies node n's elements, unless they are at the target already. */
static pk_status deliver(pk_compiler *compiler, pk_node n, const pk_placement *from,
                         const pk_placement *to) {
    if (from->buffer == to->buffer && pk_same_elements(&from->shape, &to->shape))
        return PK_OK;
    pk_type type = compiler->layouts[n].type;
    pk_layer_desc desc = {.plan = {.output = {to->shape, type}, 1, {{from->shape, type}}}};
    pk_layer layer = {NULL, {from->buffer}, to->buffer};
    credit(compiler, n, &layer);
    compiler->program->info.copied_bytes += (size_t)pk_shape_size(&to->shape) * pk_type_size(type);
    return add_layer(compiler, layer, &desc, NULL);
}

/* A view stays in its source's memory, unless a reader wants it elsewhere. It is then copied. */
static pk_status settle(pk_compiler *compiler, pk_node n, pk_placement view) {
    pk_placement *place = &compiler->values[n].place;
    if (place->buffer == PK_NO_BUFFER)
        *place = view;
    return deliver(compiler, n, &view, place);
}

static pk_status emit_view(pk_compiler *compiler, pk_node n) {
    const pk_node_desc *node = compiler->graph->nodes[n];
    const pk_placement *source = &compiler->values[node->inputs[0]].place;
    pk_placement view = *source;
    PK_TRY(pk_kind_of(node->op)->derive(node, &source->shape, &view.shape));
    return settle(compiler, n, view);
}

static pk_status emit_reshape(pk_compiler *compiler, pk_node n) {
    const pk_placement *source = &compiler->values[compiler->graph->nodes[n]->inputs[0]].place;
    const pk_placement *place = &compiler->values[n].place;
    pk_layout dense = compiler->layouts[n];
    pk_placement view = {source->buffer, dense.shape};
    if (pk_shape_restride(&source->shape, &view.shape))
        return settle(compiler, n, view);
    pk_placement target = {place->buffer, source->shape};
    if (place->buffer != PK_NO_BUFFER && pk_shape_restride(&place->shape, &target.shape))
        return deliver(compiler, n, source, &target);
    dense.shape = pk_shape_new(dense.shape.rank, dense.shape.dims);
    PK_TRY(pk_new_place(compiler->program, &dense, &view));
    target = (pk_placement){view.buffer, pk_shape_new(source->shape.rank, source->shape.dims)};
    PK_TRY(deliver(compiler, n, source, &target));
    return settle(compiler, n, view);
}

static pk_status emit_join(pk_compiler *compiler, pk_node n) {
    const pk_node_desc *node = compiler->graph->nodes[n];
    int64_t filled = 0;
    for (int i = 0; i < node->input_count; i++) {
        const pk_placement *input = &compiler->values[node->inputs[i]].place;
        pk_placement part = pk_next_part(node, &compiler->values[n].place, &input->shape, &filled);
        PK_TRY(deliver(compiler, n, input, &part));
    }
    return PK_OK;
}

static bool is_rectified(const pk_node_desc *node) {
    if (node->op != PK_OP_ACTIVATION && node->op != PK_OP_CONV)
        return false;
    const pk_activation *last =
        node->op == PK_OP_CONV ? &node->conv->activation : &node->activation;
    return last->kind == PK_ACT_RELU || last->kind == PK_ACT_RELU6 ||
           (last->kind == PK_ACT_CLAMP && last->min == 0);
}

static pk_status emit_plan(pk_compiler *compiler, pk_node n) {
    const pk_value *value = &compiler->values[n];
    const pk_node_desc *head = compiler->graph->nodes[value->head];
    pk_layer layer = {.writes = value->place.buffer};
    pk_layer_desc desc = {.plan.output = {value->place.shape, compiler->layouts[n].type},
                          .cold_weights = compiler->cold_weights,
                          .is_rectified = is_rectified(compiler->graph->nodes[head->inputs[0]]),
                          .algorithm = compiler->desc->algorithm};
    pk_node inputs[PK_MOST_INPUTS];
    pk_formula formula;
    if (pk_kind_of(head->op)->role == PK_ROLE_TERM) {
        desc.plan.input_count = pk_write_formula(compiler, n, &formula, inputs);
    } else {
        desc.node = head;
        desc.plan.input_count = head->input_count + (value->residual != PK_NO_NODE);
        for (int i = 0; i < desc.plan.input_count; i++)
            inputs[i] = i < head->input_count ? head->inputs[i] : value->residual;
        const pk_node_desc *last = compiler->graph->nodes[n];
        if (value->activation != PK_NO_NODE && last->op == PK_OP_TABLE)
            desc.table = last->tensor;
        else if (value->activation != PK_NO_NODE)
            desc.activation = last->activation;
    }
    for (int i = 0; i < desc.plan.input_count; i++) {
        desc.plan.inputs[i] = compiler->layouts[inputs[i]];
        layer.reads[i] = compiler->values[inputs[i]].place.buffer;
    }
    for (pk_node t = value->first_term; t != PK_NO_NODE; t = compiler->values[t].next_term) {
        credit(compiler, compiler->values[t].head, &layer);
        credit(compiler, compiler->values[t].sum, &layer);
        credit(compiler, compiler->values[t].activation, &layer);
    }
    return add_layer(compiler, layer, &desc, desc.node ? NULL : &formula);
}

static pk_status emit(pk_compiler *compiler, pk_node n) {
    switch (pk_kind_of(compiler->graph->nodes[n]->op)->role) {
    case PK_ROLE_VIEW:
    case PK_ROLE_PERMUTE:
        return emit_view(compiler, n);
    case PK_ROLE_RESHAPE:
        return emit_reshape(compiler, n);
    case PK_ROLE_JOIN:
        return emit_join(compiler, n);
    case PK_ROLE_COMPUTE:
    case PK_ROLE_TERM:
        return emit_plan(compiler, n);
    default:
        return PK_OK;
    }
}

pk_status pk_emit_layers(pk_compiler *compiler) {
    for (pk_node n = 0; n < compiler->graph->count; n++) {
        const pk_value *value = &compiler->values[n];
        if (compiler->uses[n] == 0 || value->absorbed)
            continue;
        pk_node origin = compiler->origins[value->head];
        PK_TRY(pk_blame(compiler->source->nodes[origin], origin, emit(compiler, n)));
        compiler->layouts[n].shape = value->place.shape;
    }
    const pk_program_info *info = &compiler->program->info;
    for (int i = 0; i < info->output_count; i++) {
        pk_node n = compiler->outputs[i];
        PK_TRY(deliver(compiler, n, &compiler->values[n].place,
                       &(pk_placement){i, info->outputs[i].shape}));
    }
    return PK_OK;
}
