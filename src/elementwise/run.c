/* Running an element-wise plan. A box becomes nested loops in the order of the output's memory, and
 * the kernels take the two innermost: rows, and the elements of a row. An operand whose rows are
 * not dense is staged, block by block, and a formula's terms take turns on a block while it is in
 * L1. */
#include <math.h>
#include <string.h>

#include "kernels/elementwise/activate.h"
#include "src/base/encoding.h"
#include "src/elementwise/plan.h"
#include "src/plan/tape.h"
#include "src/shape/loops.h"
#include "src/staging/block.h"
#include "src/staging/stage.h"

/* Blocks are cut at multiples of these, which keeps vectors and transposed squares whole. */
enum { WIDTH_GRAIN = 64, STAGED_ROWS_GRAIN = 16 };

/* The two innermost loops. */
typedef struct {
    pk_box whole;
    int64_t block[2];
    pk_view views[PK_OPERANDS];
    unsigned staged; /* a bit for each operand */
    pk_tape *tape;
} plane;

/* Gives each operand's view, and extends the box to all of the output's axes. */
static int open_box(const pk_elementwise *plan, const pk_pointers *buffers, const pk_box *box,
                    pk_view *views, pk_range *ranges) {
    const pk_layout *operands = plan->operands;
    views[PK_OUTPUT] = pk_view_of(&operands[PK_OUTPUT], buffers->output, buffers->output_shift);
    for (int i = 0; i < plan->base.input_count; i++)
        views[PK_FIRST + i] =
            pk_view_of(&operands[PK_FIRST + i], buffers->inputs[i], buffers->input_shifts[i]);
    for (int a = 0; a < operands->shape.rank; a++)
        ranges[a] = a < PK_BOX_RANK ? box->axes[a] : (pk_range){0, operands->shape.dims[a]};
    return operands->shape.rank;
}

static void run_copy(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                     char *scratch) {
    (void)scratch;
    pk_view views[PK_OPERANDS];
    pk_range ranges[PK_MAX_RANK];
    int rank = open_box((const pk_elementwise *)base, buffers, box, views, ranges);
    pk_stage(base->kernels, rank, ranges, &views[PK_OUTPUT], &views[PK_FIRST]);
}

/* Quantizing may take its scale and its zero point from two more inputs. */
static pk_recoding recoding_of(const pk_elementwise *plan, const pk_combine_operand *operands) {
    pk_recoding how = plan->recoding;
    if (how.op != PK_RECODE_QUANTIZE || plan->base.input_count == 1)
        return how;
    int32_t low = pk_lowest_value(plan->operands[PK_OUTPUT].type);
    how.scale = *operands[PK_FIRST + 1].data;
    how.narrowing =
        pk_narrowing_to(pk_byte_value(plan->operands[PK_OUTPUT].type, operands[PK_FIRST + 2].data),
                        low, low + UINT8_MAX);
    return how;
}

static void recode(const pk_elementwise *plan, const pk_combine_operand *operands,
                   const pk_range *block) {
    int used[] = {PK_OUTPUT, PK_FIRST, plan->base.input_count};
    int64_t steps[3];
    for (int i = 0; i < 3; i++)
        steps[i] = operands[used[i]].step * pk_size_of(plan->operands[used[i]].type);
    pk_recoding how = recoding_of(plan, operands);
    plan->base.kernels->recode->run(
        &how,
        &(pk_recode_job){(char *)operands[PK_OUTPUT].data, (const char *)operands[PK_FIRST].data,
                         (const char *)operands[used[2]].data, pk_range_size(block[0]),
                         pk_range_size(block[1]), steps[0], steps[1], steps[2]});
}

typedef struct {
    pk_combine_job job;
    const pk_term *term;
} term_job;

static void run_term(const pk_kernels *kernels, const void *context) {
    const pk_combine_job *job = context;
    const pk_term *term = ((const term_job *)context)->term;
    kernels->combine->run(job);
    if (pk_has_second_pass(term))
        kernels->activate->run(&term->activation, job->to, NULL, job->to_step, job->rows,
                               job->width);
}

