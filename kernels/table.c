#include "kernels/table.h"

#include "kernels/vec/vec.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

extern const struct pk_activate_kernels PK_NAME(pk_activate);
extern const struct pk_blend_kernels PK_NAME(pk_blend);
extern const struct pk_combine_kernels PK_NAME(pk_combine);
extern const struct pk_recode_kernels PK_NAME(pk_recode);
extern const struct pk_tile_kernels PK_NAME(pk_tile);
extern const struct pk_slide_kernels PK_NAME(pk_slide);
extern const struct pk_stencil_kernels PK_NAME(pk_stencil);
extern const struct pk_winograd_kernels PK_NAME(pk_winograd);
extern const struct pk_energy_kernels PK_NAME(pk_energy);
extern const struct pk_peak_kernels PK_NAME(pk_peaks);
extern const struct pk_copy_kernels PK_NAME(pk_copy);
extern const struct pk_pool_kernels PK_NAME(pk_pool);
extern const struct pk_accumulate_kernels PK_NAME(pk_accumulate);
extern const struct pk_fft_kernels PK_NAME(pk_fft);
extern const struct pk_fir_kernels PK_NAME(pk_fir);
extern const struct pk_word_kernels PK_NAME(pk_words_pairs);

/* A level with dot products is its ISA's table, with quads. */
#ifdef PK_VARIANT
extern const struct pk_word_kernels PK_JOIN(pk_words, PK_VARIANT);
#define LEVEL PK_VARIANT
#define QUADS &PK_JOIN(pk_words, PK_VARIANT)
#else
#define LEVEL PK_ISA
#define QUADS NULL
#endif

const pk_kernels PK_JOIN(pk_kernels, LEVEL) = {
    .isa = QUOTE(LEVEL),
    .pairs = &PK_NAME(pk_words_pairs),
    .quads = QUADS,
    .lanes = PK_LANES,
    .activate = &PK_NAME(pk_activate),
    .blend = &PK_NAME(pk_blend),
    .combine = &PK_NAME(pk_combine),
    .recode = &PK_NAME(pk_recode),
    .tile = &PK_NAME(pk_tile),
    .slide = &PK_NAME(pk_slide),
    .stencil = &PK_NAME(pk_stencil),
    .winograd = &PK_NAME(pk_winograd),
    .energy = &PK_NAME(pk_energy),
    .peaks = &PK_NAME(pk_peaks),
    .copy = &PK_NAME(pk_copy),
    .pool = &PK_NAME(pk_pool),
    .accumulate = &PK_NAME(pk_accumulate),
    .fft = &PK_NAME(pk_fft),
    .fir = &PK_NAME(pk_fir),
};
