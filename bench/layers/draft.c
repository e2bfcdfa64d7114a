#include "layers/draft.h"

#include <string.h>
#include <strings.h>

#include "layers/text_file.h"

const char *const field_names[FIELDS] = {
    "name",   "network",     "class",        "op",         "transposed", "count",
    "batch",  "in_channels", "out_channels", "groups",     "input",      "kernel",
    "stride", "dilation",    "pad",          "pad_before", "pad_after",  "output_padding"};

/* The bytes of the multiplication sign at `at`: x, X, * or U+00D7. */
static size_t times_sign(const char *at) {
    if (*at == 'x' || *at == 'X' || *at == '*')
        return 1;
    return strncmp(at, "\xC3\x97", 2) == 0 ? 2 : 0;
}

static bool add_size(const char *digits, size_t length, int64_t least, size_list *sizes) {
    return parse_number(text_of("%.*s", (int)length, digits).chars, least,
                        &sizes->values[sizes->count++]);
}

/* Reads (3, 3), (3,), [3, 3] or [3 3], as Python and NumPy print them. Without the brackets, a
 * comma could be a decimal point or a mark for thousands. */
static bool parse_tuple(const char *word, int64_t least, int most, size_list *sizes) {
    const char *at = word + 1 + strspn(word + 1, " ");
    for (size_t length = 0; sizes->count < most && (length = strcspn(at, " ,)]"));) {
        TRY(add_size(at, length, least, sizes));
        at += length + strspn(at + length, " ");
        at += *at == ',' ? 1 + strspn(at + 1, " ") : 0;
    }
    if (!*at)
        return refuse("'%.40s' has no closing bracket; in a table with commas between its cells, "
                      "put such a cell in quotes",
                      word);
    return (sizes->count > 0 && strcmp(at, word[0] == '(' ? ")" : "]") == 0) ||
           refuse(most == 1 ? "'%.40s' is not %d number"
                            : "'%.40s' is not 1 to %d sizes in brackets, such as (3, 3)",
                  word, most);
}

bool parse_sizes(const char *word, int64_t least, int most, size_list *sizes) {
    *sizes = (size_list){0};
    if (word[0] == '(' || word[0] == '[')
        return parse_tuple(word, least, most, sizes);
    for (const char *at = word;; at += times_sign(at)) {
        size_t length = 0;
        while (at[length] && !times_sign(at + length))
            length++;
        if (sizes->count == most || (length == 0 && most > 1))
            return refuse(most == 1 ? "'%.40s' is not %d number"
                                    : "'%.40s' is not 1 to %d sizes joined by x, such as 3x3",
                          word, most);
        TRY(add_size(at, length, least, sizes));
        at += length;
        if (!*at)
            return true;
    }
}

static bool set_name(const char **name, const char *word) {
    *name = keep_string(word);
    return is_utf8(word) || refuse("it is not UTF-8 text");
}

bool set_field(draft *self, field which, const char *word) {
    static const char *const switches[] = {"0", "1", "false", "true", "no", "yes", "0.0", "1.0"};
    int index = 0;
    switch (which) {
    case FIELD_NAME:
        return set_name(&self->made.name, word);
    case FIELD_NETWORK:
        return set_name(&self->made.network, word);
    case FIELD_CLASS:
        return set_name(&self->made.class_name, word);
    case FIELD_OP:
        TRY((index = find_name(word, operator_names, OP_COUNT)) >= 0);
        self->made.op = (operator_kind)index;
        return true;
    case FIELD_TRANSPOSED:
        TRY((index = find_name(word, switches, COUNT_OF(switches))) >= 0);
        self->made.transposed = index % 2;
        return true;
    default:
        if (which == FIELD_PAD && (self->same_padding = strcasecmp(word, "same") == 0))
            return true;
        if (which == FIELD_PAD && strcasecmp(word, "valid") == 0)
            word = "0";
        return parse_sizes(word, which < FIELD_PAD, which < FIELD_INPUT ? 1 : PK_MAX_SPATIAL,
                           &self->sizes[which]);
    }
}