static void tape_term(pk_tape *tape, const term_job *job, bool swaps, bool is_last) {
    term_job *copy = pk_tape_add(tape, run_term, job, sizeof *job);
    for (int i = 0; copy && i < 2; i++)
        if (job->term->operands[i] < PK_NUMBER)
            pk_tape_follow(tape, i == swaps ? &copy->job.a.data : &copy->job.b.data,
                           job->term->operands[i]);
    if (copy && is_last)
        pk_tape_follow(tape, &copy->job.to, PK_TAPE_OUTPUT);
}

static void compute(const pk_elementwise *plan, const pk_combine_operand *operands,
                    const pk_range *block, float *scratch, pk_tape *tape) {
    pk_combine_operand values[PK_RESULT + PK_FORMULA_TERMS];
    memcpy(values, &operands[PK_FIRST], (size_t)plan->base.input_count * sizeof *values);
    pk_combine_job job = {.rows = pk_range_size(block[0]), .width = pk_range_size(block[1])};
    for (int t = 0; t < plan->formula.count; t++) {
        const pk_term *term = &plan->formula.terms[t];
        bool is_last = t + 1 == plan->formula.count;
        bool clamps = term->activation.kind == PK_ACT_CLAMP;
        values[PK_NUMBER] = (pk_combine_operand){&term->number, 0, true};
        job.op = term->op;
        job.min = clamps ? term->activation.min : -INFINITY;
        job.max = clamps ? term->activation.max : INFINITY;
        job.to = is_last ? (float *)operands[PK_OUTPUT].data
                         : scratch + (int64_t)plan->slots[t] * PK_SLOT_FLOATS;
        job.to_step = is_last ? operands[PK_OUTPUT].step : job.width;
        bool commutes = job.op == PK_COMBINE_ADD || job.op == PK_COMBINE_MULTIPLY;
        bool swaps = commutes && values[term->operands[0]].is_scalar; /* which is faster */
        job.a = values[term->operands[swaps]];
        job.b = values[term->operands[!swaps]];
        term_job whole = {job, term};
        run_term(plan->base.kernels, &whole);
        if (tape)
            tape_term(tape, &whole, swaps, is_last);
        values[PK_RESULT + t] = (pk_combine_operand){job.to, job.to_step, false};
    }
}

static void run_block(const pk_elementwise *plan, const plane *rows, const pk_range *block,
                      float *scratch) {
    pk_combine_operand operands[PK_OPERANDS];
    pk_view slot = {.strides = {pk_pitch(rows->block[1], sizeof(float)), 1}};
    for (int i = plan->base.input_count; i >= PK_OUTPUT; i--) { /* `slot` ends as the output's */
        const pk_view *view = &rows->views[i];
        if (rows->staged >> i & 1) {
            slot.type = view->type;
            pk_place(&slot, 2, block, scratch + (int64_t)i * PK_SLOT_FLOATS);
            if (i != PK_OUTPUT)
                pk_stage(plan->base.kernels, 2, block, &slot, view);
            view = &slot;
        }
        operands[i] = (pk_combine_operand){pk_view_at(view, pk_corner_at(view, 2, block)),
                                           view->strides[0], view->strides[1] == 0};
    }
    if (plan->recodes)
        recode(plan, operands, block);
    else
        compute(plan, operands, block, scratch, rows->tape);
    if (rows->staged >> PK_OUTPUT & 1)
        pk_stage(plan->base.kernels, 2, block, &rows->views[PK_OUTPUT], &slot);
}

/* Staging mostly transposes, which suits narrow blocks of many rows, so it cuts the width first.
 * Further passes over a block suit whole rows. With neither, a plane is one block. */
