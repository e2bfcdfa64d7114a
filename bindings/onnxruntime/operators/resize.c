/* Resizing images. The CPU provider is fast at it only between its own convolutions. */
#include <math.h>
#include <stdlib.h>

#include "arguments.h"
#include "operators.h"

enum { RANK = 4, MOST_REPEATS = 64 };

/* The node's input that has the result's dims. */
enum { SIZES = 3 };

enum { UNKNOWN_TRANSFORM = -1 };

/* A pk_coordinates, or UNKNOWN_TRANSFORM. */
static int read_transform(const pk_ort_node *node) {
    static const char *const names[] = {[PK_COORDINATES_HALF_PIXEL] = "half_pixel",
                                        [PK_COORDINATES_ALIGN_CORNERS] = "align_corners",
                                        [PK_COORDINATES_ASYMMETRIC] = "asymmetric",
                                        [PK_COORDINATES_HALF_PIXEL_OR_FIRST] =
                                            "pytorch_half_pixel"};
    return pk_ort_choice(node, "coordinate_transformation_mode", names,
                         sizeof names / sizeof *names);
}

/* Whether computed sizes start with the input's first two dims, as PyTorch exports them. */
static bool copies_outer_dims(pk_ort_reader *reader) {
    const pk_ort_node *slice =
        pk_ort_source(pk_ort_source(reader->node, SIZES, "Concat"), 0, "Slice");
    const pk_ort_node *shape = pk_ort_source(slice, 0, "Shape");
    return shape && shape->inputs[0] == reader->node->inputs[0] &&
           pk_ort_int(shape, "start", 0) == 0 && pk_ort_int(shape, "end", RANK) >= 2 &&
           pk_ort_ints_of(reader, slice, NULL, 1).items[0] == 0 &&
           pk_ort_ints_of(reader, slice, NULL, 2).items[0] == 2 &&
           (!pk_ort_input(slice, 4) || pk_ort_ints_of(reader, slice, NULL, 4).items[0] == 1);
}

/* Completes a desc whose second input, if it has one, is the computed sizes. */
static pk_node_desc with_sizes(pk_ort_builder *builder, pk_node_desc desc) {
    if (desc.input_count == 1)
        return desc;
    pk_ort_take_dims(builder, &desc);
    pk_ort_insist(builder, desc.count == RANK && desc.dims[2] > 0 && desc.dims[3] > 0,
                  "its sizes are not those of an image");
    memcpy(desc.resize.size, desc.dims + 2, sizeof desc.resize.size);
    return desc;
}

static void map_resize(pk_ort_reader *reader, pk_ort_step step) {
    pk_ort_map_with_lists(reader, step, SIZES, pk_ort_is_computed(reader->node, SIZES));
}

/* Gives the rows and columns in `resize`. With sizes, `dims` has all four, and `count` is not 0. */
static pk_node_desc read_target(pk_ort_reader *reader) {
    const int64_t *declared = reader->node->inputs[0]->form.dims;
    pk_node_desc desc = {PK_OP_INTERPOLATE};
    if (pk_ort_is_computed(reader->node, SIZES)) {
        pk_ort_require(reader, reader->options || copies_outer_dims(reader),
                       "it may resize more than rows and columns");
        return desc;
    }
    pk_ort_take_list(reader, pk_ort_ints(reader, NULL, SIZES), &desc, desc.dims);
    if (desc.count > 0) {
        bool positive = desc.count == RANK;
        for (int a = 0; a < RANK; a++)
            positive &= desc.dims[a] > 0;
        pk_ort_require(reader,
                       positive && desc.dims[0] == declared[0] && desc.dims[1] == declared[1],
                       "it may resize more than rows and columns");
        desc.resize = (pk_resize_desc){.size = {desc.dims[2], desc.dims[3]}};
        return desc;
    }
    const float *scales = pk_ort_elements(reader, pk_ort_input(reader->node, 2), PK_FLOAT32, RANK);
    if (!scales)
        return desc;
    pk_ort_require(reader, scales[0] == 1 && scales[1] == 1,
                   "it resizes more than rows and columns");
    for (int a = 2; a < RANK; a++)
        pk_ort_require(reader, scales[a] > 0 && scales[a] <= MOST_REPEATS,
                       "a scale is out of range");
    desc.resize = (pk_resize_desc){.scale = {scales[2], scales[3]}};
    return desc;
}

