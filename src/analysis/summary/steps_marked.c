#include "analysis/summary/steps_marked.h"

#include "base/text.h"
#include "model/args.h"
#include "model/order.h"

#include <ctype.h>

typedef struct marker {
    step found;
    bool is_ours;
    bool is_kineto;
    bool is_repeat;
} marker;

typedef struct marker_search {
    const host_trace *trace;
    host_summary *out;
    ARRAY_OF(marker) markers;
    id_map series_by_name;
    arg_list args;
} marker_search;

/* "ProfilerStep#5" and "train 5" are steps of "ProfilerStep" and "train". */
static span take_number(span name, int64_t *number)
{
    size_t size = name.size;
    while (size > 0 && isdigit((unsigned char)name.data[size - 1])) {
        size--;
    }
    bool numbered = (size == 0 || name.data[size - 1] == '#' || name.data[size - 1] == ' ') &&
                    text_to_int((span){name.data + size, name.size - size}, number);
    return !numbered ? name : size <= 1 ? SPAN("step") : (span){name.data, size - 1};
}

static uint32_t series_named(marker_search *search, span name)
{
    host_summary *out = search->out;
    name_id id = names_add(&out->names, name);
    uint32_t series = id_map_get(&search->series_by_name, id);
    if (series != NO_INDEX) {
        return series;
    }
    bool added = id_map_put(&search->series_by_name, id, (uint32_t)out->series.count) &&
                 column_push(&out->series, (summary_series){.name = id});
    return added ? (uint32_t)out->series.count - 1 : NO_INDEX;
}

/* A step from the agent's history has no children, and carries its split instead. */
static void read_saved_split(const arg_list *args, step *found)
{
    static const char *const KEYS[] = {"input_us", "compute_us", "communication_us", "compile_us",
                                       "checkpoint_us"};
    int64_t left_ps = found->duration_ps;
    bool has_split = false;
    for (size_t part = 0; part < ARRAY_COUNT(KEYS); part++) {
        double part_ps = args_real(args, KEYS[part], -1) * (double)PS_PER_US;
        if (part_ps >= 0) {
            found->part_ps[part] = part_ps < (double)left_ps ? (int64_t)part_ps : left_ps;
            left_ps -= found->part_ps[part];
            has_split = true;
        }
    }
    found->part_ps[PART_OTHER] = has_split ? left_ps : 0;
}

static bool add_marker(marker_search *search, const track *line, uint32_t index)
{
    const arg_list *args = &search->args;
    search->args.count = 0;
    if ((line->marks[index] & (MARK_STEP | MARK_CUT)) != 0) {
        args_read(&search->args, search->trace, line, index);
    }
    bool is_kineto = event_kind_of(search->trace, line, index)->is_step;
    span name = event_name(search->trace, line, index);
    int64_t number_in_name = (int64_t)search->markers.count;
    span stem = take_number(name, &number_in_name);
    step found = {
        .number = args_int(args, "step_num", args_int(args, "partial_step_num", number_in_name)),
        .start_ps = line->start_ps[index],
        .duration_ps = line->duration_ps[index]};
    bool is_numbered = is_kineto || line->role == TRACK_DEVICE_STEPS ||
                       (found.number == number_in_name && args_find(args, "step_name") != NULL);
    found.series = series_named(search, is_numbered ? stem : name);
    if ((line->marks[index] & MARK_CUT) != 0) {
        found.cut = args_find(args, "began_earlier") != NULL ? STEP_BEGAN_EARLIER : 0;
        found.cut |= found.cut == 0 || args_find(args, "unfinished") != NULL ? STEP_UNFINISHED : 0;
    }
    read_saved_split(args, &found);
    return found.series != NO_INDEX &&
           column_push(&search->markers, (marker){found, line->is_ours, is_kineto, false});
}

static bool has_step_kind(const host_trace *trace)
{
    for (size_t i = 0; i < trace->kinds.count; i++) {
        if (trace->kinds.items[i].is_step) {
            return true;
        }
    }
    return false;
}

static bool search_threads(marker_search *search, bool *runs_steps)
{
    const host_trace *trace = search->trace;
    bool by_kind = has_step_kind(trace);
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; track_is_thread(line) && i < line->count; i++) {
            if ((line->marks[i] & MARK_STEP) != 0 ||
                (by_kind && event_kind_of(trace, line, i)->is_step)) {
                runs_steps[index] = true;
                if (!add_marker(search, line, i)) {
                    return false;
                }
            }
        }
    }
    return true;
}

