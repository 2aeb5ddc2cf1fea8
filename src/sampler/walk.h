/* Walks a running CPython's threads and frames.
 *
 * The thread is not paused, so a walk may see a caller from before a return and a callee from
 * after it. Such a torn stack looks valid. So a stack is walked twice, and only the outer frames on
 * which both walks agree are kept: a call of a few microseconds counts as its caller's time. */
#pragma once

#include "base/array.h"
#include "sampler/runtime.h"

enum { WALK_MAX_THREADS = 256, WALK_MAX_DEPTH = 1024 };

typedef struct python_thread {
    uint64_t state; /* Its PyThreadState. */
    uint64_t pthread;
    uint64_t gil;
    int id; /* The kernel's, as the process itself sees it; 0 if Python does not know. */
} python_thread;

/* The oldest comes last. Returns how many there are. */
size_t python_list_threads(const python_runtime *runtime, remote_process *from,
                           python_thread out[WALK_MAX_THREADS]);

typedef struct raw_frame {
    uint64_t address;
    uint64_t code;
    uint64_t offset; /* Of its instruction, in bytes. */
} raw_frame;

/* Outermost first. */
typedef ARRAY_OF(raw_frame) raw_stack;

/* How many outer frames are the same. */
size_t raw_stacks_agree(const raw_stack *left, const raw_stack *right);

/* A hash of its functions and instructions. */
uint64_t raw_stack_key(const raw_stack *self);

/* Room for walks, which one thread may use for any number of processes. */
typedef struct walker {
    remote_view view;
    raw_stack stack; /* The result. */
    raw_stack second;
    bool has_stack;
    uint64_t gil_holder; /* The thread that had it last, */
    bool is_gil_locked;  /* and whether it has it still. */
} walker;

/* Walks once, so the result may be torn. `plan` is the thread's own, and starts zeroed. False if
 * no sound stack was read. */
bool walker_read_stack(walker *self, const python_runtime *runtime, remote_process *from,
                       const python_thread *thread, view_plan *plan);

/* Follows walker_read_stack(), even one that failed, and leaves the frames on which two walks
 * agree. `known` is an earlier result, which needs no second walk. */
bool walker_confirm_stack(walker *self, const python_runtime *runtime, remote_process *from,
                          const python_thread *thread, view_plan *plan, const raw_stack *known);

void walker_release(walker *self);
