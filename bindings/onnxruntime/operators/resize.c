/* Resizing images. The CPU provider is fast at it only between its own convolutions. */
#include <math.h>

#include "arguments.h"
#include "operators.h"

enum { MOST_REPEATS = 64 };

enum { UNKNOWN_TRANSFORM = -1 };

/* A pk_coordinates, or UNKNOWN_TRANSFORM. */
static int read_transform(const pk_ort_node *node) {
    static const char *const names[] = {[PK_COORDINATES_HALF_PIXEL] = "half_pixel",
                                        [PK_COORDINATES_ALIGN_CORNERS] = "align_corners",
                                        [PK_COORDINATES_ASYMMETRIC] = "asymmetric",
                                        [PK_COORDINATES_HALF_PIXEL_OR_FIRST] =
                                            "pytorch_half_pixel"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (pk_ort_says(node, "coordinate_transformation_mode", names[0], names[i]))
            return (int)i;
    return UNKNOWN_TRANSFORM;
}

static pk_resize_desc read_target(pk_ort_reader *reader) {
    const int64_t *dims = reader->node->inputs[0]->form.dims;
    pk_ort_list sizes = pk_ort_ints(reader, NULL, 3);
    if (sizes.count > 0) {
        pk_ort_require(reader,
                       sizes.count == 4 && sizes.items[2] > 0 && sizes.items[3] > 0 &&
                           sizes.items[0] == dims[0] && sizes.items[1] == dims[1],
                       "it may resize more than rows and columns");
        return (pk_resize_desc){.size = {sizes.items[2], sizes.items[3]}};
    }
    const float *scales = pk_ort_elements(reader, pk_ort_input(reader->node, 2), PK_FLOAT32, 4);
    if (!scales)
        return (pk_resize_desc){0};
    pk_ort_require(reader, scales[0] == 1 && scales[1] == 1,
                   "it resizes more than rows and columns");
    for (int a = 2; a < 4; a++)
        pk_ort_require(reader, scales[a] > 0 && scales[a] <= MOST_REPEATS,
                       "a scale is out of range");
    return (pk_resize_desc){.scale = {scales[2], scales[3]}};
}

/* Whether output i is input i / factor, for any whole factor. */
static bool repeats_pixels(const pk_ort_node *node) {
    if (pk_ort_says(node, "nearest_mode", "round_prefer_floor", "floor"))
        return read_transform(node) == PK_COORDINATES_ASYMMETRIC;
    return !pk_ort_says(node, "nearest_mode", "round_prefer_floor", "ceil") &&
           read_transform(node) == PK_COORDINATES_HALF_PIXEL;
}

/* From (batch, rows, repeats, columns, repeats, channels). */
static void merge_repeats(pk_node_desc *desc, const pk_shape *input) {
    const int64_t *dims = input->dims;
    desc->count = 4;
    memcpy(desc->dims, (int64_t[]){dims[0], dims[1] * dims[2], dims[3] * dims[4], dims[5]},
           4 * sizeof *dims);
}

/* Enlarging by whole factors is a broadcast. It is made with the channels last. */
static void read_nearest(pk_ort_reader *reader, pk_resize_desc wanted) {
    const pk_ort_node *node = reader->node;
    int64_t factors[2];
    for (int i = 0; i < 2; i++) {
        int64_t size = node->inputs[0]->form.dims[2 + i];
        double scale =
            wanted.size[i] && size > 0 ? (double)wanted.size[i] / (double)size : wanted.scale[i];
        bool whole = scale >= 1 && scale <= MOST_REPEATS && scale == floor(scale);
        if (!pk_ort_require(reader, whole && repeats_pixels(node),
                            "it does not just repeat pixels"))
            return;
        factors[i] = (int64_t)scale;
    }
    const pk_ort_step steps[] = {
        {{PK_OP_TRANSPOSE, .count = 4, .axes = {0, 2, 3, 1}}},
        {{PK_OP_UNSQUEEZE, .count = 2, .axes = {2, 4}}},
        {{PK_OP_EXPAND, .count = 6, .dims = {1, 1, factors[0], 1, factors[1], 1}}},
        {{PK_OP_RESHAPE}, merge_repeats},
        {{PK_OP_TRANSPOSE, .count = 4, .axes = {0, 3, 1, 2}}}};
    pk_node result = pk_ort_operand(reader, node->inputs[0]);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        result = pk_ort_apply(reader, result, steps[i]);
    pk_ort_give(reader, node->outputs[0], result);
}

static void read_linear(pk_ort_reader *reader, pk_resize_desc wanted) {
    int transform = read_transform(reader->node);
    pk_ort_require_float(reader);
    pk_ort_require(reader,
                   transform != UNKNOWN_TRANSFORM && !pk_ort_int(reader->node, "antialias", 0),
                   "it samples in another way");
    /* Where a scale leaves one axis's length as it is, the CPU provider still resamples it. */
    for (int i = 0; i < 2; i++)
        pk_ort_require(reader, wanted.size[i] || wanted.scale[i] == 1 || wanted.scale[i] >= 2,
                       "a scale is below 2");
    wanted.coordinates = (pk_coordinates)transform;
    wanted.float32_product = true;
    reader->unit.worth = PK_ORT_AFTER;
    pk_ort_map(reader, (pk_ort_step){{PK_OP_INTERPOLATE, .resize = wanted}});
}

void pk_ort_read_resize(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_require(reader,
                   !pk_ort_ints(reader, "axes", -1).given &&
                       pk_ort_says(node, "keep_aspect_ratio_policy", "stretch", "stretch"),
                   "it has axes, or keeps the aspect ratio");
    pk_resize_desc wanted = read_target(reader);
    if (pk_ort_says(node, "mode", "nearest", "nearest"))
        read_nearest(reader, wanted);
    else if (pk_ort_require(reader, pk_ort_says(node, "mode", "nearest", "linear"), "it is cubic"))
        read_linear(reader, wanted);
}
