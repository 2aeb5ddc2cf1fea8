#include "capture/failure.h"

#include "base/array.h"
#include "base/clock.h"
#include "net/query.h"

#include <inttypes.h>
#include <stdio.h>

/* A peer may miss a killed rank before that rank's agent does. */
#define NOTICE_DELAY_NS (250 * NS_PER_MS)

void failure_describe(const worker_failure *failure, const char *worker, char *out, size_t capacity)
{
    const failure_site *where = &failure->where;
    if (where->line == 0) {
        snprintf(out, capacity, "%s %s", worker, failure->text);
        return;
    }
    snprintf(out, capacity, "%s %s, in %s, %.*s:%" PRId64, worker, failure->text, where->function,
             SPAN_PRINT(span_after_last(span_of(where->file), '/')), where->line);
}

void failure_add_to_query(const worker_failure *failure, buffer *query)
{
    if (failure->kind == FAILURE_NONE) {
        return;
    }
    query_add_int(query, "failure", failure->kind);
    query_add_int(query, "failure_unix_ns", failure->unix_ns);
    query_add(query, "failure_text", failure->text);
    query_add(query, "function", failure->where.function);
    query_add(query, "file", failure->where.file);
    query_add_int(query, "line", failure->where.line);
}

worker_failure failure_from_query(span query)
{
    int64_t kind = query_get_int(query, "failure");
    if (kind <= FAILURE_NONE || kind >= FAILURE_KIND_COUNT) {
        return (worker_failure){0};
    }
    int64_t unix_ns = query_get_int(query, "failure_unix_ns");
    worker_failure failure = {.kind = (failure_kind)kind,
                              .unix_ns = MIN_OF(MAX_OF(unix_ns, 0), INT64_MAX / 2),
                              .where.line = query_get_int(query, "line")};
    query_get_text(query, "failure_text", failure.text, sizeof failure.text);
    query_get_text(query, "function", failure.where.function, sizeof failure.where.function);
    query_get_text(query, "file", failure.where.file, sizeof failure.where.file);
    return failure;
}

static size_t earliest(const worker_failure *failures, size_t count, failure_kind kind,
                       int64_t until_ns)
{
    size_t found = count;
    for (size_t i = 0; i < count; i++) {
        if (failures[i].kind == kind && failures[i].unix_ns <= until_ns) {
            found = i;
            until_ns = failures[i].unix_ns - 1;
        }
    }
    return found;
}

size_t failure_find_first(const worker_failure *failures, size_t count)
{
    size_t missed = earliest(failures, count, FAILURE_LOST_PEER, INT64_MAX);
    /* Whoever is ended after a peer was missed is being cleaned up. */
    int64_t missed_ns = missed == count ? INT64_MAX : failures[missed].unix_ns + NOTICE_DELAY_NS;
    size_t own = earliest(failures, count, FAILURE_OWN, INT64_MAX);
    size_t ended = earliest(failures, count, FAILURE_TERMINATED,
                            own == count ? missed_ns : MIN_OF(missed_ns, failures[own].unix_ns));
    if (ended < count || own < count || missed == count) {
        return ended < count ? ended : own;
    }
    size_t left = earliest(failures, count, FAILURE_LEFT, failures[missed].unix_ns);
    return left < count ? left : missed;
}
