/* The node that resizes an image by bilinear interpolation. */
#include <math.h>

#include "src/graph/kind.h"
#include "src/resize/interpolate.h"

enum { ROWS = PK_SPACE, COLUMNS, RANK };

static pk_status hold(pk_node_desc *node) {
    const pk_resize_desc *resize = &node->resize;
    PK_TRY(pk_check_enum("resize.coordinates", resize->coordinates,
                         PK_COORDINATES_HALF_PIXEL_OR_FIRST));
    for (int i = 0; i < 2; i++) {
        PK_TRY(pk_check_element("resize.size", i, resize->size[i], 0));
        if (!isfinite(resize->scale[i]) || resize->scale[i] < 0)
            return pk_fail(PK_INVALID, "resize.scale[%d] is %g; it must be finite, and 0 or more",
                           i, resize->scale[i]);
        if (resize->size[i] > 0 && resize->scale[i] > 0)
            return pk_fail(PK_INVALID, "resize.size[%d] and resize.scale[%d] are both given", i, i);
    }
    return PK_OK;
}

/* `i` is 0 for the rows and 1 for the columns. */
static pk_status resize_length(const pk_resize_desc *resize, int i, int64_t *length) {
    double scale = resize->scale[i];
    if (resize->size[i] > 0 && *length == 0)
        return pk_fail(PK_INVALID, "the input's axis %d is empty", ROWS + i);
    if (resize->size[i] > 0)
        *length = resize->size[i];
    if (scale == 0 || *length == 0)
        return PK_OK;
    double size = resize->float32_product ? (float)*length * (float)scale : (double)*length * scale;
    if (size >= 0x1p63)
        return pk_fail(PK_TOO_LARGE, "resize.scale[%d] is %g, so the size passes 2^63", i, scale);
    *length = (int64_t)size;
    return PK_OK;
}

static pk_status infer(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result) {
    const pk_layout *input = &layouts[node->inputs[0]];
    const int64_t *dims = input->shape.dims;
    if (input->type != PK_FLOAT32 || input->shape.rank != RANK)
        return pk_fail(PK_INVALID, "the input is %s of rank %d; it must be float32 of rank 4",
                       pk_type_name(input->type), input->shape.rank);
    int64_t resized[] = {dims[PK_BATCH], dims[PK_CHANNEL], dims[ROWS], dims[COLUMNS]};
    for (int i = 0; i < 2; i++)
        PK_TRY(resize_length(&node->resize, i, &resized[ROWS + i]));
    *result = pk_dense_like(input, RANK, resized);
    return PK_OK;
}

static void print(const pk_node_desc *node, pk_text *text) {
    static const char *const names[] = {"", ", align_corners", ", asymmetric",
                                        ", half_pixel_or_first"};
    const pk_resize_desc *resize = &node->resize;
    for (int i = 0; i < 2; i++) {
        pk_text_add(text, "%s", i ? ", " : "[");
        if (resize->size[i] > 0)
            pk_text_add(text, "%" PRId64, resize->size[i]);
        else
            pk_text_add(text, "x%g", resize->scale[i] > 0 ? resize->scale[i] : 1);
    }
    pk_text_add(text, "]%s", names[resize->coordinates]);
}

static pk_status plan(const pk_layer_desc *layer, pk_plan **result) {
    return pk_plan_interpolation(&layer->node->resize, &layer->plan, result);
}

const pk_kind pk_resize_kinds[PK_OPS] = {
    [PK_OP_INTERPOLATE] = {"Interpolate", PK_ROLE_COMPUTE, 1, hold, .infer = infer, .print = print,
                           .plan = plan},
};