bool set_input_tensor(draft *self, const char *word) {
    size_list dims;
    TRY(parse_sizes(word, 1, 2 + PK_MAX_SPATIAL, &dims));
    if (dims.count < 3)
        return refuse("'%.40s' needs the batch, the channels and 1 to 4 sizes, such as 1x64x56x56",
                      word);
    self->sizes[FIELD_BATCH] = (size_list){1, {dims.values[0]}};
    self->sizes[FIELD_IN_CHANNELS] = (size_list){1, {dims.values[1]}};
    size_list *input = &self->sizes[FIELD_INPUT];
    input->count = dims.count - 2;
    memcpy(input->values, dims.values + 2, (size_t)input->count * sizeof *dims.values);
    return true;
}

static int64_t value_or(const draft *self, field which, int axis, int64_t usual) {
    const size_list *sizes = &self->sizes[which];
    return sizes->count ? sizes->values[sizes->count > 1 ? axis : 0] : usual;
}

static bool check_given(const draft *self) {
    static const field needed[] = {FIELD_INPUT, FIELD_IN_CHANNELS, FIELD_KERNEL,
                                   FIELD_OUT_CHANNELS};
    for (int i = 0; i < COUNT_OF(needed) - (self->made.op != OP_CONV); i++)
        if (!self->sizes[needed[i]].count)
            return refuse("%s is missing", field_names[needed[i]]);
    int rank = self->sizes[FIELD_INPUT].count;
    for (int f = FIELD_KERNEL; f < FIELDS; f++)
        if (self->sizes[f].count > 1 && self->sizes[f].count != rank)
            return refuse("%s has %d sizes, but the input has %d spatial axes", field_names[f],
                          self->sizes[f].count, rank);
    return true;
}

/* The padding that gives ceil(input / stride) outputs, or input x stride when transposed. */
static int64_t same_padding(const layer *made, int a) {
    const pk_window *w = &made->window;
    double span = (double)(w->kernel[a] - 1) * (double)w->dilation[a] + 1;
    int64_t covered = made->transposed ? w->stride[a] - made->output_padding[a]
                                       : (made->input[a] - 1) % w->stride[a] + 1;
    double total = span - (double)covered;
    return total > 0 && total < (double)PK_MAX_ELEMENTS ? (int64_t)total : 0;
}

static void fill_axis(const draft *self, layer *made, int a) {
    pk_window *w = &made->window;
    bool pools = made->op == OP_MAX_POOL || made->op == OP_AVG_POOL;
    made->input[a] = value_or(self, FIELD_INPUT, a, 0);
    made->output_padding[a] = value_or(self, FIELD_OUTPUT_PADDING, a, 0);
    w->kernel[a] = value_or(self, FIELD_KERNEL, a, 1);
    w->stride[a] = value_or(self, FIELD_STRIDE, a, pools ? w->kernel[a] : 1);
    w->dilation[a] = value_or(self, FIELD_DILATION, a, 1);
    int64_t total =
        self->same_padding ? same_padding(made, a) : 2 * value_or(self, FIELD_PAD, a, 0);
    w->pad_before[a] = value_or(self, FIELD_PAD_BEFORE, a, total / 2);
    w->pad_after[a] = value_or(self, FIELD_PAD_AFTER, a, total - total / 2);
}

/* A FIR filter is a causal window: its history stands where the padding would. */
static bool make_causal(layer *made) {
    pk_window *w = &made->window;
    if (made->rank != 1 || made->batch != 1 || w->dilation[0] > 1 || w->pad_before[0] ||
        w->pad_after[0])
        return refuse(
            "a FIR filter takes an input of 1 x channels x samples, a kernel and a stride");
    w->pad_before[0] = w->kernel[0] - 1;
    return true;
}

bool finish_draft(const draft *self, layer *made) {
    TRY(check_given(self));
    *made = self->made;
    made->rank = self->sizes[FIELD_INPUT].count;
    made->count = value_or(self, FIELD_COUNT, 0, 1);
    made->batch = value_or(self, FIELD_BATCH, 0, 1);
    made->in_channels = value_or(self, FIELD_IN_CHANNELS, 0, 0);
    made->out_channels = value_or(self, FIELD_OUT_CHANNELS, 0, made->in_channels);
    made->groups = made->op == OP_CONV ? value_or(self, FIELD_GROUPS, 0, 1) : made->in_channels;
    if (made->op != OP_CONV && (made->transposed || made->out_channels != made->in_channels))
        return refuse("%s keeps its channels, and cannot be transposed", operator_names[made->op]);
    for (int a = 0; a < made->rank; a++)
        fill_axis(self, made, a);
    if (made->op == OP_FIR)
        TRY(make_causal(made));
    return complete_layer(made);
}
