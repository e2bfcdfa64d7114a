#include "layers/descriptor.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "layers/draft.h"

enum { AXES = 3, UNSET = -1 };

/* A key is one of these letters and then d, h or w; or one of the whole keys. */
static const char quantities[] = "iokspd";
enum { INPUT, OUTPUT, KERNEL, STRIDE, PAD, GAP, QUANTITIES };
static const char *const whole_keys[] = {"g", "mb", "ic", "oc"};
enum { GROUPS, BATCH, IN_CHANNELS, OUT_CHANNELS, WHOLES };

typedef struct {
    int64_t whole[WHOLES];
    int64_t axis[AXES][QUANTITIES];
} descriptor;

static int64_t *find_key(descriptor *self, const char **at) {
    for (int i = 0; i < WHOLES; i++)
        if (strncmp(*at, whole_keys[i], strlen(whole_keys[i])) == 0) {
            *at += strlen(whole_keys[i]);
            return &self->whole[i];
        }
    static const char axes[] = "dhw";
    const char *quantity = strchr(quantities, **at);
    const char *axis = **at && (*at)[1] ? strchr(axes, (*at)[1]) : NULL;
    if (!quantity || !axis)
        return NULL;
    *at += 2;
    return &self->axis[axis - axes][quantity - quantities];
}

bool starts_like_descriptor(const char *word) {
    word += strspn(word, "_");
    return find_key(&(descriptor){0}, &word) && isdigit((unsigned char)*word);
}

bool gives_in_channels(const char *word) {
    const char *key = strstr(word, "ic");
    return key && key < word + strcspn(word, "n") && isdigit((unsigned char)key[2]);
}

/* A name may be quoted, and may end in *N, for a layer that occurs N times. */
static bool read_name(const char *word, draft *into) {
    char *name = allocate(strlen(word) + 1, 1);
    for (char *end = name; *word; word++)
        if (*word != '"')
            *end++ = *word;
    char *star = strrchr(name, '*');
    if (star && set_field(into, FIELD_COUNT, star + 1))
        *star = '\0';
    else
        into->sizes[FIELD_COUNT].count = 0;
    bool fine = set_field(into, FIELD_NAME, name);
    free(name);
    return fine || refuse("the name: %s", last_failure());
}

/* Some of oneDNN's own files leave out the 0 of a padding. */
static bool read_keys(const char *at, descriptor *self, draft *into) {
    while (*(at += strspn(at, "_"))) {
        if (*at == 'n')
            return read_name(at + 1, into);
        const char *key = at;
        int64_t *value = find_key(self, &at);
        bool bare_pad = value && *key == 'p' && (!*at || islower((unsigned char)*at) || *at == '_');
        if (!value || !(isdigit((unsigned char)*at) || bare_pad))
            return refuse("'%.12s' does not start with a key and a number, such as ic16", key);
        char *end = NULL;
        if ((*value = strtoll(at, &end, 10)) > LARGEST_NUMBER)
            return refuse("'%.20s' is too large", key);
        at = end;
    }
    return true;
}

/* A stride of 1 or a padding of 0 does not make an axis by itself. */
static bool is_given(const int64_t *axis) {
    for (int q = 0; q < QUANTITIES; q++)
        if (axis[q] > (q == STRIDE))
            return true;
    return false;
}

/* The axes run from the first that is given. One that is not given repeats the one before. */
static int spatial_rank(descriptor *self) {
    int first = 0;
    while (first < AXES - 1 && !is_given(self->axis[first]))
        first++;
    for (int a = first + 1; a < AXES; a++)
        if (!is_given(self->axis[a]))
            memcpy(self->axis[a], self->axis[a - 1], sizeof self->axis[a]);
    return AXES - first;
}

static int64_t span_of(const int64_t *axis) {
    return (axis[KERNEL] - 1) * (axis[GAP] + 1) + 1;
}

/* Leaves only the output and the padding unset, and no product that could overflow. */
static bool complete_sizes(int64_t *axis) {
    axis[STRIDE] = axis[STRIDE] == UNSET ? 1 : axis[STRIDE];
    axis[GAP] = axis[GAP] == UNSET ? 0 : axis[GAP];
    if (axis[INPUT] < 1 || axis[KERNEL] < 1 || axis[STRIDE] < 1 || axis[OUTPUT] == 0)
        return refuse("each axis needs an input and a kernel, and no size or stride may be 0");
    double reach = fmax((double)axis[INPUT], (double)axis[OUTPUT]) * (double)axis[STRIDE] +
                   (double)(axis[KERNEL] - 1) * (double)(axis[GAP] + 1);
    return reach <= 0x1p62 || refuse("an axis spans more than 2^62 elements");
}

