/* One capture of many nodes: all are called at once with a common start time, each reply is
 * written as it arrives, and what came is saved whatever became of the rest.
 *
 *     open the staging folder -> call the nodes -> store each reply -> commit -> done
 */
#pragma once

#include "capture/result.h"
#include "net/loop.h"

typedef struct capture_fanout capture_fanout;

typedef struct fanout_plan {
    const capture_request *request;
    const cluster_node *nodes;
    size_t node_count;
    int world_size; /* Workers of these ranks that no node delivers are reported. 0 if unknown. */
    const char *logdir;
    const char *token; /* May be NULL. It must outlive the capture; the rest is copied. */
    /* Always called, and never at once. It may take the result, leaving it zeroed. */
    void (*done)(capture_result *result, void *context);
    void *context;
} fanout_plan;

/* `*out` is valid until `done` is called. */
stepscope_status capture_fanout_start(net_loop *loop, const fanout_plan *plan, capture_fanout **out,
                                      stepscope_error *error);

/* Ends the recording early, and keeps the data. */
void capture_fanout_stop(capture_fanout *fanout);
