#include "src/conv/algorithms/algorithm.h"

#include <string.h>

static const char automatic[] = "auto";
static const char direct[] = "direct";

const pk_algorithm *const pk_algorithms[PK_ALGORITHMS] = {
    &pk_broadcast, &pk_lanewise, &pk_planar, &pk_row, &pk_stencil, &pk_winograd};

const char *pk_algorithm_name(int index) {
    return index >= 0 && index < PK_ALGORITHMS ? pk_algorithms[index]->name : NULL;
}

static const char *any_name(int index) {
    return index == 0 ? automatic : index == 1 ? direct : pk_algorithm_name(index - 2);
}

pk_status pk_algorithm_resolve(const char *given, const char **name) {
    for (int i = 0; any_name(i); i++)
        if (!given || strcmp(given, any_name(i)) == 0) {
            *name = any_name(i);
            return PK_OK;
        }
    char names[128];
    pk_text text = {names, sizeof names, 0};
    for (int i = 0; any_name(i); i++)
        pk_text_add(&text, "%s%s", i ? ", " : "", any_name(i));
    return pk_fail(PK_INVALID, "algorithm is \"%.64s\"; it must be one of %s", given, names);
}

bool pk_algorithm_allowed(const char *name, const pk_algorithm *algorithm) {
    return name == automatic || name == algorithm->name ||
           (name == direct && !algorithm->most_tile);
}
