/* Choosing where each tensor lies, so that few need copying. Each output of the graph offers its
 * memory to the node that computes it. A concatenation or a stack offers its parts to its inputs,
 * and a transposition or a reshape passes an offer on to its input. A node takes the first offer
 * that it gets. */
#include "src/graph/compiler.h"
#include "src/shape/derive.h"

static pk_status add_buffer(pk_program *program, pk_buffer buffer, int *number) {
    PK_TRY(pk_reserve(&program->buffers, sizeof buffer, program->buffer_count));
    pk_tensor_retain(buffer.tensor);
    *number = program->buffer_count++;
    program->buffers[*number] = buffer;
    return PK_OK;
}

pk_status pk_new_place(pk_program *program, const pk_layout *layout, pk_placement *place) {
    int64_t bytes = pk_shape_size(&layout->shape) * (int64_t)pk_type_size(layout->type);
    place->shape = layout->shape;
    return add_buffer(program, (pk_buffer){.home = PK_HOME_ARENA, .bytes = bytes}, &place->buffer);
}

pk_placement pk_next_part(const pk_node_desc *join, const pk_placement *whole,
                          const pk_shape *input, int64_t *filled) {
    pk_placement part = *whole;
    int axis = (int)(join->axis + whole->shape.rank) % whole->shape.rank;
    bool stacked = input->rank < whole->shape.rank;
    int64_t count = stacked ? 1 : input->dims[axis];
    pk_shape_take(&part.shape, axis, *filled, count, 1);
    if (stacked)
        (void)pk_shape_squeeze(&part.shape, 1, &join->axis, &part.shape);
    *filled += count;
    return part;
}

/* A stream's buffer is read only once all its parts have come, which could delay other readers. */
static void offer(pk_compiler *compiler, pk_node n, pk_placement place) {
    if (compiler->values[n].place.buffer == PK_NO_BUFFER &&
        !(compiler->stream && compiler->uses[n] > 1))
        compiler->values[n].place = place;
}

static pk_status place_ends(pk_compiler *compiler) {
    const pk_graph *graph = compiler->graph;
    pk_program *program = compiler->program;
    for (int i = 0; i < program->info.output_count; i++) /* so that output i is buffer i */
        PK_TRY(add_buffer(program, (pk_buffer){PK_HOME_OUTPUT, i}, &(int){0}));
    int inputs = 0;
    for (pk_node n = 0; n < graph->count; n++) {
        const pk_node_desc *node = graph->nodes[n];
        pk_placement *place = &compiler->values[n].place;
        if (node->op == PK_OP_INPUT)
            PK_TRY(add_buffer(program, (pk_buffer){PK_HOME_INPUT, inputs++}, &place->buffer));
        if (node->op == PK_OP_CONSTANT && compiler->uses[n] > 0)
            PK_TRY(add_buffer(program, (pk_buffer){PK_HOME_CONSTANT, 0, node->tensor},
                              &place->buffer));
        if (place->buffer != PK_NO_BUFFER)
            place->shape = compiler->layouts[n].shape;
    }
    for (int i = 0; i < program->info.output_count; i++)
        offer(compiler, compiler->outputs[i], (pk_placement){i, program->info.outputs[i].shape});
    return PK_OK;
}

static void offer_parts(pk_compiler *compiler, const pk_node_desc *join,
                        const pk_placement *whole) {
    int64_t filled = 0;
    for (int i = 0; i < join->input_count; i++) {
        pk_node input = join->inputs[i];
        offer(compiler, input, pk_next_part(join, whole, &compiler->layouts[input].shape, &filled));
    }
}

static void offer_unpermuted(pk_compiler *compiler, const pk_node_desc *node, pk_placement place) {
    int rank = place.shape.rank;
    int64_t axes[PK_MAX_RANK] = {0};
    pk_shape permuted = place.shape;
    pk_permutation(node, rank, axes);
    for (int a = 0; a < rank; a++) {
        place.shape.dims[(axes[a] + rank) % rank] = permuted.dims[a];
        place.shape.strides[(axes[a] + rank) % rank] = permuted.strides[a];
    }
    offer(compiler, node->inputs[0], place);
}

/* When no strides can express a reshape, it gets a buffer of its own. If it is its input's only
 * reader, the input is then computed straight into that buffer. */
static pk_status place_reshape(pk_compiler *compiler, pk_node n) {
    pk_node input = compiler->graph->nodes[n]->inputs[0];
    pk_placement *place = &compiler->values[n].place;
    pk_shape view = compiler->layouts[n].shape;
    pk_shape source = compiler->layouts[input].shape;
    if (place->buffer == PK_NO_BUFFER) {
        if (compiler->uses[input] > 1 || pk_shape_restride(&source, &view))
            return PK_OK;
        PK_TRY(pk_new_place(compiler->program, &compiler->layouts[n], place));
    }
    if (pk_shape_restride(&place->shape, &source))
        offer(compiler, input, (pk_placement){place->buffer, source});
    return PK_OK;
}

pk_status pk_place_values(pk_compiler *compiler) {
    PK_TRY(place_ends(compiler));
    for (pk_node n = compiler->graph->count - 1; n >= 0; n--) {
        const pk_node_desc *node = compiler->graph->nodes[n];
        pk_role role = pk_kind_of(node->op)->role;
        pk_placement *place = &compiler->values[n].place;
        if (compiler->uses[n] == 0 || compiler->values[n].absorbed)
            continue;
        bool is_stored = role == PK_ROLE_COMPUTE || role == PK_ROLE_TERM || role == PK_ROLE_JOIN;
        if (is_stored && place->buffer == PK_NO_BUFFER)
            PK_TRY(pk_new_place(compiler->program, &compiler->layouts[n], place));
        if (role == PK_ROLE_JOIN)
            offer_parts(compiler, node, place);
        if (role == PK_ROLE_PERMUTE && place->buffer != PK_NO_BUFFER)
            offer_unpermuted(compiler, node, *place);
        if (role == PK_ROLE_RESHAPE)
            PK_TRY(place_reshape(compiler, n));
    }
    return PK_OK;
}
