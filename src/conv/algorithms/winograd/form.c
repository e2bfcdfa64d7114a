#include "src/conv/algorithms/winograd/form.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/conv/algorithms/winograd/tiling.h"
#include "src/conv/quantized/quantized.h"

/* So many output channels are transformed together. */
enum { STRIDE = 16 };

const pk_form *pk_form_find(const pk_filter *filter, const pk_winograd_setup *setup) {
    const pk_form *form = filter->forms.winograd;
    while (form && (memcmp(form->axes, setup->axes, sizeof form->axes) != 0 ||
                    (!form->weights && !setup->is_unstored)))
        form = form->next;
    return form;
}

void pk_winograd_forms_free(pk_form *forms) {
    while (forms) {
        pk_form *next = forms->next;
        pk_free(forms);
        forms = next;
    }
}

/* The table of squared weights that another form has for the setup's live taps, or NULL. */
static float *shared_energies(const pk_filter *filter, const pk_winograd_setup *setup) {
    for (const pk_form *form = filter->forms.winograd; form; form = form->next) {
        bool same = true;
        for (int a = 0; a < PK_MAX_SPATIAL; a++)
            same &= memcmp(&form->axes[a].live, &setup->axes[a].live, sizeof(pk_range)) == 0;
        if (same)
            return form->energies;
    }
    return NULL;
}

/* Lays out one allocation for the form, its tables and its weights, and returns its size. */
static size_t carve(const pk_problem *problem, const pk_winograd_setup *setup,
                    const pk_tiling *tilings, char *block, pk_form *form) {
    const pk_filter *filter = problem->filter;
    int64_t products = 1;
    *form = (pk_form){.filter = filter, .point_count = 1, .segment_count = 1};
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        form->point_count *= tilings[a].points;
        form->segment_count *= pk_segments(&tilings[a]);
        products *= pk_tiling_products(&tilings[a]);
    }
    int64_t floats =
        filter->groups * products * filter->panels_per_bundle * filter->inputs * filter->pitch;
    char *cursor = block;
    pk_carve(&cursor, sizeof *form);
    form->products_before = pk_carve(&cursor, (size_t)(form->point_count + 1) * sizeof(int64_t));
    form->infinite_axes = pk_carve(&cursor, (size_t)form->point_count);
    form->short_axes = pk_carve(&cursor, (size_t)form->segment_count);
    form->line_gains =
        pk_carve(&cursor, (size_t)(form->point_count / tilings[PK_X].points) * sizeof(float));
    form->set_pitch = pk_set_pitch(problem);
    int64_t columns = filter->groups * pk_round_up(filter->outputs, form->set_pitch);
    form->energies = shared_energies(filter, setup);
    if (!form->energies && !filter->is_exact)
        form->energies =
            pk_carve(&cursor, (size_t)(columns * (filter->inputs + 1)) * sizeof(float));
    if (!setup->is_unstored)
        form->weights =
            pk_carve(&cursor, (size_t)(floats + problem->kernels->lanes) * sizeof(float));
    return (size_t)(cursor - block);
}

size_t pk_form_bytes(const pk_problem *problem, const pk_winograd_setup *setup) {
    pk_tiling tilings[PK_MAX_SPATIAL];
    pk_form unused;
    pk_tilings_of(problem, setup, tilings);
    return carve(problem, setup, tilings, NULL, &unused);
}

static void fill_tables(pk_form *form, const pk_tiling *tilings) {
    for (int a = PK_Y; a <= PK_X; a++)
        for (int point = 0; point < tilings[a].points; point++)
            for (int tap = 0; tap < tilings[a].taps; tap++)
                form->matrices[a - PK_Y][point][tap] =
                    (float)pk_point_weight(false, tilings[a].points, point, tap, tilings[a].taps);
    float *gain = form->line_gains;
    for (int z = 0; z < tilings[PK_Z].points; z++)
        for (int y = 0; y < tilings[PK_Y].points; y++)
            *gain++ = form->points[PK_Z].gains[z] * form->points[PK_Y].gains[y];
    for (int64_t segment = 0; segment < form->segment_count; segment++) {
        int64_t rest = segment;
        for (int a = PK_X; a >= 0; rest /= pk_segments(&tilings[a--]))
            if (pk_segment_at(&tilings[a], rest % pk_segments(&tilings[a])).taps < tilings[a].taps)
                form->short_axes[segment] |= 1U << a;
    }
    for (int64_t point = 0; point < form->point_count; point++) {
        int64_t rest = point;
        for (int a = PK_X; a >= 0; rest /= tilings[a--].points)
            if (rest % tilings[a].points == tilings[a].points - 1)
                form->infinite_axes[point] |= 1U << a;
        int64_t *count = &form->products_before[point + 1];
        *count = count[-1];
        for (int64_t segment = 0; segment < form->segment_count; segment++)
            *count += !(form->infinite_axes[point] & form->short_axes[segment]);
    }
}

