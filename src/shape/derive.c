/* New shapes over the elements of old ones. */
#include "src/shape/derive.h"

#include <string.h>

#include "common/integer.h"
#include "src/base/error.h"
#include "src/shape/layout.h"
#include "src/shape/text.h"

pk_status pk_axis_index(int64_t axis, int rank, int *index) {
    if (axis < -rank || axis >= rank)
        return pk_fail(PK_INVALID, "axis is %" PRId64 ", but the rank is %d", axis, rank);
    *index = (int)(axis < 0 ? axis + rank : axis);
    return PK_OK;
}

static pk_status check_list(const char *name, int count, const void *list, int most) {
    if (count < 0 || count > most)
        return pk_fail(PK_INVALID, "there are %d %s; there may be 0 to %d", count, name, most);
    return pk_check_given(name, list || count == 0);
}

pk_status pk_axis_set(int count, const int64_t *axes, int rank, unsigned *set) {
    PK_TRY(check_list("axes", count, axes, PK_MAX_RANK));
    *set = 0;
    for (int i = 0; i < count; i++) {
        int a = 0;
        PK_TRY(pk_axis_index(axes[i], rank, &a));
        if (*set >> a & 1)
            return pk_fail(PK_INVALID, "axis %d is repeated", a);
        *set |= 1U << a;
    }
    return PK_OK;
}

bool pk_same_dims(const pk_shape *a, const pk_shape *b) {
    return a->rank == b->rank && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

bool pk_same_elements(const pk_shape *a, const pk_shape *b) {
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] > 1 && a->strides[i] != b->strides[i])
            return false;
    return pk_same_dims(a, b) && a->offset == b->offset;
}

static pk_status check_call(const pk_shape *shape, const pk_shape *result) {
    return result ? pk_shape_check(shape) : pk_fail(PK_INVALID, "result is NULL");
}

static pk_status give(const pk_shape *made, pk_shape *result) {
    PK_TRY(check_call(made, result));
    *result = *made;
    return PK_OK;
}

/* If the source was written without strides, so is the result, and later checks still refuse it. */
static pk_status give_derived(const pk_shape *source, pk_shape *made, pk_shape *result) {
    made->has_strides = !pk_lacks_strides(source);
    if (!made->has_strides)
        memset(made->strides, 0, sizeof made->strides);
    return give(made, result);
}

static void append(pk_shape *shape, int64_t dim, int64_t stride) {
    shape->dims[shape->rank] = dim;
    shape->strides[shape->rank++] = stride;
}

pk_status pk_shape_offset(int rank, const int64_t *dims, const int64_t *strides, int64_t offset,
                          pk_shape *shape) {
    PK_TRY(check_list("dims", rank, dims, PK_MAX_RANK));
    pk_shape made = pk_shape_new(rank, dims);
    if (strides)
        memcpy(made.strides, strides, (size_t)rank * sizeof *strides);
    made.offset = offset;
    return give(&made, shape);
}

pk_status pk_shape_strided(int rank, const int64_t *dims, const int64_t *strides, pk_shape *shape) {
    pk_shape made;
    PK_TRY(pk_shape_offset(rank, dims, strides, 0, &made));
    for (int a = 0; a < rank; a++)
        made.offset -= pk_max(dims[a] - 1, 0) * pk_min(made.strides[a], 0);
    return give(&made, shape);
}

pk_status pk_shape_reshaped(const pk_shape *shape, int rank, const int64_t *dims,
                            pk_shape *result) {
    PK_TRY(check_list("dims", rank, dims, PK_MAX_RANK));
    int64_t known[PK_MAX_RANK] = {0};
    int inferred = -1;
    for (int a = 0; a < rank; a++) {
        if (dims[a] == -1 && inferred >= 0)
            return pk_fail(PK_INVALID, "dims[%d] and dims[%d] are -1; only one may be", inferred,
                           a);
        inferred = dims[a] == -1 ? a : inferred;
        known[a] = dims[a] == -1 ? 1 : dims[a];
    }
    pk_shape made;
    PK_TRY(pk_shape_offset(rank, known, NULL, 0, &made));
    int64_t size = pk_shape_size(shape);
    int64_t rest = pk_shape_size(&made);
    if (inferred < 0 ? rest != size : rest == 0 || size % rest != 0)
        return pk_fail(PK_INVALID, "dims are %s, which do not fit the %" PRId64 " elements of %s",
                       pk_list(rank, dims).text, size, pk_dims(shape).text);
    if (inferred >= 0)
        known[inferred] = size / rest;
    return pk_shape_offset(rank, known, NULL, 0, result);
}

