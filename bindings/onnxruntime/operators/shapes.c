/* The shape operations, whose parameters are constant or follow from dims. */
#include <stdlib.h>

#include "arguments.h"
#include "operators.h"

/* In ONNX, a reshape's 0 copies the input's dim, unless the desc's `axis` says that it is 0. */
static void copy_zeros(pk_node_desc *desc) {
    for (int a = 0; desc->op == PK_OP_RESHAPE && !desc->axis && a < desc->count; a++)
        if (desc->dims[a] == 0)
            desc->dims[a] = PK_SAME_DIM;
}

static pk_node take_dims(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_node_desc node = *desc;
    pk_ort_take_dims(builder, &node);
    copy_zeros(&node);
    return pk_ort_build(builder, node);
}

/* Reshape and Expand. */
static void read_dims(pk_ort_reader *reader) {
    pk_ort_step step = {{pk_ort_is(reader->node, "Reshape") ? PK_OP_RESHAPE : PK_OP_EXPAND,
                         .axis = pk_ort_int(reader->node, "allowzero", 0)}};
    if (pk_ort_is_computed(reader->node, 1)) {
        step.expand = take_dims;
        pk_ort_map_with_lists(reader, step, 1, 1);
        return;
    }
    pk_ort_take_list(reader, pk_ort_ints(reader, NULL, 1), &step.desc, step.desc.dims);
    copy_zeros(&step.desc);
    pk_ort_map(reader, step);
}

/* ONNX's Flatten gives a matrix. An axis out of range gives dims that the graph refuses. */
static void flatten_to_matrix(pk_node_desc *desc, const pk_shape *input) {
    int64_t axis = desc->axis + (desc->axis < 0 ? input->rank : 0);
    desc->count = 2;
    desc->dims[0] = desc->dims[1] = 1;
    for (int a = 0; a < input->rank; a++)
        desc->dims[a >= axis] *= input->dims[a];
    if (axis < 0 || axis > input->rank)
        desc->dims[0] = desc->dims[1] = -1;
}

static void read_flatten(pk_ort_reader *reader) {
    pk_node_desc desc = {PK_OP_RESHAPE, .axis = pk_ort_int(reader->node, "axis", 1)};
    pk_ort_map(reader, (pk_ort_step){desc, flatten_to_matrix});
}

static void map_axes(pk_ort_reader *reader, pk_op op, pk_ort_list axes) {
    pk_ort_step step = {{op}};
    pk_ort_require(reader, axes.count > 0 || !axes.given, "its list of axes is empty");
    pk_ort_take_list(reader, axes, &step.desc, step.desc.axes);
    pk_ort_map(reader, step);
}

static void read_squeeze(pk_ort_reader *reader) {
    map_axes(reader, PK_OP_SQUEEZE, pk_ort_ints(reader, "axes", 1));
}

static void read_unsqueeze(pk_ort_reader *reader) {
    map_axes(reader, PK_OP_UNSQUEEZE, pk_ort_ints(reader, "axes", 1));
}

static void read_transpose(pk_ort_reader *reader) {
    map_axes(reader, PK_OP_TRANSPOSE, pk_ort_ints(reader, "perm", -1));
}

/* Going backwards from before the first element, ONNX takes that one where NumPy takes none. */
static void clamp_starts(pk_node_desc *desc, const pk_shape *input) {
    for (int i = 0; i < desc->count; i++) {
        pk_slice *slice = &desc->slices[i];
        if (slice->step < 0 && slice->start < -pk_shape_at_or(input, desc->axes[i], 0))
            slice->start = 0;
    }
}

static pk_node take_ends(pk_ort_builder *builder, const pk_node_desc *desc) {
    const pk_ort_list *starts = pk_ort_list_of(builder, 1);
    const pk_ort_list *ends = pk_ort_list_of(builder, 2);
    pk_node_desc slice = *desc;
    pk_ort_insist(builder, starts->count == slice.count && ends->count == slice.count,
                  "its lists differ in length");
    for (int i = 0; i < slice.count; i++)
        slice.slices[i] = (pk_slice){starts->items[i], ends->items[i], slice.slices[i].step};
    return pk_ort_build_on(builder, desc->inputs[0], slice);
}

