#include "history/run.h"

#include <stdlib.h>

void run_release(run_history *run)
{
    for (size_t i = 0; i < run->workers.count; i++) {
        run_worker *worker = &run->workers.items[i];
        for (size_t j = 0; j < worker->counters.count; j++) {
            free(worker->counters.items[j].points.items);
        }
        free(worker->counters.items);
        free(worker->slices.items);
        free(worker->stacks.items);
    }
    free(run->workers.items);
    stack_log_release(&run->frames);
    free(run->events.items);
    free(run->facts.items);
    *run = (run_history){0};
}

run_worker *run_worker_of(run_history *run, int64_t id)
{
    for (size_t i = run->workers.count; i > 0; i--) {
        if (run->workers.items[i - 1].facts.id == id) {
            return &run->workers.items[i - 1];
        }
    }
    if (!array_push(&run->workers, (run_worker){.facts.id = id})) {
        run->failed = true;
        return NULL;
    }
    return &run->workers.items[run->workers.count - 1];
}

const run_counter *run_find_counter(const run_worker *worker, const char *name)
{
    for (size_t i = 0; i < worker->counters.count; i++) {
        if (strcmp(worker->counters.items[i].name, name) == 0) {
            return &worker->counters.items[i];
        }
    }
    return NULL;
}

run_counter *run_counter_of(run_worker *worker, span name)
{
    run_counter added = {0};
    text_copy(added.name, sizeof added.name, name);
    const run_counter *known = run_find_counter(worker, added.name);
    if (known != NULL) {
        return &worker->counters.items[known - worker->counters.items];
    }
    return worker->counters.count < RUN_MAX_COUNTERS && array_push(&worker->counters, added)
               ? &worker->counters.items[worker->counters.count - 1]
               : NULL;
}

void run_set_fact(run_history *run, const char *host, const char *key, span value)
{
    run_fact added = {0};
    text_copy(added.host, sizeof added.host, span_of(host));
    text_copy(added.key, sizeof added.key, span_of(key));
    text_copy(added.value, sizeof added.value, value);
    for (size_t i = 0; i < run->facts.count; i++) {
        run_fact *known = &run->facts.items[i];
        if (strcmp(known->key, added.key) == 0 && strcmp(known->host, added.host) == 0) {
            *known = added;
            return;
        }
    }
    run->failed |= !array_push(&run->facts, added);
}

const char *run_fact_value(const run_history *run, const char *key)
{
    for (size_t i = 0; i < run->facts.count; i++) {
        if (strcmp(run->facts.items[i].key, key) == 0) {
            return run->facts.items[i].value;
        }
    }
    return "";
}

uint32_t *run_new_copies(const stack_log *from)
{
    size_t size = (from->nodes.count + 1) * sizeof(uint32_t);
    uint32_t *copies = malloc(size);
    return copies == NULL ? NULL : memset(copies, 0xff, size);
}

uint32_t run_copy_frame(stack_log *to, const stack_log *from, uint32_t frame, uint32_t *copies)
{
    if (copies[frame] != NO_INDEX) {
        return copies[frame];
    }
    uint32_t path[WALK_MAX_DEPTH];
    size_t depth = stack_log_list_nodes(from, frame, path);
    uint32_t copy = NO_INDEX;
    for (size_t i = 0; i < depth; i++) {
        if (copies[path[i]] == NO_INDEX) {
            span name = names_get(&from->names, from->nodes.items[path[i]].name);
            copies[path[i]] = stack_log_node(to, copy, name);
        }
        copy = copies[path[i]];
    }
    return copy;
}

/* Where rows that start then belong, among rows that begin with a run_stretch. SIZE_MAX if one of
 * them covers that instant already. */
static size_t place_of(const void *rows, size_t count, size_t size, int64_t start_ns)
{
    for (; count > 0; count--) {
        const run_stretch *time = (const run_stretch *)((const char *)rows + (count - 1) * size);
        if (time->start_ns <= start_ns) {
            return start_ns < time->end_ns ? SIZE_MAX : count;
        }
    }
    return 0;
}

/* Gives the index of the first of `added` new rows, or SIZE_MAX. */
static size_t open_gap(void *rows, size_t *count, size_t size, int64_t start_ns, size_t added)
{
    size_t place = place_of(rows, *count, size, start_ns);
    if (place != SIZE_MAX) {
        char *at = (char *)rows + place * size;
        memmove(at + added * size, at, (*count - place) * size);
        *count += added;
    }
    return place;
}

#define OPEN_GAP(run, rows, start_ns, added)                                                       \
    (array_reserve(rows, (rows)->count + (added))                                                  \
         ? open_gap((rows)->items, &(rows)->count, sizeof *(rows)->items, start_ns, added)         \
         : ((run)->failed = true, SIZE_MAX))

static void merge_counter(run_history *run, run_worker *worker, const run_counter *more)
{
    run_counter *sum = run_counter_of(worker, span_of(more->name));
    for (size_t i = 0; sum != NULL && i < more->points.count; i++) {
        size_t place = OPEN_GAP(run, &sum->points, more->points.items[i].time.start_ns, 1);
        if (place != SIZE_MAX) {
            sum->points.items[place] = more->points.items[i];
        }
    }
}

