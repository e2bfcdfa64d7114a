#include "tests/support/test.h"

static double setting(const char *name, double usual) {
    const char *text = getenv(name);
    return text && *text ? strtod(text, NULL) : usual;
}

uint64_t pk_test_seed(void) {
    return (uint64_t)setting("PATCHKERN_TEST_SEED", 1);
}

bool pk_test_emulated(void) {
    return setting("PATCHKERN_TEST_EMULATED", 0) != 0;
}

double pk_test_scale(void) {
    return setting("PATCHKERN_TEST_SCALE", pk_test_emulated() ? 0.05 : 1);
}

bool pk_test_brief(void) {
    return pk_test_scale() < 1;
}

pk_range pk_test_cases(int64_t usual) {
    int64_t only = (int64_t)setting("PATCHKERN_TEST_CASE", -1);
    if (only >= 0)
        return (pk_range){only, only + 1};
    return (pk_range){0, (int64_t)ceil((double)usual * pk_test_scale())};
}

void pk_test_print_replay(int64_t number) {
    print_error("replay: PATCHKERN_TEST_SEED=%" PRIu64 " PATCHKERN_TEST_CASE=%" PRId64 " %s\n",
                pk_test_seed(), number, pk_test_program());
}

const char *pk_test_level(int index) {
    const char *only = getenv("PATCHKERN_ISA");
    if (only && *only)
        return index == 0 ? only : NULL;
    return pk_isa_name(index);
}

const char *pk_test_isa(int index) {
    const char *name = NULL;
    for (int i = 0; (name = pk_test_level(i)); i++)
        if ((!strchr(name, '_') || !pk_test_level(1)) && index-- == 0)
            break;
    return name;
}

const char *pk_test_name_after(const char *(*names)(int), const char *name) {
    int index = 0;
    while (strcmp(names(index), name) != 0)
        index++;
    return names(index + 1);
}
