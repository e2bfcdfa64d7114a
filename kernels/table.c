#include "kernels/table.h"

#include "kernels/vec/vec.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

#define DECLARE(name) extern const struct pk_##name##_kernels PK_NAME(pk_##name);
#define POINT_AT(name) .name = &PK_NAME(pk_##name),

PK_FAMILIES(DECLARE)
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

const pk_kernels PK_JOIN(pk_kernels, LEVEL) = {.isa = QUOTE(LEVEL),
                                               .pairs = &PK_NAME(pk_words_pairs),
                                               .quads = QUADS,
                                               .lanes = PK_LANES,
                                               PK_FAMILIES(POINT_AT)};
