/* Stands in for onednn.c in a build without oneDNN. */
#include "engines/engines.h"

bool start_onednn(const char *isa, text *title) {
    (void)isa, (void)title;
    return refuse("this build has no oneDNN: put oneDNN 3 on CMAKE_PREFIX_PATH and build again");
}

runner *new_onednn_runner(problem *given, const variant *how, int way) {
    (void)given, (void)how, (void)way;
    return NULL;
}
