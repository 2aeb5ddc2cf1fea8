/* How a worker came to fail, and which of several failed first.
 *
 * One rank's failure soon takes the others down: they find their peer gone, or the launcher ends
 * them. The first to be seen dead is seldom the first to fail, since that one is still unwinding.
 * So each worker tells when its trouble began, and of what kind it was. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

typedef enum failure_kind {
    FAILURE_NONE,
    FAILURE_OWN,        /* An exception, an exit status or a fault of its own. */
    FAILURE_TERMINATED, /* Somebody ended it, maybe a launcher that was cleaning up. */
    FAILURE_LOST_PEER,  /* An exception which says that another rank has gone. */
    FAILURE_LEFT,       /* Status 0 or Ctrl-C, which is a cause only if its peers then missed it. */
    FAILURE_KIND_COUNT,
} failure_kind;

/* The innermost line of the user's own code. `line` is 0 if it is unknown. */
typedef struct failure_site {
    char function[96];
    char file[320];
    int64_t line;
} failure_site;

typedef struct worker_failure {
    failure_kind kind;
    int64_t unix_ns;
    char text[704]; /* Follows the worker's name: "raised KeyError: 'loss'". */
    failure_site where;
} worker_failure;

void failure_describe(const worker_failure *failure, const char *worker, char *out,
                      size_t capacity);

void failure_add_to_query(const worker_failure *failure, buffer *query);
worker_failure failure_from_query(span query);

/* The index of the cause among failures whose times are on one clock; `count` if there is none. */
size_t failure_find_first(const worker_failure *failures, size_t count);
