/* Failing with a message, and building text. */
#ifndef PK_BASE_ERROR_H
#define PK_BASE_ERROR_H

#include <inttypes.h>

#include "patchkern/base.h"

/* C99's formats. To GCC on Windows, plain `printf` means Microsoft's, which lack %zu. */
#ifdef __clang__
#define PK_PRINTF printf
#else
#define PK_PRINTF gnu_printf
#endif

__attribute__((cold, format(PK_PRINTF, 1, 2))) void pk_set_error(const char *format, ...);

/* Records this thread's message and yields the status. A macro, so that analysers see the value. */
#define pk_fail(status, ...) (pk_set_error(__VA_ARGS__), (status))

/* Returns from the caller on failure; for functions that hold nothing to release. */
#define PK_TRY(call)                                                                               \
    do {                                                                                           \
        pk_status tried_ = (call);                                                                 \
        if (tried_ != PK_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

static inline pk_status pk_check_given(const char *name, bool is_given) {
    return is_given ? PK_OK : pk_fail(PK_INVALID, "%s is NULL", name);
}

static inline const char *pk_first_missing(bool has_a, bool has_b, const char *a, const char *b,
                                           const char *c) {
    return !has_a ? a : !has_b ? b : c;
}

/* Returns from the caller if one of up to three pointers is NULL, with a message that names it. */
#define PK_REQUIRE(...) PK_REQUIRE_THREE(__VA_ARGS__, true, true, true)
#define PK_REQUIRE_THREE(a, b, c, ...)                                                             \
    PK_TRY(pk_check_given(pk_first_missing(a, b, #a, #b, #c), (a) && (b) && (c)))

/* A value below `least` is PK_INVALID, and one above `most` is PK_TOO_LARGE. */
pk_status pk_check_count(const char *name, int64_t value, int64_t least, int64_t most);

/* The same for element `index` of an array, whose least is 0 or 1, and whose limit is 2^56. */
pk_status pk_check_element(const char *name, int index, int64_t value, int64_t least);

/* Checks a value of an enum whose constants run from 0 to `last`. */
static inline pk_status pk_check_enum(const char *name, int value, int last) {
    bool is_known = value >= 0 && value <= last;
    return is_known ? PK_OK : pk_fail(PK_INVALID, "%s is %d, which is unknown", name, value);
}

/* Text that grows as snprintf writes: `length` counts what did not fit, too. */
typedef struct pk_text {
    char *data;
    size_t size, length;
} pk_text;

__attribute__((format(PK_PRINTF, 2, 3))) void pk_text_add(pk_text *text, const char *format, ...);

/* Adds "2x3x4". */
void pk_text_add_dims(pk_text *text, int count, const int64_t *dims);

/* Finds `given` among the names that name_at gives from 0 up to its first NULL. A NULL `given` is
 * the first. A failure has that status, and its message lists the names. */
pk_status pk_find_name(const char *field, const char *given, const char *(*name_at)(int),
                       pk_status failure, int *index);

#endif