typedef struct {
    int64_t before, after;
} padding;

/* A descriptor gives the output and the padding before; the padding after follows from them. It is
 * negative where inputs are left over, or where a transposed layer has output padding. */
static padding padding_of(const int64_t *axis, bool transposed) {
    if (axis[OUTPUT] == UNSET)
        return axis[PAD] == UNSET ? (padding){0, 0} : (padding){axis[PAD], axis[PAD]};
    int64_t narrow = axis[transposed ? INPUT : OUTPUT];
    int64_t total = (narrow - 1) * axis[STRIDE] + span_of(axis) - axis[transposed ? OUTPUT : INPUT];
    int64_t before = axis[PAD] == UNSET ? (total > 0 ? total / 2 : 0) : axis[PAD];
    return (padding){before, total - before};
}

/* Less than one stride may be left over. */
static bool fits(const int64_t *axis, bool transposed) {
    return padding_of(axis, transposed).after > -axis[STRIDE];
}

/* The sign of a transposed layer is an axis that grows, and that either has even padding when
 * transposed, or as a forward one would have windows wholly in the padding. */
static bool looks_transposed(const descriptor *self, int rank) {
    bool has_sign = false;
    for (int a = AXES - rank; a < AXES; a++) {
        const int64_t *axis = self->axis[a];
        if (!fits(axis, true))
            return false;
        has_sign |= axis[OUTPUT] > axis[INPUT] && (padding_of(axis, true).after == axis[PAD] ||
                                                   padding_of(axis, false).after >= span_of(axis));
    }
    return has_sign;
}

static void push(draft *into, field which, int64_t value) {
    size_list *sizes = &into->sizes[which];
    sizes->values[sizes->count++] = value;
}

static bool add_axis(const int64_t *axis, direction stated, draft *into) {
    bool transposed = stated == TRANSPOSED;
    padding pads = padding_of(axis, transposed);
    if ((!transposed && !fits(axis, false)) || llabs(pads.after) > LARGEST_NUMBER ||
        pads.before > LARGEST_NUMBER)
        return refuse("an output of %" PRId64 " does not follow from the other sizes%s",
                      axis[OUTPUT],
                      stated == UNSTATED && fits(axis, true)
                          ? "; if the layers are transposed, add --transposed"
                          : "");
    push(into, FIELD_INPUT, axis[INPUT]);
    push(into, FIELD_KERNEL, axis[KERNEL]);
    push(into, FIELD_STRIDE, axis[STRIDE]);
    push(into, FIELD_DILATION, axis[GAP] + 1);
    push(into, FIELD_PAD_BEFORE, pads.before);
    push(into, FIELD_PAD_AFTER, pads.after > 0 ? pads.after : 0);
    push(into, FIELD_OUTPUT_PADDING, transposed && pads.after < 0 ? -pads.after : 0);
    return true;
}

bool parse_descriptor(const char *word, direction stated, int64_t batch, layer *made) {
    descriptor given = {.whole = {[GROUPS] = 1, [BATCH] = 2}};
    for (int i = 0; i < AXES * QUANTITIES; i++)
        given.axis[i / QUANTITIES][i % QUANTITIES] = UNSET;
    draft row = {.made.transposed = stated == TRANSPOSED};
    TRY(read_keys(word, &given, &row));
    if (!given.whole[IN_CHANNELS] || !given.whole[OUT_CHANNELS] || !given.whole[BATCH])
        return refuse("it needs ic and oc, and neither they nor mb may be 0");
    push(&row, FIELD_GROUPS, given.whole[GROUPS] ? given.whole[GROUPS] : 1);
    push(&row, FIELD_BATCH, batch ? batch : given.whole[BATCH]);
    push(&row, FIELD_IN_CHANNELS, given.whole[IN_CHANNELS]);
    push(&row, FIELD_OUT_CHANNELS, given.whole[OUT_CHANNELS]);
    int rank = spatial_rank(&given);
    for (int a = AXES - rank; a < AXES; a++)
        TRY(complete_sizes(given.axis[a]) && add_axis(given.axis[a], stated, &row));
    if (stated == UNSTATED && looks_transposed(&given, rank))
        return refuse("its sizes are those of a transposed layer; add --transposed, or "
                      "--no-transposed if it is a forward one with that much padding");
    return finish_draft(&row, made);
}
