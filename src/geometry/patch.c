/* Making a patch: its fields, and the regions of each axis. */
#include "src/geometry/patch.h"

#include <math.h>
#include <string.h>

#include "patchkern/shape.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/geometry/box.h"

static pk_status multiply(const char *name, int64_t *product, int64_t factor) {
    if (fabs((double)*product * (double)factor) > (double)PK_MAX_ELEMENTS)
        return pk_fail(PK_TOO_LARGE, "%s reaches %" PRId64 " x %" PRId64 "; the limit is 2^56",
                       name, *product, factor);
    *product *= factor;
    return PK_OK;
}

static pk_status resolve_axis(pk_patch *patch, int a, pk_axis *axis) {
    PK_TRY(pk_axis_resolve(&patch->spec.window, a, patch->spec.input_shape[a], axis));
    if (axis->kernel > PK_PATCH_MAX_KERNEL)
        return pk_fail(PK_TOO_LARGE, "kernel[%d] is %" PRId64 "; a patch's limit is 2^22", a,
                       axis->kernel);
    patch->pad_before[a] = axis->pad_before;
    patch->pad_after[a] = axis->pad_after;
    patch->output_shape[a] = axis->output;
    patch->data_field_min_max[a][0] = -axis->pad_before;
    patch->data_field_min_max[a][1] = pk_axis_span(axis) - 1 - axis->pad_before;
    PK_TRY(multiply("the kernel's size", &patch->tap_count, axis->kernel));
    return multiply("the output's size", &patch->output_count, axis->output);
}

static pk_status resolve_strides(const char *name, int rank, const int64_t *shape, int64_t *inner,
                                 const int64_t *given, int64_t *strides) {
    if (given && *inner && *inner != given[rank - 1])
        return pk_fail(PK_INVALID,
                       "%s_inner_stride is %" PRId64 ", but %s_storage_strides ends with %" PRId64,
                       name, *inner, name, given[rank - 1]);
    int64_t dense = *inner ? *inner : 1;
    for (int a = rank - 1; a >= 0; a--) {
        strides[a] = given ? given[a] : dense;
        if (!given && a > 0)
            PK_TRY(multiply("a storage stride", &dense, shape[a]));
    }
    *inner = strides[rank - 1];
    return PK_OK;
}

/* Every offset that can be asked for, of dead taps too, must be within the limit. */
static pk_status check_offsets(const pk_patch *patch, const pk_axis *axes) {
    double input = 0;
    double output = 0;
    for (int a = 0; a < patch->spec.rank; a++) {
        const pk_axis *axis = &axes[a];
        int64_t last_center = pk_max(axis->output - 1, 1) * axis->stride;
        int64_t reach = pk_max(axis->pad_before, last_center + pk_axis_span(axis) - 1);
        input += (double)reach * fabs((double)patch->input_storage_strides[a]);
        output +=
            (double)pk_max(axis->output - 1, 1) * fabs((double)patch->output_storage_strides[a]);
    }
    if (fmax(input, output) > (double)PK_MAX_ELEMENTS)
        return pk_fail(PK_TOO_LARGE, "%s offsets reach %.3g; the limit is 2^56",
                       input > output ? "input" : "output", fmax(input, output));
    return PK_OK;
}

static pk_status resolve(const pk_patch_spec *given, pk_patch *patch, pk_axis *axes) {
    *patch = (pk_patch){.spec = *given, .output_count = 1, .tap_count = 1};
    pk_patch_spec *spec = &patch->spec;
    for (int a = 0; a < pk_min(spec->rank, PK_MAX_SPATIAL); a++)
        spec->window.kernel[a] += spec->window.kernel[a] == 0;
    PK_TRY(pk_window_resolve(&spec->window, spec->rank, &spec->window));
    for (int a = 0; a < spec->rank; a++)
        PK_TRY(resolve_axis(patch, a, &axes[a]));
    PK_TRY(resolve_strides("input", spec->rank, spec->input_shape, &spec->input_inner_stride,
                           spec->input_storage_strides, patch->input_storage_strides));
    PK_TRY(resolve_strides("output", spec->rank, patch->output_shape, &spec->output_inner_stride,
                           spec->output_storage_strides, patch->output_storage_strides));
    PK_TRY(check_offsets(patch, axes));
    for (int a = 0; a < spec->rank; a++)
        patch->op_strides_times_input_storage_strides[a] =
            axes[a].stride * patch->input_storage_strides[a];
    return PK_OK;
}

