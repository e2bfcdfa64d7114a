#include "kernels/elementwise/accumulate.h"

#include "common/integer.h"
#include "kernels/vec/shuffle.h"

/* Adds `count` floats to every `step`th of a vector's; those between are written back unchanged. */
PK_INLINE void add_vector(int step, int64_t count, float *to, const float *from) {
    bool partial = count < PK_LANES;
    pk_part part = pk_first_lanes((count - 1) * step + 1);
    pk_vec x = pk_load_if(partial, from, pk_first_lanes(count));
    pk_vec held = pk_load_if(partial, to, part);
    if (step == 2)
        x = pk_select((pk_lane_numbers() & 1) == 0, held + pk_permute(x, pk_lane_numbers() / 2),
                      held);
    else
        x += held;
    pk_store_if(partial, to, x, part);
}

/* A partial store delays any load that overlaps its vector. So the rows' tails come last, and those
 * of short rows go plane by plane. */
PK_INLINE void add_rows(int step, float *to, const float *from, const pk_copy_axis *axes) {
    int64_t each = PK_LANES / step;
    int64_t whole = axes[2].count / each * each;
    int64_t tail = axes[2].count - whole;
    pk_copy_axis planes = axes[0];
    pk_copy_axis rows = axes[1];
    for (int64_t p = 0; whole && p < planes.count; p++)
        for (int64_t r = 0; r < rows.count; r++)
            for (int64_t i = 0; i < whole; i += each)
                add_vector(step, each, to + p * planes.to + r * rows.to + i * step,
                           from + p * planes.from + r * rows.from + i);
    if (pk_abs(rows.to) < PK_LANES) {
        planes = axes[1];
        rows = axes[0];
    }
    for (int64_t p = 0; tail && p < planes.count; p++)
        for (int64_t r = 0; r < rows.count; r++)
            add_vector(step, tail % PK_LANES, to + p * planes.to + r * rows.to + whole * step,
                       from + p * planes.from + r * rows.from + whole);
}

static void add_each(float *to, const float *from, const pk_copy_axis *axes) {
    bool swap = axes[1].count > axes[2].count && axes[2].count <= 4;
    pk_copy_axis rows = axes[swap ? 2 : 1];
    pk_copy_axis cells = axes[swap ? 1 : 2];
    for (int64_t p = 0; p < axes[0].count; p++, to += axes[0].to, from += axes[0].from)
        for (int64_t r = 0; r < rows.count; r++)
            for (int64_t c = 0; c < cells.count; c++)
                to[r * rows.to + c * cells.to] += from[r * rows.from + c * cells.from];
}

static void run(float *to, const float *from, const pk_copy_axis *axes, bool owns_gaps) {
    assert(axes[0].count >= 1 && axes[1].count >= 1 && axes[2].count >= 1);
    bool has_runs = axes[2].from == 1 && axes[2].count > 4;
    if (has_runs && axes[2].to == 1)
        add_rows(1, to, from, axes);
    else if (has_runs && axes[2].to == 2 && owns_gaps && PK_LANES > 4)
        add_rows(2, to, from, axes);
    else
        add_each(to, from, axes);
}

const pk_accumulate_kernels PK_NAME(pk_accumulate) = {.run = run};
