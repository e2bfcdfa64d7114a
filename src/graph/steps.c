/* Choosing the runs of stages that go strip by strip. Such a run keeps its inner tensors in the
 * cache, and pays for cutting each of its plans at every strip. */
#include <math.h>

#include "patchkern/cpu.h"
#include "src/base/memory.h"
#include "src/graph/compiler.h"
#include "src/shape/derive.h"
#include "src/threads/team.h"

/* The share of the L2 cache for a strip's windows, inputs and outputs. */
static const double WINDOW_SHARE = 0.6;
/* What a pass over a tensor adds when that lies beyond L2, and beyond L3. */
static const double L3_CYCLES_PER_BYTE = 1.0 / 24;
static const double MEMORY_CYCLES_PER_BYTE = 1.0 / 10;
static const double MOVE_CYCLES_PER_BYTE = 1.0 / 32;
static const double CALL_CYCLES = 400;
/* What threads lose on a tensor between steps: each waits, and lines move from core to core. */
static const double BARRIER_CYCLES = 6000;
static const double SHARING_CYCLES_PER_BYTE = 1.0 / 16;
/* Each strip is checked when compiling. */
enum { MOST_STRIPS = 1 << 18 };
/* A run stops growing when this many more stages have not improved it. */
enum { PATIENCE = 5 };

/* How the stages use a buffer. */
typedef struct {
    int writers, writer, readers, last_reader;
    bool by_rows; /* a window could stand for it */
} usage;

/* The best steps for the stages up to one: the last of them, and the gain of all. */
typedef struct {
    pk_step step;
    double gain;
} choice;

typedef struct {
    const pk_compiler *compiler;
    pk_program *program;
    usage *usages;
    choice *choices;
} chooser;

static bool can_be_window(const pk_stage *writer, const pk_buffer *buffer) {
    const pk_shape *shape = pk_stage_shape(writer);
    pk_shape dense = pk_shape_channels_last(shape->rank, shape->dims);
    return buffer->home == PK_HOME_ARENA && shape->rank > PK_SPACE && shape->dims[PK_SPACE] > 1 &&
           pk_same_elements(shape, &dense) &&
           pk_stage_row_bytes(writer) * shape->dims[PK_SPACE] * shape->dims[PK_BATCH] ==
               buffer->bytes;
}

static void find_usages(const chooser *self) {
    const pk_program *program = self->program;
    for (int s = 0; s < program->info.plans; s++) {
        const pk_stage *stage = &program->stages[s];
        for (int r = 0; r < stage->plan->input_count; r++) {
            usage *read = &self->usages[stage->reads[r]];
            read->by_rows &= pk_same_elements(&stage->plan->inputs[r].shape,
                                              pk_stage_shape(&program->stages[read->writer]));
            read->readers++;
            read->last_reader = s;
        }
        usage *written = &self->usages[stage->writes];
        written->writer = s;
        written->by_rows =
            ++written->writers == 1 && can_be_window(stage, &program->buffers[stage->writes]);
    }
}

static int workers_for(const chooser *self, double cycles) {
    int workers = 1;
    (void)pk_team_size(&(pk_run_options){.threads = self->compiler->threads}, cycles, 0, &workers);
    return workers;
}

/* What a pass over a tensor pays per byte, when all threads have that many bytes in use. */
static double spill_cycles(double bytes, int threads) {
    double past_l2 = fmin(1, fmax(0, bytes / threads / (double)pk_cpu()->l2_bytes - WINDOW_SHARE));
    double past_l3 = fmin(1, fmax(0, 2 * bytes / (double)pk_cpu()->l3_bytes - WINDOW_SHARE));
    return past_l2 * L3_CYCLES_PER_BYTE + past_l3 * MEMORY_CYCLES_PER_BYTE;
}

/* The inner tensors of a step: the bytes written and read, and the cycles lost when they are whole.
 */
typedef struct {
    double bytes, cycles;
} traffic;

static void add_traffic(const chooser *self, int s, traffic *total) {
    const pk_stage *stage = &self->program->stages[s];
    double bytes = (double)self->program->buffers[stage->writes].bytes;
    double passed = bytes * (1 + self->usages[stage->writes].readers);
    int threads = workers_for(self, stage->plan->info.cycles);
    total->bytes += passed;
    total->cycles += passed * spill_cycles(2 * bytes, threads); /* a plan has two tensors in use */
    if (threads > 1)
        total->cycles += BARRIER_CYCLES * threads + bytes * SHARING_CYCLES_PER_BYTE;
}

