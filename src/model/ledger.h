/* Who owns each moment of a step. analysis/ledger/ledger.h fills this in, and docs/metrics.md
 * defines it. */
#pragma once

#include "model/names.h"
#include "model/step_part.h"

/* Stored in shards, so new ones go last. */
typedef enum time_owner {
    OWNER_NONE,
    /* The device works. */
    OWNER_KERNEL,
    OWNER_FULL_PRECISION, /* Matrix products without the matrix units. */
    OWNER_MISALIGNED,
    OWNER_LAYOUT,
    OWNER_ATTENTION,
    /* These two are the device's work or the host's wait. */
    OWNER_COLLECTIVE,
    OWNER_TRANSFER,
    /* The device is idle, and its host is in that. */
    OWNER_INPUT,
    OWNER_CHECKPOINT,
    OWNER_COMPILE,
    OWNER_SYNC,
    OWNER_ALLOCATOR,
    OWNER_COLLECTOR,  /* Python's garbage collector. */
    OWNER_SCRIPT,     /* One scope, op or function runs for long and launches nothing. */
    OWNER_UNRECORDED, /* The same, with nothing recorded. */
    OWNER_LAUNCH,     /* Ops, their launches and the Python between them. */
    OWNER_TRACER,
    /* The device is idle, although it has work. */
    OWNER_BETWEEN_KERNELS,
    OWNER_UNKNOWN,
    OWNER_EVALUATION, /* The model's work in those steps. Only the verdict sets it apart. */
    OWNER_COUNT,
    OWNER_ROOM = 32,
} time_owner;

/* "input", "dispatch" ... */
const char *owner_name(time_owner which);

step_part owner_part(time_owner which);

static inline bool owner_is_on_host(time_owner which)
{
    return which >= OWNER_COLLECTIVE && which <= OWNER_TRACER;
}

/* The steps from just before a capture, which no tracer slowed. Times are means for a period. */
typedef struct earlier_steps {
    uint64_t count; /* 0 if there are none. */
    double step_ps;
    double input_ps;  /* Negative if it is not known. */
    double pauses_ps; /* Checkpoints, compiles and evaluation. */
} earlier_steps;

/* What a ledger rests on. */
typedef enum ledger_basis {
    LEDGER_OF_SCOPES,
    LEDGER_OF_OPS,   /* On a CPU, where they are the device. */
    LEDGER_OF_QUEUE, /* When a device had work, but not which. */
    LEDGER_OF_KERNELS,
    LEDGER_OF_HOST_ALONE,   /* There may be a device, and nothing of it is recorded. */
    LEDGER_OF_LOST_KERNELS, /* Launches, and no kernel. */
    LEDGER_OF_QUEUE_DEPTH,  /* Only OWNER_KERNEL is set: the work that a step leaves queued. */
    LEDGER_BASIS_COUNT,
} ledger_basis;

/* Whether a queue that is not recorded may hide the host's waits. */
static inline bool ledger_may_hide_waits(ledger_basis basis)
{
    return basis == LEDGER_OF_HOST_ALONE || basis == LEDGER_OF_LOST_KERNELS;
}

/* Times are means for a counted period. Without a device, only the owners of long stretches with no
 * op are set, since the steps' parts say the rest. */
typedef struct ledger_totals {
    uint32_t basis;            /* ledger_basis */
    uint32_t is_of_our_tracer; /* Its kernels have no launches, so gains are estimates. */
    earlier_steps earlier;
    double traced_ps; /* The pace in the capture. */
    double pace_ps;   /* The same without the tracer, as far as that is known. */
    /* They sum to `pace_ps`. Without earlier steps, OWNER_TRACER has what the tracer may cost. */
    double owned_ps[OWNER_ROOM];
    double gain_ps[OWNER_ROOM]; /* What the pace would lose without each. */
    double calls[OWNER_ROOM];
    double elementwise_ps; /* These two are among the kernels. */
    double tf32_ps;
} ledger_totals;

/* The largest names within each owner. */
typedef struct named_owner {
    double time_ps;
    double calls;
    name_id name;
    uint32_t owner;
} named_owner;
