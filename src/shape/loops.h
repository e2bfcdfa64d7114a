/* Nested loops over several strided operands, and the one rule for merging them. */
#ifndef PK_SHAPE_LOOPS_H
#define PK_SHAPE_LOOPS_H

#include <stdbool.h>

#include "common/integer.h"

enum { PK_LOOP_OPERANDS = 4 };

/* A loop's turns, and how far each operand moves in one. Operands that are not in use have 0. */
typedef struct pk_loop {
    int64_t count;
    int64_t steps[PK_LOOP_OPERANDS];
} pk_loop;

/* Whether every operand's step in `outer` continues from the end of `inner`. */
static inline bool pk_loop_continues(const pk_loop *outer, const pk_loop *inner) {
    for (int i = 0; i < PK_LOOP_OPERANDS; i++)
        if (outer->steps[i] != inner->count * inner->steps[i])
            return false;
    return true;
}

/* Orders loops by the size of their first operand's step, with the largest outermost. */
static inline void pk_sort_loops(int count, pk_loop *loops) {
    for (int a = 1; a < count; a++) {
        int64_t size = pk_abs(loops[a].steps[0]);
        if (pk_abs(loops[a - 1].steps[0]) >= size)
            continue;
        pk_loop loop = loops[a];
        int at = a;
        for (; at > 0 && pk_abs(loops[at - 1].steps[0]) < size; at--)
            loops[at] = loops[at - 1];
        loops[at] = loop;
    }
}

/* Takes loops from the outermost inward. Drops those of one turn, and makes one loop of each two
 * neighbours that continue each other. Returns how many are left, which may be 0. */
static inline int pk_merge_loops(int count, pk_loop *loops) {
    int kept = 0;
    for (int a = 0; a < count; a++) {
        int64_t turns = loops[a].count;
        if (turns == 1)
            continue;
        if (kept > 0 && pk_loop_continues(&loops[kept - 1], &loops[a]))
            turns *= loops[--kept].count;
        /* A vector copy of the whole loop would wait for the scalar stores that have just made it.
         */
        for (int i = 0; i < PK_LOOP_OPERANDS && kept < a; i++)
            loops[kept].steps[i] = loops[a].steps[i];
        loops[kept++].count = turns;
    }
    return kept;
}

/* Moves `turns` and the operands' offsets on to the next turn of `count` nested loops. After the
 * last turn, it returns false with both back at the start. */
static inline bool pk_next_turn(int count, const pk_loop *loops, int64_t *turns, int64_t *offsets) {
    for (int a = count - 1; a >= 0; a--) {
        int64_t move = turns[a] + 1 < loops[a].count ? 1 : -turns[a];
        turns[a] += move;
        for (int i = 0; i < PK_LOOP_OPERANDS; i++)
            offsets[i] += move * loops[a].steps[i];
        if (move > 0)
            return true;
    }
    return false;
}

#endif
