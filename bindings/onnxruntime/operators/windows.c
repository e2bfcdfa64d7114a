/* Convolution and pooling. Where the CPU provider departs from ONNX's text, the node is left to it,
 * so that the plugin changes no model's results. */
#include "windows.h"

#include "normalisation.h"
#include "operators.h"
#include "src/conv/conv.h"

/* Reads `count` values, none below `least`. Returns whether the attribute is there. */
static bool read_axes(pk_ort_reader *reader, const char *name, int count, int64_t least,
                      int64_t *values) {
    pk_ort_list list = pk_ort_ints(reader, name, -1);
    if (list.count == 0 || !pk_ort_require(reader, list.count == count, "a list has another rank"))
        return false;
    for (int a = 0; a < count; a++) {
        pk_ort_require(reader, list.items[a] >= least && list.items[a] <= INT32_MAX,
                       "a size is out of range");
        values[a] = reader->declined ? 1 : list.items[a];
    }
    return true;
}

static bool is_same(const pk_window *window) {
    return window->padding == PK_PAD_SAME_UPPER || window->padding == PK_PAD_SAME_LOWER;
}

static int64_t extent(const pk_window *window, int axis) {
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

static pk_padding read_padding(pk_ort_reader *reader) {
    static const char *const names[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    int mode = pk_ort_choice(reader->node, "auto_pad", names, sizeof names / sizeof *names);
    pk_ort_require(reader, mode >= 0, "auto_pad is unknown");
    return mode >= 0 ? (pk_padding)mode : PK_PAD_EXPLICIT;
}

/* `kernel` is the weights', or NULL. */
static pk_window read_window(pk_ort_reader *reader, int rank, const int64_t *kernel) {
    pk_window window = {.padding = read_padding(reader)};
    if (!pk_ort_require(reader, rank >= 1 && rank <= PK_MAX_SPATIAL, "it has too many axes"))
        return window;
    for (int a = 0; a < rank; a++) {
        window.kernel[a] = kernel ? kernel[a] : 0;
        window.stride[a] = window.dilation[a] = 1;
    }
    int64_t pads[2 * PK_MAX_SPATIAL] = {0};
    read_axes(reader, "kernel_shape", rank, 1, window.kernel);
    read_axes(reader, "strides", rank, 1, window.stride);
    read_axes(reader, "dilations", rank, 1, window.dilation);
    read_axes(reader, "pads", 2 * rank, 0, pads);
    for (int a = 0; a < rank; a++) {
        window.pad_before[a] = pads[a];
        window.pad_after[a] = pads[rank + a];
        pk_ort_require(reader, !window.padding || pads[a] + pads[rank + a] == 0,
                       "it has both pads and auto_pad");
        pk_ort_require(reader, !is_same(&window) || window.stride[a] <= extent(&window, a),
                       "its same padding may be negative");
    }
    return window;
}

static void read_output_size(pk_ort_reader *reader, int rank, pk_conv_desc *desc) {
    read_axes(reader, "output_padding", rank, 0, desc->output_padding);
    if (!read_axes(reader, "output_shape", rank, 1, desc->output_size))
        return;
    /* The pads follow from the input's size, so only a fixed one can be checked. */
    const int64_t *input = reader->node->inputs[0]->form.dims + 2;
    for (int a = 0; a < rank; a++) {
        pk_ort_require(reader, input[a] > 0, "it has an output_shape, but its input's is open");
        desc->window.pad_before[a] = desc->window.pad_after[a] = 0;
    }
}

pk_conv_desc pk_ort_describe_conv(pk_ort_reader *reader, const pk_ort_tensor *weights,
                                  bool transposed) {
    const pk_ort_form *form = &weights->form;
    pk_conv_desc desc = {.weights = weights->data,
                         .weight_shape = pk_shape_new(form->rank, form->dims),
                         .weight_type = form->type,
                         .window = read_window(reader, form->rank - 2, form->dims + 2),
                         .groups = pk_ort_int(reader->node, "group", 1),
                         .transposed = transposed};
    pk_ort_require(reader,
                   desc.groups > 0 && weights->count > 0 && form->dims[0] % desc.groups == 0,
                   "its weights do not divide into its groups");
    if (transposed && !reader->declined)
        read_output_size(reader, form->rank - 2, &desc);
    return desc;
}

/* Whether the node's input is known to have rows of less than two vectors. */
static bool has_short_rows(const pk_ort_node *node) {
    const pk_ort_form *form = &node->inputs[0]->form;
    return form->rank > 2 && form->dims[form->rank - 1] >= 0 && form->dims[form->rank - 1] < 32;
}

static pk_status create(const pk_ort_reader *reader, const pk_conv_desc *desc, pk_conv **conv) {
    if (!reader->store)
        return pk_conv_create(desc, conv);
    const char *name = reader->node->outputs[0]->name;
    return reader->options ? pk_ort_take_spare(reader->store, name, desc, conv)
                           : pk_ort_pack_spare(reader->store, name, desc, conv);
}

pk_conv *pk_ort_pack(pk_ort_reader *reader, const pk_conv_desc *desc) {
    pk_conv *conv = NULL;
    if (reader->declined || !pk_ort_check(reader, create(reader, desc, &conv)))
        return NULL;
    conv->shared_room = reader->options ? reader->options->transform_room : NULL;
    conv->has_own_limit = conv->shared_room != NULL;
    return conv;
}

pk_node pk_ort_add_conv(pk_ort_reader *reader, const pk_conv_desc *desc, pk_node input) {
    pk_conv *conv = pk_ort_pack(reader, desc);
    if (!conv)
        return PK_ORT_NO_STEP;
    if (!reader->options && !desc->quantization)
        reader->unit.gain = pk_ort_conv_gain(conv, &reader->node->inputs[0]->form);
    if (reader->unit.gain.inside < 0)
        reader->unit.worth = PK_ORT_BESIDE;
    return pk_ort_apply(reader, input, (pk_ort_step){{PK_OP_CONV, .conv = conv}});
}

static void read_conv(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_require_float(reader);
    pk_ort_tensor weights = pk_ort_constant_of(reader, pk_ort_input(node, 1));
    pk_ort_require(reader, weights.form.type == PK_FLOAT32, "its weights are not float32");
    pk_conv_desc desc = pk_ort_describe_conv(reader, &weights, pk_ort_is(node, "ConvTranspose"));
    if (reader->declined)
        return;
    int64_t channels = pk_ort_out_channels(&desc);
    if (pk_ort_input(node, 2))
        desc.bias = pk_ort_elements(reader, node->inputs[2], PK_FLOAT32, channels);
    pk_node input = pk_ort_operand(reader, node->inputs[0]);
    const pk_ort_node *norm = pk_ort_only_user(node->outputs[0], "BatchNormalization");
    if (norm && pk_ort_is_affine(norm, channels)) {
        pk_ort_absorb(reader, norm);
        pk_ort_give(reader, norm->outputs[0],
                    pk_ort_add_normalised_conv(reader, desc, input, norm));
    } else {
        pk_ort_give(reader, node->outputs[0], pk_ort_add_conv(reader, &desc, input));
    }
}

/* How far the window passes the padded input on one axis. */
static int64_t overhang_of(const pk_window *window, int axis, const pk_shape *input) {
    if (is_same(window) || axis + 2 >= input->rank)
        return 0;
    return extent(window, axis) - input->dims[axis + 2] - window->pad_before[axis] -
           window->pad_after[axis];
}

/* Shortens a window that is longer than the padded input, so that its axis has one output. */
static void shorten(pk_window *window, int axis, int64_t overhang) {
    int64_t length = extent(window, axis) - overhang;
    window->kernel[axis] = length > 0 ? (length - 1) / window->dilation[axis] + 1 : 1;
    window->stride[axis] = length + 1;
}

/* When the window is longer than the padded input by less than a stride, the CPU provider pools the
 * cells that it covers. When it is longer by up to two strides, the result is empty. */
static pk_node pool_any_size(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape input = pk_ort_shape_of(builder, desc->inputs[0]);
    pk_node_desc pool = *desc;
    pk_node_desc emptied = {PK_OP_SLICE};
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        int64_t overhang = overhang_of(&pool.pool.window, a, &input);
        int64_t stride = pool.pool.window.stride[a];
        if (overhang <= 0 || overhang >= 2 * stride)
            continue;
        if (overhang >= stride)
            emptied.axes[emptied.count++] = a + 2;
        shorten(&pool.pool.window, a, overhang);
    }
    pk_node result = pk_ort_build(builder, pool);
    return emptied.count > 0 ? pk_ort_build_on(builder, result, emptied) : result;
}

/* Before opset 19, an average that counts padding divides by the whole window's size, even where
 * the window overhangs the padded input. */
static void count_overhang(pk_node_desc *desc, const pk_shape *input) {
    pk_window *window = &desc->pool.window;
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        int64_t overhang = overhang_of(window, a, input);
        if (overhang > 0 && overhang < window->stride[a]) {
            window->pad_after[a] += overhang;
            window->padding = PK_PAD_EXPLICIT;
        }
    }
}

