/* Everything that one host recorded, whatever wrote it.
 *
 * A host has processes (an XSpace plane, or a Chrome pid), which have tracks, which hold events in
 * columns. An event takes 34 bytes: what events share is in their kind, and arguments stay in the
 * source file until asked for. Times are picoseconds from the host's origin.
 * Readers fill a host through host_builder.h. After that it never changes, and threads may share
 * it. */
#pragma once

#include "base/file.h"
#include "model/names.h"
#include "model/step_part.h"

#define PS_PER_NS INT64_C(1000)
#define PS_PER_US INT64_C(1000000)
#define PS_PER_MS INT64_C(1000000000)
#define PS_PER_SECOND INT64_C(1000000000000)

/* No start or duration is beyond this (13 days), so sums of a few cannot overflow. */
#define TIME_LIMIT_PS (INT64_C(1) << 60)

/* The scope that the Python package records around a garbage collection. */
#define PYTHON_GC_SCOPE "python_gc"

typedef enum event_role {
    ROLE_SCOPE,       /* Marked in the user's code, or of unknown origin. */
    ROLE_RUNTIME,     /* A framework's own machinery. */
    ROLE_PYTHON,      /* A frame from a Python tracer. */
    ROLE_OP,          /* A TensorFlow, PyTorch or XLA op that ran on the host. */
    ROLE_DATASET,     /* A tf.data iterator. */
    ROLE_LAUNCH,      /* A call into a device's driver. */
    ROLE_KERNEL,      /* Device work that computes or communicates. */
    ROLE_COPY,        /* Device work that copies or sets memory. */
    ROLE_ALLOCATION,  /* Memory taken or freed. */
    ROLE_BOOKKEEPING, /* Not work: the profiler's own spans, and repeats of other events. */
    ROLE_COUNT,
} event_role;

typedef struct event_kind {
    uint64_t args; /* Where the arguments that its events share are in the source, or 0. */
    name_id name;
    name_id label;    /* A shorter name to draw, or 0. */
    name_id category; /* Chrome's "cat", or 0. */
    uint8_t role;     /* event_role */
    uint8_t part;     /* step_part */
    bool blocks_step; /* The step waits for it, on whichever thread it runs. */
    bool is_step;
} event_kind;

/* What a reader noticed in an event's arguments, so that analyses need not decode them all. */
typedef enum event_mark {
    MARK_PART = 7, /* If not 0, one more than a step_part that overrides the kind's. */
    MARK_STEP = 8,
    MARK_CUT = 16, /* An edge of the capture cut it. */
    MARK_XLA_OP = 32,
    MARK_LAUNCH = 64, /* Has a correlation id. */
    MARK_FLOW = 128,  /* Has a producer's or consumer's id. */
} event_mark;

typedef uint16_t event_marks;

typedef enum track_role {
    TRACK_THREAD,
    TRACK_INPUT_THREAD, /* Prepares input beside the step. */
    TRACK_STREAM,       /* Device work. */
    TRACK_COPY_STREAM,  /* Device work that is all copies. */
    TRACK_PROGRAMS,     /* The XLA programs that a device ran. */
    TRACK_DEVICE_STEPS,
    TRACK_DERIVED,     /* Repeats time that is on other tracks. */
    TRACK_SAMPLES,     /* XSpace events that are also in `counters`. */
    TRACK_STACKS,      /* Samples of Python's stacks. See stacks.h. */
    TRACK_IDLE_THREAD, /* A Python tracer's record of a thread that only waits, or is ours. */
    /* Each event starts when the host put a marker into a device's queue, and ends when the device
     * reached it. So the device had work meanwhile. They may overlap. See pace.h. */
    TRACK_DEVICE_QUEUE,
    /* These two are left out of the count of events. */
    TRACK_INSTANTS,
    TRACK_ASYNC,
    TRACK_ROLE_COUNT,
} track_role;

typedef struct event_ref {
    uint32_t track; /* NO_INDEX for none. */
    uint32_t index;
} event_ref;