/* Counts them, and lists them unless `regions` is NULL. */
static int64_t list_regions(const pk_axis *axis, pk_region *regions) {
    int64_t count = 0;
    for (int64_t output = 0; output < axis->output; count++) {
        pk_region region = pk_axis_region_from(axis, output);
        if (regions)
            regions[count] = region;
        output = region.outputs.end;
    }
    return count;
}

/* Finds the axis's valid region, or the place where it would be. Returns its index, or -1. */
static int64_t find_valid_region(pk_patch *patch, int a) {
    int64_t index = 0;
    pk_range *valid = &patch->valid_output_zone[a];
    for (; index < patch->region_counts[a] && patch->regions[a][index].taps.begin > 0; index++)
        valid->begin = valid->end = patch->regions[a][index].outputs.end;
    if (index == patch->region_counts[a] ||
        patch->regions[a][index].taps.end < patch->spec.window.kernel[a])
        return -1;
    *valid = patch->regions[a][index].outputs;
    return index;
}

static void number_zones(pk_patch *patch) {
    bool has_valid = true;
    patch->zone_count = 1;
    for (int a = patch->spec.rank - 1; a >= 0; a--) {
        int64_t valid = find_valid_region(patch, a);
        has_valid &= valid >= 0;
        patch->zone_strides[a] = patch->zone_count;
        patch->valid_zone_id += valid * patch->zone_count;
        patch->zone_count *= patch->output_count ? patch->region_counts[a] : 0;
    }
    patch->valid_zone_id = has_valid ? patch->valid_zone_id : -1;
    patch->padded = patch->zone_count > (has_valid ? 1 : 0);
}

/* Peels a slab off each end of each axis in turn, until the valid box is left. */
static void list_invalid_zones(pk_patch *patch) {
    int rank = patch->spec.rank;
    pk_range box[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < rank; a++)
        box[a].end = patch->output_shape[a];
    for (int a = 0; a < rank && patch->output_count; a++) {
        pk_range valid = patch->valid_output_zone[a];
        const pk_range slabs[] = {{0, valid.begin}, {valid.end, patch->output_shape[a]}};
        for (int side = 0; side < 2; side++) {
            box[a] = slabs[side];
            if (pk_ranges_size(rank, box) > 0)
                memcpy(patch->invalid_output_zones[patch->invalid_output_zone_count++], box,
                       sizeof box);
        }
        box[a] = valid;
    }
}

pk_status pk_patch_create(const pk_patch_spec *spec, const pk_patch **patch) {
    if (!spec || !patch)
        return pk_fail(PK_INVALID, "%s is NULL", spec ? "patch" : "spec");
    pk_patch_store head = {0};
    PK_TRY(resolve(spec, &head.patch, head.axes));
    int64_t total = 0;
    for (int a = 0; a < spec->rank; a++)
        total += list_regions(&head.axes[a], NULL);
    pk_patch_store *store = pk_alloc(1, sizeof head + (size_t)total * sizeof(pk_region));
    if (!store)
        return PK_NO_MEMORY;
    *store = head;
    pk_patch *made = &store->patch;
    made->spec.input_storage_strides =
        spec->input_storage_strides ? made->input_storage_strides : NULL;
    made->spec.output_storage_strides =
        spec->output_storage_strides ? made->output_storage_strides : NULL;
    pk_region *regions = store->regions;
    for (int a = 0; a < spec->rank; a++) {
        made->regions[a] = regions;
        made->region_counts[a] = list_regions(&store->axes[a], regions);
        regions += made->region_counts[a];
    }
    number_zones(made);
    list_invalid_zones(made);
    *patch = made;
    return PK_OK;
}

void pk_patch_destroy(const pk_patch *patch) {
    pk_free((void *)patch);
}

int pk_patch_rank(const pk_patch *patch) {
    return patch ? patch->spec.rank : 0;
}