/* The cores of one host step together, so the first that has steps speaks for all. */
static bool search_devices(marker_search *search)
{
    const host_trace *trace = search->trace;
    for (size_t index = 0; index < trace->tracks.count && search->markers.count == 0; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; line->role == TRACK_DEVICE_STEPS && i < line->count; i++) {
            if (line->parent[i] == NO_INDEX && !add_marker(search, line, i)) {
                return false;
            }
        }
    }
    return true;
}

static bool starts_before(const void *context, uint32_t left, uint32_t right)
{
    const step *a = &((const marker *)context)[left].found;
    const step *b = &((const marker *)context)[right].found;
    return a->start_ps != b->start_ps ? a->start_ps < b->start_ps : a->duration_ps > b->duration_ps;
}

static bool mark_the_same_step(const marker *ours, const marker *theirs)
{
    const step *a = &ours->found;
    const step *b = &theirs->found;
    int64_t overlap_ps = MIN_OF(a->start_ps + a->duration_ps, b->start_ps + b->duration_ps) -
                         MAX_OF(a->start_ps, b->start_ps);
    bool alike = theirs->is_kineto || a->series == b->series;
    return overlap_ps * 2 > (alike ? MIN_OF(a->duration_ps, b->duration_ps)
                                   : MAX_OF(a->duration_ps, b->duration_ps));
}

/* Where the framework marks a step that stepscope marked too, ours is kept. */
static void find_repeats(marker *markers, const uint32_t *order, size_t count)
{
    enum { NEIGHBOURS = 3 };
    for (size_t i = 0; i < count; i++) {
        marker *theirs = &markers[order[i]];
        size_t end = theirs->is_ours ? 0 : MIN_OF(count, i + NEIGHBOURS + 1);
        for (size_t j = i - MIN_OF(i, NEIGHBOURS); j < end; j++) {
            const marker *ours = &markers[order[j]];
            theirs->is_repeat |= ours->is_ours && mark_the_same_step(ours, theirs);
        }
    }
}

static bool has_work_between(const host_trace *trace, int64_t begin_ps, int64_t end_ps)
{
    for (size_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = track_first_from(line, begin_ps);
             track_is_thread(line) && i < line->count && line->start_ps[i] < end_ps; i++) {
            if (event_role_of(trace, line, i) == ROLE_OP &&
                event_part_of(trace, line, i) == PART_COMPUTE &&
                !span_starts_with(event_name(trace, line, i), "aten::empty")) {
                return true;
            }
        }
    }
    return false;
}

/* Each call of the profiler's step() opens another step, so the last is closed by leaving the
 * profiler. It holds the end of the loop at most, such as a loader that has run out. */
static void find_stub(const host_trace *trace, host_summary *out)
{
    if (out->steps.count < 2) {
        return;
    }
    step *last = &out->steps.items[out->steps.count - 1];
    int64_t shortest_ps = INT64_MAX;
    for (const step *one = out->steps.items; one < last; one++) {
        if (one->series == last->series && one->cut == 0) {
            shortest_ps = MIN_OF(shortest_ps, one->duration_ps);
        }
    }
    if (last->cut != 0 || shortest_ps == INT64_MAX ||
        !span_is(summary_name(out, out->series.items[last->series].name), "ProfilerStep")) {
        return;
    }
    /* It may be long, if the script waits for the device before it leaves. */
    bool is_stub = last->duration_ps < shortest_ps / 10 ||
                   (has_work_between(trace, last[-1].start_ps, last->start_ps) &&
                    !has_work_between(trace, last->start_ps, step_end_ps(last)));
    last->doubt |= is_stub ? STEP_STUB : 0;
}

bool steps_find(const host_trace *trace, host_summary *out, bool *runs_steps)
{
    marker_search search = {.trace = trace, .out = out};
    bool done = search_threads(&search, runs_steps) && search_devices(&search) &&
                !search.args.failed && column_reserve(&out->steps, search.markers.count);
    uint32_t *order =
        done ? order_by(search.markers.count, starts_before, search.markers.items) : NULL;
    done = order != NULL;
    if (done) {
        find_repeats(search.markers.items, order, search.markers.count);
        for (size_t i = 0; i < search.markers.count; i++) {
            if (!search.markers.items[order[i]].is_repeat) {
                out->steps.items[out->steps.count++] = search.markers.items[order[i]].found;
            }
        }
        find_stub(trace, out);
    }
    storage_free(order);
    column_release(&search.markers);
    id_map_release(&search.series_by_name);
    args_release(&search.args);
    return done;
}