static const pk_stage *last_stage(const pk_program *program, const pk_step *step) {
    return &program->stages[step->first + step->count - 1];
}

static int64_t output_rows(const pk_program *program, const pk_step *step) {
    return pk_stage_shape(last_stage(program, step))->dims[PK_SPACE];
}

/* A strip of the step with nothing held from before. */
static pk_strip first_strip(const pk_program *program, const pk_step *step, int64_t begin) {
    pk_strip strip = {0};
    int64_t end = pk_min(begin + step->strip_rows, output_rows(program, step));
    pk_strip_advance(program, step, (pk_range){begin, end}, &strip);
    return strip;
}

static pk_strip middle_strip(const pk_program *program, const pk_step *step) {
    int64_t spare = pk_max(0, output_rows(program, step) - step->strip_rows);
    int64_t grain = last_stage(program, step)->plan->cuts[PK_SPACE].grain;
    return first_strip(program, step, pk_round_down(spare / 2, grain));
}

static double share_of_image(const pk_stage *stage, pk_range rows) {
    const pk_shape *shape = pk_stage_shape(stage);
    return (double)pk_range_size(rows) / (double)(shape->dims[PK_SPACE] * shape->dims[PK_BATCH]);
}

static double layout_bytes(const pk_layout *layout) {
    return (double)pk_shape_size(&layout->shape) * (double)pk_type_size(layout->type);
}

static double strip_bytes(const pk_program *program, const pk_step *step) {
    pk_strip strip = middle_strip(program, step);
    const pk_stage *stages = &program->stages[step->first];
    double bytes = layout_bytes(&stages->plan->info.input) * share_of_image(stages, strip.fresh[0]);
    for (int i = 0; i < step->count; i++)
        bytes +=
            layout_bytes(&stages[i].plan->info.output) * share_of_image(&stages[i], strip.fresh[i]);
    return bytes;
}

/* Sets the tallest strips that fit the cache and cut a worker's share evenly, or else the lowest.
 */
static void fit_strips(const chooser *self, pk_step *step) {
    const pk_program *program = self->program;
    int64_t images = pk_stage_shape(last_stage(program, step))->dims[PK_BATCH];
    int64_t grain = last_stage(program, step)->plan->cuts[PK_SPACE].grain;
    int64_t units = pk_ceil_div(output_rows(program, step), grain);
    double cache = (double)pk_cpu()->l2_bytes;
    step->strip_rows = grain;
    double least = strip_bytes(program, step);
    step->strip_rows = grain * units;
    double per_unit = (strip_bytes(program, step) - least) / (double)pk_max(units - 1, 1);
    double fitting = 1 + fmax(0, WINDOW_SHARE * cache - least) / fmax(per_unit, 1);
    int64_t share = pk_ceil_div(units, pk_ceil_div(workers_for(self, step->cycles), images));
    step->strip_rows = grain * pk_even_piece(share, (int64_t)fitting);
}

/* The cycles that a step's strips and tasks add. It sets those of a task. */
static double overhead(const chooser *self, pk_step *step) {
    const pk_program *program = self->program;
    const pk_shape *output = pk_stage_shape(last_stage(program, step));
    double cuts = (double)(pk_ceil_div(output->dims[PK_SPACE], step->strip_rows) - 1);
    double images = (double)output->dims[PK_BATCH];
    pk_step lowest = *step;
    lowest.strip_rows = last_stage(program, step)->plan->cuts[PK_SPACE].grain;
    pk_strip strip = middle_strip(program, &lowest);
    double share = share_of_image(last_stage(program, step), strip.fresh[step->count - 1]);
    double added = 0;
    step->task_cycles = 0;
    for (int i = 0; i < step->count; i++) {
        const pk_stage *stage = &program->stages[step->first + i];
        const pk_plan *plan = stage->plan;
        double halo = fmax(0, share_of_image(stage, strip.fresh[i]) - share);
        double move = halo * layout_bytes(&plan->info.output) * MOVE_CYCLES_PER_BYTE;
        added += cuts * (plan->cuts[PK_SPACE].cycles + images * (CALL_CYCLES + move)) +
                 (images - 1) * (plan->cuts[PK_BATCH].cycles + CALL_CYCLES);
        step->task_cycles += halo * plan->info.cycles + CALL_CYCLES;
    }
    int workers = workers_for(self, step->cycles);
    int64_t units = output->dims[PK_BATCH] * pk_ceil_div(output->dims[PK_SPACE], lowest.strip_rows);
    double idle = workers > 1 ? (double)pk_round_up(units, workers) * share - 1 : 0;
    return added + step->task_cycles * (workers - 1) + step->cycles * idle;
}

