#include "analysis/summary/collectives.h"

#include "analysis/summary/exchanges.h"
#include "model/args.h"

#include <stdlib.h>

/* A hang shows in the last few. A call and its wait are an event each. */
enum { KEPT_EVENTS = 256, MOST_CALLS = 2 * KEPT_EVENTS };

typedef struct found_event {
    const track *line;
    uint32_t index;
    collective_event what;
} found_event;

typedef ARRAY_OF(found_event) found_events;

static bool find_latest(const host_trace *trace, time_window window, found_events *out)
{
    collective_event *by_kind = calloc(trace->kinds.count + 1, sizeof *by_kind);
    bool done = by_kind != NULL;
    bool has_any = false;
    for (size_t i = 0; done && i < trace->kinds.count; i++) {
        by_kind[i] = collective_event_named(names_get(&trace->names, trace->kinds.items[i].name));
        has_any |= by_kind[i].kind != COLLECTIVE_KIND_COUNT;
    }
    for (size_t i = 0; has_any && i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        size_t limit = out->count + (track_is_thread(line) ? KEPT_EVENTS : 0);
        for (uint32_t index = line->count; done && out->count < limit && index-- > 0;) {
            collective_event what = by_kind[line->kind[index]];
            if (what.kind != COLLECTIVE_KIND_COUNT && window_has(window, trace, line, index)) {
                done = array_push(out, (found_event){line, index, what});
            }
        }
    }
    free(by_kind);
    return done;
}

static int earliest_first(const void *left, const void *right)
{
    const found_event *a = left;
    const found_event *b = right;
    int64_t a_ps = a->line->start_ps[a->index];
    int64_t b_ps = b->line->start_ps[b->index];
    if (a_ps != b_ps) {
        return a_ps < b_ps ? -1 : 1;
    }
    if (a->line != b->line) {
        return a->line < b->line ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

static bool share_a_count(const collective_call *a, const collective_call *b)
{
    bool has_message = collective_is_message(a) || collective_is_message(b);
    return a->group == b->group && a->ranks == b->ranks &&
           (!has_message || (a->kind == b->kind && a->peer == b->peer));
}

/* A group that is destroyed and made again has the same name, and counts from 1. */
static void forget_earlier_life(host_summary *out, const collective_call *call)
{
    size_t kept = 0;
    for (size_t i = 0; i < out->collectives.count; i++) {
        if (!share_a_count(&out->collectives.items[i], call)) {
            out->collectives.items[kept++] = out->collectives.items[i];
        }
    }
    out->collectives.count = kept;
}

static bool add_call(host_summary *out, collective_call call, bool is_wait)
{
    if (!is_wait && call.number == 1) {
        forget_earlier_life(out, &call);
    }
    for (size_t i = out->collectives.count; is_wait && i-- > 0;) {
        collective_call *known = &out->collectives.items[i];
        if (known->number == call.number && share_a_count(known, &call)) {
            known->open_ps = call.open_ps;
            return true;
        }
    }
    return out->collectives.count == MOST_CALLS || column_push(&out->collectives, call);
}

static name_id name_of_arg(host_summary *out, const arg_list *args, const char *key)
{
    const arg *found = args_find(args, key);
    if (found != NULL && (found->type == ARG_INT || found->type == ARG_UINT)) {
        return names_format(&out->names, "%lld", (long long)found->integer);
    }
    return names_add(&out->names, args_text(args, key));
}

static collective_call read_call(host_summary *out, const arg_list *args, const found_event *event)
{
    int64_t peer = args_int(args, "peer", -1);
    bool is_open = args_find(args, "unfinished") != NULL;
    collective_call call = {.number = args_int(args, "number", 0),
                            .bytes = args_int(args, "bytes", -1),
                            .open_ps =
                                is_open ? MAX_OF(event->line->duration_ps[event->index], 1) : 0,
                            .peer = peer >= 0 && peer <= INT32_MAX ? (int32_t)peer : -1,
                            .kind = event->what.kind};
    call.group = name_of_arg(out, args, "group");
    call.ranks = name_of_arg(out, args, "ranks");
    return call;
}

bool collectives_add_up(const host_trace *trace, time_window window, host_summary *out)
{
    found_events events = {0};
    arg_list args = {0};
    bool done = find_latest(trace, window, &events);
    if (events.count > 1) {
        qsort(events.items, events.count, sizeof *events.items, earliest_first);
    }
    for (size_t i = 0; done && i < events.count; i++) {
        const found_event *event = &events.items[i];
        bool is_recent = i + KEPT_EVENTS >= events.count;
        if (!is_recent && (event->line->marks[event->index] & MARK_CUT) == 0) {
            continue;
        }
        args_read(&args, trace, event->line, event->index);
        collective_call call = read_call(out, &args, event);
        /* A script's own scope may have such a name, but has no number. */
        if (call.number > 0 && call.group != 0 && (is_recent || call.open_ps > 0)) {
            done = add_call(out, call, event->what.is_wait);
        }
    }
    done = done && !args.failed && exchanges_add_up(trace, window, out);
    args_release(&args);
    free(events.items);
    return done;
}