/* Events are in order of start, then longest first, then as in the file. */
typedef struct track {
    int64_t id; /* The thread's or line's. */
    name_id name;
    uint32_t process;
    uint8_t role; /* track_role */
    bool is_ours; /* Recorded by stepscope, beside a framework's own tracks. */
    uint32_t count;
    size_t capacity;
    int64_t *start_ps;
    int64_t *duration_ps;
    uint64_t *args; /* Where they are in the source, or 0 for none. See args.h. */
    uint32_t *kind;
    uint32_t *parent; /* The nearest earlier event that contains it wholly, or NO_INDEX. */
    event_marks *marks;
    event_ref *launch; /* What started each piece of device work. NULL if nothing did. */
} track;

typedef struct process {
    int64_t id;
    name_id name;
    name_id device; /* What reports call it, if it is a device; else 0. */
    uint32_t source;
    uint32_t first_arg_name; /* Its run of the host's `arg_names`. */
    uint32_t arg_name_count;
} process;

typedef struct arg_name {
    uint64_t id; /* Rising within a process. */
    name_id name;
} arg_name;

typedef struct counter_sample {
    int64_t time_ps;
    double value;
} counter_sample;

typedef struct counter {
    name_id name;
    uint32_t process;
    ARRAY_OF(counter_sample) samples; /* In order of time. */
} counter;

/* One end of an arrow in a Chrome trace. See flows.h. */
typedef struct flow_point {
    uint64_t key;
    int64_t time_ps;
    uint32_t track;
    name_id name;
    bool starts;
} flow_point;

/* About the run: a version, a rank, a device's peak rate. */
typedef struct fact {
    uint32_t process; /* NO_INDEX for the whole host. */
    name_id key;
    name_id value;
} fact;

/* An XLA program whose HloProto is in a source. See hlo.h. */
typedef struct xla_program {
    uint64_t offset;
    uint64_t size;
    name_id name; /* "jit_step(6)" */
    uint32_t source;
} xla_program;

typedef enum framework {
    FRAMEWORK_UNKNOWN,
    FRAMEWORK_TENSORFLOW,
    FRAMEWORK_JAX,
    FRAMEWORK_PYTORCH,
    FRAMEWORK_COUNT,
} framework;

typedef struct source_format source_format;

/* The bytes of one file, inflated if need be. */
typedef struct source {
    const source_format *format;
    span bytes;
    mapped_file file; /* Either of these two may own them. */
    char *storage;
} source;

/* The part of a host that is plain numbers. */
typedef struct host_facts {
    int64_t origin_unix_ns; /* 0 if the files do not tell the time of day. */
    int64_t begin_ps;       /* The first start and the last end. */
    int64_t end_ps;
    uint64_t event_count;
    uint64_t set_aside_count; /* Events without a usable time. */
    uint8_t framework;
    bool is_partial; /* Events were lost; the warnings say how. */
} host_facts;

/* When frameworks' tracers ended, if that was before the capture did. Steps and stepscope's scopes
 * go on after that; ops and device work do not. All are on this host's clock, and 0 for never. */
typedef struct tracer_ends {
    int64_t own_unix_ns;
    int64_t first_unix_ns; /* Of all the capture's hosts, since one's pause holds up the others. */
    int64_t last_unix_ns;
} tracer_ends;

/* The fact by which a file says so itself, as an export does. capture.json comes first. */
#define FACT_OPS_END "ops_end_unix_ns"

typedef struct host_trace {
    host_facts facts;
    tracer_ends tracer_ends; /* From capture.json, so the loader sets it. */
    name_table names;
    ARRAY_OF(source) sources;
    ARRAY_OF(track) tracks;
    ARRAY_OF(counter) counters;
    /* The rest are columns. */
    ARRAY_OF(process) processes;
    ARRAY_OF(event_kind) kinds;
    ARRAY_OF(arg_name) arg_names;
    ARRAY_OF(flow_point) flow_points;
    ARRAY_OF(fact) environment; /* In order of process. */
    ARRAY_OF(xla_program) programs;
    ARRAY_OF(name_id) warnings;
    mapped_file index; /* If set, it holds the bytes of the sources that had to be decoded. */
} host_trace;