static void merge_stacks(run_history *run, run_worker *worker, const run_worker *more,
                         const stack_log *frames, uint32_t *copies)
{
    const run_stack *stacks = more->stacks.items;
    for (size_t first = 0, end = 0; first < more->stacks.count; first = end) {
        for (; end < more->stacks.count && stacks[end].time.start_ns == stacks[first].time.start_ns;
             end++) {
            if (run_copy_frame(&run->frames, frames, (uint32_t)stacks[end].frame, copies) ==
                NO_INDEX) {
                run->failed = true;
                return;
            }
        }
        size_t place = OPEN_GAP(run, &worker->stacks, stacks[first].time.start_ns, end - first);
        for (size_t i = first; place != SIZE_MAX && i < end; i++) {
            worker->stacks.items[place] = stacks[i];
            worker->stacks.items[place++].frame = copies[stacks[i].frame];
        }
    }
}

static void merge_worker(run_history *run, const run_worker *more, const stack_log *frames,
                         uint32_t *copies)
{
    run_worker *worker = run_worker_of(run, more->facts.id);
    if (worker == NULL) {
        return;
    }
    /* A worker's end is dated when it came, which may be before it was last written of. */
    if (more->facts.end != END_NONE ||
        (worker->facts.end == END_NONE && more->facts.seen_ns >= worker->facts.seen_ns)) {
        worker->facts = more->facts;
    }
    for (size_t i = 0; i < more->slices.count; i++) {
        size_t place = OPEN_GAP(run, &worker->slices, more->slices.items[i].time.start_ns, 1);
        if (place != SIZE_MAX) {
            worker->slices.items[place] = more->slices.items[i];
        }
    }
    for (size_t i = 0; i < more->counters.count; i++) {
        merge_counter(run, worker, &more->counters.items[i]);
    }
    merge_stacks(run, worker, more, frames, copies);
}

static bool has_event(const run_history *run, size_t count, const run_event *wanted)
{
    for (size_t i = 0; i < count; i++) {
        const run_event *known = &run->events.items[i];
        if (known->time_ns == wanted->time_ns && strcmp(known->summary, wanted->summary) == 0) {
            return true;
        }
    }
    return false;
}

void run_merge(run_history *run, const run_history *more)
{
    if (more->start_ns != 0 && (run->start_ns == 0 || more->start_ns < run->start_ns)) {
        run->start_ns = more->start_ns;
    }
    uint32_t *copies = run_new_copies(&more->frames);
    run->failed |= copies == NULL;
    for (size_t i = 0; copies != NULL && i < more->workers.count; i++) {
        merge_worker(run, &more->workers.items[i], &more->frames, copies);
    }
    free(copies);
    for (size_t i = 0, known = run->events.count; i < more->events.count; i++) {
        run->failed |= !has_event(run, known, &more->events.items[i]) &&
                       !array_push(&run->events, more->events.items[i]);
    }
    for (size_t i = 0; i < more->facts.count; i++) {
        const run_fact *each = &more->facts.items[i];
        run_set_fact(run, each->host, each->key, span_of(each->value));
    }
}

/* Sums stay far from overflow, whatever a file says. */
static void add_to(int64_t *sum, int64_t more)
{
    *sum = MIN_OF(*sum + more, INT64_C(1) << 59);
}

void run_slice_add(run_slice *sum, const run_slice *next)
{
    if (sum->time.end_ns == 0) {
        *sum = *next;
        return;
    }
    if (next->steps > 0) {
        bool is_first = sum->steps == 0;
        sum->first_step = is_first ? next->first_step : sum->first_step;
        sum->last_step = next->last_step;
        sum->least_ns = is_first ? next->least_ns : MIN_OF(sum->least_ns, next->least_ns);
        sum->most_step =
            is_first || next->most_ns > sum->most_ns ? next->most_step : sum->most_step;
        sum->most_ns = MAX_OF(sum->most_ns, next->most_ns);
    }
    sum->time.end_ns = MAX_OF(sum->time.end_ns, next->time.end_ns);
    add_to(&sum->steps, next->steps);
    add_to(&sum->marked_ns, next->marked_ns);
    for (size_t part = 0; part < PART_OTHER; part++) {
        add_to(&sum->part_ns[part], next->part_ns[part]);
    }
    add_to(&sum->eval_ns, next->eval_ns);
    add_to(&sum->eval_steps, next->eval_steps);
    add_to(&sum->stalled_ns, next->stalled_ns);
    add_to(&sum->profiler_ns, next->profiler_ns);
}

void run_point_add(run_point *sum, const run_point *next)
{
    if (sum->count == 0) {
        *sum = *next;
        return;
    }
    add_to(&sum->count, next->count);
    sum->time.end_ns = MAX_OF(sum->time.end_ns, next->time.end_ns);
    sum->mean += (next->mean - sum->mean) * (double)next->count / (double)sum->count;
    sum->least = MIN_OF(sum->least, next->least);
    sum->most = MAX_OF(sum->most, next->most);
}

run_slice run_worker_total(const run_worker *worker)
{
    run_slice total = {0};
    for (size_t i = 0; i < worker->slices.count; i++) {
        run_slice_add(&total, &worker->slices.items[i]);
    }
    return total;
}
