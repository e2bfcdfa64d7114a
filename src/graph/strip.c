/* Running a step strip by strip. A strip is a band of rows of the step's output, where a row is one
 * cell of the first spatial axis. Each inner tensor exists only as a row buffer, which slides down
 * it. */
#include <string.h>

#include "src/graph/program.h"
#include "src/threads/team.h"

typedef struct {
    const pk_frame *frame;
    const pk_step *step;
    int64_t rows, grain; /* of an image of the output */
    int64_t units;       /* grains in one image */
    int64_t images, tasks;
} strip_job;

static pk_box rows_box(const pk_layer *layer, int64_t image, pk_range rows) {
    pk_box box = pk_whole_box(pk_layer_shape(layer));
    box.axes[PK_BATCH] = (pk_range){image, image + 1};
    box.axes[PK_SPACE] = rows;
    return box;
}

/* The index within the step of the layer that fills a row buffer, or -1 for any other buffer. */
static int row_buffer_of(const pk_program *program, const pk_step *step, int buffer) {
    bool holds_rows = program->buffers[buffer].home == PK_HOME_ROWS;
    return holds_rows ? program->buffers[buffer].index - step->first : -1;
}

/* Slides a row buffer to the rows that are needed, rounded to the plan's grain. Returns the rows
 * that it does not hold yet. */
static pk_range slide(const pk_layer *layer, pk_range needed, pk_range *held) {
    int64_t grain = layer->plan->cuts[PK_SPACE].grain;
    int64_t end = pk_min(pk_round_up(needed.end, grain), pk_layer_shape(layer)->dims[PK_SPACE]);
    bool keeps = held->begin <= needed.begin && needed.begin < held->end;
    pk_range fresh = {keeps ? pk_min(held->end, end) : pk_round_down(needed.begin, grain), end};
    *held = (pk_range){keeps ? needed.begin : fresh.begin, end};
    return fresh;
}

void pk_strip_advance(const pk_program *program, const pk_step *step, pk_range rows,
                      pk_strip *strip) {
    pk_range *needed = strip->fresh;
    memset(needed, 0, (size_t)step->count * sizeof *needed);
    needed[step->count - 1] = rows;
    for (int i = step->count - 1; i >= 0; i--) {
        const pk_layer *layer = &program->layers[step->first + i];
        if (i < step->count - 1 && pk_range_size(needed[i]) > 0)
            strip->fresh[i] = slide(layer, needed[i], &strip->held[i]);
        if (pk_range_size(strip->fresh[i]) <= 0)
            continue;
        pk_box box = rows_box(layer, 0, strip->fresh[i]);
        for (int r = 0; r < layer->plan->input_count; r++) {
            int input = row_buffer_of(program, step, layer->reads[r]);
            if (input >= 0)
                needed[input] =
                    pk_range_hull(needed[input], pk_input_box(layer->plan, r, &box).axes[PK_SPACE]);
        }
    }
}

/* Where a worker is in its task. */
typedef struct {
    const pk_program *program;
    const pk_step *step;
    char *scratch;
    int64_t image;
    pk_strip strip;
} worker;

/* A row buffer's memory, and the offset in its whole tensor of the first element that it holds. */
static char *row_buffer_at(const worker *self, int buffer, int64_t *shift) {
    int i = row_buffer_of(self->program, self->step, buffer);
    const pk_shape *shape = pk_layer_shape(&self->program->layers[self->step->first + i]);
    *shift = self->image * shape->strides[PK_BATCH] +
             self->strip.held[i].begin * shape->strides[PK_SPACE];
    return self->scratch + self->program->buffers[buffer].offset;
}

