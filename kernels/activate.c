#include "kernels/activate.h"

#include "kernels/vec/vec.h"

PK_INLINE pk_vec apply(pk_activation_kind kind, const pk_activation *activation, pk_vec x) {
    if (kind == PK_ACT_LEAKY_RELU)
        return pk_select(x < pk_zero(), x * pk_splat(activation->slope), x);
    return pk_at_most(pk_at_least(x, pk_splat(activation->min)), pk_splat(activation->max));
}

PK_INLINE void apply_rows(pk_activation_kind kind, pk_activation activation, float *x,
                          const int64_t *row_at, int64_t step, int64_t rows, int64_t width) {
    int64_t whole = width - width % PK_LANES;
    pk_part tail = pk_first_lanes(width - whole);
    for (int64_t i = 0; i < rows; i++) {
        float *row = x + (row_at ? row_at[i] : i * step);
        for (int64_t j = 0; j < whole; j += PK_LANES)
            pk_store(row + j, apply(kind, &activation, pk_load(row + j)));
        if (whole < width)
            pk_store_part(row + whole, apply(kind, &activation, pk_load_part(row + whole, tail)),
                          tail);
    }
}

static void run(const pk_activation *activation, float *x, const int64_t *row_at, int64_t step,
                int64_t rows, int64_t width) {
    if (activation->kind == PK_ACT_LEAKY_RELU)
        apply_rows(PK_ACT_LEAKY_RELU, *activation, x, row_at, step, rows, width);
    else if (activation->kind == PK_ACT_CLAMP)
        apply_rows(PK_ACT_CLAMP, *activation, x, row_at, step, rows, width);
}

const pk_activate_kernels PK_NAME(pk_activate) = {.run = run};
