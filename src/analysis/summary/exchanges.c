#include "analysis/summary/exchanges.h"

#include "analysis/summary/exchange_facts.h"
#include "model/op_name.h"

#include <stdio.h>
#include <stdlib.h>

/* A wait that begins later than this after its call had other work before it. */
#define BLOCKING_GAP_PS (500 * PS_PER_US)

typedef enum recorder { BY_NONE, BY_HOOKS, BY_FRAMEWORK, BY_DEVICE, RECORDER_COUNT } recorder;

typedef struct candidate {
    int64_t cause_ps;
    int64_t step_number;
    event_ref event;
} candidate;

typedef ARRAY_OF(candidate) candidates;
typedef ARRAY_OF(exchange) exchange_list;

typedef struct exchange_search {
    const host_trace *trace;
    host_summary *out;
    candidates found[RECORDER_COUNT];
    arg_list args;
    bool failed;
} exchange_search;

/* PyTorch's c10d ops only start a collective, and so do XLA's "-start" ops. */
static recorder recorder_on_host(span name, framework maker)
{
    op_name op;
    if (collective_event_named(name).kind != COLLECTIVE_KIND_COUNT) {
        return BY_HOOKS;
    }
    /* XLA on a CPU names an op after the call in JAX, such as "psum.7". */
    bool is_graphs =
        op_name_split(name, &op)
            ? span_starts_with(op.type, "Collective") || span_starts_with(op.type, "Horovod")
            : maker == FRAMEWORK_JAX || span_starts_with(name, "all-") ||
                  span_starts_with(name, "reduce-scatter");
    return (is_graphs || span_starts_with(name, "gloo:")) && !span_contains(name, "-start") &&
                   exchange_kind_in(name) != COLLECTIVE_KIND_COUNT
               ? BY_FRAMEWORK
               : BY_NONE;
}

static bool is_collective_kernel(const host_trace *trace, const track *line, uint32_t index)
{
    return event_part_of(trace, line, index) == PART_COMMUNICATION &&
           event_role_of(trace, line, index) == ROLE_KERNEL &&
           !span_contains(op_name_instruction(event_name(trace, line, index)), "-start");
}

/* A host's devices run the same collectives, so the first that has any speaks for all. */
static void find_candidates(exchange_search *search, time_window window, const uint8_t *by_kind,
                            bool has_host_events)
{
    const host_trace *trace = search->trace;
    uint32_t device = NO_INDEX;
    for (uint32_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        bool is_stream =
            line->role == TRACK_STREAM && (device == NO_INDEX || device == line->process);
        bool is_searched = is_stream || (has_host_events && track_is_thread(line));
        for (uint32_t i = 0; is_searched && i < line->count; i++) {
            recorder by = !is_stream                             ? by_kind[line->kind[i]]
                          : is_collective_kernel(trace, line, i) ? BY_DEVICE
                                                                 : BY_NONE;
            if (by != BY_NONE && (line->marks[i] & MARK_CUT) == 0 &&
                window_has(window, trace, line, i)) {
                device = is_stream ? line->process : device;
                candidate one = {event_cause_ps(trace, line, i), EXCHANGE_NO_STEP, {index, i}};
                search->failed |= !column_push(&search->found[by], one);
            }
        }
    }
}

static int earliest_first(const void *left, const void *right)
{
    const candidate *a = left;
    const candidate *b = right;
    if (a->cause_ps != b->cause_ps) {
        return a->cause_ps < b->cause_ps ? -1 : 1;
    }
    uint64_t a_place = id_pair(a->event.track, a->event.index);
    uint64_t b_place = id_pair(b->event.track, b->event.index);
    return (a_place > b_place) - (a_place < b_place);
}

/* A step owns what is asked for from its start to the next one's. */
static void sort_into_steps(const host_summary *out, candidates *all)
{
    if (all->count > 1) {
        qsort(all->items, all->count, sizeof *all->items, earliest_first);
    }
    uint32_t series = host_summary_main_series(out);
    int64_t number = EXCHANGE_NO_STEP;
    for (size_t i = 0, next = 0; i < all->count; i++) {
        for (; next < out->steps.count && out->steps.items[next].start_ps <= all->items[i].cause_ps;
             next++) {
            const step *one = &out->steps.items[next];
            if (one->series == series) {
                number = (one->cut & STEP_BEGAN_EARLIER) == 0 ? one->number : EXCHANGE_NO_STEP;
            }
        }
        all->items[i].step_number = number;
    }
}

