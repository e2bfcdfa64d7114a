#include "src/base/isa.h"

#include <stdlib.h>

#include "src/base/error.h"

const char *pk_isa_name(int index) {
    const pk_kernels *kernels = pk_available_kernels(index);
    return kernels ? kernels->isa : NULL;
}

pk_status pk_kernels_for(const char *wanted, const pk_kernels **kernels) {
    const char *source = wanted && *wanted ? "isa" : "PATCHKERN_ISA";
    wanted = wanted && *wanted ? wanted : getenv(source);
    int index = 0;
    PK_TRY(pk_find_name(source, wanted && *wanted ? wanted : NULL, pk_isa_name, PK_UNSUPPORTED,
                        &index));
    *kernels = pk_available_kernels(index);
    return PK_OK;
}

pk_status pk_isa_resolve(const char *wanted, const char **name) {
    const pk_kernels *kernels = NULL;
    PK_REQUIRE(name);
    PK_TRY(pk_kernels_for(wanted, &kernels));
    *name = kernels->isa;
    return PK_OK;
}