/* From the last axis outward, each axis of the view takes its elements from a run of evenly spaced
 * ones in the source. A run grows by a source axis whenever the view's dim does not divide it. */
bool pk_shape_restride(const pk_shape *shape, pk_shape *view) {
    *view = pk_shape_new(view->rank, view->dims);
    view->offset = shape->offset;
    if (pk_shape_size(shape) == 0 || pk_shape_contiguous(shape))
        return true;
    int from = shape->rank;
    int64_t run = 1;
    int64_t stride = 1;
    for (int a = view->rank - 1; a >= 0; a--) {
        int64_t dim = view->dims[a];
        while (run % dim != 0) {
            from--;
            if (run == 1)
                stride = shape->strides[from];
            else if (shape->dims[from] > 1 && shape->strides[from] != stride * run)
                return false;
            run *= shape->dims[from];
        }
        view->strides[a] = stride;
        run /= dim;
        stride *= run > 1 ? dim : 1;
    }
    return true;
}

pk_status pk_shape_view(const pk_shape *shape, int rank, const int64_t *dims, pk_shape *result) {
    pk_shape view;
    PK_TRY(check_call(shape, result));
    PK_TRY(pk_shape_reshaped(shape, rank, dims, &view));
    if (!pk_shape_restride(shape, &view))
        return pk_fail(PK_INVALID, "%s with strides %s is not contiguous enough to view as %s",
                       pk_dims(shape).text, pk_list(shape->rank, shape->strides).text,
                       pk_dims(&view).text);
    return give_derived(shape, &view, result);
}

void pk_shape_take(pk_shape *shape, int axis, int64_t first, int64_t count, int64_t step) {
    int64_t stride = 0;
    if (count > 0)
        shape->offset += first * shape->strides[axis];
    /* Only the stride of a single element, which is of no use, can pass the limit. */
    if (!__builtin_mul_overflow(shape->strides[axis], step, &stride) &&
        stride >= -PK_MAX_ELEMENTS && stride <= PK_MAX_ELEMENTS)
        shape->strides[axis] = stride;
    shape->dims[axis] = count;
}

pk_status pk_shape_range(const pk_shape *shape, int count, const pk_range *ranges,
                         pk_shape *result) {
    PK_TRY(check_call(shape, result));
    PK_TRY(check_list("ranges", count, ranges, shape->rank));
    pk_shape made = *shape;
    for (int a = 0; a < count; a++) {
        int64_t dim = shape->dims[a];
        int64_t begin = ranges[a].begin + (ranges[a].begin < 0 ? dim : 0);
        int64_t end = ranges[a].end + (ranges[a].end < 0 ? dim : 0);
        if (begin < 0 || end < begin || end > dim)
            return pk_fail(PK_INVALID,
                           "the range of axis %d is %" PRId64 "..%" PRId64
                           "; it must run forwards inside 0..%" PRId64,
                           a, ranges[a].begin, ranges[a].end, dim);
        pk_shape_take(&made, a, begin, end - begin, 1);
    }
    return give_derived(shape, &made, result);
}

pk_status pk_shape_step(const pk_shape *shape, int count, const int64_t *steps, pk_shape *result) {
    PK_TRY(check_call(shape, result));
    PK_TRY(check_list("steps", count, steps, shape->rank));
    pk_shape made = *shape;
    for (int a = 0; a < count; a++) {
        if (steps[a] == 0)
            return pk_fail(PK_INVALID, "steps[%d] is 0", a);
        int64_t dim = shape->dims[a];
        int64_t kept = pk_ceil_div(dim, pk_abs(pk_max(steps[a], -INT64_MAX)));
        pk_shape_take(&made, a, steps[a] < 0 ? dim - 1 : 0, kept, steps[a]);
    }
    return give_derived(shape, &made, result);
}

static pk_status drop_ones(const pk_shape *shape, unsigned set, pk_shape *result) {
    pk_shape made = {.offset = shape->offset};
    for (int a = 0; a < shape->rank; a++)
        if (shape->dims[a] != 1 || !(set >> a & 1))
            append(&made, shape->dims[a], shape->strides[a]);
    return give_derived(shape, &made, result);
}

pk_status pk_shape_squeeze(const pk_shape *shape, int count, const int64_t *axes,
                           pk_shape *result) {
    unsigned set = 0;
    PK_TRY(check_call(shape, result));
    PK_TRY(pk_axis_set(count, axes, shape->rank, &set));
    for (int a = 0; a < shape->rank; a++)
        if ((set >> a & 1) && shape->dims[a] != 1)
            return pk_fail(PK_INVALID, "axis %d has size %" PRId64 "; only size 1 can be squeezed",
                           a, shape->dims[a]);
    return drop_ones(shape, set, result);
}