/* Places count from a step's start, so what is kept must begin at one. */
static size_t first_kept(const candidates *all, size_t most)
{
    size_t first = all->count - MIN_OF(all->count, most);
    while (first > 0 && all->items[first - 1].step_number == all->items[first].step_number) {
        first--;
    }
    return first;
}

static exchange begin_exchange(const exchange_search *search, const candidate *one)
{
    const track *line = &search->trace->tracks.items[one->event.track];
    int64_t start_ps = line->start_ps[one->event.index];
    return (exchange){start_ps,         start_ps,    event_end_ps(line, one->event.index),
                      one->step_number, .bytes = -1, .peer = -1};
}

static uint64_t count_key(const exchange *one)
{
    uint32_t direction = exchange_is_message(one) ? one->kind : 0;
    return id_mix(id_pair(one->group, (uint32_t)one->peer), direction);
}

static void read_hooked(exchange_search *search, exchange *one)
{
    const arg_list *args = &search->args;
    const arg *group = args_find(args, "group");
    span ranks = args_text(args, "ranks");
    char name[32] = "";
    if (group != NULL && group->type == ARG_INT) {
        snprintf(name, sizeof name, "%lld", (long long)group->integer);
    }
    span text = name[0] != '\0' ? span_of(name) : args_text(args, "group");
    one->group = names_format(&search->out->names, "%.*s%s%.*s", SPAN_PRINT(text),
                              ranks.size > 0 ? " " : "", SPAN_PRINT(ranks));
    one->group_size = collective_ranks_count(ranks);
    one->number = args_int(args, "number", 0);
    one->bytes = MAX_OF(args_int(args, "bytes", -1), -1);
    one->bytes = one->bytes < INT64_C(1) << 60 ? one->bytes : -1;
    int64_t peer = args_int(args, "peer", -1);
    one->peer = peer >= 0 && peer <= INT32_MAX ? (int32_t)peer : -1;
    one->flags = EXCHANGE_IS_NUMBERED | EXCHANGE_BY_HOOKS;
}

/* Joins each wait to its call. A script's own scope may have such a name, but has no number. */
static void list_hooked(exchange_search *search, exchange_list *out)
{
    const candidates *all = &search->found[BY_HOOKS];
    id_map calls = {0};
    for (size_t i = first_kept(all, (size_t)2 * MOST_EXCHANGES);
         i < all->count && out->count < (size_t)2 * MOST_EXCHANGES; i++) {
        event_ref event = all->items[i].event;
        const track *line = &search->trace->tracks.items[event.track];
        collective_event what =
            collective_event_named(event_name(search->trace, line, event.index));
        exchange one = begin_exchange(search, &all->items[i]);
        one.kind = what.kind;
        args_read(&search->args, search->trace, line, event.index);
        read_hooked(search, &one);
        uint64_t key = id_mix(count_key(&one), (uint64_t)one.number);
        uint32_t call = what.is_wait ? id_map_get(&calls, key) : NO_INDEX;
        if (call != NO_INDEX) {
            exchange *known = &out->items[call];
            if (one.start_ps - known->end_ps > BLOCKING_GAP_PS) {
                known->flags |= EXCHANGE_PARTLY_SEEN;
                known->blocks_ps = one.start_ps;
            }
            known->end_ps = MAX_OF(one.end_ps, known->blocks_ps);
            known->flags |= EXCHANGE_WAS_AWAITED;
        } else if (!what.is_wait && one.number > 0 && one.group != 0) {
            search->failed |=
                !id_map_put(&calls, key, (uint32_t)out->count) || !column_push(out, one);
        }
    }
    id_map_release(&calls);
}

/* DDP's buckets are written when it begins to wait for them all, and so count as one, which began
 * earlier than it seems. On an accelerator a wait may only be the stream's. */