static void read_computed_slice(pk_ort_reader *reader) {
    pk_ort_step step = {{PK_OP_SLICE}, .expand = take_ends};
    pk_ort_list axes = pk_ort_ints(reader, NULL, 3);
    pk_ort_list steps = pk_ort_ints(reader, NULL, 4);
    pk_ort_require(reader, axes.given && (!steps.given || steps.count == axes.count),
                   "its ends are computed, and its axes are not listed");
    pk_ort_take_list(reader, axes, &step.desc, step.desc.axes);
    for (int i = 0; i < step.desc.count; i++) {
        step.desc.slices[i].step = steps.given ? steps.items[i] : 1;
        pk_ort_require(reader, step.desc.slices[i].step > 0,
                       "its ends are computed, and it goes backwards");
    }
    pk_ort_map_with_lists(reader, step, 1, 2);
}

static void read_slice(pk_ort_reader *reader) {
    if (pk_ort_is_computed(reader->node, 1) || pk_ort_is_computed(reader->node, 2)) {
        read_computed_slice(reader);
        return;
    }
    pk_ort_list starts = pk_ort_ints(reader, "starts", 1);
    pk_ort_list ends = pk_ort_ints(reader, "ends", 2);
    pk_ort_list axes = pk_ort_ints(reader, "axes", 3);
    pk_ort_list steps = pk_ort_ints(reader, NULL, 4);
    int count = starts.count;
    if (!pk_ort_require(reader,
                        count <= PK_MAX_RANK && ends.count == count &&
                            (!axes.given || axes.count == count) &&
                            (!steps.given || steps.count == count),
                        "its lists differ in length"))
        return;
    pk_ort_step step = {{PK_OP_SLICE, .count = count}, clamp_starts};
    for (int i = 0; i < count; i++) {
        pk_slice slice = {starts.items[i], ends.items[i], steps.given ? steps.items[i] : 1};
        /* The CPU provider reads the largest integers as "to the end" in either direction. */
        pk_ort_require(reader, slice.step > 0 || (slice.step < 0 && slice.stop < INT32_MAX),
                       "a step is 0, or goes away from its end");
        step.desc.slices[i] = slice;
        step.desc.axes[i] = axes.given ? axes.items[i] : i;
    }
    pk_ort_map(reader, step);
}

/* The slice holds a part's number and the count of parts. Only the last may be shorter. */
static void split_evenly(pk_node_desc *desc, const pk_shape *input) {
    int64_t part = desc->slices[0].start;
    int64_t parts = desc->slices[0].stop;
    int64_t size = (pk_shape_at_or(input, desc->axes[0], 0) + parts - 1) / parts;
    desc->slices[0] = (pk_slice){part * size, (part + 1) * size, 1};
}

/* A slice would silently clamp a Split whose parts do not fit the axis, so these guards check the
 * last part. */

static const char *ends_the_axis(const pk_node_desc *desc, const pk_shape *input) {
    return desc->slices[0].stop == pk_shape_at_or(input, desc->axes[0], 0)
               ? NULL
               : "the sizes of the parts do not add up to the axis";
}

static const char *divides_the_axis(const pk_node_desc *desc, const pk_shape *input) {
    return pk_shape_at_or(input, desc->axes[0], 0) % desc->slices[0].stop == 0
               ? NULL
               : "the axis does not divide into equal parts";
}

static const char *starts_on_the_axis(const pk_node_desc *desc, const pk_shape *input) {
    pk_node_desc placed = *desc;
    split_evenly(&placed, input);
    return placed.slices[0].start <= pk_shape_at_or(input, desc->axes[0], 0)
               ? NULL
               : "the axis is too short for that many parts";
}

static void read_split(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_list sizes = pk_ort_ints(reader, "split", 1);
    pk_ort_require(reader, !sizes.given || sizes.count == node->output_count,
                   "its sizes are not one per output");
    pk_ort_require(reader,
                   pk_ort_int(node, "num_outputs", node->output_count) == node->output_count,
                   "num_outputs is not the count of its outputs");
    pk_node input = pk_ort_operand(reader, node->inputs[0]);
    int64_t start = 0;
    for (int i = 0; i < node->output_count && !reader->declined; i++) {
        pk_ort_step step = {{PK_OP_SLICE, .count = 1, .axes = {pk_ort_int(node, "axis", 0)},
                             .slices = {{i, node->output_count}}},
                            split_evenly};
        if (sizes.given &&
            pk_ort_require(reader, sizes.items[i] >= 0 && sizes.items[i] <= PK_MAX_ELEMENTS,
                           "a size is out of range")) {
            step.desc.slices[0] = (pk_slice){start, start + sizes.items[i], 1};
            step.adapt = NULL;
            start += sizes.items[i];
        }
        if (i == node->output_count - 1)
            step.guard = sizes.given          ? ends_the_axis
                         : node->version < 18 ? divides_the_axis
                                              : starts_on_the_axis;
        pk_ort_give(reader, node->outputs[i], pk_ort_apply(reader, input, step));
    }
}

