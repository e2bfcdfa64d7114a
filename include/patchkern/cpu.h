/* What this CPU has, and which kernels run on it. */
#ifndef PATCHKERN_CPU_H
#define PATCHKERN_CPU_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_cpu_info {
    const char *name;
    int cores;                           /* that this process may use, within its CPU quota */
    size_t l1_bytes, l2_bytes, l3_bytes; /* data caches; typical sizes where the OS gives none */
} pk_cpu_info;

PK_API const pk_cpu_info *pk_cpu(void);

/* The items of work that the machine model prices, such as "MULTIPLY"; NULL past the last. They are
 * for refitting the model, and may change in any release. */
PK_API const char *pk_item_name(int index);

/* The ISAs that this build has and this CPU runs, fastest first; NULL past the last. */
PK_API const char *pk_isa_name(int index);

/* The ISA that a descriptor's `isa` field gives: `wanted`, or else the environment variable
 * PATCHKERN_ISA, or else the fastest. The error for one that is unknown or unavailable lists those
 * that are available. */
PK_API pk_status pk_isa_resolve(const char *wanted, const char **name);

#ifdef __cplusplus
}
#endif
#endif
