/* Making a patch: its fields, and the regions of each axis. */
#include "src/geometry/patch.h"

#include <math.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/memory.h"

/* The longest tables of a plan's patch. Past them, it works out each entry when asked. */
enum { MOST_TABLED_TAPS = 4096, MOST_TABLED_REGIONS = 4096 };

/* Making a patch visits every region of its borders, so their number must have a limit. */
enum { MOST_BORDER_OUTPUTS = 1 << 26 };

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
    patch->output_shape[a] = axis->output;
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
static pk_status check_offsets(const pk_patch *patch) {
    double input = 0;
    double output = 0;
    for (int a = 0; a < patch->spec.rank; a++) {
        const pk_axis *axis = &patch->axes[a];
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

static pk_status resolve(const pk_patch_spec *given, pk_patch *patch) {
    *patch = (pk_patch){.spec = *given, .output_count = 1, .tap_count = 1};
    pk_patch_spec *spec = &patch->spec;
    for (int a = 0; a < pk_min(spec->rank, PK_MAX_SPATIAL); a++)
        spec->window.kernel[a] += spec->window.kernel[a] == 0;
    PK_TRY(pk_window_resolve(&spec->window, spec->rank, &spec->window));
    for (int a = 0; a < spec->rank; a++)
        PK_TRY(resolve_axis(patch, a, &patch->axes[a]));
    PK_TRY(resolve_strides("input", spec->rank, spec->input_shape, &spec->input_inner_stride,
                           spec->input_storage_strides, patch->input_storage_strides));
    PK_TRY(resolve_strides("output", spec->rank, patch->output_shape, &spec->output_inner_stride,
                           spec->output_storage_strides, patch->output_storage_strides));
    return check_offsets(patch);
}

/* Walks an axis's regions, and lists them unless `regions` is NULL. It counts them, and finds the
 * valid one, or the place where that would be. Returns the valid one's index, or -1. */
static int64_t find_regions(pk_patch *patch, int a, pk_region *regions) {
    const pk_axis *axis = &patch->axes[a];
    pk_range *valid = &patch->valid_output_zone[a];
    int64_t index = -1;
    int64_t count = 0;
    for (int64_t output = 0; output < axis->output; count++) {
        pk_region region = pk_axis_region_from(axis, output);
        output = region.outputs.end;
        if (regions)
            regions[count] = region;
        if (region.taps.begin > 0)
            *valid = (pk_range){output, output};
        else if (region.taps.end == axis->kernel) {
            *valid = region.outputs;
            index = count;
        }
    }
    patch->region_counts[a] = count;
    return index;
}

static void number_zones(pk_patch *patch) {
    bool has_valid = true;
    patch->zone_count = 1;
    patch->valid_zone_id = 0;
    for (int a = patch->spec.rank - 1; a >= 0; a--) {
        int64_t valid = find_regions(patch, a, NULL);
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
    patch->invalid_output_zone_count = 0;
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

static void describe_axis(pk_patch *patch, int a) {
    const pk_axis *axis = &patch->axes[a];
    patch->pad_before[a] = axis->pad_before;
    patch->pad_after[a] = axis->pad_after;
    patch->data_field_min_max[a][0] = -axis->pad_before;
    patch->data_field_min_max[a][1] = pk_axis_span(axis) - 1 - axis->pad_before;
    patch->op_strides_times_input_storage_strides[a] =
        pk_wrapping_sum(0, axis->stride, patch->input_storage_strides[a]);
}

/* Completes a patch whose spec, axes, sizes and strides are set, and moves it to one block of
 * memory with its tables. An axis gets a table of its regions if it has no more than
 * `most_regions`. */
static pk_status publish(pk_patch head, int64_t most_regions, const pk_patch **result) {
    number_zones(&head);
    list_invalid_zones(&head);
    int64_t taps = head.tap_count <= MOST_TABLED_TAPS ? head.tap_count : 0;
    size_t bytes = sizeof head + (size_t)taps * sizeof(int64_t);
    for (int a = 0; a < head.spec.rank; a++) {
        describe_axis(&head, a);
        if (head.region_counts[a] <= most_regions)
            bytes += (size_t)head.region_counts[a] * sizeof(pk_region);
    }
    pk_patch *patch = pk_alloc(1, bytes);
    PK_TRY(pk_check_memory(patch));
    *patch = head;
    if (head.spec.input_storage_strides)
        patch->spec.input_storage_strides = patch->input_storage_strides;
    if (head.spec.output_storage_strides)
        patch->spec.output_storage_strides = patch->output_storage_strides;
    int64_t *offsets = (int64_t *)(patch + 1);
    patch->tap_offsets = taps ? offsets : NULL;
    for (int64_t tap = 0; tap < taps; tap++)
        offsets[tap] = pk_far_tap_offset(patch, tap);
    pk_region *regions = (pk_region *)(offsets + taps);
    for (int a = 0; a < head.spec.rank; a++) {
        patch->regions[a] = head.region_counts[a] <= most_regions ? regions : NULL;
        if (patch->regions[a]) {
            find_regions(patch, a, regions);
            regions += head.region_counts[a];
        }
    }
    *result = patch;
    return PK_OK;
}

pk_status pk_patch_create(const pk_patch_spec *spec, const pk_patch **patch) {
    PK_REQUIRE(spec, patch);
    pk_patch head;
    PK_TRY(resolve(spec, &head));
    return publish(head, INT64_MAX, patch);
}

pk_status pk_patch_copy(const pk_patch *patch, const pk_patch **copy) {
    PK_REQUIRE(patch, copy);
    return publish(*patch, INT64_MAX, copy);
}

pk_status pk_patch_of_axes(int rank, const pk_axis *axes, const int64_t *input_strides,
                           const int64_t *output_strides, const pk_patch **patch) {
    pk_patch head = {.spec = {.rank = rank,
                              .input_inner_stride = input_strides[rank - 1],
                              .output_inner_stride = output_strides[rank - 1],
                              .input_storage_strides = input_strides,
                              .output_storage_strides = output_strides},
                     .output_count = 1,
                     .tap_count = 1};
    pk_window *window = &head.spec.window;
    for (int a = 0; a < rank; a++) {
        const pk_axis *axis = &axes[a];
        int64_t pad = pk_max(axis->pad_before, axis->pad_after);
        if (pk_min(pad, pk_min(axis->kernel, axis->output)) > MOST_BORDER_OUTPUTS)
            return pk_fail(
                PK_TOO_LARGE,
                "the kernel, the padding and the output of spatial axis %d all pass 2^26", a);
        head.axes[a] = *axis;
        head.spec.input_shape[a] = axis->input;
        head.output_shape[a] = axis->output;
        head.input_storage_strides[a] = input_strides[a];
        head.output_storage_strides[a] = output_strides[a];
        head.output_count *= axis->output;
        head.tap_count =
            axis->kernel > INT64_MAX / head.tap_count ? INT64_MAX : head.tap_count * axis->kernel;
        window->kernel[a] = axis->kernel;
        window->stride[a] = axis->stride;
        window->dilation[a] = axis->dilation;
        window->pad_before[a] = axis->pad_before;
        window->pad_after[a] = axis->pad_after;
    }
    return publish(head, MOST_TABLED_REGIONS, patch);
}

void pk_patch_destroy(const pk_patch *patch) {
    pk_free((void *)patch);
}

int pk_patch_rank(const pk_patch *patch) {
    return patch ? patch->spec.rank : 0;
}
