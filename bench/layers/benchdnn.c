#include "layers/benchdnn.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "layers/draft.h"
#include "layers/text_file.h"

enum { AXES = 3, UNSET = -1, MOST_LAYERS = 100000 };
static const int64_t LARGEST = INT32_MAX;

/* A key is one of these letters and then d, h or w; or one of the whole keys. */
static const char quantities[] = "iokspd";
enum { INPUT, OUTPUT, KERNEL, STRIDE, PAD, GAP, QUANTITIES };
static const char *const whole_keys[] = {"g", "mb", "ic", "oc"};
enum { GROUPS, BATCH, IN_CHANNELS, OUT_CHANNELS, WHOLES };

typedef struct {
    int64_t whole[WHOLES];
    int64_t axis[AXES][QUANTITIES];
} descriptor;

/* What a batch file's options have set. */
typedef struct {
    int64_t batch;
    bool transposed;
} settings;

static int64_t *find_key(descriptor *self, const char **at) {
    for (int i = 0; i < WHOLES; i++)
        if (strncmp(*at, whole_keys[i], strlen(whole_keys[i])) == 0) {
            *at += strlen(whole_keys[i]);
            return &self->whole[i];
        }
    static const char axes[] = "dhw";
    const char *quantity = strchr(quantities, **at);
    const char *axis = (*at)[1] ? strchr(axes, (*at)[1]) : NULL;
    if (!quantity || !axis)
        return NULL;
    *at += 2;
    return &self->axis[axis - axes][quantity - quantities];
}

/* A name may be quoted, and may end in *N, for a layer that occurs N times. */
static bool read_name(const char *word, draft *into) {
    text name = {0};
    for (; *word; word++)
        if (*word != '"')
            append(&name, "%c", *word);
    char *star = strrchr(name.chars, '*');
    if (star && set_field(into, FIELD_COUNT, star + 1))
        *star = '\0';
    else
        into->sizes[FIELD_COUNT].count = 0;
    return set_field(into, FIELD_NAME, name.chars) || refuse("the name: %s", last_failure());
}

static bool read_keys(const char *at, descriptor *self, draft *into) {
    while (*(at += strspn(at, "_"))) {
        if (*at == 'n')
            return read_name(at + 1, into);
        const char *key = at;
        int64_t *value = find_key(self, &at);
        if (!value || !isdigit((unsigned char)*at))
            return refuse("'%.12s' does not start with a key and a number, such as ic16", key);
        char *end = NULL;
        if ((*value = strtoll(at, &end, 10)) > LARGEST)
            return refuse("'%.20s' is too large", key);
        at = end;
    }
    return true;
}

/* The axes run from the first that is given. If only that one is given, the rest repeat it. */
static int spatial_rank(descriptor *self) {
    bool given[AXES] = {0};
    for (int a = 0; a < AXES; a++)
        for (int q = 0; q < QUANTITIES; q++)
            given[a] = given[a] || self->axis[a][q] != UNSET;
    int first = 0;
    while (first < AXES - 1 && !given[first])
        first++;
    for (int a = first + 1; a < AXES; a++)
        if (!given[a])
            memcpy(self->axis[a], self->axis[a - 1], sizeof self->axis[a]);
    return AXES - first;
}

static void push(draft *into, field which, int64_t value) {
    size_list *sizes = &into->sizes[which];
    sizes->values[sizes->count++] = value;
}

