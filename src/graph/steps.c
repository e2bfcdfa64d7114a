/* Choosing the runs of layers that are computed strip by strip. Such a run keeps its inner tensors
 * in the cache, and pays for splitting each of its plans at every strip. Dynamic programming over
 * the layers finds the runs that gain the most. */
#include <math.h>

#include "src/base/memory.h"
#include "src/graph/compiler.h"
#include "src/shape/derive.h"
#include "src/threads/team.h"

/* The share of the L2 cache for a strip's row buffers, inputs and outputs. */
static const double STRIP_SHARE = 0.6;
/* Compiling visits each strip to size the row buffers, so their number is limited. */
enum { MOST_STRIPS = 1 << 18 };
/* A run stops growing when this many more layers have not improved it. */
enum { PATIENCE = 5 };

/* How the layers use a buffer. */
typedef struct {
    int writers, writer, readers, last_reader;
    bool by_rows; /* a row buffer could replace the whole tensor */
} usage;

/* The best way to group the layers up to some point: its last step, and the cycles that all of its
 * steps gain. */
typedef struct {
    pk_step step;
    double gain;
} choice;

typedef struct {
    const pk_compiler *compiler;
    const pk_machine *machine;
    pk_program *program;
    usage *usages;
    choice *choices;
} chooser;

static bool can_be_row_buffer(const pk_layer *writer, const pk_buffer *buffer) {
    const pk_shape *shape = pk_layer_shape(writer);
    pk_shape dense = pk_shape_channels_last(shape->rank, shape->dims);
    return buffer->home == PK_HOME_ARENA && shape->rank > PK_SPACE && shape->dims[PK_SPACE] > 1 &&
           pk_same_elements(shape, &dense) &&
           pk_layer_row_bytes(writer) * shape->dims[PK_SPACE] * shape->dims[PK_BATCH] ==
               buffer->bytes;
}

static void find_usages(const chooser *self) {
    const pk_program *program = self->program;
    for (int s = 0; s < program->info.plans; s++) {
        const pk_layer *layer = &program->layers[s];
        for (int r = 0; r < layer->plan->input_count; r++) {
            usage *read = &self->usages[layer->reads[r]];
            read->by_rows &= pk_same_elements(&layer->plan->inputs[r].shape,
                                              pk_layer_shape(&program->layers[read->writer]));
            read->by_rows &= pk_layer_shape(layer)->rank > PK_SPACE; /* or it has no strips */
            read->readers++;
            read->last_reader = s;
        }
        usage *written = &self->usages[layer->writes];
        written->writer = s;
        written->by_rows =
            ++written->writers == 1 && can_be_row_buffer(layer, &program->buffers[layer->writes]);
    }
}

static int workers_for(const chooser *self, double cycles) {
    int workers = 1;
    (void)pk_team_size(self->machine, &(pk_run_options){.threads = self->compiler->threads}, cycles,
                       0, &workers);
    return workers;
}

/* The cycles that passing over `bytes` adds because they are no longer in L2, when the threads have
 * `footprint` bytes in use between them. Lines leave a cache gradually as the footprint grows. */
static double spill_cycles(const pk_machine *machine, double bytes, double footprint, int threads) {
    double past_l2 = fmin(1, fmax(0, footprint / threads / (double)machine->l2 - STRIP_SHARE));
    double past_l3 = fmin(1, fmax(0, footprint / (double)machine->l3 - STRIP_SHARE));
    return pk_price(machine, PK_L3_FETCH, past_l2 * bytes / PK_CACHE_LINE) +
           pk_price(machine, PK_MEMORY_FETCH, past_l3 * bytes / PK_CACHE_LINE);
}

/* The traffic of a step's inner tensors: the bytes that are written and read, and the cycles that
 * this would cost without strips. */
typedef struct {
    double bytes, cycles;
} traffic;

static void add_traffic(const chooser *self, int s, traffic *total) {
    const pk_layer *layer = &self->program->layers[s];
    double bytes = (double)self->program->buffers[layer->writes].bytes;
    double passed = bytes * (1 + self->usages[layer->writes].readers);
    int threads = workers_for(self, layer->plan->info.cycles);
    total->bytes += passed;
    /* A plan has two tensors in use. */
    total->cycles += spill_cycles(self->machine, passed, 2 * bytes, threads);
    if (threads > 1)
        total->cycles += pk_price(self->machine, PK_BARRIER, threads) +
                         pk_price(self->machine, PK_SHARED_LINE, bytes / PK_CACHE_LINE);
}

static int64_t output_rows(const pk_program *program, const pk_step *step) {
    return pk_layer_shape(pk_last_layer(program, step))->dims[PK_SPACE];
}

