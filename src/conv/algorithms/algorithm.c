#include "src/conv/algorithms/algorithm.h"

static const char automatic[] = "auto";
static const char direct[] = "direct";

const pk_algorithm *const pk_algorithms[PK_ALGORITHMS] = {
    &pk_broadcast, &pk_lanewise, &pk_planar,    &pk_row,    &pk_stencil,
    &pk_winograd,  &pk_fft,      &pk_separable, &pk_scatter};

const char *pk_algorithm_name(int index) {
    return index >= 0 && index < PK_ALGORITHMS ? pk_algorithms[index]->name : NULL;
}

static const char *any_name(int index) {
    return index == 0 ? automatic : index == 1 ? direct : pk_algorithm_name(index - 2);
}

pk_status pk_algorithm_resolve(const char *given, const char **name) {
    int index = 0;
    PK_TRY(pk_find_name("algorithm", given, any_name, PK_INVALID, &index));
    *name = any_name(index);
    return PK_OK;
}

bool pk_algorithm_allowed(const char *name, const pk_algorithm *algorithm) {
    return name == automatic || name == algorithm->name ||
           (name == direct && !algorithm->is_indirect);
}
