/* Operands for checking one kernel against a plain loop.
 *
 * The loop runs first. Each input element is drawn when the loop first reads it, and each result is
 * recorded. `place` then lays out just the elements from the first that was touched to the last,
 * beside a guard page, with NaN in all that the loop did not read. After the kernel has run, every
 * element of every operand must hold its result, or else be unchanged. */
#ifndef PK_TEST_KERNELS_OPERANDS_H
#define PK_TEST_KERNELS_OPERANDS_H

#include "common/integer.h"
#include "kernels/table.h"
#include "tests/support/test.h"

typedef struct operand operand;
typedef void kernel_check(const pk_kernels *kernels);

/* Runs one check, and then compares all its operands. */
void run_check(kernel_check *check, const pk_kernels *kernels, pk_random *random);

/* From low to high, both included. */
int64_t draw(int64_t low, int64_t high);
bool maybe(void);

/* Elements are 1, 2 or 4 bytes. Floats must be within `tolerance`, and others have the same bits.
 */
operand *new_floats(double tolerance);
operand *new_integers(int size);

/* Floats are drawn as whole numbers from -4 to 4, so that sums are exact in any order. */
float get(operand *x, int64_t i);
uint32_t get_bits(operand *x, int64_t i);
float set(operand *x, int64_t i, float value);
uint32_t set_bits(operand *x, int64_t i, uint32_t bits);

void want(operand *y, int64_t i, double value);
void want_bits(operand *y, int64_t i, uint32_t bits);
/* The kernel may leave anything in this element. */
void want_anything(operand *y, int64_t i);

/* Returns the address of element 0. The kernel may read `slack` elements past the last. */
void *place(operand *x, int64_t slack);

/* A guarded buffer with no expected contents. */
float *new_scratch(int64_t floats);

/* Every call of a kernel goes through TESTED, so that an entry with no test is noticed. */
#define TESTED(kernel) (note_tested((uintptr_t)(kernel)), (kernel))
void note_tested(uintptr_t kernel);
bool was_tested(uintptr_t kernel);

#endif