typedef double doubles __attribute__((vector_size(16)));
typedef int16_t shorts __attribute__((vector_size(16)));

/* Floats are transformed in double, and words of two in int16. */
typedef union {
    double reals[STRIDE];
    doubles real_vectors[STRIDE / 2];
    uint32_t words[STRIDE];
    shorts word_vectors[STRIDE / 4];
} lanes;

typedef struct {
    const pk_problem *problem;
    const pk_tiling *tilings;
    pk_form *form;
    double matrices[PK_MAX_SPATIAL][PK_MAX_POINTS][PK_MAX_POINTS];
    lanes *values, *spare; /* a form's points each */
    int64_t *taps;         /* of the filter, for each of the segment's; -1 for one that it lacks */
    int64_t *segments_before; /* that are live at each point */
    float **rows;             /* each point's weights for the segment and the panel, or NULL */
    int64_t tap_count;
} workshop;

static void list_taps(workshop *shop, int64_t segment) {
    const pk_filter *filter = shop->problem->filter;
    int64_t stride = 1;
    shop->taps[0] = 0;
    shop->tap_count = 1;
    for (int a = PK_X, given = filter->rank - 1; given >= 0; a--, given--) {
        const pk_tiling *tiling = &shop->tilings[a];
        pk_segment taps = pk_segment_at(tiling, segment % pk_segments(tiling));
        for (int64_t i = tiling->taps - 1; i >= 0; i--)
            for (int64_t j = 0; j < shop->tap_count; j++) {
                int64_t tap = tiling->first_tap + taps.first + i * tiling->phases;
                bool lacks = i >= taps.taps || shop->taps[j] < 0;
                shop->taps[i * shop->tap_count + j] = lacks ? -1 : shop->taps[j] + tap * stride;
            }
        shop->tap_count *= tiling->taps;
        segment /= pk_segments(tiling);
        stride *= filter->kernel[given];
    }
}

static void mix_reals(const double *row, int taps, const lanes *from, int64_t step, lanes *to) {
    doubles sums[STRIDE / 2] = {0};
    for (int tap = 0; tap < taps; tap++)
        for (int i = 0; row[tap] != 0 && i < STRIDE / 2; i++)
            sums[i] += row[tap] * from[tap * step].real_vectors[i];
    for (int i = 0; i < STRIDE / 2; i++)
        to->real_vectors[i] = sums[i];
}

static void mix_words(const double *row, int taps, const lanes *from, int64_t step, lanes *to) {
    shorts sums[STRIDE / 4] = {0};
    for (int tap = 0; tap < taps; tap++)
        for (int i = 0; i < STRIDE / 4; i++)
            sums[i] += (int16_t)row[tap] * from[tap * step].word_vectors[i];
    for (int i = 0; i < STRIDE / 4; i++)
        to->word_vectors[i] = sums[i];
}

/* Turns the values' taps into points, an axis at a time. */
static void transform(workshop *shop) {
    int64_t outer = shop->tap_count;
    int64_t inner = 1;
    for (int a = PK_X; a >= 0; a--) {
        int taps = shop->tilings[a].taps;
        int points = shop->tilings[a].points;
        if (points == 1)
            continue;
        outer /= taps;
        for (int64_t i = 0; i < outer; i++)
            for (int point = 0; point < points; point++)
                for (int64_t j = 0; j < inner; j++)
                    (shop->form->filter->is_exact ? mix_words : mix_reals)(
                        shop->matrices[a][point], taps, shop->values + i * taps * inner + j, inner,
                        &shop->spare[(i * points + point) * inner + j]);
        lanes *done = shop->spare;
        shop->spare = shop->values;
        shop->values = done;
        inner *= points;
    }
}

/* Reads one tap's weights for `count` channels of a panel, and gives the other lanes zeros. */
static void read_lanes(const pk_filter *filter, pk_panel from, int64_t tap, int64_t input,
                       int64_t count, lanes *to) {
    if (count < STRIDE)
        *to = (lanes){0};
    if (count <= 0)
        return;
    if (filter->is_exact) {
        pk_read_pairs(pk_words_of_pairs(filter), from, tap, input, count, to->words);
        return;
    }
    const float *row =
        pk_panel_weights(filter, from) + (tap * filter->inputs + input) * filter->pitch;
    for (int64_t i = 0; i < count; i++)
        to->reals[i] = row[i];
}

