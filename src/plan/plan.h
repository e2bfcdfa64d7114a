/* The struct that every operator's plan starts with. An operator supplies one function that
 * computes any box of its output. This folder builds the checks, the tasks and the threading on top
 * of that function. */
#ifndef PK_PLAN_PLAN_H
#define PK_PLAN_PLAN_H

#include "kernels/table.h"
#include "src/base/error.h"
#include "src/geometry/patch.h"
#include "src/machine/machine.h"
#include "src/shape/layout.h"
#include "src/staging/view.h"
#include "src/tensor/operand.h"
#include "src/threads/scratch.h"

/* Every plan has input 0, whose layout is info.input. A convolution's residual is its input 1. */
enum { PK_RESIDUAL = 1, PK_MOST_INPUTS = 7 };

typedef struct pk_tape pk_tape;

/* Where a run's operands are. The element at offset i of an operand's layout is at its
 * pointer[i - shift], so that a buffer may hold only a box. The indices shift with the output. */
typedef struct pk_pointers {
    const void *inputs[PK_MOST_INPUTS];
    int64_t input_shifts[PK_MOST_INPUTS];
    void *output;
    int64_t output_shift;
    int64_t *indices;
    pk_tape *tape; /* that records the run, or NULL */
} pk_pointers;

/* What a thread takes: a box or, if `units` is not empty, those of the units in the box's channels.
 */
typedef struct pk_task {
    pk_box box;
    pk_range units;
} pk_task;

typedef struct pk_plan_ops {
    /* The box is non-empty and inside the output. `scratch` starts on a cache line. */
    void (*run)(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box, char *scratch);
    /* For each input, the box of it that `run` may read for a box of the output. NULL says that
     * this is the same box. */
    pk_box (*input_box[PK_MOST_INPUTS])(const pk_plan *plan, const pk_box *output);
    /* Optional: lines to follow the summary. */
    void (*explain)(const pk_plan *plan, pk_text *text);
    /* Optional: releases what the plan holds, but not the plan. */
    void (*release)(pk_plan *plan);
    /* For a plan that has units: as `run`, for a task that names some. */
    void (*run_units)(const pk_plan *plan, const pk_pointers *buffers, const pk_task *task,
                      char *scratch);
} pk_plan_ops;

/* How tasks may cut one axis of the output. */
typedef struct pk_cut {
    int64_t grain; /* the smallest step at which the output can be split; 0 means 1 */
    double cycles; /* the work that each split duplicates */
    int64_t shift; /* splits fall this far past a multiple of the grain */
} pk_cut;

struct pk_plan {
    const pk_plan_ops *ops;
    const pk_kernels *kernels;
    pk_machine machine;
    pk_work work; /* pk_plan_publish prices it, as info.cycles */
    pk_plan_info info;
    /* The first info.patch_count are shown to users, and the rest serve the plan's own copies. */
    const pk_patch **patches;
    int64_t patches_held;
    int input_count;
    pk_layout inputs[PK_MOST_INPUTS]; /* of rank 0 past the last; pk_plan_publish sets the first */
    /* Whether the output may be that input's memory, when the two have the same layout. This holds
     * only if each of the input's elements is read for the output at its own place alone. */
    bool may_overwrite[PK_MOST_INPUTS];
    bool has_indices;
    size_t scratch_bytes; /* per worker */
    pk_cut cuts[PK_BOX_RANK];
    double
        pixel_cut; /* the work that each further set of pixels repeats, such as loading weights */
    /* A small map has too few rows to be cut evenly into boxes. Its operator may number its pixels,
     * or its tiles, as this many units, and compute any range of them. */
    int64_t units;
    double unit_cut;                    /* as a pk_cut's cycles */
    pk_box whole;                       /* the output, as a box */
    pk_range input_bytes, output_bytes; /* the bytes that input 0 and the output span */
    pk_scratch_user reserved;           /* the library's scratch; runs write no other field */
};

/* Allocates an operator's zeroed struct, which starts with a plan for a CPU with those caches; NULL
 * is this one. Returns NULL without memory. */
void *pk_plan_start(size_t bytes, const pk_plan_ops *ops, const pk_kernels *kernels,
                    const pk_cpu_info *cpu);

/* The operands of a plan that has no public descriptor, and the CPU to plan it for. */
typedef struct pk_plan_desc {
    const pk_kernels *kernels;
    const pk_cpu_info *cpu;
    pk_layout output;
    int input_count;
    pk_layout inputs[PK_MOST_INPUTS];
} pk_plan_desc;

/* Gives the plan an input after its first. */
void pk_plan_add_input(pk_plan *plan, const pk_layout *layout, bool may_overwrite);

/* Makes a patch that the plan owns, from the views' spatial strides. Unless it is `shown`,
 * pk_plan_patch does not give it. */
pk_status pk_plan_add_patch(pk_plan *plan, bool shown, int rank, const pk_axis *axes,
                            const pk_view *input, const pk_view *output, const pk_patch **patch);

/* Takes a started plan, and the status of filling it in. Completes the plan and stores it in
 * `result`, or frees it on any failure. It refuses an input with no strides. */
pk_status pk_plan_publish(pk_plan *plan, pk_status status, pk_plan **result);

/* Runs a plan on pointers that the caller has checked: one box on the calling thread, or the whole
 * output if `box` is NULL. */
pk_status pk_plan_execute(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box,
                          const pk_run_options *options);

static inline pk_box pk_input_box(const pk_plan *plan, int index, const pk_box *output) {
    return plan->ops->input_box[index] ? plan->ops->input_box[index](plan, output) : *output;
}

/* The layout of a box's elements, widened to whole channel blocks. */
pk_layout pk_layout_slice(const pk_layout *layout, const pk_box *box, int64_t shift);

/* Zeroes a blocked output's spare lanes, where the box holds its last channel. */
void pk_finish_blocks(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box);

/* The output cut into equal tasks, `counts` of them along each axis. With `by_units`, the count of
 * the batch's axis is that of the ranges of units. */
typedef struct pk_grid {
    int64_t counts[PK_BOX_RANK];
    int64_t tasks;
    bool by_units;
} pk_grid;

/* The quickest grid with at most one task for each worker. With `spare`, each gets a few tasks
 * where that costs little, so that a slow worker holds up the others less. The output is not empty.
 */
pk_grid pk_plan_grid(const pk_plan *plan, int workers, bool spare);

/* One of the grid's tasks, whose box may be empty. */
pk_task pk_grid_task(const pk_plan *plan, const pk_grid *grid, int64_t index);

#endif
