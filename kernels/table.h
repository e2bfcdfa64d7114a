/* The dispatch table, which holds one ISA's kernels. Each family's header declares its record and
 * gives its contract, with no vector type. tests/kernels must have a check for every function. */
#ifndef PK_KERNELS_TABLE_H
#define PK_KERNELS_TABLE_H

typedef struct pk_kernels {
    const char *isa;
    int lanes; /* The floats in a vector. */
    const struct pk_activate_kernels *activate;
    const struct pk_recode_kernels *recode;
    const struct pk_tile_kernels *tile;
    const struct pk_slide_kernels *slide;
    const struct pk_stencil_kernels *stencil;
    const struct pk_winograd_kernels *winograd;
    const struct pk_energy_kernels *energy;
    const struct pk_peak_kernels *peaks;
    const struct pk_copy_kernels *copy;
    const struct pk_pool_kernels *pool;
    const struct pk_accumulate_kernels *accumulate;
    const struct pk_fft_kernels *fft;
    const struct pk_fir_kernels *fir;
    const struct pk_combine_kernels *combine;
    const struct pk_blend_kernels *blend;
    const struct pk_word_kernels *pairs; /* The quantized kernels that widen to int16. */
    const struct pk_word_kernels *quads; /* Those that use dot products of bytes, or NULL. */
} pk_kernels;

#endif
