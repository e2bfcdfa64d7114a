#include "store.h"

#include <stdlib.h>
#include <string.h>

#include "digest.h"
#include "src/base/error.h"
#include "src/conv/conv.h"
#include "src/shape/layout.h"

typedef struct pk_ort_spare {
    uint64_t digest;
    pk_conv *conv;
    struct pk_ort_spare *next;
} spare;

pk_conv *pk_ort_find_product(const pk_ort_store *store, const pk_ort_product *wanted) {
    for (const pk_ort_product *list = store->products; list; list = list->next)
        if (list->weights == wanted->weights && list->bias == wanted->bias &&
            list->transposed == wanted->transposed && list->gain == wanted->gain) {
            pk_conv_retain(list->conv);
            return list->conv;
        }
    return NULL;
}

void pk_ort_keep_product(pk_ort_store *store, const pk_ort_product *product) {
    pk_ort_product *kept = malloc(sizeof *kept);
    if (!kept)
        return;
    *kept = *product;
    kept->next = store->products;
    pk_conv_retain(kept->conv);
    store->products = kept;
}

void pk_ort_forget_products(pk_ort_store *store) {
    while (store->products) {
        pk_ort_product *kept = store->products;
        store->products = kept->next;
        pk_conv_destroy(kept->conv);
        free(kept);
    }
}

/* Of 4-byte elements. Accepts NULL. */
static uint64_t mix_table(uint64_t digest, const void *table, int64_t count) {
    return pk_ort_mix_bytes(digest, table, table ? (size_t)count * sizeof(float) : 0);
}

static uint64_t mix_text(uint64_t digest, const char *text) {
    return pk_ort_mix_bytes(digest, text, text ? strlen(text) : 0);
}

/* For a field with no padding. */
#define MIX(field) (digest = pk_ort_mix_bytes(digest, &(field), sizeof(field)))

static uint64_t mix_quantization(uint64_t digest, const pk_quantization *given, int64_t channels) {
    MIX(given->input), MIX(given->output), MIX(given->may_overflow);
    MIX(given->has_open_zero_point);
    digest = mix_table(digest, given->weight_scales, given->weight_scale_count);
    digest = mix_table(digest, given->weight_zero_points, given->weight_zero_point_count);
    return mix_table(digest, given->bias, channels);
}

/* Covers every field of the desc, and the contents of the arrays that it points to. */
static uint64_t digest_of(const char *name, const pk_conv_desc *desc) {
    uint64_t digest = mix_text(0, name);
    const pk_shape *shape = &desc->weight_shape;
    const pk_window *window = &desc->window;
    MIX(shape->rank), MIX(shape->dims), MIX(shape->strides), MIX(desc->weight_type);
    MIX(window->kernel), MIX(window->stride), MIX(window->dilation);
    MIX(window->pad_before), MIX(window->pad_after), MIX(window->padding);
    MIX(desc->groups), MIX(desc->border), MIX(desc->activation), MIX(desc->transform_limit);
    MIX(desc->transposed), MIX(desc->output_padding), MIX(desc->output_size);
    digest = mix_text(mix_text(digest, desc->algorithm), desc->isa);
    digest = mix_table(digest, desc->bias, pk_ort_out_channels(desc));
    if (desc->quantization)
        digest = mix_quantization(digest, desc->quantization, pk_ort_out_channels(desc));
    pk_range extent = pk_byte_extent(&(pk_layout){*shape, desc->weight_type, 0});
    return pk_ort_mix_bytes(digest, (const char *)desc->weights + extent.begin,
                            (size_t)(extent.end - extent.begin));
}

/* Leaving out the small convs keeps the list short. */
static bool is_slow_to_pack(const pk_conv_desc *desc) {
    enum { LEAST_WEIGHTS = 8192 };
    return pk_shape_size(&desc->weight_shape) >= LEAST_WEIGHTS;
}

pk_status pk_ort_pack_spare(pk_ort_store *store, const char *name, const pk_conv_desc *desc,
                            pk_conv **conv) {
    PK_TRY(pk_conv_create(desc, conv));
    spare *kept = is_slow_to_pack(desc) ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = (spare){digest_of(name, desc), *conv, store->spares};
        pk_conv_retain(*conv);
        store->spares = kept;
    }
    return PK_OK;
}

static pk_conv *unlink_spare(spare **link) {
    spare taken = **link;
    free(*link);
    *link = taken.next;
    return taken.conv;
}

pk_status pk_ort_take_spare(pk_ort_store *store, const char *name, const pk_conv_desc *desc,
                            pk_conv **conv) {
    if (!store->spares || !is_slow_to_pack(desc))
        return pk_conv_create(desc, conv);
    uint64_t digest = digest_of(name, desc);
    for (spare **link = &store->spares; *link; link = &(*link)->next)
        if ((*link)->digest == digest) {
            *conv = unlink_spare(link);
            return PK_OK;
        }
    return pk_conv_create(desc, conv);
}

void pk_ort_store_clear(pk_ort_store *store) {
    pk_ort_forget_products(store);
    while (store->spares)
        pk_conv_destroy(unlink_spare(&store->spares));
}
