#include "kernels/table.h"

#include "kernels/vec/vec.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

#define DECLARE(name) extern const struct pk_##name##_kernels PK_NAME(pk_##name);
#define POINT_AT(name) .name = &PK_NAME(pk_##name),

PK_FAMILIES(DECLARE)

/* CMake names the level, which shares its ISA's float kernels, and its records of words. */
extern const struct pk_word_kernels PK_JOIN(pk_words, PK_PAIRS);
#ifdef PK_QUADS
extern const struct pk_word_kernels PK_JOIN(pk_words, PK_QUADS);
#define QUADS &PK_JOIN(pk_words, PK_QUADS)
#else
#define QUADS NULL
#endif

const pk_kernels PK_JOIN(pk_kernels, PK_LEVEL) = {.isa = QUOTE(PK_LEVEL),
                                                  .pairs = &PK_JOIN(pk_words, PK_PAIRS),
                                                  .quads = QUADS,
                                                  .lanes = PK_LANES,
                                                  PK_FAMILIES(POINT_AT)};
