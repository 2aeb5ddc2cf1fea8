/* Samples of Python's stacks, as they are in an XSpace and as a summary adds them up.
 *
 * Each sampled thread has a line, on which a frame is an event named "function (file:line)". The
 * frames that successive samples share are one event, so the line draws as a flame chart. A sample
 * is the innermost event: it starts at the instant it was taken, and is named for the thread's
 * state. */
#pragma once

#include "base/buffer.h"
#include "model/names.h"

/* The end of a line's name, after the thread's. */
#define STACKS_TRACK " (Python stacks)"
#define STACKS_MAIN_THREAD "main thread"
#define STACKS_CHILD "child "

/* A line's id is one of these plus the thread's. They are above every thread id, which is what JAX
 * numbers its own lines by. */
enum {
    SCOPES_LINE_ID_BASE = 1 << 23,
    STACKS_LINE_ID_BASE = 3 << 23,
    STACKS_THREAD_ID_MASK = (1 << 22) - 1
};

/* Facts of a host: why it has no stacks, whether its trainer has a GPU or TPU open, and the
 * framework that it uses, which a capture without ops does not show. */
#define FACT_NO_STACKS "no_python_stacks"
#define FACT_ACCELERATOR "uses_accelerator"
#define FACT_FRAMEWORK "uses_framework"

typedef enum thread_state {
    THREAD_IN_PYTHON, /* Running, with the GIL. */
    THREAD_IN_NATIVE, /* Running, without it. */
    THREAD_ASLEEP,    /* In a sleep, or waiting for a file, a socket or a process. */
    THREAD_ON_LOCK,   /* Waiting for another thread, or for a device. */
    THREAD_ON_GIL,
    THREAD_STATE_COUNT,
} thread_state;

const char *thread_state_name(thread_state state);

/* THREAD_STATE_COUNT for any other name. */
thread_state thread_state_named(span name);

static inline bool thread_state_runs(thread_state state)
{
    return state <= THREAD_IN_NATIVE;
}

/* A frame, as an event's name holds it. */
typedef struct frame_name {
    span function; /* Qualified, from Python 3.11. */
    span file;
    uint32_t line; /* 0 if it has none. */
    bool is_generator;
} frame_name;

void frame_name_write(buffer *out, const frame_name *frame);
bool frame_name_parse(span name, frame_name *out);

/* "step" for "Trainer.step". */
static inline span function_plain_name(span qualified)
{
    return span_after_last(qualified, '.');
}

typedef enum frame_trait {
    FRAME_USERS = 1 << 0, /* A function of the user's own, and no library's. */
    FRAME_GENERATOR = 1 << 1,
    FRAME_COMPREHENSION = 1 << 2,
    FRAME_MODEL = 1 << 3,  /* A framework runs ops, or waits for them. */
    FRAME_TRAINS = 1 << 4, /* It runs the forward pass, the backward pass or the update. */
    FRAME_FORWARD = 1 << 5,
    FRAME_UPDATE = 1 << 6,
    FRAME_LOADER = 1 << 7,       /* A data loader's own code. */
    FRAME_HOST_LIBRARY = 1 << 8, /* A library that never runs the model. */
    FRAME_WAIT = 1 << 9,         /* Where the standard library waits for a thread or a process. */
    FRAME_CONTEXT = 1 << 10,     /* Runs a generator as a context manager. */
    /* These two come from the training thread's samples. */
    FRAME_CALLS_MODEL = 1 << 11,  /* FRAME_TRAINS is seen below it. */
    FRAME_LOOP = 1 << 12,         /* That, or it is on nearly every stack. */
    FRAME_ANOMALY_MODE = 1 << 13, /* PyTorch notes where an op was called. */
    FRAME_PRINTS_TENSOR = 1 << 14,
    FRAME_CALLBACK = 1 << 15, /* The user's, and named as trainers name theirs: `on_step_end`. */
} frame_trait;

/* A node of the tree of all stacks. */
typedef struct stack_frame {
    name_id function;
    name_id file;
    uint32_t line;
    uint32_t parent; /* Its caller, which comes earlier; or NO_INDEX. */
    uint32_t traits; /* frame_trait bits. */
} stack_frame;

typedef enum thread_role {
    THREAD_TRAINING, /* It takes the steps. */
    THREAD_BESIDE,   /* Another of the trainer's. */
    THREAD_OF_CHILD,
    THREAD_ROLE_COUNT,
} thread_role;

/* The samples that are alike in all of these. */
typedef struct stack_total {
    double time_ps;
    double slow_ps; /* The part of it in slow steps. */
    uint32_t count;
    uint32_t frame; /* The innermost. */
    name_id scope;  /* The innermost of stepscope's scopes, or 0. */
    uint8_t role;   /* thread_role */
    uint8_t state;  /* thread_state */
    uint8_t part;   /* step_part; PART_OTHER unless a scope or a function says more. */
    uint8_t is_evaluation : 1;
    uint8_t owner : 7; /* The time_owner of those moments, or OWNER_NONE if that is not known. */
} stack_total;

/* The time that the totals cover: the whole steps with the gaps after them, or else everything. */
typedef struct stack_span {
    double time_ps;
    uint32_t step_count;
    uint32_t slow_count;
} stack_span;

/* The training thread's last sample, which for a hang says where it is stuck. */
typedef struct last_stack {
    int64_t unchanged_ps; /* 0 if there is no sample. */
    uint32_t frame;
    uint32_t state; /* thread_state */
} last_stack;

/* The innermost frame with that trait at or above `frame`, or NO_INDEX. */
uint32_t stack_frame_with(const stack_frame *frames, uint32_t frame, frame_trait trait);

static inline uint32_t stack_users_frame(const stack_frame *frames, uint32_t frame)
{
    return stack_frame_with(frames, frame, FRAME_USERS);
}
