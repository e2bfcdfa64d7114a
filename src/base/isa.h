/* Choosing a kernel table by name. */
#ifndef PK_BASE_ISA_H
#define PK_BASE_ISA_H

#include "dispatch/dispatch.h"

/* The table of the ISA that pk_isa_resolve names. */
pk_status pk_kernels_for(const char *wanted, const pk_kernels **kernels);

#endif
