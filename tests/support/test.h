/* What every C test includes: cmocka, the public API and the helpers of this folder. */
#ifndef PK_TEST_H
#define PK_TEST_H

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "patchkern/patchkern.h"
#include "src/base/error.h"
#include "tests/support/allocator.h"
#include "tests/support/compare.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"
#include "tests/support/report.h"
#include "tests/support/settings.h"
#include "tests/support/system.h"

#define PK_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Fails the test. Unlike cmocka's fail_msg, analysers know that it does not return. */
#define pk_test_fail(...) pk_test_fail_at(__FILE__, __LINE__, __VA_ARGS__)

/* The call succeeds; if not, the library's message is shown. */
#define assert_ok(call) pk_test_expect(__FILE__, __LINE__, (call), PK_OK, "")

/* The call fails with that status, and its message holds `text`. */
#define assert_refused(call, status, text) pk_test_expect(__FILE__, __LINE__, (call), status, text)

__attribute__((noreturn, format(PK_PRINTF, 3, 4))) void pk_test_fail_at(const char *file, int line,
                                                                        const char *format, ...);

static inline void pk_test_expect(const char *file, int line, pk_status got, pk_status want,
                                  const char *text) {
    if (got != want || (got != PK_OK && !strstr(pk_last_error(), text)))
        pk_test_fail_at(file, line, "status %d \"%s\", expected %d \"%s\"", (int)got,
                        got == PK_OK ? "" : pk_last_error(), (int)want, text);
}

/* Zeroed memory for the test's own use, released by free. It is never NULL. */
__attribute__((returns_nonnull)) void *pk_test_calloc(int64_t count, size_t size);

#endif