/* A descriptor gives the output and the padding before; the padding after follows from them. */
static bool add_axis(const int64_t *given, draft *into) {
    bool transposed = into->made.transposed;
    int64_t input = given[INPUT];
    int64_t stride = given[STRIDE] == UNSET ? 1 : given[STRIDE];
    int64_t dilation = given[GAP] == UNSET ? 1 : given[GAP] + 1;
    if (input < 1 || given[KERNEL] < 1 || stride < 1 || given[OUTPUT] == 0)
        return refuse("each axis needs an input and a kernel, and no size or stride may be 0");
    int64_t span = (given[KERNEL] - 1) * dilation + 1;
    int64_t before = given[PAD] == UNSET ? 0 : given[PAD];
    int64_t total = 2 * before;
    if (given[OUTPUT] != UNSET)
        total = transposed ? (input - 1) * stride + span - given[OUTPUT]
                           : (given[OUTPUT] - 1) * stride + span - input;
    if (given[PAD] == UNSET && total > 0)
        before = total / 2;
    int64_t after = total - before;
    if (total > LARGEST || (!transposed && after <= -stride) || after < -LARGEST)
        return refuse("an output of %" PRId64 " does not follow from the other sizes",
                      given[OUTPUT]);
    push(into, FIELD_INPUT, input);
    push(into, FIELD_KERNEL, given[KERNEL]);
    push(into, FIELD_STRIDE, stride);
    push(into, FIELD_DILATION, dilation);
    push(into, FIELD_PAD_BEFORE, before);
    push(into, FIELD_PAD_AFTER, after > 0 ? after : 0);
    push(into, FIELD_OUTPUT_PADDING, transposed && after < 0 ? -after : 0);
    return true;
}

static bool add_descriptor(const char *word, const settings *set, layer_list *layers) {
    descriptor given = {.whole = {[GROUPS] = 1, [BATCH] = 2}};
    for (int i = 0; i < AXES * QUANTITIES; i++)
        given.axis[i / QUANTITIES][i % QUANTITIES] = UNSET;
    draft row = {.made.transposed = set->transposed};
    TRY(read_keys(word, &given, &row));
    if (!given.whole[IN_CHANNELS] || !given.whole[OUT_CHANNELS] || !given.whole[BATCH])
        return refuse("it needs ic and oc, and neither they nor mb may be 0");
    push(&row, FIELD_GROUPS, given.whole[GROUPS] ? given.whole[GROUPS] : 1);
    push(&row, FIELD_BATCH, set->batch ? set->batch : given.whole[BATCH]);
    push(&row, FIELD_IN_CHANNELS, given.whole[IN_CHANNELS]);
    push(&row, FIELD_OUT_CHANNELS, given.whole[OUT_CHANNELS]);
    for (int a = AXES - spatial_rank(&given); a < AXES; a++)
        TRY(add_axis(given.axis[a], &row));
    if (layers->count == MOST_LAYERS)
        return refuse("there are more than %d layers", MOST_LAYERS);
    layer made;
    TRY(finish_draft(&row, &made));
    add_layer(layers, &made);
    return true;
}

static bool read_word(const char *word, settings *set, layer_list *layers) {
    if (strncmp(word, "--", 2) != 0)
        return add_descriptor(word, set, layers);
    if (strncmp(word, "--batch", 7) == 0)
        return refuse("pass that file itself to --benchdnn");
    if (strcmp(word, "--conv") == 0 || strcmp(word, "--deconv") == 0)
        set->transposed = word[2] == 'd';
    if (strcmp(word, "--reset") == 0)
        set->batch = 0;
    return strncmp(word, "--mb=", 5) != 0 || parse_number(word + 5, 0, &set->batch);
}

static bool read_line(char *line, settings *set, layer_list *layers) {
    while (*(line += strspn(line, " \t\r\n")) && *line != '#') {
        const char *word = line;
        for (bool quoted = false; *line && (quoted || !strchr(" \t\r\n", *line)); line++)
            quoted ^= *line == '"';
        if (*line)
            *line++ = '\0';
        if (!read_word(word, set, layers))
            return refuse("descriptor '%.60s': %s", word, last_failure());
    }
    return true;
}

bool parse_benchdnn(const char *batch, layer_list *layers) {
    settings set = {0};
    int before = layers->count;
    bool one_line = batch[line_length(batch)] == '\0';
    for (int number = 1; *batch; number++, batch += line_length(batch)) {
        char *line = memcpy(allocate(line_length(batch) + 1, 1), batch, line_length(batch));
        bool fine = read_line(trim(line), &set, layers);
        free(line);
        if (!fine)
            return one_line ? false : refuse("line %d, %s", number, last_failure());
    }
    return layers->count > before || refuse("there is no descriptor");
}

bool read_benchdnn(const char *path, layer_list *layers) {
    char *batch = read_text_file(path);
    bool parsed = batch && parse_benchdnn(batch, layers);
    free(batch);
    return parsed || refuse("%s: %s", path, last_failure());
}
