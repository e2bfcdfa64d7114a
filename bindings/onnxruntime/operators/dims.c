/* Shape, and the arithmetic that exporters do on its result. */
#include "arguments.h"
#include "integers.h"
#include "operators.h"

static int64_t clamp_axis(int64_t axis, int rank) {
    axis += axis < 0 ? rank : 0;
    return axis < 0 ? 0 : axis > rank ? rank : axis;
}

static pk_node list_dims(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape shape = pk_ort_shape_of(builder, desc->inputs[0]);
    pk_ort_list list = {0};
    for (int64_t a = clamp_axis(desc->axis, shape.rank);
         a < clamp_axis(desc->last_axis, shape.rank); a++)
        list.items[list.count++] = shape.dims[a];
    return pk_ort_build_list(builder, &list, 1);
}

static void read_shape(pk_ort_reader *reader) {
    pk_node_desc desc = {PK_OP_CONSTANT, .axis = pk_ort_int(reader->node, "start", 0),
                         .last_axis = pk_ort_int(reader->node, "end", INT64_MAX)};
    pk_ort_map(reader, (pk_ort_step){desc, .expand = list_dims});
}

static pk_node gather(pk_ort_builder *builder, const pk_node_desc *desc) {
    const pk_ort_list *from = pk_ort_list_of(builder, 0);
    pk_ort_list list = *pk_ort_list_of(builder, 1);
    for (int i = 0; i < list.count; i++) {
        int64_t at = list.items[i] + (list.items[i] < 0 ? from->count : 0);
        if (pk_ort_insist(builder, at >= 0 && at < from->count, "an index is out of range"))
            list.items[i] = from->items[at];
    }
    return pk_ort_build_list(builder, &list, pk_ort_shape_of(builder, desc->inputs[1]).rank);
}

/* Results wrap around, as the CPU provider's do. */
static int64_t apply(pk_ort_builder *builder, int64_t op, int64_t a, int64_t b) {
    if (op != PK_OP_DIVIDE)
        return (int64_t)(op == PK_OP_ADD        ? (uint64_t)a + (uint64_t)b
                         : op == PK_OP_SUBTRACT ? (uint64_t)a - (uint64_t)b
                                                : (uint64_t)a * (uint64_t)b);
    bool is_defined = b != 0 && (a != INT64_MIN || b != -1);
    pk_ort_insist(builder, is_defined, "a quotient is undefined");
    return is_defined ? a / b : 0;
}

/* The desc's `axis` is the operation. */
static pk_node combine(pk_ort_builder *builder, const pk_node_desc *desc) {
    const pk_ort_list *a = pk_ort_list_of(builder, 0);
    const pk_ort_list *b = pk_ort_list_of(builder, 1);
    pk_ort_list list = {.count = a->count == 1 ? b->count : a->count};
    pk_ort_insist(builder, b->count == 1 || b->count == list.count, "its inputs do not broadcast");
    for (int i = 0; i < list.count; i++)
        list.items[i] = apply(builder, desc->axis, a->items[a->count > 1 ? i : 0],
                              b->items[b->count > 1 ? i : 0]);
    return pk_ort_build_list(builder, &list,
                             pk_ort_shape_of(builder, desc->inputs[0]).rank |
                                 pk_ort_shape_of(builder, desc->inputs[1]).rank);
}

static void read_pair(pk_ort_reader *reader, pk_ort_expander *expand, int64_t operation) {
    const pk_ort_node *node = reader->node;
    pk_ort_require_dims(reader, node->outputs[0]);
    pk_ort_require(reader, node->input_count == 2, "it does not have two inputs");
    pk_node inputs[] = {pk_ort_operand(reader, node->inputs[0]),
                        pk_ort_operand(reader, pk_ort_input(node, 1))};
    pk_ort_step step = {{PK_OP_CONSTANT, .inputs = inputs, .input_count = 2, .axis = operation},
                        .expand = expand,
                        .lists = 3};
    pk_ort_give(reader, node->outputs[0], pk_ort_add(reader, step));
}

bool pk_ort_read_dim_arithmetic(pk_ort_reader *reader, pk_op op) {
    if (reader->node->outputs[0]->form.type != PK_INT64)
        return false;
    read_pair(reader, combine, op);
    return true;
}

static void read_gather(pk_ort_reader *reader) {
    read_pair(reader, gather, 0);
}

/* float16 is computed in float32, so a cast to that changes nothing. A cast to float16 must round,
 * except before a conv, where the CPU provider leaves it out too. */
static void read_cast(pk_ort_reader *reader) {
    const pk_ort_value *from = reader->node->inputs[0];
    const pk_ort_value *to = reader->node->outputs[0];
    bool rounds = to->form.is_half && !from->form.is_half;
    pk_ort_require(reader,
                   from->form.type == to->form.type &&
                       (!rounds || reader->options || pk_ort_only_user(to, "Conv")),
                   "it changes the values");
    reader->unit.worth = rounds ? PK_ORT_BEFORE : reader->unit.worth;
    pk_ort_give(reader, to, pk_ort_operand(reader, from));
}

const pk_ort_operator pk_ort_dim_operators[] = {
    {"Shape", 1, PK_ORT_AFTER, read_shape, "start end"},
    {"Gather", 1, PK_ORT_AFTER, read_gather, NULL, "axis"},
    {"Cast", 6, PK_ORT_AFTER, read_cast, "to saturate round_mode"},
    {0}};
