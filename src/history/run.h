/* A run's history in memory: all of it, one agent's share, or only what is new. Histories add up
 * with run_merge(), so the agent, the file and the readers share this one type.
 *
 * Times are nanoseconds, and instants are Unix time. docs/history.md describes each field. */
#pragma once

#include "base/clock.h"
#include "model/step_part.h"
#include "sampler/stack_log.h"

enum { RUN_NAME_CAPACITY = 96, RUN_TEXT_CAPACITY = 768, RUN_MAX_COUNTERS = 64 };

/* A worker that has not been heard of for this long is gone, or its agent is. */
#define RUN_SILENCE_NS (12 * NS_PER_SECOND)

/* Counters that the trends look at. */
#define RUN_HOST_MEMORY "host.resident_bytes"
#define RUN_HOST_ROOM "host.available_bytes"
#define RUN_DEVICE_MEMORY "gpu.memory_used_bytes"
#define RUN_DEVICE_ROOM "gpu.memory_free_bytes"

/* Every row that covers a stretch of time begins with one. */
typedef struct run_stretch {
    int64_t start_ns;
    int64_t end_ns;
} run_stretch;

/* One step or several, from the end of the step before. A worker's slices leave no gaps. */
typedef struct run_slice {
    run_stretch time;
    int64_t steps; /* Of training. */
    int64_t first_step;
    int64_t last_step;
    int64_t least_ns; /* The quickest and the slowest, each from the end of the step before. */
    int64_t most_ns;
    int64_t most_step;
    int64_t marked_ns; /* Inside the training steps' own markers. */
    /* These never overlap. */
    int64_t part_ns[PART_OTHER];
    int64_t eval_ns;
    int64_t eval_steps;
    /* These lie within the input, compute and communication, or the time that no part has. */
    int64_t stalled_ns;
    int64_t profiler_ns;
} run_slice;

typedef struct run_point {
    run_stretch time;
    int64_t count;
    double mean;
    double least;
    double most;
} run_point;

typedef struct run_counter {
    char name[RUN_NAME_CAPACITY];
    ARRAY_OF(run_point) points;
} run_counter;

/* The samples of one stack. The rows that have the same time are a window. */
typedef struct run_stack {
    run_stretch time;
    int64_t frame; /* The innermost, in the run's `frames`. */
    int64_t role;  /* thread_role */
    int64_t state; /* thread_state */
    int64_t part;  /* The step_part of its scope, or RUN_PART_EVAL. */
    int64_t samples;
    int64_t sampled_ns;
} run_stack;

enum { RUN_PART_EVAL = PART_COUNT };

typedef enum worker_end {
    END_NONE,
    END_LEFT,       /* With status 0, or by Ctrl-C. */
    END_LOST_PEER,  /* From here on, the later is the likelier cause of a job's end. */
    END_TERMINATED, /* Somebody ended it. */
    END_FAILED,
    END_COUNT,
} worker_end;

/* What is known of a worker, apart from its rows. The later sighting replaces the earlier. */
typedef struct worker_facts {
    int64_t id;
    char name[RUN_NAME_CAPACITY];
    char host[RUN_NAME_CAPACITY];
    int64_t pid;
    char framework[RUN_NAME_CAPACITY];
    int64_t has_accelerator;
    char step_name[RUN_NAME_CAPACITY];
    int64_t start_ns;
    int64_t seen_ns;
    int64_t end; /* worker_end */
    int64_t failed_ns;
    char message[RUN_TEXT_CAPACITY];
    char function[RUN_NAME_CAPACITY];
    char file[RUN_TEXT_CAPACITY / 2];
    int64_t line;
} worker_facts;

/* One process. A rank that is restarted is another worker of the same name. */
typedef struct run_worker {
    worker_facts facts;
    ARRAY_OF(run_slice) slices; /* All three are in order of time. */
    ARRAY_OF(run_counter) counters;
    ARRAY_OF(run_stack) stacks;
} run_worker;

#define RUN_NO_STEP INT64_MIN

typedef struct run_event {
    int64_t time_ns;
    char kind[32];
    char worker[RUN_NAME_CAPACITY]; /* May be empty, */
    int64_t step;                   /* and this RUN_NO_STEP. */
    char summary[RUN_TEXT_CAPACITY];
    char capture[32]; /* A folder in plugins/profile, or empty. */
} run_event;

typedef ARRAY_OF(run_event) run_events;

typedef struct run_fact {
    char host[RUN_NAME_CAPACITY];
    char key[RUN_NAME_CAPACITY];
    char value[RUN_TEXT_CAPACITY];
} run_fact;

/* A zeroed one is empty. A failed allocation sets `failed`, and leaves what it holds sound. */
typedef struct run_history {
    int64_t start_ns; /* Of the launcher, if that is known; else 0. */
    ARRAY_OF(run_worker) workers;
    stack_log frames; /* Only its tree is used. */
    run_events events;
    ARRAY_OF(run_fact) facts;
    bool failed;
} run_history;

void run_release(run_history *run);

/* Both add one if there is none, and give NULL if they cannot. It moves when another is added. */
run_worker *run_worker_of(run_history *run, int64_t id);
run_counter *run_counter_of(run_worker *worker, span name);

const run_counter *run_find_counter(const run_worker *worker, const char *name);

void run_set_fact(run_history *run, const char *host, const char *key, span value);

/* That of the first host which has one, or "". */
const char *run_fact_value(const run_history *run, const char *key);

/* A frame's index in `to`. `copies` has one for each frame of `from`, at first NO_INDEX. */
uint32_t run_copy_frame(stack_log *to, const stack_log *from, uint32_t frame, uint32_t *copies);

/* For run_copy_frame(). The caller frees it. NULL without memory. */
uint32_t *run_new_copies(const stack_log *from);

/* Rows that `run` has already are passed over. */
void run_merge(run_history *run, const run_history *more);

/* Both make `sum` cover what follows it too. */
void run_slice_add(run_slice *sum, const run_slice *next);
void run_point_add(run_point *sum, const run_point *next);

run_slice run_worker_total(const run_worker *worker);

static inline int64_t stretch_ns(run_stretch time)
{
    return time.end_ns - time.start_ns;
}

/* Without its evaluation, checkpoints and compiles, and what a framework's profiler cost. */
static inline int64_t run_slice_stepping_ns(const run_slice *slice)
{
    int64_t rest = stretch_ns(slice->time) - slice->eval_ns - slice->part_ns[PART_CHECKPOINT] -
                   slice->part_ns[PART_COMPILE] - slice->profiler_ns;
    return MAX_OF(rest, 0);
}

/* And without its stalls. */
static inline int64_t run_slice_training_ns(const run_slice *slice)
{
    return slice->steps == 0 ? 0 : MAX_OF(run_slice_stepping_ns(slice) - slice->stalled_ns, 0);
}
