/* The text form of a shape. */
#include "src/shape/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"

pk_list_text pk_list(int count, const int64_t *values) {
    pk_list_text list = {"["};
    pk_text text = {list.text, sizeof list.text, 1};
    for (int i = 0; i < count; i++)
        pk_text_add(&text, "%s%" PRId64, i ? ", " : "", values[i]);
    pk_text_add(&text, "]");
    return list;
}

size_t pk_shape_format(const pk_shape *shape, char *text, size_t size) {
    pk_text out = {text, text ? size : 0, 0};
    if (pk_shape_check(shape) != PK_OK) {
        pk_text_add(&out, "not a shape: %s", pk_last_error());
        return out.length;
    }
    pk_shape dense = pk_shape_new(shape->rank, shape->dims);
    dense.offset = shape->offset;
    pk_text_add(&out, "Shape%s", pk_dims(shape).text);
    if (!pk_shape_equal(shape, &dense))
        pk_text_add(&out, " strides %s", pk_list(shape->rank, shape->strides).text);
    if (shape->offset)
        pk_text_add(&out, " offset %" PRId64, shape->offset);
    return out.length;
}

typedef struct {
    const char *start, *at;
} reader;

static bool accept(reader *in, const char *word) {
    while (isspace((unsigned char)*in->at))
        in->at++;
    bool found = strncmp(in->at, word, strlen(word)) == 0;
    in->at += found ? strlen(word) : 0;
    return found;
}

static pk_status expected(const reader *in, const char *what) {
    return pk_fail(PK_INVALID, "the shape's text needs %s at position %td", what,
                   in->at - in->start);
}

static pk_status read_integer(reader *in, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(in->at, &end, 10);
    if (end == in->at)
        return expected(in, "an integer");
    if (errno == ERANGE)
        return pk_fail(PK_TOO_LARGE, "the integer at position %td of the shape's text overflows",
                       in->at - in->start);
    in->at = end;
    return PK_OK;
}

static pk_status read_list(reader *in, int *count, int64_t *values) {
    if (!accept(in, "["))
        return expected(in, "\"[\"");
    for (*count = 0; !accept(in, "]"); ++*count) {
        if (*count > 0 && !accept(in, ","))
            return expected(in, "\",\" or \"]\"");
        if (*count == PK_MAX_RANK)
            return pk_fail(PK_TOO_LARGE, "the shape's text has more than %d axes", PK_MAX_RANK);
        PK_TRY(read_integer(in, &values[*count]));
    }
    return PK_OK;
}

pk_status pk_shape_parse(const char *text, pk_shape *shape) {
    PK_REQUIRE(text);
    reader in = {text, text};
    pk_shape read = {0};
    if (!accept(&in, "Shape"))
        return expected(&in, "\"Shape\"");
    PK_TRY(read_list(&in, &read.rank, read.dims));
    int count = read.rank;
    bool strided = accept(&in, "strides");
    if (strided)
        PK_TRY(read_list(&in, &count, read.strides));
    if (count != read.rank)
        return pk_fail(PK_INVALID, "the shape's text has %d dims but %d strides", read.rank, count);
    if (accept(&in, "offset"))
        PK_TRY(read_integer(&in, &read.offset));
    if (accept(&in, "") && *in.at)
        return expected(&in, "its end");
    return pk_shape_offset(read.rank, read.dims, strided ? read.strides : NULL, read.offset, shape);
}