static const char *is_an_image(const pk_node_desc *desc, const pk_shape *input) {
    (void)desc;
    return input->rank == RANK ? NULL : "its input is not of rank 4";
}

static bool keeps_batch_and_channels(const pk_node_desc *desc, const pk_shape *input) {
    return desc->count == 0 || (desc->dims[0] == input->dims[0] && desc->dims[1] == input->dims[1]);
}

static const char *check_linear(const pk_node_desc *desc, const pk_shape *input) {
    return keeps_batch_and_channels(desc, input)
               ? NULL
               : "its sizes have another batch or other channels than its input";
}

/* The whole factors that enlarge an image of those dims. False if there are none. */
static bool find_factors(const pk_node_desc *desc, const int64_t *dims, int64_t *factors) {
    for (int i = 0; i < 2; i++) {
        int64_t size = desc->resize.size[i];
        double scale =
            size && dims[2 + i] > 0 ? (double)size / (double)dims[2 + i] : desc->resize.scale[i];
        if (scale < 1 || scale > MOST_REPEATS || scale != floor(scale))
            return false;
        factors[i] = (int64_t)scale;
    }
    return true;
}

/* The input element that an output takes, worked out in float32 as the CPU provider does. */
typedef float nearest_rule(float output, float scale);

static float asymmetric_floor(float output, float scale) {
    return floorf(output / scale);
}

/* A position that rounding has moved just off a tie is still a tie. */
static float half_pixel(float output, float scale, bool prefers_ceil) {
    float position = (output + 0.5F) / scale - 0.5F;
    float past_half = position - floorf(position) - 0.5F;
    return floorf(position) + (float)(fabsf(past_half) <= 1e-6F ? prefers_ceil : past_half > 0);
}

static float half_pixel_prefer_ceil(float output, float scale) {
    return half_pixel(output, scale, true);
}

static float half_pixel_prefer_floor(float output, float scale) {
    return half_pixel(output, scale, false);
}

/* Resizes one axis by joining a slice of the input for each output. */
static pk_node pick_along(pk_ort_builder *builder, pk_node image, int axis, int64_t size,
                          nearest_rule *rule) {
    int64_t length = pk_ort_shape_of(builder, image).dims[axis];
    if (length == size ||
        !pk_ort_insist(builder, length > 0 && size <= INT32_MAX, "an axis is empty, or too long"))
        return image;
    pk_node *parts = calloc((size_t)size, sizeof *parts);
    for (int64_t i = 0; i < size && pk_ort_insist(builder, parts, "out of memory"); i++) {
        int64_t at = (int64_t)fmaxf(rule((float)i, (float)size / (float)length), 0);
        at = at < length ? at : length - 1;
        parts[i] = pk_ort_build_on(
            builder, image,
            (pk_node_desc){PK_OP_SLICE, .count = 1, .axes = {axis}, .slices = {{at, at + 1}}});
    }
    image = pk_ort_build(builder, (pk_node_desc){PK_OP_CONCATENATE, .inputs = parts,
                                                 .input_count = (int)size, .axis = axis});
    free(parts);
    return image;
}

/* The factors are whole unless the sizes are computed, or the model declared other dims than the
 * input has. */
