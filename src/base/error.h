/* Failing with a message, and building text. */
#ifndef PK_BASE_ERROR_H
#define PK_BASE_ERROR_H

#include <inttypes.h>

#include "patchkern/base.h"

__attribute__((cold, format(printf, 1, 2))) void pk_set_error(const char *format, ...);

/* Records this thread's message and yields the status. A macro, so that analysers see the value. */
#define pk_fail(status, ...) (pk_set_error(__VA_ARGS__), (status))

/* Returns from the caller on failure; for functions that hold nothing to release. */
#define PK_TRY(call)                                                                               \
    do {                                                                                           \
        pk_status tried_ = (call);                                                                 \
        if (tried_ != PK_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

/* A value below `least` is PK_INVALID, and one above `most` is PK_TOO_LARGE. */
pk_status pk_check_count(const char *name, int64_t value, int64_t least, int64_t most);

/* Text that grows as snprintf writes: `length` counts what did not fit, too. */
typedef struct pk_text {
    char *data;
    size_t size, length;
} pk_text;

__attribute__((format(printf, 2, 3))) void pk_text_add(pk_text *text, const char *format, ...);

/* Adds "2x3x4". */
void pk_text_add_dims(pk_text *text, int count, const int64_t *dims);

#endif
