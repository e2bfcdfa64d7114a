/* Viewing tensors as columns, for the nodes that work on their last axis. */
#include "src/graph/lowering/lowering.h"
#include "src/shape/derive.h"

static const pk_node_desc SWAP = {PK_OP_TRANSPOSE, .count = 3, .axes = {0, 2, 1}};

static int64_t last_dim(const pk_shape *shape) {
    return shape->rank > 0 ? shape->dims[shape->rank - 1] : 1;
}

/* The transpose of the columns. A stream cannot merge time with the axes before it, so there only
 * the innermost axis of several rows makes the columns, and the others are a batch. */
static pk_shape rows_of(const pk_lowering *lowering, const pk_shape *shape) {
    int64_t all = pk_shape_size(shape) / last_dim(shape);
    int64_t rows = all;
    for (int a = 0; lowering->compiler->stream && a < shape->rank - 1; a++)
        rows = shape->dims[a] > 1 ? shape->dims[a] : rows;
    return pk_shape_new(3, (int64_t[]){all / rows, rows, last_dim(shape)});
}

pk_node pk_columns_of(pk_lowering *lowering, pk_node source) {
    const pk_shape *shape = pk_source_shape(lowering, source);
    if (lowering->columns[source] != PK_NO_NODE)
        return lowering->columns[source];
    if (shape->rank == 0 && pk_result_shape(lowering)->rank > 0)
        return pk_lowered(lowering, source); /* a number, which a formula can hold */
    pk_shape rows = rows_of(lowering, shape);
    return pk_lower_on(lowering, pk_lower_reshape(lowering, pk_lowered(lowering, source), &rows),
                       SWAP);
}

pk_node pk_from_columns(pk_lowering *lowering, pk_node columns) {
    lowering->columns[lowering->current] = columns;
    return pk_lower_reshape(lowering, pk_lower_on(lowering, columns, SWAP),
                            pk_result_shape(lowering));
}

void pk_keep_columns(pk_lowering *lowering, pk_node source) {
    pk_shape before = rows_of(lowering, pk_source_shape(lowering, source));
    pk_shape after = rows_of(lowering, pk_result_shape(lowering));
    if (pk_same_dims(&before, &after))
        lowering->columns[lowering->current] = lowering->columns[source];
}

bool pk_suits_columns(const pk_lowering *lowering, const pk_node_desc *node) {
    bool has_columns = false;
    for (int i = 0; i < node->input_count; i++) {
        pk_node source = node->inputs[i];
        pk_shape shape = pk_lowered_shape(lowering, pk_lowered(lowering, source));
        pk_shape rows = rows_of(lowering, &shape);
        bool is_whole = pk_same_dims(&shape, pk_result_shape(lowering));
        if (is_whole && lowering->columns[source] != PK_NO_NODE)
            has_columns = true;
        else if (is_whole ? !pk_shape_restride(&shape, &rows) : rows.dims[0] * rows.dims[1] > 1)
            return false;
    }
    return has_columns;
}