/* The strip that starts at row `begin`, when the row buffers are empty. */
static pk_strip first_strip(const pk_program *program, const pk_step *step, int64_t begin) {
    pk_strip strip = {0};
    int64_t end = pk_min(begin + step->strip_rows, output_rows(program, step));
    pk_strip_advance(program, step, (pk_range){begin, end}, &strip);
    return strip;
}

static pk_strip middle_strip(const pk_program *program, const pk_step *step) {
    int64_t spare = pk_max(0, output_rows(program, step) - step->strip_rows);
    int64_t grain = pk_last_layer(program, step)->plan->cuts[PK_SPACE].grain;
    return first_strip(program, step, pk_round_down(spare / 2, grain));
}

static double share_of_image(const pk_layer *layer, pk_range rows) {
    const pk_shape *shape = pk_layer_shape(layer);
    return (double)pk_range_size(rows) / (double)(shape->dims[PK_SPACE] * shape->dims[PK_BATCH]);
}

static double layout_bytes(const pk_layout *layout) {
    return (double)pk_shape_size(&layout->shape) * (double)pk_type_size(layout->type);
}

static double strip_bytes(const pk_program *program, const pk_step *step) {
    pk_strip strip = middle_strip(program, step);
    const pk_layer *layers = &program->layers[step->first];
    double bytes = layout_bytes(&layers->plan->info.input) * share_of_image(layers, strip.fresh[0]);
    for (int i = 0; i < step->count; i++)
        bytes +=
            layout_bytes(&layers[i].plan->info.output) * share_of_image(&layers[i], strip.fresh[i]);
    return bytes;
}

/* Chooses the tallest strips that fit the cache and divide a worker's rows evenly. If none fit, a
 * strip is one grain of rows. */
static void fit_strips(const chooser *self, pk_step *step) {
    const pk_program *program = self->program;
    int64_t images = pk_layer_shape(pk_last_layer(program, step))->dims[PK_BATCH];
    int64_t grain = pk_last_layer(program, step)->plan->cuts[PK_SPACE].grain;
    int64_t units = pk_ceil_div(output_rows(program, step), grain);
    double cache = (double)self->machine->l2;
    step->strip_rows = grain;
    double least = strip_bytes(program, step);
    step->strip_rows = grain * units;
    double per_unit = (strip_bytes(program, step) - least) / (double)pk_max(units - 1, 1);
    double fitting = 1 + fmax(0, STRIP_SHARE * cache - least) / fmax(per_unit, 1);
    int64_t share = pk_ceil_div(units, pk_ceil_div(workers_for(self, step->cycles), images));
    step->strip_rows = grain * pk_even_piece(share, (int64_t)fitting);
}

/* Returns the cycles that strips and tasks add to a step, and sets its task_cycles. A halo is the
 * extra rows that a layer computes for the windows of later ones. */
static double overhead(const chooser *self, pk_step *step) {
    const pk_program *program = self->program;
    const pk_shape *output = pk_layer_shape(pk_last_layer(program, step));
    double cuts = (double)(pk_ceil_div(output->dims[PK_SPACE], step->strip_rows) - 1);
    double images = (double)output->dims[PK_BATCH];
    pk_step lowest = *step;
    lowest.strip_rows = pk_last_layer(program, step)->plan->cuts[PK_SPACE].grain;
    pk_strip strip = middle_strip(program, &lowest);
    double share = share_of_image(pk_last_layer(program, step), strip.fresh[step->count - 1]);
    double call = pk_price(self->machine, PK_STRIP_CALL, 1);
    double added = 0;
    step->task_cycles = 0;
    for (int i = 0; i < step->count; i++) {
        const pk_layer *layer = &program->layers[step->first + i];
        const pk_plan *plan = layer->plan;
        double halo = fmax(0, share_of_image(layer, strip.fresh[i]) - share);
        double move = pk_price(self->machine, PK_KEPT_LINE,
                               halo * layout_bytes(&plan->info.output) / PK_CACHE_LINE);
        added += cuts * (plan->pixel_cut + plan->cuts[PK_SPACE].cycles + images * (call + move)) +
                 (images - 1) * (plan->pixel_cut + plan->cuts[PK_BATCH].cycles + call);
        step->task_cycles += halo * plan->info.cycles + call;
    }
    int workers = workers_for(self, step->cycles);
    int64_t units = output->dims[PK_BATCH] * pk_ceil_div(output->dims[PK_SPACE], lowest.strip_rows);
    double idle = workers > 1 ? (double)pk_round_up(units, workers) * share - 1 : 0;
    return added + step->task_cycles * (workers - 1) + step->cycles * idle;
}

static void set_home(pk_program *program, int s, pk_home home) {
    program->buffers[program->layers[s].writes].home = home;
    program->buffers[program->layers[s].writes].index = s;
}

