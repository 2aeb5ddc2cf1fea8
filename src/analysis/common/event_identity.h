/* Which events a row of a table stands for, so that a link from it leads to those and no others. */
#pragma once

#include "model/args.h"

/* Each names its events as that table does. */
typedef enum identity_table {
    IDENTITY_EVENT,      /* events */
    IDENTITY_OP,         /* op_stats */
    IDENTITY_KERNEL,     /* kernel_stats */
    IDENTITY_COST,       /* op_profile */
    IDENTITY_CALL,       /* call_tree */
    IDENTITY_COLLECTIVE, /* pod_viewer */
    IDENTITY_STAGE,      /* input_pipeline */
} identity_table;

/* Empty members ask for nothing. */
typedef struct event_identity {
    identity_table table;
    span name;
    /* For a name too long for a URL: its text_stable_hash(), which is then compared instead. */
    uint64_t name_hash;
    span type;    /* An op's. */
    span where;   /* An op's: "Host" or "Device". */
    span program; /* A cost's. */
    /* A call's: the same hash of its callers' names, innermost first, each after a newline. */
    uint64_t callers_hash;
    /* A kernel's: the same hash of its op, grid and block, with newlines between them. */
    uint64_t launch_hash;
} event_identity;

/* If not, no event of this kind need be asked about. */
bool identity_may_have_kind(const event_identity *wanted, const host_trace *trace,
                            const event_kind *kind);

/* For an event whose kind it may have. `args` is read into. */
bool identity_has_event(const event_identity *wanted, const host_trace *trace, const track *line,
                        uint32_t index, arg_list *args);

/* What the op profile calls an event. Both read its arguments, and are false if it has no row. */
bool xla_op_read_name(span *out, const host_trace *trace, const track *line, uint32_t index,
                      arg_list *args);
bool torch_op_append_name(buffer *out, const host_trace *trace, const track *line, uint32_t index,
                          arg_list *args);