static pk_node resize_nearest(pk_ort_builder *builder, const pk_node_desc *given,
                              nearest_rule *rule) {
    const pk_node_desc *desc = (pk_node_desc[]){with_sizes(builder, *given)};
    pk_node image = desc->inputs[0];
    pk_shape shape = pk_ort_shape_of(builder, image);
    int64_t factors[2];
    if (keeps_batch_and_channels(desc, &shape) && find_factors(desc, shape.dims, factors))
        return pk_ort_build_on(
            builder, image,
            (pk_node_desc){PK_OP_UPSAMPLE, .count = 2, .dims = {factors[0], factors[1]}});
    for (int a = 0; a < RANK; a++)
        image = pick_along(builder, image, a, desc->dims[a], rule);
    return image;
}

static pk_node resize_floor(pk_ort_builder *builder, const pk_node_desc *desc) {
    return resize_nearest(builder, desc, asymmetric_floor);
}

static pk_node resize_prefer_ceil(pk_ort_builder *builder, const pk_node_desc *desc) {
    return resize_nearest(builder, desc, half_pixel_prefer_ceil);
}

static pk_node resize_prefer_floor(pk_ort_builder *builder, const pk_node_desc *desc) {
    return resize_nearest(builder, desc, half_pixel_prefer_floor);
}

/* The expander for nearest-neighbour resizing, or NULL unless the node's rounding makes output i a
 * copy of input i / factor for every whole factor. */
static pk_ort_expander *expander_of(const pk_ort_node *node) {
    static const char name[] = "nearest_mode";
    static const char fallback[] = "round_prefer_floor";
    if (read_transform(node) == PK_COORDINATES_ASYMMETRIC)
        return pk_ort_says(node, name, fallback, "floor") ? resize_floor : NULL;
    if (read_transform(node) != PK_COORDINATES_HALF_PIXEL)
        return NULL;
    if (pk_ort_says(node, name, fallback, "round_prefer_ceil"))
        return resize_prefer_ceil;
    return pk_ort_says(node, name, fallback, fallback) ? resize_prefer_floor : NULL;
}

static void read_nearest(pk_ort_reader *reader, pk_node_desc desc) {
    const pk_ort_node *node = reader->node;
    pk_ort_expander *expand = expander_of(node);
    int64_t factors[2];
    pk_ort_require(reader,
                   expand && (pk_ort_is_computed(node, SIZES) ||
                              find_factors(&desc, node->inputs[0]->form.dims, factors)),
                   "it does not just repeat pixels");
    map_resize(reader, (pk_ort_step){desc, .guard = is_an_image, expand});
}

static pk_node resize_linear(pk_ort_builder *builder, const pk_node_desc *desc) {
    return pk_ort_build(builder, with_sizes(builder, *desc));
}

static void read_linear(pk_ort_reader *reader, pk_node_desc desc) {
    pk_resize_desc *wanted = &desc.resize;
    int transform = read_transform(reader->node);
    pk_ort_require_float(reader);
    pk_ort_require(reader, transform != UNKNOWN_TRANSFORM, "it samples in another way");
    /* Where a scale leaves one axis's length as it is, the CPU provider still resamples it. */
    for (int i = 0; i < 2 && !pk_ort_is_computed(reader->node, SIZES); i++)
        pk_ort_require(reader, wanted->size[i] || wanted->scale[i] == 1 || wanted->scale[i] >= 2,
                       "a scale is below 2");
    wanted->coordinates = (pk_coordinates)transform;
    wanted->float32_product = true;
    reader->unit.worth = PK_ORT_AFTER;
    map_resize(reader, (pk_ort_step){desc, .guard = check_linear, resize_linear});
}

void pk_ort_read_resize(pk_ort_reader *reader) {
    const pk_ort_node *node = reader->node;
    pk_ort_require(reader, pk_ort_says(node, "keep_aspect_ratio_policy", "stretch", "stretch"),
                   "it keeps the aspect ratio");
    pk_node_desc desc = read_target(reader);
    if (pk_ort_says(node, "mode", "nearest", "nearest"))
        read_nearest(reader, desc);
    else if (pk_ort_require(reader, pk_ort_says(node, "mode", "nearest", "linear"), "it is cubic"))
        read_linear(reader, desc);
}
