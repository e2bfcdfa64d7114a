#include "src/fir/design.h"

#include "src/base/error.h"
#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/fir/estimate.h"
#include "src/fir/planner.h"

static const char *algorithm_name(int index) {
    return (const char *[]){"auto", "direct", "fft", "partitioned", NULL}[index];
}

/* A field where 0 stands for the default. */
static pk_status check_optional(const char *name, int64_t value, int64_t least, int64_t most) {
    return value ? pk_check_count(name, value, least, most) : PK_OK;
}

static pk_status check_matrix(const pk_fir_desc *desc) {
    PK_TRY(check_optional("outputs", desc->outputs, 1, PK_FIR_MAX_CHANNELS));
    if (desc->outputs && desc->separate_taps)
        return pk_fail(PK_INVALID, "separate_taps is set, but `outputs` makes the taps a matrix");
    return check_optional("outputs times channels", desc->outputs * desc->channels, 1,
                          PK_FIR_MAX_CHANNELS);
}

static pk_status check_desc(const pk_fir_desc *desc) {
    if (desc->tap_count == 0)
        return pk_fail(PK_INVALID, "there are no taps; tap_count must be at least 1");
    PK_TRY(pk_check_count("tap_count", desc->tap_count, 1, PK_FIR_MAX_TAPS));
    PK_TRY(check_optional("max_taps", desc->max_taps, desc->tap_count, PK_FIR_MAX_TAPS));
    PK_TRY(check_optional("channels", desc->channels, 1, PK_FIR_MAX_CHANNELS));
    PK_TRY(check_matrix(desc));
    PK_TRY(pk_check_enum("iq", desc->iq, PK_IQ_CU8));
    PK_TRY(check_optional("up", desc->up, 1, PK_FIR_MAX_RATE));
    PK_TRY(check_optional("down", desc->down, 1, PK_FIR_MAX_RATE));
    return check_optional("block", desc->block, 1, INT64_MAX);
}

static void set_geometry(pk_fir_design *design, const pk_fir_desc *desc) {
    design->channels = pk_max(desc->channels, 1);
    design->is_matrix = desc->outputs > 0;
    design->output_channels = design->is_matrix ? desc->outputs : design->channels;
    design->inputs = design->is_matrix ? design->channels : 1;
    design->outputs = pk_max(desc->outputs, 1);
    design->tap_sets = desc->separate_taps ? design->channels : design->inputs;
    design->input_parts = 1 + (desc->complex_samples || desc->iq);
    design->iq = desc->iq;
    design->output_parts = desc->complex_taps ? 2 : design->input_parts;
    design->tap_parts = 1 + desc->complex_taps;
    design->interleaved = desc->interleaved;
    design->keep_denormals = desc->keep_denormals;

    design->max_taps = pk_max(desc->max_taps, desc->tap_count);
    design->tap_step = pk_gcd(pk_max(desc->up, 1), pk_max(desc->down, 1));
    design->up = pk_max(desc->up, 1) / design->tap_step;
    design->down = pk_max(desc->down, 1) / design->tap_step;
    int64_t used = pk_ceil_div(design->max_taps, design->tap_step);
    design->span = pk_ceil_div(used, design->up);
    design->phases = pk_min(design->up, used);
}

static pk_area reserve(int64_t *end, int64_t planes, int64_t floats) {
    pk_area area = {*end, pk_pitch(floats, sizeof(float))};
    *end += pk_round_up(planes * area.step, PK_LINE_FLOATS);
    return area;
}

static void lay_out_taps(pk_fir_design *design) {
    int64_t *end = &design->taps_floats;
    int64_t width = design->width;
    int64_t rows = design->tap_sets * pk_fir_rows(design);
    design->rows = reserve(end, rows * design->tap_parts, design->head);
    *end += PK_LINE_FLOATS; /* a dot product may read one vector past its row */
    pk_fir_band *band = &design->band;
    band->weights = reserve(end, design->tap_sets * design->outputs,
                            pk_round_up(band->outputs, band->group) * band->depth * width * width);
    for (int s = 0; s < design->size_count; s++)
        design->sizes[s].spectra = reserve(end, rows, design->sizes[s].frames * width);
    for (int s = 0; s < design->segment_count; s++) {
        pk_fir_segment *segment = &design->segments[s];
        int64_t window = 2 * segment->length * width;
        segment->taps = reserve(end, rows, window * (segment->partitions + segment->joins));
        segment->output_work = reserve(end, design->groups * pk_fir_rows(design), window);
        segment->output = reserve(end, design->groups * pk_fir_rows(design), window);
        segment->edge_window = reserve(end, design->tracks, 2 * window);
    }
}