pk_status pk_shape_squeeze_first(const pk_shape *shape, int64_t count, pk_shape *result) {
    PK_TRY(check_call(shape, result));
    PK_TRY(pk_check_count("count", count, 0, INT64_MAX));
    return drop_ones(shape, (1U << pk_min(count, PK_MAX_RANK)) - 1, result);
}

pk_status pk_shape_squeeze_all(const pk_shape *shape, pk_shape *result) {
    return pk_shape_squeeze_first(shape, PK_MAX_RANK, result);
}

pk_status pk_shape_unsqueeze(const pk_shape *shape, int64_t axis, pk_shape *result) {
    int at = 0;
    PK_TRY(check_call(shape, result));
    if (shape->rank == PK_MAX_RANK)
        return pk_fail(PK_TOO_LARGE, "the rank is already %d, which is the limit", PK_MAX_RANK);
    PK_TRY(pk_axis_index(axis, shape->rank + 1, &at));
    int64_t span = at < shape->rank ? pk_abs(shape->strides[at]) * pk_max(shape->dims[at], 1) : 1;
    pk_shape made = {.offset = shape->offset};
    for (int a = 0; a <= shape->rank; a++) {
        if (a == at)
            append(&made, 1, pk_min(span, PK_MAX_ELEMENTS));
        if (a < shape->rank)
            append(&made, shape->dims[a], shape->strides[a]);
    }
    return give_derived(shape, &made, result);
}

pk_status pk_shape_extend_front(const pk_shape *shape, int64_t rank, pk_shape *result) {
    PK_TRY(check_call(shape, result));
    if (rank < shape->rank || rank > PK_MAX_RANK)
        return pk_fail(PK_INVALID, "rank is %" PRId64 "; it must be %d to %d", rank, shape->rank,
                       PK_MAX_RANK);
    pk_shape made = *shape;
    while (made.rank < rank)
        PK_TRY(pk_shape_unsqueeze(&made, 0, &made));
    return give_derived(shape, &made, result);
}

pk_status pk_shape_broadcast(const pk_shape *shape, const pk_shape *other, int64_t ignore_from,
                             pk_shape *result) {
    PK_TRY(check_call(shape, result));
    PK_TRY(pk_shape_check(other));
    int rank = (int)pk_max(shape->rank, other->rank);
    if (ignore_from < -rank)
        return pk_fail(PK_INVALID, "ignore_from is %" PRId64 ", but the rank is %d", ignore_from,
                       rank);
    int64_t checked = ignore_from < 0 ? ignore_from + rank : ignore_from;
    pk_shape made = {.offset = shape->offset};
    for (int a = 0; a < rank; a++) {
        int own = a - rank + shape->rank;
        int64_t dim = own < 0 ? 1 : shape->dims[own];
        int64_t wanted = a < checked ? pk_shape_at_or(other, a - rank, 1) : 1;
        if (wanted == dim || wanted == 1)
            append(&made, dim, own < 0 ? 0 : shape->strides[own]);
        else if (dim == 1)
            append(&made, wanted, 0);
        else
            return pk_fail(PK_INVALID, "%s and %s do not broadcast", pk_dims(shape).text,
                           pk_dims(other).text);
    }
    return give_derived(shape, &made, result);
}

pk_status pk_shape_permute(const pk_shape *shape, int count, const int64_t *axes,
                           pk_shape *result) {
    unsigned set = 0;
    PK_TRY(check_call(shape, result));
    if (count != shape->rank)
        return pk_fail(PK_INVALID, "there are %d axes, but the rank is %d", count, shape->rank);
    PK_TRY(pk_axis_set(count, axes, count, &set));
    pk_shape made = {.offset = shape->offset};
    for (int i = 0; i < count; i++) {
        int64_t a = (axes[i] + count) % count;
        append(&made, shape->dims[a], shape->strides[a]);
    }
    return give_derived(shape, &made, result);
}

pk_status pk_shape_transpose(const pk_shape *shape, int64_t a, int64_t b, pk_shape *result) {
    int first = 0;
    int second = 0;
    PK_TRY(check_call(shape, result));
    PK_TRY(pk_axis_index(a, shape->rank, &first));
    PK_TRY(pk_axis_index(b, shape->rank, &second));
    int64_t axes[PK_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    axes[first] = second;
    axes[second] = first;
    return pk_shape_permute(shape, shape->rank, axes, result);
}
