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

void pk_text_add(pk_text *text, const char *format, ...) {
    size_t room = text->length < text->size ? text->size - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    int written = vsnprintf(room ? text->data + text->length : NULL, room, format, arguments);
    va_end(arguments);
    if (written > 0)
        text->length += (size_t)written;
}

void pk_text_add_dims(pk_text *text, int count, const int64_t *dims) {
    for (int i = 0; i < count; i++)
        pk_text_add(text, "%s%" PRId64, i ? "x" : "", dims[i]);
}