static void size_blocks(const pk_elementwise *plan, plane *rows) {
    int width =
        !rows->staged; /* its place among the rule's axes, of which the first is cut first */
    int64_t sizes[2];
    pk_block_rule rule = {2, (int64_t[]){rows->whole.axes[!width].end, rows->whole.axes[width].end},
                          .counts_channels = true, .room = PK_ELEMENTWISE_BLOCK};
    rule.grains[width] = WIDTH_GRAIN;
    rule.grains[!width] = rows->staged ? STAGED_ROWS_GRAIN : 1;
    if (!rows->staged && plan->formula.count <= 1 && !pk_has_second_pass(plan->formula.terms))
        rule.room = INFINITY;
    pk_size_block(&rule, sizes);
    rows->block[0] = sizes[!width];
    rows->block[1] = sizes[width];
}

/* A box's loops from the outermost inward. Two loops of one turn come first, so that a plane always
 * has its two. */
typedef struct {
    int count;
    pk_range turns[2 + PK_MAX_RANK];
    int64_t steps[PK_OPERANDS][2 + PK_MAX_RANK];
} nest;

/* As pk_merge_loops, for more operands than a pk_loop has. */
static void list_loops(int rank, const pk_range *ranges, int operands, const pk_view *views,
                       nest *loops) {
    pk_loop order[PK_MAX_RANK]; /* the second step holds the axis */
    for (int a = 0; a < rank; a++)
        order[a] = (pk_loop){pk_range_size(ranges[a]), {views[PK_OUTPUT].strides[a], a}};
    pk_sort_loops(rank, order);
    loops->turns[0] = loops->turns[1] = (pk_range){0, 1};
    for (int i = 0; i < operands; i++)
        loops->steps[i][0] = loops->steps[i][1] = 1;
    int last = 1;
    for (const pk_loop *axis = order; axis < order + rank; axis++) {
        if (axis->count == 1)
            continue;
        bool continues = last > 1;
        for (int i = 0; i < operands; i++)
            continues &= loops->steps[i][last] == axis->count * views[i].strides[axis->steps[1]];
        int64_t turns = axis->count * (continues ? loops->turns[last].end : 1);
        last += !continues;
        loops->turns[last] = (pk_range){0, turns};
        for (int i = 0; i < operands; i++)
            loops->steps[i][last] = views[i].strides[axis->steps[1]];
    }
    loops->count = last + 1;
}

static void run_arithmetic(const pk_plan *base, const pk_pointers *buffers, const pk_box *box,
                           char *scratch) {
    const pk_elementwise *plan = (const pk_elementwise *)base;
    int operands = PK_FIRST + base->input_count;
    plane rows;
    nest loops;
    pk_range ranges[PK_MAX_RANK];
    int rank = open_box(plan, buffers, box, rows.views, ranges);
    list_loops(rank, ranges, operands, rows.views, &loops);
    int outer = loops.count - 2;
    int64_t offsets[PK_OPERANDS];
    rows.staged = 0;
    for (int i = 0; i < operands; i++) {
        pk_view *view = &rows.views[i];
        int64_t step = loops.steps[i][outer + 1];
        offsets[i] = view->offset + pk_corner_at(view, rank, ranges);
        view->strides[0] = loops.steps[i][outer];
        view->strides[1] = step;
        bool takes_scalar =
            !plan->recodes || (i > PK_FIRST && plan->recoding.op == PK_RECODE_QUANTIZE);
        rows.staged |= (unsigned)(step != 1 && (step != 0 || !takes_scalar)) << i;
    }
    rows.whole = (pk_box){{loops.turns[outer], loops.turns[outer + 1]}};
    rows.tape = rows.staged || plan->recodes ? NULL : buffers->tape;
    if (rows.tape)
        pk_tape_accept(rows.tape);
    size_blocks(plan, &rows);
    int64_t turn[PK_MAX_RANK] = {0};
    do {
        for (int i = 0; i < operands; i++)
            rows.views[i].offset = offsets[i] + pk_dot(outer, turn, loops.steps[i]);
        for (pk_blocks block = pk_blocks_of(2, &rows.whole, rows.block); pk_next_block(&block);)
            run_block(plan, &rows, block.box.axes, (float *)scratch);
    } while (pk_next_point(outer, loops.turns, turn));
}

const pk_plan_ops pk_copy_ops = {.run = run_copy};
const pk_plan_ops pk_arithmetic_ops = {.run = run_arithmetic};