pk_ort_step pk_ort_describe_pool(pk_ort_reader *reader, pk_pool_kind kind, bool global) {
    const pk_ort_node *node = reader->node;
    pk_pool_desc pool = {kind, .global = global};
    if (kind == PK_POOL_LP) {
        pool.p = (float)pk_ort_int(node, "p", 2);
        pk_ort_require(reader, pool.p >= 1, "p is below 1");
    }
    pk_ort_require(reader, node->output_count == 1 || !node->outputs[1], "it gives indices");
    if (global)
        return (pk_ort_step){{PK_OP_POOL, .pool = pool}};
    if (has_short_rows(node))
        reader->unit.worth = PK_ORT_BESIDE;
    int rank = pk_ort_ints(reader, "kernel_shape", -1).count;
    pool.window = read_window(reader, rank, NULL);
    bool padded = is_same(&pool.window);
    bool dilated = false;
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        padded |= pool.window.pad_before[a] > 0 || pool.window.pad_after[a] > 0;
        dilated |= pool.window.dilation[a] > 1;
    }
    pk_ort_require(reader, !padded || !dilated, "it has both dilations and padding");
    pool.count_include_pad = pk_ort_int(node, "count_include_pad", 0) != 0;
    if (pk_ort_int(node, "ceil_mode", 0) != 0) {
        pk_ort_require(reader, !pool.window.padding, "it has both ceil_mode and auto_pad");
        pool.window.padding = PK_PAD_POOL_CEIL;
    }
    bool counts_overhang =
        pool.count_include_pad && node->version < 19 && pool.window.padding != PK_PAD_POOL_CEIL;
    return (pk_ort_step){{PK_OP_POOL, .pool = pool},
                         counts_overhang ? count_overhang : NULL,
                         .expand = pool_any_size};
}