static void join_unawaited(exchange_search *search, exchange_list *hooked)
{
    bool only_queues = host_fact(search->trace, NO_INDEX, FACT_ACCELERATOR).size > 0;
    size_t first = hooked->count;
    int64_t joined_count = 0;
    for (size_t i = hooked->count; i-- > 0;) {
        exchange one = hooked->items[i];
        exchange *last = first < hooked->count ? &hooked->items[first] : NULL;
        bool is_awaited = (one.flags & EXCHANGE_WAS_AWAITED) != 0;
        if (!is_awaited && last != NULL && (last->flags & EXCHANGE_WAS_AWAITED) != 0 &&
            one.kind == COLLECTIVE_ALL_REDUCE && last->kind == one.kind &&
            last->group == one.group && last->number - one.number == joined_count + 1 &&
            last->start_ps - one.start_ps < BLOCKING_GAP_PS * (joined_count + 1)) {
            bool has_bytes = MIN_OF(one.bytes, last->bytes) >= 0 && last->bytes < INT64_C(1) << 60;
            last->bytes = has_bytes ? one.bytes + last->bytes : -1;
            last->flags |= EXCHANGE_PARTLY_SEEN;
            joined_count++;
        } else {
            one.flags |= !is_awaited || only_queues ? EXCHANGE_PARTLY_SEEN : 0;
            hooked->items[--first] = one;
            joined_count = 0;
        }
    }
    hooked->count -= first;
    if (first > 0) {
        memmove(hooked->items, hooked->items + first, hooked->count * sizeof *hooked->items);
    }
}

static void list_recorded(exchange_search *search, recorder by, bool with_messages,
                          exchange_list *out)
{
    const candidates *all = &search->found[by];
    bool has_steps = host_summary_main_series(search->out) != NO_INDEX;
    id_map places = {0};
    for (size_t i = first_kept(all, MOST_EXCHANGES); i < all->count && out->count < MOST_EXCHANGES;
         i++) {
        exchange one = begin_exchange(search, &all->items[i]);
        exchange_describe(search->trace, all->items[i].event, &search->args, search->out, &one);
        if (i > 0 && all->items[i - 1].step_number != one.step_number) {
            id_map_release(&places);
        }
        if (one.number == 0 && (!has_steps || one.step_number != EXCHANGE_NO_STEP)) {
            uint64_t key = id_mix(count_key(&one), one.kind);
            one.number = id_map_get(&places, key) + 1U + INT64_C(1);
            search->failed |= !id_map_put(&places, key, (uint32_t)one.number - 1);
        }
        one.flags |= by == BY_DEVICE ? EXCHANGE_ON_DEVICE : 0;
        /* Gloo's event of a send or a receive lasts until its wait, through other work. */
        one.flags |= by == BY_FRAMEWORK && exchange_is_message(&one) ? EXCHANGE_PARTLY_SEEN : 0;
        search->failed |= (with_messages || !exchange_is_message(&one)) && !column_push(out, one);
    }
    id_map_release(&places);
}

static uint64_t step_key(const exchange *one)
{
    return id_mix((uint64_t)one->step_number, one->kind);
}

/* Where a step has as many of a kind in both records, they are the same ones, in the same order. */
static void copy_numbers(exchange_search *search, const exchange_list *hooked,
                         exchange_list *recorded)
{
    id_map surplus = {0}; /* Less one, so that absence is 0. */
    id_map next = {0};
    for (size_t i = 0; i < hooked->count + recorded->count; i++) {
        bool is_hooked = i < hooked->count;
        uint64_t key =
            step_key(is_hooked ? &hooked->items[i] : &recorded->items[i - hooked->count]);
        search->failed |=
            !id_map_put(&surplus, key, id_map_get(&surplus, key) + (is_hooked ? 1 : UINT32_MAX)) ||
            (is_hooked && id_map_get(&next, key) == NO_INDEX &&
             !id_map_put(&next, key, (uint32_t)i));
    }
    for (size_t i = 0; i < recorded->count; i++) {
        exchange *one = &recorded->items[i];
        uint64_t key = step_key(one);
        uint32_t at = id_map_get(&surplus, key) == NO_INDEX ? id_map_get(&next, key) : NO_INDEX;
        while (at < hooked->count && step_key(&hooked->items[at]) != key) {
            at++;
        }
        if (at < hooked->count && one->number > 0 && one->group == 0) {
            const exchange *same = &hooked->items[at];
            one->number = same->number;
            one->group = same->group;
            one->group_size = same->group_size > 0 ? same->group_size : one->group_size;
            one->bytes = same->bytes;
            one->peer = same->peer;
            one->flags |= EXCHANGE_IS_NUMBERED;
            search->failed |= !id_map_put(&next, key, at + 1);
        }
    }
    id_map_release(&surplus);
    id_map_release(&next);
}