static void write_lanes(bool exact, const lanes *from, int64_t count, float *to) {
    float row[STRIDE];
    for (int i = 0; !exact && i < STRIDE; i++)
        row[i] = (float)from->reals[i];
    const void *source = exact ? (const void *)from->words : row;
    if (count == STRIDE)
        memcpy(to, source, sizeof row);
    else
        memcpy(to, source, (size_t)count * sizeof *to);
}

/* Transforms a row of a panel, which has one input channel of one segment, and `width` outputs. */
static void transform_row(workshop *shop, pk_panel from, int64_t width, int64_t input) {
    const pk_filter *filter = shop->form->filter;
    for (int64_t lane = 0; lane < filter->pitch; lane += STRIDE, from.lane += STRIDE) {
        for (int64_t t = 0; t < shop->tap_count; t++)
            read_lanes(filter, from, shop->taps[t], input,
                       shop->taps[t] < 0 ? 0 : pk_min(STRIDE, width - lane), &shop->values[t]);
        transform(shop);
        for (int64_t point = 0; point < shop->form->point_count; point++)
            if (shop->rows[point])
                write_lanes(filter->is_exact, &shop->values[point],
                            pk_min(STRIDE, filter->pitch - lane),
                            shop->rows[point] + input * filter->pitch + lane);
    }
}

static void transform_segment(workshop *shop, int64_t segment) {
    const pk_form *form = shop->form;
    const pk_filter *filter = form->filter;
    list_taps(shop, segment);
    for (int64_t channel = 0; channel < pk_filter_channels(filter);) {
        pk_panel from = pk_filter_panel(filter, channel);
        int64_t panel = channel % filter->outputs / pk_form_width(filter);
        for (int64_t point = 0; point < form->point_count; point++)
            shop->rows[point] =
                form->infinite_axes[point] & form->short_axes[segment]
                    ? NULL
                    : (float *)pk_form_weights(form, from.group, point, panel) +
                          shop->segments_before[point] * filter->inputs * filter->pitch;
        for (int64_t input = 0; input < filter->inputs; input++)
            transform_row(shop, from, from.group_end - channel, input);
        channel = from.group_end;
    }
    for (int64_t point = 0; point < form->point_count; point++)
        shop->segments_before[point] += !(form->infinite_axes[point] & form->short_axes[segment]);
}

static pk_status fill_weights(const pk_problem *problem, const pk_tiling *tilings, pk_form *form) {
    size_t points = (size_t)form->point_count;
    lanes *space =
        pk_alloc_zeroed(points, 2 * sizeof(lanes) + 2 * sizeof(int64_t) + sizeof(float *));
    PK_TRY(pk_check_memory(space));
    workshop shop = {problem, tilings, form, .values = space, .spare = space + points};
    shop.taps = (int64_t *)(space + 2 * points);
    shop.segments_before = shop.taps + points;
    shop.rows = (float **)(shop.segments_before + points);
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        for (int point = 0; point < tilings[a].points; point++)
            for (int tap = 0; tap < tilings[a].taps; tap++)
                shop.matrices[a][point][tap] = pk_point_weight(
                    form->filter->is_exact, tilings[a].points, point, tap, tilings[a].taps);
    for (int64_t segment = 0; segment < form->segment_count; segment++)
        transform_segment(&shop, segment);
    pk_free(space);
    return PK_OK;
}

pk_status pk_form_make(const pk_problem *problem, const pk_winograd_setup *setup, pk_form **forms) {
    pk_tiling tilings[PK_MAX_SPATIAL];
    pk_tilings_of(problem, setup, tilings);
    size_t bytes = pk_form_bytes(problem, setup);
    pk_form *form = pk_alloc(bytes, 1);
    PK_TRY(pk_check_memory(form));
    carve(problem, setup, tilings, (char *)form, form);
    /* The weights are written once, all but the vector to spare at their end. */
    char *end = (char *)form + bytes;
    memset(form + 1, 0,
           (size_t)((form->weights ? (char *)form->weights : end) - (char *)(form + 1)));
    int64_t spare =
        form->weights ? pk_min((int64_t)2 * PK_CACHE_LINE, end - (char *)form->weights) : 0;
    memset(end - spare, 0, (size_t)spare);
    memcpy(form->axes, setup->axes, sizeof form->axes);
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        form->points[a] = pk_points_of(tilings[a].points, tilings[a].taps);
    fill_tables(form, tilings);
    pk_status status = form->weights ? fill_weights(problem, tilings, form) : PK_OK;
    if (status == PK_OK && form->energies && !shared_energies(problem->filter, setup))
        status = pk_form_fill_energies(form);
    if (status != PK_OK) {
        pk_free(form);
        return status;
    }
    form->next = *forms;
    __atomic_store_n(forms, form, __ATOMIC_RELEASE); /* a forked child sees all of it, or none */
    return PK_OK;
}
