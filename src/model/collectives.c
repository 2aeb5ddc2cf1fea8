#include "model/collectives.h"

#include "base/text.h"

#define PREFIX "dist."
#define WAIT_SUFFIX ".wait"

/* The Python package has the same, in collective_log.py. */
static const char *const KIND_NAMES[COLLECTIVE_KIND_COUNT] = {
    "all_reduce", "all_gather", "all_to_all", "reduce", "reduce_scatter", "broadcast", "gather",
    "scatter",    "barrier",    "send",       "recv"};

const char *collective_kind_name(collective_kind kind)
{
    return KIND_NAMES[kind];
}

collective_event collective_event_named(span name)
{
    collective_event event = {COLLECTIVE_KIND_COUNT, false};
    if (!span_starts_with(name, PREFIX)) {
        return event;
    }
    name = (span){name.data + strlen(PREFIX), name.size - strlen(PREFIX)};
    event.is_wait = span_ends_with(name, WAIT_SUFFIX);
    name.size -= event.is_wait ? strlen(WAIT_SUFFIX) : 0;
    event.kind = 0;
    while (event.kind < COLLECTIVE_KIND_COUNT && !span_is(name, KIND_NAMES[event.kind])) {
        event.kind++;
    }
    return event;
}

static bool range_has(span text, int64_t rank)
{
    span range = span_take_until(&text, '/');
    int64_t first = 0;
    int64_t stride = 1;
    if (!text_to_int(span_take_until(&range, '-'), &first) ||
        (text.size > 0 && !text_to_int(text, &stride))) {
        return false;
    }
    int64_t last = first;
    return (range.size == 0 || text_to_int(range, &last)) && first >= 0 && stride > 0 &&
           rank >= first && rank <= last && (rank - first) % stride == 0;
}

bool collective_ranks_have(span ranks, int64_t rank)
{
    while (ranks.size > 0) {
        if (range_has(span_take_until(&ranks, ','), rank)) {
            return true;
        }
    }
    return false;
}