static int starts_first(const void *left, const void *right)
{
    const exchange *a = left;
    const exchange *b = right;
    if (a->start_ps != b->start_ps) {
        return a->start_ps < b->start_ps ? -1 : 1;
    }
    return memcmp(a, b, sizeof *a);
}

static void choose_records(exchange_search *search)
{
    recorder by = search->found[BY_DEVICE].count > 0 ? BY_DEVICE : BY_FRAMEWORK;
    exchange_list hooked = {0};
    exchange_list chosen = {0};
    list_hooked(search, &hooked);
    list_recorded(search, by, by == BY_DEVICE || hooked.count == 0, &chosen);
    copy_numbers(search, &hooked, &chosen);
    join_unawaited(search, &hooked);
    /* The hooks go on after a tracer has ended, and alone know whom a message on the host is for.
     */
    const candidates *traced = &search->found[by];
    int64_t traced_ps = traced->count == 0 ? INT64_MIN : traced->items[traced->count - 1].cause_ps;
    int64_t traced_step = traced->count == 0 ? 0 : traced->items[traced->count - 1].step_number;
    for (size_t i = 0; i < hooked.count; i++) {
        const exchange *one = &hooked.items[i];
        bool is_later =
            traced->count == 0 || (one->start_ps > traced_ps && one->step_number != traced_step);
        if (is_later || (by != BY_DEVICE && exchange_is_message(one))) {
            search->failed |= !column_push(&chosen, *one);
        }
    }
    if (chosen.count > 1) {
        qsort(chosen.items, chosen.count, sizeof *chosen.items, starts_first);
    }
    /* The traced ones come first, and are the better. */
    size_t first = traced->count > 0 ? 0 : chosen.count - MIN_OF(chosen.count, MOST_EXCHANGES);
    for (size_t i = first; i < MIN_OF(chosen.count, first + MOST_EXCHANGES); i++) {
        search->failed |= !column_push(&search->out->exchanges, chosen.items[i]);
    }
    column_release(&hooked);
    column_release(&chosen);
}

bool exchanges_add_up(const host_trace *trace, time_window window, host_summary *out)
{
    uint8_t *by_kind = calloc(trace->kinds.count + 1, sizeof *by_kind);
    if (by_kind == NULL) {
        return false;
    }
    bool has_host_events = false;
    for (size_t i = 0; i < trace->kinds.count; i++) {
        const event_kind *kind = &trace->kinds.items[i];
        if (kind->part == PART_COMMUNICATION && kind->role != ROLE_BOOKKEEPING) {
            by_kind[i] =
                recorder_on_host(names_get(&trace->names, kind->name), trace->facts.framework);
            has_host_events |= by_kind[i] != BY_NONE;
        }
    }
    exchange_search search = {trace, out};
    find_candidates(&search, window, by_kind, has_host_events);
    free(by_kind);
    for (size_t by = 0; by < RECORDER_COUNT; by++) {
        sort_into_steps(out, &search.found[by]);
    }
    choose_records(&search);
    out->content |= out->exchanges.count > 0 ? HAS_COLLECTIVES : 0;
    bool done = !search.failed && !search.args.failed;
    for (size_t by = 0; by < RECORDER_COUNT; by++) {
        column_release(&search.found[by]);
    }
    args_release(&search.args);
    return done;
}
