#include "kernels/table.h"

#include "kernels/vec/vec.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

extern const struct pk_activate_kernels PK_NAME(pk_activate);
extern const struct pk_copy_kernels PK_NAME(pk_copy);

const pk_kernels PK_NAME(pk_kernels) = {
    .isa = QUOTE(PK_ISA),
    .lanes = PK_LANES,
    .activate = &PK_NAME(pk_activate),
    .copy = &PK_NAME(pk_copy),
};