static void read_pool(pk_ort_reader *reader) {
    const char *op = reader->node->op;
    pk_pool_kind kind = strstr(op, "Max")       ? PK_POOL_MAX
                        : strstr(op, "Average") ? PK_POOL_AVERAGE
                                                : PK_POOL_LP;
    pk_type type = reader->node->inputs[0]->form.type;
    if (kind != PK_POOL_MAX || (type != PK_INT8 && type != PK_UINT8))
        pk_ort_require_float(reader);
    pk_ort_map(reader, pk_ort_describe_pool(reader, kind, strstr(op, "Global")));
}

const pk_ort_operator pk_ort_window_operators[] = {
    {"Conv", 1, PK_ORT_ALONE, read_conv, PK_ORT_WINDOW "dilations group"},
    {"ConvTranspose", 1, PK_ORT_ALONE, read_conv,
     PK_ORT_WINDOW "dilations group output_padding output_shape"},
    {"BatchNormalization", 7, PK_ORT_BESIDE, pk_ort_read_normalisation,
     "epsilon momentum spatial training_mode"},
    {"MaxPool", 1, PK_ORT_ALONE, read_pool, PK_ORT_WINDOW "dilations ceil_mode storage_order",
     .picks_elements = true},
    {"AveragePool", 7, PK_ORT_ALONE, read_pool,
     PK_ORT_WINDOW "dilations ceil_mode count_include_pad"},
    {"LpPool", 2, PK_ORT_ALONE, read_pool, PK_ORT_WINDOW "dilations ceil_mode p"},
    {"GlobalMaxPool", 1, PK_ORT_BESIDE, read_pool},
    {"GlobalAveragePool", 1, PK_ORT_BESIDE, read_pool},
    {"GlobalLpPool", 2, PK_ORT_BESIDE, read_pool, "p"},
    {"ReduceMean", 1, PK_ORT_AFTER, pk_ort_read_mean, "axes keepdims noop_with_empty_axes"},
    {0}};
