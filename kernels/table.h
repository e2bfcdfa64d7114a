/* The dispatch table, which holds one ISA's kernels. Each family's header declares its record and
 * gives its contract, with no vector type. tests/kernels must have a check for every function. */
#ifndef PK_KERNELS_TABLE_H
#define PK_KERNELS_TABLE_H

/* Family `name` has a record of the type pk_name_kernels, defined as PK_NAME(pk_name). */
/* clang-format off */
#define PK_FAMILIES(X) \
    X(tile) X(skip) X(slide) X(stencil) X(winograd) X(weights) X(energy) X(pool) X(fft) X(fir) \
    X(peaks) X(copy) X(halves) X(accumulate) X(activate) X(blend) X(combine) X(recode) \
    X(normalize) X(rows) X(resample)
/* clang-format on */
#define PK_FAMILY_FIELD(name) const struct pk_##name##_kernels *name;

typedef struct pk_kernels {
    const char *isa;
    int lanes; /* The floats in a vector. */
    PK_FAMILIES(PK_FAMILY_FIELD)
    const struct pk_word_kernels *pairs; /* The quantized kernels that widen to int16. */
    const struct pk_word_kernels *quads; /* Those that multiply bytes, or NULL. */
} pk_kernels;

#endif
