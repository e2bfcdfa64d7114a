#include "tests/support/test.h"

void pk_test_fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    pk_test_report(NULL);
    pk_test_allocator_restore();
    _fail(file, line);
    abort();
}

void *pk_test_calloc(int64_t count, size_t size) {
    void *block = calloc(count ? (size_t)count : 1, size);
    if (!block)
        pk_test_fail("no memory for %" PRId64 " elements", count);
    return block;
}
