/* Packing the arena, which is the scratch that holds the tensors between steps. Each buffer takes
 * the lowest gap that is large enough, so that a few addresses are reused and stay in the cache. */
#include <string.h>

#include "src/base/memory.h"
#include "src/graph/compiler.h"
#include "src/shape/derive.h"

static const int64_t MOST_BYTES = (int64_t)1 << 60;

typedef struct {
    int last_layer; /* the last one that reads or writes the buffer */
    bool holds_space;
} lifetime;

typedef struct {
    pk_program *program;
    lifetime *lives; /* by buffer */
    pk_range *gaps;  /* the free ranges in order; the last has no end */
    int gap_count;
} packer;

static int64_t space_for(const pk_buffer *buffer) {
    return pk_round_up(buffer->bytes, PK_CACHE_LINE);
}

static void remove_gap(packer *self, int g) {
    self->gap_count--;
    memmove(&self->gaps[g], &self->gaps[g + 1], (size_t)(self->gap_count - g) * sizeof(pk_range));
}

static pk_status take_space(packer *self, pk_buffer *buffer) {
    int g = 0;
    while (pk_range_size(self->gaps[g]) < space_for(buffer))
        g++;
    buffer->offset = self->gaps[g].begin;
    int64_t end = self->gaps[g].begin += space_for(buffer);
    if (end > MOST_BYTES)
        return pk_fail(PK_TOO_LARGE, "the graph's tensors need more than 2^60 bytes at once");
    if (end == self->gaps[g].end)
        remove_gap(self, g);
    pk_program_info *info = &self->program->info;
    info->arena_bytes = (size_t)pk_max((int64_t)info->arena_bytes, end);
    return PK_OK;
}

static void give_space(packer *self, const pk_buffer *buffer) {
    pk_range freed = {buffer->offset, buffer->offset + space_for(buffer)};
    int g = 0;
    while (self->gaps[g].begin < freed.end)
        g++;
    if (g > 0 && self->gaps[g - 1].end == freed.begin) {
        freed.begin = self->gaps[--g].begin;
        remove_gap(self, g);
    }
    if (self->gaps[g].begin == freed.end) {
        self->gaps[g].begin = freed.begin;
        return;
    }
    memmove(&self->gaps[g + 1], &self->gaps[g], (size_t)(self->gap_count++ - g) * sizeof freed);
    self->gaps[g] = freed;
}

static int count_reads(const pk_program *program, const pk_step *step, int buffer) {
    int count = 0;
    for (int s = step->first; s < step->first + step->count; s++)
        for (int r = 0; r < program->layers[s].plan->input_count; r++)
            count += program->layers[s].reads[r] == buffer;
    return count;
}

/* A buffer whose space the step's output can take, or PK_NO_BUFFER. The last plan must allow that
 * input to be overwritten, and nothing else in this step or after it may read the buffer. */
static int buffer_to_overwrite(const packer *self, const pk_step *step) {
    const pk_program *program = self->program;
    int last = step->first + step->count - 1;
    const pk_layer *layer = &program->layers[last];
    const pk_plan *plan = layer->plan;
    for (int r = 0; r < plan->input_count; r++) {
        int read = layer->reads[r];
        if (plan->may_overwrite[r] && self->lives[read].holds_space &&
            self->lives[read].last_layer == last && count_reads(program, step, read) == 1 &&
            plan->inputs[r].type == plan->info.output.type &&
            pk_same_elements(&plan->inputs[r].shape, &plan->info.output.shape) &&
            plan->info.output.shape.rank < PK_BOX_RANK && /* or these are not the whole shapes */
            program->buffers[read].bytes == program->buffers[layer->writes].bytes)
            return read;
    }
    return PK_NO_BUFFER;
}

static void end_use(packer *self, int buffer, int s) {
    if (self->lives[buffer].holds_space && self->lives[buffer].last_layer == s) {
        self->lives[buffer].holds_space = false;
        give_space(self, &self->program->buffers[buffer]);
    }
}

static pk_status pack_step(packer *self, const pk_step *step) {
    pk_program *program = self->program;
    const pk_layer *last = pk_last_layer(program, step);
    pk_buffer *output = &program->buffers[last->writes];
    if (output->home == PK_HOME_ARENA && !self->lives[last->writes].holds_space) {
        int spent = buffer_to_overwrite(self, step);
        if (spent != PK_NO_BUFFER) {
            output->offset = program->buffers[spent].offset;
            self->lives[spent].holds_space = false;
        } else {
            PK_TRY(take_space(self, output));
        }
        self->lives[last->writes].holds_space = true;
    }
    for (int s = step->first; s < step->first + step->count; s++) {
        for (int r = 0; r < program->layers[s].plan->input_count; r++)
            end_use(self, program->layers[s].reads[r], s);
        end_use(self, program->layers[s].writes, s);
    }
    return PK_OK;
}

static pk_status pack(packer *self) {
    const pk_program *program = self->program;
    for (int s = 0; s < program->info.plans; s++) {
        const pk_layer *layer = &program->layers[s];
        self->lives[layer->writes].last_layer = s;
        for (int r = 0; r < layer->plan->input_count; r++)
            self->lives[layer->reads[r]].last_layer = s;
    }
    self->gaps[self->gap_count++] = (pk_range){0, INT64_MAX};
    for (int i = 0; i < program->info.steps; i++)
        PK_TRY(pack_step(self, &program->steps[i]));
    return PK_OK;
}

pk_status pk_pack_arena(pk_program *program) {
    size_t count = (size_t)program->buffer_count;
    packer self = {program, pk_alloc_zeroed(count, sizeof(lifetime)),
                   pk_alloc(count + 1, sizeof(pk_range)), 0};
    pk_status status = self.lives && self.gaps ? pack(&self) : PK_NO_MEMORY;
    pk_free(self.lives);
    pk_free(self.gaps);
    return status;
}