static void set_home(pk_program *program, int s, pk_home home) {
    program->buffers[program->stages[s].writes].home = home;
    program->buffers[program->stages[s].writes].index = s;
}

/* What going strip by strip gains, with the step's inner buffers marked as windows. */
static double gain_of(const chooser *self, pk_step *step, traffic inner) {
    int forced = self->compiler->desc->strip_rows;
    step->strip_rows = forced;
    if (!forced)
        fit_strips(self, step);
    if (output_rows(self->program, step) / step->strip_rows > MOST_STRIPS)
        return -INFINITY;
    int workers = workers_for(self, step->cycles);
    double spilled = spill_cycles(strip_bytes(self->program, step) * workers, workers);
    double added = overhead(self, step) + inner.bytes * spilled;
    return forced ? step->count - 1 : inner.cycles - added;
}

static void choose_ending_at(const chooser *self, int last) {
    pk_program *program = self->program;
    const pk_plan *plan = program->stages[last].plan;
    int forced = self->compiler->desc->strip_rows;
    choice *best = &self->choices[last + 1];
    *best = (choice){{last, 1, .cycles = plan->info.cycles}, self->choices[last].gain};
    traffic saved = {0};
    double cycles = plan->info.cycles;
    int first = last;
    while (forced >= 0 && first > pk_max(0, best->step.first - PATIENCE) &&
           last - first + 1 < PK_MOST_STRIP_STAGES) {
        const usage *inner = &self->usages[program->stages[first - 1].writes];
        if (!inner->by_rows || inner->readers == 0 || inner->last_reader > last)
            break;
        set_home(program, --first, PK_HOME_WINDOW);
        add_traffic(self, first, &saved);
        cycles += program->stages[first].plan->info.cycles;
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

/* Sizes each window for the most rows that any strip needs. */
static void lay_windows(pk_program *program, pk_step *step) {
    int64_t most[PK_MOST_STRIP_STAGES] = {0};
    for (int i = 0; i < step->count - 1; i++)
        set_home(program, step->first + i, PK_HOME_WINDOW);
    for (int64_t row = 0; row < output_rows(program, step); row += step->strip_rows) {
        pk_strip strip = first_strip(program, step, row);
        for (int i = 0; i < step->count - 1; i++)
            most[i] = pk_max(most[i], pk_range_size(strip.held[i]));
    }
    for (int i = 0; i < step->count - 1; i++) {
        const pk_stage *stage = &program->stages[step->first + i];
        program->buffers[stage->writes].offset = (int64_t)step->window_bytes;
        step->window_bytes +=
            (size_t)pk_round_up(most[i] * pk_stage_row_bytes(stage), PK_CACHE_LINE);
    }
}

static pk_status record_steps(const chooser *self) {
    pk_program *program = self->program;
    int count = 0;
    for (int end = program->info.plans; end > 0; end = self->choices[end].step.first)
        count++;
    program->steps = pk_alloc((size_t)count, sizeof(pk_step));
    if (!program->steps)
        return PK_NO_MEMORY;
    program->info.steps = count;
    for (int end = program->info.plans; end > 0; end = self->choices[end].step.first) {
        pk_step *step = &program->steps[--count];
        *step = self->choices[end].step;
        if (step->count > 1)
            lay_windows(program, step);
        for (int s = step->first; s < end; s++)
            if (step->window_bytes + program->stages[s].plan->scratch_bytes > step->scratch_bytes)
                step->scratch_bytes = step->window_bytes + program->stages[s].plan->scratch_bytes;
    }
    return PK_OK;
}

pk_status pk_choose_steps(pk_compiler *compiler) {
    pk_program *program = compiler->program;
    chooser self = {compiler, program,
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
