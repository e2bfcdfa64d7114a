/* Streaming a solved conv problem in random chunks. */
#ifndef PK_TEST_CHUNKING_H
#define PK_TEST_CHUNKING_H

#include "tests/support/conv/problem.h"

/* Draws a problem of about that many multiply-adds, and expects it to be refused for a stated
 * reason, or else to give the oracle's result without allocating. A NULL `isa` tries them all. */
void pk_test_random_stream(pk_random *random, double work, const char *isa);

#endif