/* Both accept a zeroed value. */
void host_release(host_trace *trace);
void source_release(source *file);

/* Arguments and XLA programs are read from the files when they are wanted. So whoever made a result
 * from a trace calls this before showing or keeping it. The error names a file that has changed. */
stepscope_status host_check_files(const host_trace *trace, stepscope_error *error);

/* The facts of one process, or of the whole host for NO_INDEX. */
typedef struct fact_range {
    const fact *items;
    size_t count;
} fact_range;

fact_range host_facts_of(const host_trace *trace, uint32_t process_index);

/* The value of a fact, or the empty span. */
span host_fact(const host_trace *trace, uint32_t process_index, const char *key);

/* What a device's process says that it is, or the empty span. */
span host_device_model(const host_trace *trace, uint32_t process_index);

/* Whether a framework's tracer recorded its ops. If not, scopes are all there is. */
bool host_has_ops(const host_trace *trace);

/* Maps each track of instants to the thread that they happened on, if that has events too. False
 * without memory. */
bool host_map_instants(const host_trace *trace, id_map *out);

/* Gives back the memory that reading `bytes` of a source took. They stay readable. */
void source_rest(const source *file, span bytes);

const char *framework_name(framework which);

/* The first event that starts at or after `time_ps`, or the count. */
uint32_t track_first_from(const track *line, int64_t time_ps);

/* The innermost event that is running at `time_ps`, or NO_INDEX. */
uint32_t track_event_at(const track *line, int64_t time_ps);

static inline bool track_is_thread(const track *line)
{
    return line->role == TRACK_THREAD || line->role == TRACK_INPUT_THREAD;
}

static inline bool track_is_stream(const track *line)
{
    return line->role == TRACK_STREAM || line->role == TRACK_COPY_STREAM;
}

static inline bool track_is_counted(const track *line)
{
    return line->role < TRACK_INSTANTS;
}

static inline int64_t event_end_ps(const track *line, size_t index)
{
    return line->start_ps[index] + line->duration_ps[index];
}

static inline const event_kind *event_kind_of(const host_trace *trace, const track *line,
                                              size_t index)
{
    return &trace->kinds.items[line->kind[index]];
}

static inline span event_name(const host_trace *trace, const track *line, size_t index)
{
    return names_get(&trace->names, event_kind_of(trace, line, index)->name);
}

static inline event_role event_role_of(const host_trace *trace, const track *line, size_t index)
{
    event_role role = event_kind_of(trace, line, index)->role;
    if (line->role == TRACK_STACKS || line->role == TRACK_IDLE_THREAD ||
        line->role == TRACK_DEVICE_QUEUE) {
        return ROLE_BOOKKEEPING;
    }
    if (role == ROLE_KERNEL || role == ROLE_COPY) {
        return line->role == TRACK_STREAM        ? role
               : line->role == TRACK_COPY_STREAM ? ROLE_COPY
                                                 : ROLE_BOOKKEEPING;
    }
    return (line->marks[index] & MARK_XLA_OP) != 0 ? ROLE_OP : role;
}

static inline step_part event_part_of(const host_trace *trace, const track *line, size_t index)
{
    unsigned marks = line->marks[index];
    step_part part = event_kind_of(trace, line, index)->part;
    if ((marks & MARK_PART) != 0) {
        return (step_part)((marks & MARK_PART) - 1);
    }
    return (marks & MARK_XLA_OP) != 0 && part != PART_COMMUNICATION ? PART_COMPUTE : part;
}

/* When the host asked for the event: its launch if it has one, else its own start. */
static inline int64_t event_cause_ps(const host_trace *trace, const track *line, size_t index)
{
    event_ref launch = line->launch == NULL ? (event_ref){NO_INDEX, 0} : line->launch[index];
    return launch.track == NO_INDEX ? line->start_ps[index]
                                    : trace->tracks.items[launch.track].start_ps[launch.index];
}