/* The cycles that strips gain for a step whose inner buffers are marked as row buffers. */
static double gain_of(const chooser *self, pk_step *step, traffic inner) {
    int forced = self->compiler->desc->strip_rows;
    step->strip_rows = forced;
    if (!forced)
        fit_strips(self, step);
    if (output_rows(self->program, step) / step->strip_rows > MOST_STRIPS)
        return -INFINITY;
    int workers = workers_for(self, step->cycles);
    double footprint = strip_bytes(self->program, step) * workers;
    double added =
        overhead(self, step) + spill_cycles(self->machine, inner.bytes, footprint, workers);
    return forced ? step->count - 1 : inner.cycles - added;
}

static void choose_ending_at(const chooser *self, int last) {
    pk_program *program = self->program;
    const pk_plan *plan = program->layers[last].plan;
    int forced = self->compiler->desc->strip_rows;
    choice *best = &self->choices[last + 1];
    *best = (choice){{last, 1, .cycles = plan->info.cycles}, self->choices[last].gain};
    traffic saved = {0};
    double cycles = plan->info.cycles;
    int first = last;
    while (forced >= 0 && first > pk_max(0, best->step.first - PATIENCE) &&
           last - first + 1 < PK_MOST_STRIP_LAYERS) {
        const usage *inner = &self->usages[program->layers[first - 1].writes];
        if (!inner->by_rows || inner->readers == 0 || inner->last_reader > last)
            break;
        set_home(program, --first, PK_HOME_ROWS);
        add_traffic(self, first, &saved);
        cycles += program->layers[first].plan->info.cycles;
        if (!forced && saved.cycles == 0)
            continue;
        pk_step step = {first, last - first + 1, .cycles = cycles};
        double gain = gain_of(self, &step, saved) + self->choices[first].gain;
        if (gain > best->gain)
            *best = (choice){step, gain};
    }
    for (int s = first; s < last; s++)
        set_home(program, s, PK_HOME_ARENA);
}

/* Sizes each row buffer for the most rows that any strip needs. */
static void lay_out_row_buffers(pk_program *program, pk_step *step) {
    int64_t most[PK_MOST_STRIP_LAYERS] = {0};
    for (int i = 0; i < step->count - 1; i++)
        set_home(program, step->first + i, PK_HOME_ROWS);
    for (int64_t row = 0; row < output_rows(program, step); row += step->strip_rows) {
        pk_strip strip = first_strip(program, step, row);
        for (int i = 0; i < step->count - 1; i++)
            most[i] = pk_max(most[i], pk_range_size(strip.held[i]));
    }
    for (int i = 0; i < step->count - 1; i++) {
        const pk_layer *layer = &program->layers[step->first + i];
        program->buffers[layer->writes].offset = (int64_t)step->row_buffer_bytes;
        step->row_buffer_bytes +=
            (size_t)pk_round_up(most[i] * pk_layer_row_bytes(layer), PK_CACHE_LINE);
    }
}

static pk_status record_steps(const chooser *self) {
    pk_program *program = self->program;
    int count = 0;
    for (int end = program->info.plans; end > 0; end = self->choices[end].step.first)
        count++;
    program->steps = pk_alloc((size_t)count, sizeof(pk_step));
    PK_TRY(pk_check_memory(program->steps));
    program->info.steps = count;
    for (int end = program->info.plans; end > 0; end = self->choices[end].step.first) {
        pk_step *step = &program->steps[--count];
        *step = self->choices[end].step;
        if (step->count > 1)
            lay_out_row_buffers(program, step);
        int64_t most = 0;
        for (int s = step->first; s < end; s++)
            most = pk_max(most, (int64_t)program->layers[s].plan->scratch_bytes);
        step->scratch_bytes = step->row_buffer_bytes + (size_t)most;
        if (step->scratch_bytes > program->scratch_bytes)
            program->scratch_bytes = step->scratch_bytes;
        program->longest_cycles = fmax(program->longest_cycles, step->cycles);
    }
    return PK_OK;
}

pk_status pk_choose_steps(pk_compiler *compiler) {
    pk_program *program = compiler->program;
    chooser self = {compiler, &program->machine, program,
                    pk_alloc_zeroed((size_t)program->buffer_count, sizeof(usage)),
                    pk_alloc_zeroed((size_t)program->info.plans + 1, sizeof(choice))};
    pk_status status = PK_NO_MEMORY;
    if (self.usages && self.choices) {
        find_usages(&self);
        for (int s = 0; s < program->info.plans; s++)
            choose_ending_at(&self, s);
        status = record_steps(&self);
    }
    pk_free(self.usages);
    pk_free(self.choices);
    return status;
}