/* The first input that has elements, or else the first of all. */
static pk_shape reference_shape(pk_ort_builder *builder, const pk_node_desc *desc) {
    for (int i = 0; i < desc->input_count; i++) {
        pk_shape shape = pk_ort_shape_of(builder, desc->inputs[i]);
        if (pk_shape_size(&shape) > 0)
            return shape;
    }
    return pk_ort_shape_of(builder, desc->inputs[0]);
}

/* The CPU provider checks only an empty input's length on the joined axis, and so does this. */
static pk_node concatenate(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape wanted = reference_shape(builder, desc);
    int64_t axis = desc->axis + (desc->axis < 0 ? wanted.rank : 0);
    pk_node *inputs = calloc((size_t)desc->input_count, sizeof *inputs);
    for (int i = 0; i < desc->input_count && pk_ort_insist(builder, inputs, "out of memory"); i++) {
        pk_shape shape = pk_ort_shape_of(builder, desc->inputs[i]);
        inputs[i] = desc->inputs[i];
        if (pk_shape_size(&shape) > 0 || axis < 0 || axis >= wanted.rank ||
            shape.rank != wanted.rank)
            continue;
        wanted.dims[axis] = shape.dims[axis];
        inputs[i] = pk_ort_build_reshape(builder, inputs[i], wanted.rank, wanted.dims);
    }
    pk_node_desc joined = *desc;
    joined.inputs = inputs;
    pk_node result = pk_ort_build(builder, joined);
    free(inputs);
    return result;
}

pk_node pk_ort_add_concat(pk_ort_reader *reader, const pk_node *inputs, int count) {
    pk_node_desc desc = {PK_OP_CONCATENATE, .inputs = inputs, count,
                         .axis = pk_ort_int(reader->node, "axis", 1)};
    return pk_ort_add(reader, (pk_ort_step){desc, .expand = concatenate});
}

static void read_concat(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_node *inputs = calloc((size_t)node->input_count, sizeof *inputs);
    if (pk_ort_require(reader, inputs, "out of memory")) {
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = pk_ort_operand(reader, node->inputs[i]);
        pk_ort_give(reader, node->outputs[0], pk_ort_add_concat(reader, inputs, node->input_count));
    }
    free(inputs);
}

static void read_identity(pk_ort_reader *reader) {
    pk_ort_give(reader, reader->node->outputs[0], pk_ort_operand(reader, reader->node->inputs[0]));
}

const pk_ort_operator pk_ort_shape_operators[] = {
    {"Reshape", 5, PK_ORT_BESIDE, read_dims, "allowzero", .picks_elements = true},
    {"Expand", 8, PK_ORT_BESIDE, read_dims, .picks_elements = true},
    {"Flatten", 1, PK_ORT_BESIDE, read_flatten, "axis", .picks_elements = true},
    {"Squeeze", 1, PK_ORT_BESIDE, read_squeeze, "axes", .picks_elements = true},
    {"Unsqueeze", 1, PK_ORT_BESIDE, read_unsqueeze, "axes", .picks_elements = true},
    {"Transpose", 1, PK_ORT_BESIDE, read_transpose, "perm", .picks_elements = true},
    {"Slice", 1, PK_ORT_BESIDE, read_slice, "starts ends axes", .picks_elements = true},
    {"Split", 2, PK_ORT_BESIDE, read_split, "axis split num_outputs", .picks_elements = true},
    {"Concat", 4, PK_ORT_BESIDE, read_concat, "axis", .picks_elements = true},
    {"Identity", 1, PK_ORT_AFTER, read_identity, .picks_elements = true},
    {"Resize", 11, PK_ORT_BESIDE, pk_ort_read_resize,
     "mode nearest_mode coordinate_transformation_mode keep_aspect_ratio_policy cubic_coeff_a "
     "exclude_outside extrapolation_value",
     "antialias", .picks_elements = true},
    {0}};
