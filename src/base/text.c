/* Building text, as error.h declares it. */
#include <stdarg.h>
#include <stdio.h>

#include "src/base/error.h"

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
