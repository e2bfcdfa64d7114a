#include "src/base/isa.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"

const char *pk_isa_name(int index) {
    const pk_kernels *kernels = pk_available_kernels(index);
    return kernels ? kernels->isa : NULL;
}

static void list_available(const char *source, const char *wanted) {
    char names[128];
    pk_text text = {names, sizeof names, 0};
    for (int i = 0; pk_isa_name(i); i++)
        pk_text_add(&text, "%s%s", i ? ", " : "", pk_isa_name(i));
    pk_set_error("%s is \"%.64s\"; the ISAs available here are %s", source, wanted, names);
}

pk_status pk_kernels_for(const char *wanted, const pk_kernels **kernels) {
    const char *source = "isa";
    if (!wanted || !*wanted) {
        source = "PATCHKERN_ISA";
        wanted = getenv(source);
    }
    const pk_kernels *candidate = NULL;
    for (int i = 0; (candidate = pk_available_kernels(i)); i++)
        if (!wanted || !*wanted || strcmp(wanted, candidate->isa) == 0) {
            *kernels = candidate;
            return PK_OK;
        }
    list_available(source, wanted ? wanted : "");
    return PK_UNSUPPORTED;
}

pk_status pk_isa_resolve(const char *wanted, const char **name) {
    const pk_kernels *kernels = NULL;
    if (!name)
        return pk_fail(PK_INVALID, "name is NULL");
    PK_TRY(pk_kernels_for(wanted, &kernels));
    *name = kernels->isa;
    return PK_OK;
}
