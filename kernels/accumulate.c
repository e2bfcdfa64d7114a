#include "kernels/accumulate.h"

#include "kernels/vec/vec.h"

PK_INLINE void add_dense(float *to, const float *from, int64_t count) {
    int64_t i = 0;
    for (; i + PK_LANES <= count; i += PK_LANES)
        pk_store(to + i, pk_load(to + i) + pk_load(from + i));
    pk_part tail = pk_first_lanes(count - i);
    if (i < count)
        pk_store_part(to + i, pk_load_part(to + i, tail) + pk_load_part(from + i, tail), tail);
}

PK_INLINE void add_rows(bool dense, float *to, const float *from, const pk_accumulate_axis *axes) {
    pk_accumulate_axis planes = axes[0];
    pk_accumulate_axis rows = axes[1];
    pk_accumulate_axis cells = axes[2];
    for (int64_t p = 0; p < planes.count; p++)
        for (int64_t r = 0; r < rows.count; r++) {
            float *target = to + p * planes.to + r * rows.to;
            const float *source = from + p * planes.from + r * rows.from;
            if (dense)
                add_dense(target, source, cells.count);
            else
                for (int64_t c = 0; c < cells.count; c++)
                    target[c * cells.to] += source[c * cells.from];
        }
}

static void run(float *to, const float *from, const pk_accumulate_axis *axes) {
    if (axes[2].to == 1 && axes[2].from == 1 && axes[2].count > PK_LANES / 2)
        add_rows(true, to, from, axes);
    else
        add_rows(false, to, from, axes);
}

const pk_accumulate_kernels PK_NAME(pk_accumulate) = {.run = run};
