/* What a host's events add up to. It is small, and all that the report, the verdict, the pod view,
 * op statistics and `diff` need, so those come out the same from events, the cache or shards.
 * analysis/summary/summarize.h makes one. */
#pragma once

#include "model/collectives.h"
#include "model/host.h"
#include "model/ledger.h"
#include "model/stacks.h"
#include "model/step_name.h"

typedef struct summary_series {
    name_id name;
    name_id inferred_from; /* How the steps were found; 0 if they were marked. */
} summary_series;

typedef enum step_cut { STEP_BEGAN_EARLIER = 1, STEP_UNFINISHED = 2 } step_cut;

/* Why a whole step is left out of the pace and the verdict. */
typedef enum step_doubt {
    STEP_WARMS_UP = 1,
    STEP_FILLS_THE_QUEUE = 2,
    STEP_LOST_WORK = 4,
    STEP_OPEN_ENDED = 8,
    STEP_BEFORE_THE_TRACER = 16,
    STEP_STUB = 32,        /* The empty one that leaving a profiler closes. */
    STEP_NOT_MARKED = 64,  /* In the device's queue, where the other steps are. */
    STEP_NOT_TRACED = 128, /* Our own tracer lacks some of its kernels. */
} step_doubt;

typedef struct step {
    int64_t number;
    int64_t start_ps;
    int64_t duration_ps;
    int64_t part_ps[PART_COUNT]; /* Sums to the duration. */
    /* The time from its end to the start of the next step. All 0 for the last. */
    int64_t after_ps[PART_COUNT];
    int64_t collective_ps; /* In collectives, during it and after, hidden by compute or not. */
    uint32_t series;
    uint16_t cut;   /* step_cut bits. A cut step is in no statistics. */
    uint16_t doubt; /* step_doubt bits. */
} step;

static inline bool step_counts(const step *one)
{
    return one->cut == 0 && one->doubt == 0;
}

static inline int64_t step_end_ps(const step *one)
{
    return one->start_ps + one->duration_ps;
}

/* Picoseconds as doubles: sums over many threads can overflow an integer. */
typedef struct time_total {
    uint64_t count;
    double total_ps;
    double self_ps;
} time_total;

typedef struct name_total {
    time_total time;
    name_id name;
    uint8_t role; /* event_role */
    uint8_t part; /* step_part */
    uint8_t is_step;
    uint8_t is_uncounted; /* Instants and asynchronous spans. */
} name_total;

/* Self time leaves out only other ops. */
typedef struct op_total {
    time_total time;
    name_id name;
    name_id type;
    uint64_t on_device;
} op_total;

typedef struct device_total {
    uint64_t kernels;
    uint64_t memory_ops;
    int64_t span_ps;
    int64_t idle_ps;
    int64_t compute_ps;
    int64_t communication_ps;
    int64_t memory_ps;
    int64_t overlap_ps;
    uint64_t launches; /* Those of its kernels and copies whose launch is known. */
    double launch_delay_ps;
    name_id name;
    name_id model;
} device_total;

/* The work that one step gave one device. */
typedef struct core_step {
    uint32_t step; /* Indices. */
    uint32_t device;
    int64_t busy_ps;
    int64_t compute_ps;
    int64_t communication_ps;
    int64_t memory_ps;
} core_step;

/* A scope that was still running when the capture ended. */
typedef struct open_scope {
    int64_t duration_ps;
    name_id thread;
    name_id name;
} open_scope;

typedef struct counter_total {
    uint64_t count;
    double minimum;
    double mean;
    double maximum;
    uint64_t name; /* A name_id. */
} counter_total;

/* The part of the wait for input that one tf.data stage is responsible for. */
typedef struct stage_wait {
    double waited_ps;
    uint64_t path; /* A name_id. */
} stage_wait;

typedef struct summary_fact {
    name_id key;
    name_id value;
} summary_fact;

