/* Arrows between events: Chrome flows, XSpace producers and consumers, and launches. */
#pragma once

#include "model/host.h"

/* track_event_at() gives the event at either end. */
typedef struct flow {
    int64_t from_ps;
    int64_t to_ps;
    uint32_t from_track;
    uint32_t to_track;
    name_id name; /* May be 0. */
} flow;

typedef ARRAY_OF(flow) flow_list;

/* Takes a pass over the host. Release `out` with column_release() in either case. */
stepscope_status host_find_flows(const host_trace *trace, flow_list *out, stepscope_error *error);
