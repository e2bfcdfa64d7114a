#include "kernels/table.h"

#include "kernels/vec/vec.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

extern const struct pk_activate_kernels PK_NAME(pk_activate);
extern const struct pk_combine_kernels PK_NAME(pk_combine);
extern const struct pk_tile_kernels PK_NAME(pk_tile);
extern const struct pk_slide_kernels PK_NAME(pk_slide);
extern const struct pk_winograd_kernels PK_NAME(pk_winograd);
extern const struct pk_copy_kernels PK_NAME(pk_copy);
extern const struct pk_pool_kernels PK_NAME(pk_pool);
extern const struct pk_accumulate_kernels PK_NAME(pk_accumulate);
extern const struct pk_fft_kernels PK_NAME(pk_fft);
extern const struct pk_fir_kernels PK_NAME(pk_fir);

const pk_kernels PK_NAME(pk_kernels) = {
    .isa = QUOTE(PK_ISA),
    .lanes = PK_LANES,
    .activate = &PK_NAME(pk_activate),
    .combine = &PK_NAME(pk_combine),
    .tile = &PK_NAME(pk_tile),
    .slide = &PK_NAME(pk_slide),
    .winograd = &PK_NAME(pk_winograd),
    .copy = &PK_NAME(pk_copy),
    .pool = &PK_NAME(pk_pool),
    .accumulate = &PK_NAME(pk_accumulate),
    .fft = &PK_NAME(pk_fft),
    .fir = &PK_NAME(pk_fir),
};