/* Which tools have something to show. */
typedef enum summary_content {
    HAS_EVENTS = 1,
    HAS_STEPS = 2,
    HAS_OPS = 4,
    HAS_DEVICES = 8,
    HAS_INPUT = 16,
    HAS_ALLOCATIONS = 32,
    HAS_PROGRAMS = 64,
    HAS_OP_COSTS = 128,
    HAS_COUNTERS = 256,
    HAS_STACKS = 512,
    HAS_GPU_COUNTERS = 1024,
    HAS_COLLECTIVES = 2048,
} summary_content;

typedef struct host_summary {
    host_facts facts;
    uint32_t content;        /* summary_content bits. */
    uint32_t measured_parts; /* A bit for each step_part that some event stands for. */
    name_table names;
    /* All are columns. */
    ARRAY_OF(summary_series) series;
    ARRAY_OF(step) steps; /* In order of start. */
    /* With a device, the same steps as it completed them, split by their owners. Else empty. */
    ARRAY_OF(step) paced;
    ARRAY_OF(named_owner) named_owners; /* By owner, largest first. */
    ARRAY_OF(name_total) totals;
    ARRAY_OF(op_total) ops;
    ARRAY_OF(device_total) devices;
    ARRAY_OF(core_step) core_steps;
    ARRAY_OF(open_scope) open_scopes; /* By thread, outermost first. */
    ARRAY_OF(counter_total) counters;
    ARRAY_OF(stage_wait) stage_waits;
    ARRAY_OF(summary_fact) environment;
    ARRAY_OF(name_id) warnings;
    ARRAY_OF(collective_call) collectives;
    ARRAY_OF(exchange) exchanges; /* In order of start. */
    ARRAY_OF(stack_frame) frames;
    ARRAY_OF(stack_total) stacks;
    stack_span stack_span;
    last_stack last_stack;
    ledger_totals ledger;
    /* A step without ops would pass for one in which the device and the framework did nothing. So
     * if a tracer ended early, the steps before and after are also summed up apart, and the split
     * and the times for each step come from those. Otherwise both are NULL. */
    struct host_summary *with_ops;
    struct host_summary *after_ops;
    int64_t ops_end_ps; /* This host's own. Set with those two. */
} host_summary;

void host_summary_release(host_summary *summary);

/* The value of a fact about the host, or the empty span. */
span summary_fact_value(const host_summary *summary, const char *key);

/* By its ops, or else by what the agent saw. */
framework summary_framework(const host_summary *summary);

bool summary_has_accelerator(const host_summary *summary);

static inline bool summary_series_is_evaluation(const host_summary *summary, uint32_t series)
{
    return step_name_is_evaluation(names_get(&summary->names, summary->series.items[series].name));
}

/* The series whose whole steps take the most time, or NO_INDEX. One of evaluation is taken only if
 * there is no other. */
uint32_t host_summary_main_series(const host_summary *summary);

/* The summary whose steps can be split and compared: itself, or else one of its two parts. */
const host_summary *summary_for_split(const host_summary *summary);

/* If not, the step's parts are not measured. */
static inline bool summary_step_has_ops(const host_summary *summary, const step *one)
{
    return summary->with_ops == NULL || one->start_ps + one->duration_ps <= summary->ops_end_ps;
}

/* As many as `steps`. */
static inline const step *summary_paced_steps(const host_summary *summary)
{
    return summary->paced.count > 0 ? summary->paced.items : summary->steps.items;
}

/* The first step that starts at or after `time_ps`, or the count. */
size_t summary_first_step_from(const host_summary *summary, int64_t time_ps);

static inline span summary_name(const host_summary *summary, name_id id)
{
    return names_get(&summary->names, id);
}

static inline int64_t step_after_total_ps(const step *one)
{
    int64_t total_ps = 0;
    for (size_t part = 0; part < PART_COUNT; part++) {
        total_ps += one->after_ps[part];
    }
    return total_ps;
}

/* Indexes a trace's name in a summary. */
static inline name_id summary_adopt(host_summary *summary, const host_trace *trace, name_id name)
{
    return names_add(&summary->names, names_get(&trace->names, name));
}
