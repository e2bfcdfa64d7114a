/* Two elements meet where a sum of stride * index hits a target: a bounded knapsack, which real
 * layouts settle in a few steps when the largest strides go first. */
#include "src/shape/overlap.h"

#include "common/integer.h"
#include "src/shape/layout.h"

enum { MAX_TERMS = 2 * PK_MAX_RANK + 1, SEARCH_STEPS = 1 << 20 };

/* A sum of terms stride * i, with i from 0 to `most`, sorted by falling stride. */
typedef struct {
    int count;
    struct term {
        int64_t stride, most;
    } terms[MAX_TERMS];
    int64_t steps_left;
} knapsack;

static void add_term(knapsack *sum, int64_t stride, int64_t most) {
    if (stride == 0 || most <= 0)
        return;
    for (int i = 0; i < sum->count; i++)
        if (sum->terms[i].stride == stride) {
            sum->terms[i].most += most;
            return;
        }
    int at = sum->count++;
    for (; at > 0 && sum->terms[at - 1].stride < stride; at--)
        sum->terms[at] = sum->terms[at - 1];
    sum->terms[at] = (struct term){stride, most};
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep */
static bool reaches(knapsack *sum, int first, int64_t target) {
    if (first == sum->count)
        return target == 0;
    struct term term = sum->terms[first];
    int64_t rest = 0;
    int64_t divisor = term.stride;
    for (int i = first + 1; i < sum->count; i++) {
        rest += sum->terms[i].stride * sum->terms[i].most;
        divisor = pk_gcd(divisor, sum->terms[i].stride);
    }
    if (pk_round_down(target, divisor) != target)
        return false;
    int64_t last = pk_min(term.most, pk_floor_div(target, term.stride));
    for (int64_t i = pk_max(0, pk_ceil_div(target - rest, term.stride)); i <= last; i++)
        if (--sum->steps_left < 0 || reaches(sum, first + 1, target - i * term.stride))
            return true;
    return false;
}

/* Whether two indices that first differ on axis `a` give one offset. */
static bool collides_from(const pk_shape *shape, int a) {
    knapsack sum = {.steps_left = SEARCH_STEPS};
    add_term(&sum, pk_abs(shape->strides[a]), shape->dims[a] - 2);
    int64_t target = -pk_abs(shape->strides[a]);
    for (int b = a + 1; b < shape->rank; b++) {
        add_term(&sum, pk_abs(shape->strides[b]), 2 * (shape->dims[b] - 1));
        target += pk_abs(shape->strides[b]) * (shape->dims[b] - 1);
    }
    return reaches(&sum, 0, target);
}

bool pk_overlaps_itself(const pk_layout *layout) {
    pk_shape shape = pk_layout_unblocked(layout);
    if (pk_shape_size(&shape) == 0)
        return false;
    for (int a = 0; a < shape.rank; a++)
        if (shape.dims[a] > 1 && collides_from(&shape, a))
            return true;
    return false;
}

static void add_layout(knapsack *sum, const pk_layout *layout) {
    pk_shape shape = pk_layout_unblocked(layout);
    int64_t size = (int64_t)pk_type_size(layout->type);
    for (int a = 0; a < shape.rank; a++)
        add_term(sum, pk_abs(shape.strides[a]) * size, shape.dims[a] - 1);
    add_term(sum, 1, size - 1);
}

bool pk_operands_overlap(const pk_layout *a, const void *a_data, const pk_layout *b,
                         const void *b_data) {
    pk_range a_bytes = pk_byte_extent(a);
    pk_range b_bytes = pk_byte_extent(b);
    if (a_bytes.begin == a_bytes.end || b_bytes.begin == b_bytes.end ||
        !pk_extents_meet(a_bytes, a_data, b_bytes, b_data))
        return false;
    knapsack sum = {.steps_left = SEARCH_STEPS};
    add_layout(&sum, a);
    add_layout(&sum, b);
    /* The terms count up from a's lowest byte and down from b's highest. */
    return reaches(&sum, 0, pk_bytes_between(a_data, b_data) + b_bytes.end - 1 - a_bytes.begin);
}
