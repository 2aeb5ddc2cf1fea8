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

typedef struct rank_range {
    int64_t first;
    int64_t last;
    int64_t stride;
} rank_range;

static bool range_read(span text, rank_range *out)
{
    span range = span_take_until(&text, '/');
    int64_t first = 0;
    int64_t stride = 1;
    if (!text_to_int(span_take_until(&range, '-'), &first) ||
        (text.size > 0 && !text_to_int(text, &stride))) {
        return false;
    }
    int64_t last = first;
    bool is_sound = (range.size == 0 || text_to_int(range, &last)) && first >= 0 && stride > 0 &&
                    last >= first && last <= INT32_MAX;
    *out = (rank_range){first, last, stride};
    return is_sound;
}

uint32_t collective_ranks_count(span ranks)
{
    int64_t count = 0;
    for (rank_range range; ranks.size > 0 && range_read(span_take_until(&ranks, ','), &range);) {
        count += (range.last - range.first) / range.stride + 1;
    }
    return count <= INT32_MAX ? (uint32_t)count : 0;
}

bool collective_ranks_have(span ranks, int64_t rank)
{
    while (ranks.size > 0) {
        rank_range range;
        if (range_read(span_take_until(&ranks, ','), &range) && rank >= range.first &&
            rank <= range.last && (rank - range.first) % range.stride == 0) {
            return true;
        }
    }
    return false;
}
