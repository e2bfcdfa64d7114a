/* A tape holds the kernels' jobs for one box of a plan. Playing it computes that box again, on
 * operands that may have moved, without the loops that worked the jobs out. That matters where a
 * box is a few hundred cycles of work, as in a stream. */
#ifndef PK_PLAN_TAPE_H
#define PK_PLAN_TAPE_H

#include "src/plan/plan.h"

/* The operands are numbered as the plan's inputs, and then: */
enum { PK_TAPE_OUTPUT = PK_MOST_INPUTS, PK_TAPE_OPERANDS };

typedef void pk_taped_call(const pk_kernels *kernels, const void *job);

/* Runs the box once, and gives its tape for pk_tape_destroy. That is NULL if the plan does more
 * than call kernels, or if its calls depend on the data, or are too many to gain. A tape is only
 * for the same scratch, and for operands of floats. */
pk_status pk_tape_record(const pk_plan *plan, pk_pointers buffers, const pk_box *box, char *scratch,
                         pk_tape **tape);

void pk_tape_play(pk_tape *tape, const pk_pointers *buffers);

/* Accepts NULL. */
void pk_tape_destroy(pk_tape *tape);

/* The rest is for a plan's `run`, whose pk_pointers has a tape. Each accepts a NULL one. */

/* Says that the plan adds all that it does, unless it spoils the tape. */
void pk_tape_accept(pk_tape *tape);
void pk_tape_spoil(pk_tape *tape);

/* Adds a call, and returns the tape's copy of its job. NULL spoils the tape. */
void *pk_tape_add(pk_tape *tape, pk_taped_call *function, const void *job, size_t bytes);

/* Each takes the address of a pointer in that copy, and ignores one that is NULL. The first makes
 * it follow an operand, and the second points it at a copy of the list that it points to. */
void pk_tape_follow(pk_tape *tape, void *pointer, int operand);
void pk_tape_keep(pk_tape *tape, void *pointer, size_t bytes);

#endif
