#include <stdio.h>

#include "tests/support/test.h"

static char note[4096];
static int64_t running = -1;

void pk_test_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (note[0] && getenv("PATCHKERN_TEST_VERBOSE"))
        (void)fprintf(stderr, "case %" PRId64 ": %s\n", running, note);
}

void pk_test_run_cases(int64_t usual, void (*check)(pk_random *random)) {
    pk_range cases = pk_test_cases(usual);
    for (running = cases.begin; running < cases.end; running++) {
        pk_random random = pk_random_for_case(running);
        check(&random);
    }
    running = -1;
    note[0] = 0;
}

int pk_test_report(void **state) {
    (void)state;
    if (note[0])
        (void)fprintf(stderr, "%s\n", note);
    if (running >= 0)
        pk_test_print_replay(running);
    running = -1;
    note[0] = 0;
    return 0;
}
