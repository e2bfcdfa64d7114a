/* Saying which of many cases failed. */
#ifndef PK_TEST_REPORT_H
#define PK_TEST_REPORT_H

#include "src/base/error.h"
#include "tests/support/random.h"

/* Describes the work at hand, for a failure to print. PATCHKERN_TEST_VERBOSE=1 prints it now. */
__attribute__((format(PK_PRINTF, 1, 2))) void pk_test_note(const char *format, ...);

/* Runs `check` on the generator of each of pk_test_cases. A failure prints the replay line. */
void pk_test_run_cases(int64_t usual, void (*check)(pk_random *random));

/* Prints the note and the replay line, if any, and forgets them. As a test's teardown, it does so
 * after a crash or one of cmocka's own assertions too. */
int pk_test_report(void **state);

/* In place of cmocka_unit_test. */
#define pk_unit_test(test) cmocka_unit_test_teardown(test, pk_test_report)

#endif
