/* Asks every node how its workers are doing. */
#pragma once

#include "cluster/cluster.h"
#include "net/loop.h"
#include "wire/json_tree.h"

/* Gets an array with an object for each worker, in order of name; a node that did not answer is
 * one worker in the state "unreachable". Borrowed, and NULL if memory ran out. */
typedef void status_poll_done(json_t *workers, void *context);

/* On success `done` is always called, and never at once. `token` must last until then. */
stepscope_status status_poll_start(net_loop *loop, const cluster_node *nodes, size_t node_count,
                                   const char *token, status_poll_done *done, void *context,
                                   stepscope_error *error);