static void run_layer(const worker *self, const pk_frame *frame, int i) {
    const pk_layer *layer = &self->program->layers[self->step->first + i];
    pk_pointers buffers = pk_layer_pointers(frame, layer);
    if (row_buffer_of(self->program, self->step, layer->writes) >= 0)
        buffers.output = row_buffer_at(self, layer->writes, &buffers.output_shift);
    for (int r = 0; r < layer->plan->input_count; r++)
        if (row_buffer_of(self->program, self->step, layer->reads[r]) >= 0)
            buffers.inputs[r] = row_buffer_at(self, layer->reads[r], &buffers.input_shifts[r]);
    pk_box box = rows_box(layer, self->image, self->strip.fresh[i]);
    layer->plan->ops->run(layer->plan, &buffers, &box,
                          self->scratch + self->step->row_buffer_bytes);
}

/* Moves the rows that a row buffer keeps to its front. */
static void keep_rows(const worker *self, int i, int64_t old_begin) {
    const pk_layer *layer = &self->program->layers[self->step->first + i];
    pk_range kept = {self->strip.held[i].begin, self->strip.fresh[i].begin};
    char *rows = self->scratch + self->program->buffers[layer->writes].offset;
    int64_t row = pk_layer_row_bytes(layer);
    if (kept.begin > old_begin && kept.end > kept.begin)
        memmove(rows, rows + (kept.begin - old_begin) * row, (size_t)(pk_range_size(kept) * row));
}

/* Strips end on multiples of their height, for which the row buffers were sized. */
static void run_rows(worker *self, const pk_frame *frame, pk_range rows) {
    int count = self->step->count;
    memset(self->strip.held, 0, sizeof self->strip.held);
    while (rows.begin < rows.end) {
        int64_t end = pk_min(rows.end, pk_round_up(rows.begin + 1, self->step->strip_rows));
        int64_t old_begins[PK_MOST_STRIP_LAYERS];
        for (int i = 0; i < count; i++)
            old_begins[i] = self->strip.held[i].begin;
        pk_strip_advance(self->program, self->step, (pk_range){rows.begin, end}, &self->strip);
        for (int i = 0; i < count; i++) {
            if (i < count - 1)
                keep_rows(self, i, old_begins[i]);
            if (pk_range_size(self->strip.fresh[i]) > 0)
                run_layer(self, frame, i);
        }
        rows.begin = end;
    }
}

static int64_t first_unit(const strip_job *job, int64_t task) {
    int64_t total = job->images * job->units;
    return total / job->tasks * task + total % job->tasks * task / job->tasks;
}

static void run_task(void *context, int64_t task, char *scratch) {
    const strip_job *job = context;
    pk_range units = {first_unit(job, task), first_unit(job, task + 1)};
    worker self = {job->frame->program, job->step, scratch, units.begin / job->units};
    for (; self.image * job->units < units.end; self.image++) {
        int64_t first = self.image * job->units;
        pk_range rows = {(units.begin - first) * job->grain, (units.end - first) * job->grain};
        run_rows(&self, job->frame, pk_range_clip(rows, (pk_range){0, job->rows}));
    }
}

pk_status pk_run_strips(const pk_frame *frame, const pk_step *step, const pk_run_options *options) {
    const pk_layer *last = pk_last_layer(frame->program, step);
    strip_job job = {.frame = frame,
                     .step = step,
                     .rows = pk_layer_shape(last)->dims[PK_SPACE],
                     .grain = last->plan->cuts[PK_SPACE].grain,
                     .images = pk_layer_shape(last)->dims[PK_BATCH]};
    job.units = pk_ceil_div(job.rows, job.grain);
    int workers = 0;
    PK_TRY(pk_team_size(&frame->program->machine, options, step->cycles, step->scratch_bytes,
                        &workers));
    job.tasks = workers;
    while (workers > 1 && job.tasks < (int64_t)workers * PK_MOST_TASKS_PER_WORKER &&
           (double)job.tasks * step->task_cycles < PK_SPARE_OVERHEAD * step->cycles)
        job.tasks *= 2;
    job.tasks = pk_min(job.tasks, job.images * job.units);
    return pk_team_run(options, workers, &(pk_job){run_task, &job, job.tasks, step->scratch_bytes});
}
