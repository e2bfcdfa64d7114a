/* From nodes with places to stages. */
#include "src/elementwise/elementwise.h"
#include "src/graph/compiler.h"
#include "src/shape/derive.h"

static pk_status add_stage(pk_compiler *compiler, pk_stage stage, const pk_stage_desc *desc,
                           pk_status (*plan)(const pk_stage_desc *, pk_plan **)) {
    pk_program *program = compiler->program;
    if (pk_shape_size(&desc->output.shape) == 0)
        return PK_OK;
    PK_TRY(
        pk_reserve(&program->stages, sizeof stage, program->info.plans, &program->stage_capacity));
    PK_TRY(plan(desc, &stage.plan));
    for (int i = 0; i < stage.node_count; i++)
        stage.ops[i] = compiler->graph->nodes[stage.nodes[i]]->op;
    program->stages[program->info.plans++] = stage;
    return PK_OK;
}

/* Copies on behalf of node n, unless the elements are there already. */
static pk_status deliver(pk_compiler *compiler, pk_node n, const pk_place *from,
                         const pk_place *to) {
    if (from->buffer == to->buffer && pk_same_elements(&from->shape, &to->shape))
        return PK_OK;
    pk_type type = compiler->layouts[n].type;
    pk_stage_desc desc = {NULL, compiler->kernels, {from->shape, type, 0}, {to->shape, type, 0}};
    pk_stage stage = {NULL, {from->buffer}, to->buffer, 1, {n}};
    compiler->program->info.copied_bytes += (size_t)pk_shape_size(&to->shape) * pk_type_size(type);
    return add_stage(compiler, stage, &desc, pk_plan_copy);
}

/* A view is where its source is, unless it was given a place. */
static pk_status settle(pk_compiler *compiler, pk_node n, pk_place view) {
    pk_place *place = &compiler->values[n].place;
    if (place->buffer == PK_NO_BUFFER)
        *place = view;
    return deliver(compiler, n, &view, place);
}

static pk_status emit_view(pk_compiler *compiler, pk_node n) {
    const pk_node_desc *node = compiler->graph->nodes[n];
    pk_layout view;
    PK_TRY(pk_kind_of(node->op)->infer(node, compiler->layouts, &view));
    return settle(compiler, n,
                  (pk_place){compiler->values[node->inputs[0]].place.buffer, view.shape});
}

static pk_status emit_reshape(pk_compiler *compiler, pk_node n) {
    const pk_place *source = &compiler->values[compiler->graph->nodes[n]->inputs[0]].place;
    const pk_place *place = &compiler->values[n].place;
    pk_layout dense = compiler->layouts[n];
    pk_place view = {source->buffer, dense.shape};
    if (pk_shape_restride(&source->shape, &view.shape))
        return settle(compiler, n, view);
    pk_place target = {place->buffer, source->shape};
    if (place->buffer != PK_NO_BUFFER && pk_shape_restride(&place->shape, &target.shape))
        return deliver(compiler, n, source, &target);
    dense.shape = pk_shape_new(dense.shape.rank, dense.shape.dims);
    PK_TRY(pk_new_place(compiler->program, &dense, &view));
    target = (pk_place){view.buffer, pk_shape_new(source->shape.rank, source->shape.dims)};
    PK_TRY(deliver(compiler, n, source, &target));
    return settle(compiler, n, view);
}

static pk_status emit_join(pk_compiler *compiler, pk_node n) {
    const pk_node_desc *node = compiler->graph->nodes[n];
    int64_t filled = 0;
    for (int i = 0; i < node->input_count; i++) {
        const pk_place *input = &compiler->values[node->inputs[i]].place;
        pk_place part = pk_next_part(node, &compiler->values[n].place, &input->shape, &filled);
        PK_TRY(deliver(compiler, n, input, &part));
    }
    return PK_OK;
}

static pk_status emit_compute(pk_compiler *compiler, pk_node n) {
    const pk_value *value = &compiler->values[n];
    const pk_node_desc *head = compiler->graph->nodes[value->head];
    pk_node second = head->input_count > 1 ? head->inputs[1] : value->residual;
    pk_stage stage = {.reads = {compiler->values[head->inputs[0]].place.buffer},
                      .writes = value->place.buffer,
                      .node_count = 1,
                      .nodes = {value->head}};
    pk_stage_desc desc = {head,
                          compiler->kernels,
                          compiler->layouts[head->inputs[0]],
                          {value->place.shape, compiler->layouts[n].type, 0},
                          .cold_weights = compiler->cold_weights,
                          .algorithm = compiler->desc->algorithm};
    if (second != PK_NO_NODE) {
        desc.second = &compiler->layouts[second];
        stage.reads[1] = compiler->values[second].place.buffer;
    }
    if (value->sum != PK_NO_NODE)
        stage.nodes[stage.node_count++] = value->sum;
    if (value->activation != PK_NO_NODE) {
        desc.activation = compiler->graph->nodes[value->activation]->activation;
        stage.nodes[stage.node_count++] = value->activation;
    }
    return add_stage(compiler, stage, &desc, pk_kind_of(head->op)->plan);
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
        return emit_compute(compiler, n);
    default:
        return PK_OK;
    }
}

pk_status pk_emit_stages(pk_compiler *compiler) {
    for (pk_node n = 0; n < compiler->graph->count; n++) {
        const pk_value *value = &compiler->values[n];
        if (compiler->uses[n] == 0 || value->absorbed)
            continue;
        PK_TRY(pk_blame(compiler->graph->nodes[value->head], value->head, emit(compiler, n)));
        compiler->layouts[n].shape = value->place.shape;
    }
    const pk_program_info *info = &compiler->program->info;
    for (int i = 0; i < info->output_count; i++) {
        pk_node n = compiler->desc->outputs[i];
        PK_TRY(deliver(compiler, n, &compiler->values[n].place,
                       &(pk_place){i, info->outputs[i].shape}));
    }
    return PK_OK;
}
