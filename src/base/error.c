#include "src/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 512 };

static _Thread_local char message[MESSAGE_BYTES];

const char *pk_last_error(void) {
    return message;
}

void pk_set_error(const char *format, ...) {
    char next[MESSAGE_BYTES] = ""; /* an argument may be the previous message */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(message, next, sizeof next);
}

pk_status pk_check_count(const char *name, int64_t value, int64_t least, int64_t most) {
    if (value < least)
        return pk_fail(PK_INVALID, "%s is %" PRId64 "; it must be at least %" PRId64, name, value,
                       least);
    if (value > most)
        return pk_fail(PK_TOO_LARGE, "%s is %" PRId64 "; the limit is %" PRId64, name, value, most);
    return PK_OK;
}

pk_status pk_check_element(const char *name, int index, int64_t value, int64_t least) {
    if (value < least)
        return pk_fail(PK_INVALID, "%s[%d] is %" PRId64 "; it must be %s", name, index, value,
                       least ? "at least 1" : "0 or more");
    if (value > (int64_t)1 << 56)
        return pk_fail(PK_TOO_LARGE, "%s[%d] is %" PRId64 "; the limit is 2^56", name, index,
                       value);
    return PK_OK;
}

pk_status pk_find_name(const char *field, const char *given, const char *(*name_at)(int),
                       pk_status failure, int *index) {
    for (*index = 0; name_at(*index); ++*index)
        if (!given || strcmp(given, name_at(*index)) == 0)
            return PK_OK;
    char names[128];
    pk_text text = {names, sizeof names, 0};
    for (int i = 0; name_at(i); i++)
        pk_text_add(&text, "%s%s", i ? ", " : "", name_at(i));
    return pk_fail(failure, "%s is \"%.64s\"; it must be one of %s", field, given, names);
}
