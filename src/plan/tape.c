#include "src/plan/tape.h"

#include <string.h>

#include "src/base/memory.h"

enum { MOST_CALLS = 32, MOST_FOLLOWERS = 3 * MOST_CALLS, MOST_BYTES = 1 << 15 };

/* Pointers are handled as numbers, since an operand's element 0 may lie outside its buffer. */
typedef struct {
    int32_t at; /* in the tape's bytes */
    int32_t operand;
    uintptr_t offset; /* from that operand's element 0 */
} follower;

typedef struct {
    pk_taped_call *function;
    int64_t job; /* in the tape's bytes */
} call;

/* While it records, its arrays have room for the most. They are then packed behind it. */
struct pk_tape {
    const pk_kernels *kernels;
    int call_count, follower_count;
    call *calls;
    follower *followers;
    char *bytes;
    size_t used;
    const pk_pointers *buffers; /* those that it records with */
    bool is_accepted, is_spoiled;
};

/* A pointer to the tape's own bytes follows this operand, until the tape is packed. */
enum { OWN_BYTES = PK_TAPE_OPERANDS };

static uintptr_t origin_of(const pk_pointers *buffers, int operand) {
    bool is_output = operand == PK_TAPE_OUTPUT;
    return (uintptr_t)(is_output ? buffers->output : buffers->inputs[operand]) -
           (uintptr_t)(is_output ? buffers->output_shift : buffers->input_shifts[operand]) *
               sizeof(float);
}

void pk_tape_accept(pk_tape *tape) {
    if (tape)
        tape->is_accepted = true;
}

void pk_tape_spoil(pk_tape *tape) {
    if (tape)
        tape->is_spoiled = true;
}

static void *store(pk_tape *tape, const void *data, size_t bytes) {
    tape->is_spoiled |= bytes > MOST_BYTES - tape->used;
    if (tape->is_spoiled)
        return NULL;
    char *copy = memcpy(tape->bytes + tape->used, data, bytes);
    tape->used += (size_t)pk_round_up((int64_t)bytes, sizeof(int64_t));
    return copy;
}

void *pk_tape_add(pk_tape *tape, pk_taped_call *function, const void *job, size_t bytes) {
    if (!tape)
        return NULL;
    tape->is_spoiled |= tape->call_count == MOST_CALLS;
    char *copy = store(tape, job, bytes);
    if (copy)
        tape->calls[tape->call_count++] = (call){function, copy - tape->bytes};
    return copy;
}

static void *read_pointer(const void *pointer) {
    void *value = NULL;
    memcpy(&value, pointer, sizeof value);
    return value;
}

static void add_follower(pk_tape *tape, const char *pointer, int operand, uintptr_t offset) {
    tape->is_spoiled |= tape->follower_count == MOST_FOLLOWERS;
    if (!tape->is_spoiled)
        tape->followers[tape->follower_count++] =
            (follower){(int32_t)(pointer - tape->bytes), operand, offset};
}

void pk_tape_follow(pk_tape *tape, void *pointer, int operand) {
    if (tape && read_pointer(pointer))
        add_follower(tape, pointer, operand,
                     (uintptr_t)read_pointer(pointer) - origin_of(tape->buffers, operand));
}

void pk_tape_keep(pk_tape *tape, void *pointer, size_t bytes) {
    char *copy = tape && read_pointer(pointer) ? store(tape, read_pointer(pointer), bytes) : NULL;
    if (copy)
        add_follower(tape, pointer, OWN_BYTES, (uintptr_t)(copy - tape->bytes));
}

/* Lays a tape's arrays out behind it. Returns NULL without memory. */
static pk_tape *allocate(pk_tape like, int calls, int followers, size_t bytes) {
    pk_tape *tape = pk_alloc(1, sizeof like + (size_t)calls * sizeof(call) +
                                    (size_t)followers * sizeof(follower) + bytes);
    if (!tape)
        return NULL;
    *tape = like;
    tape->calls = (call *)(tape + 1);
    tape->followers = (follower *)(tape->calls + calls);
    tape->bytes = (char *)(tape->followers + followers);
    return tape;
}

static void set_pointer(const pk_tape *tape, const follower *pointer, uintptr_t origin) {
    uintptr_t address = origin + pointer->offset;
    memcpy(tape->bytes + pointer->at, &address, sizeof address);
}

static pk_tape *packed(const pk_tape *draft) {
    int moving = 0;
    for (int i = 0; i < draft->follower_count; i++)
        moving += draft->followers[i].operand != OWN_BYTES;
    pk_tape *tape = allocate(*draft, draft->call_count, moving, draft->used);
    if (!tape)
        return NULL;
    memcpy(tape->calls, draft->calls, (size_t)draft->call_count * sizeof(call));
    memcpy(tape->bytes, draft->bytes, draft->used);
    tape->follower_count = 0;
    for (int i = 0; i < draft->follower_count; i++)
        if (draft->followers[i].operand == OWN_BYTES)
            set_pointer(tape, &draft->followers[i], (uintptr_t)tape->bytes);
        else
            tape->followers[tape->follower_count++] = draft->followers[i];
    return tape;
}

pk_status pk_tape_record(const pk_plan *plan, pk_pointers buffers, const pk_box *box, char *scratch,
                         pk_tape **tape) {
    pk_tape *draft = buffers.tape = allocate((pk_tape){plan->kernels, .buffers = &buffers},
                                             MOST_CALLS, MOST_FOLLOWERS, MOST_BYTES);
    PK_TRY(pk_check_memory(draft));
    plan->ops->run(plan, &buffers, box, scratch);
    bool is_whole = draft->is_accepted && !draft->is_spoiled;
    *tape = is_whole ? packed(draft) : NULL;
    pk_free(draft);
    return is_whole ? pk_check_memory(*tape) : PK_OK;
}

void pk_tape_play(pk_tape *tape, const pk_pointers *buffers) {
    for (const follower *f = tape->followers; f < tape->followers + tape->follower_count; f++)
        set_pointer(tape, f, origin_of(buffers, f->operand));
    for (const call *c = tape->calls; c < tape->calls + tape->call_count; c++)
        c->function(tape->kernels, tape->bytes + c->job);
}

void pk_tape_destroy(pk_tape *tape) {
    pk_free(tape);
}