static void lay_out_state(pk_fir_design *design) {
    int64_t *end = &design->state_floats;
    design->room = pk_max(design->piece, design->history);
    int64_t overhang = design->size_count ? design->sizes[0].frames - design->history : 0;
    design->samples =
        reserve(end, design->tracks, (design->history + design->room + overhang) * design->width);
    for (int s = 0; s < design->segment_count; s++) {
        pk_fir_segment *segment = &design->segments[s];
        int64_t window = 2 * segment->length * design->width;
        segment->input_work = reserve(end, design->tracks, window);
        segment->spectra = reserve(end, design->tracks, window * pk_fir_slots(segment));
        design->ring_scale = 1 / (float)(2 * window);
        /* New taps redo the last period's job, which reads back to the oldest partition. */
        design->ring_frames = pk_max(design->ring_frames, segment->length);
        while (design->ring_frames < (segment->partitions + 3) * segment->length + design->piece)
            design->ring_frames *= 2;
    }
    design->ring = reserve(end, design->tracks, design->ring_frames * design->width);
    design->ring_peaks =
        reserve(end, design->tracks,
                design->segment_count ? design->ring_frames / design->segments->length : 0);
}

static void lay_out_scratch(pk_fir_design *design) {
    int64_t *end = &design->all_floats;
    int64_t width = design->width;
    int64_t outputs = pk_ceil_div(design->piece * design->up, design->down);
    bool picks = pk_fir_transforms(design) && !pk_fir_keeps_rate(design);
    int64_t rows = pk_fir_rows(design);
    *end = design->state_floats;
    design->work = reserve(end, design->inputs + (pk_fir_works_in_place(design) ? 0 : rows),
                           design->sizes[0].frames * width);
    design->quiet = reserve(end, 1, design->sizes[0].frames * width);
    design->phased = reserve(end, picks ? 2 * rows : 0, design->piece * width);
    design->staged = reserve(end, design->groups * design->outputs, outputs * width);
    design->faded = reserve(end, design->outputs, outputs * width);
    design->flaws = reserve(end, design->inputs, pk_ceil_div(design->piece, sizeof(float)));
    design->untuned = reserve(end, design->input_parts == 2 ? 2 : 0, 2 * design->piece);
    int64_t planes = !design->is_matrix ? 0 : pk_fir_transforms(design) ? rows : design->outputs;
    design->column = reserve(end, planes, (picks ? design->piece : outputs) * width);
    design->columns =
        reserve(end, design->inputs > PK_FIR_CHAINED_INPUTS ? planes : 0, design->column.step);
}

pk_status pk_fir_design_init(pk_fir_design *design, const pk_fir_desc *desc, bool once) {
    *design = (pk_fir_design){0};
    PK_TRY(check_desc(desc));
    PK_TRY(pk_find_name("algorithm", desc->algorithm, algorithm_name, PK_INVALID, &design->wanted));
    PK_TRY(pk_kernels_for(desc->isa, &design->kernels));
    design->machine = pk_machine_of(desc->cpu, design->kernels->lanes);
    set_geometry(design, desc);
    PK_TRY(pk_fir_plan(design, (pk_fir_use){desc->block, once}));
    lay_out_taps(design);
    lay_out_state(design);
    lay_out_scratch(design);
    pk_fir_algorithm chosen = design->segment_count ? PK_FIR_PARTITIONED
                              : design->size_count  ? PK_FIR_FFT
                                                    : PK_FIR_DIRECT;
    int last = design->segment_count - 1;
    design->info =
        (pk_fir_info){.isa = design->kernels->isa,
                      .algorithm = algorithm_name(chosen),
                      .transform = pk_max(design->sizes[0].frames,
                                          last < 0 ? 0 : 2 * design->segments[last].length)};
    return PK_OK;
}

pk_status pk_fir_estimate(const pk_fir_desc *desc, double *cycles) {
    pk_fir_design design;
    PK_TRY(pk_fir_design_init(&design, desc, false));
    *cycles = design.cycles;
    return PK_OK;
}

pk_status pk_fir_design_build(pk_fir_design *design) {
    bool whole = true;
    for (int s = 0; s < design->size_count; s++) {
        pk_fir_size *size = &design->sizes[s];
        size->transform = pk_transform_create(design->kernels, &design->machine,
                                              size->frames * design->width, 1, 1);
        whole = whole && size->transform;
    }
    for (int s = 0; s < design->segment_count; s++) {
        pk_fir_segment *segment = &design->segments[s];
        segment->transform = pk_transform_create(
            design->kernels, &design->machine, 2 * segment->length * design->width,
            segment->partitions + segment->joins, segment->calls);
        whole = whole && segment->transform;
    }
    return whole ? PK_OK : PK_NO_MEMORY;
}

void pk_fir_design_release(pk_fir_design *design) {
    for (int s = 0; s < design->size_count; s++)
        pk_free(design->sizes[s].transform);
    for (int s = 0; s < design->segment_count; s++)
        pk_free(design->segments[s].transform);
}
