#include "history/attempts.h"

#include <stdlib.h>

const char *const TIME_USE_NAMES[USE_COUNT] = {"startup", "train",   "eval",    "checkpoint",
                                               "compile", "stalled", "restart", "other"};

enum { MOST_WARM_UP_STEPS = 3, WARM_UP_FACTOR = 3 };

static run_stretch stepping_of(const run_worker *worker)
{
    return (run_stretch){worker->slices.items[0].time.start_ns,
                         worker->slices.items[worker->slices.count - 1].time.end_ns};
}

static int by_first_step(const void *left, const void *right)
{
    int64_t a = stepping_of(*(const run_worker *const *)left).start_ns;
    int64_t b = stepping_of(*(const run_worker *const *)right).start_ns;
    return (a > b) - (a < b);
}

/* An evaluator beside the ranks never leads. */
static int by_rank(const void *left, const void *right)
{
    const run_worker *a = *(const run_worker *const *)left;
    const run_worker *b = *(const run_worker *const *)right;
    int order = (run_worker_total(a).steps == 0) - (run_worker_total(b).steps == 0);
    order = order != 0 ? order : strverscmp(a->facts.name, b->facts.name);
    return order != 0 ? order : by_first_step(left, right);
}

static bool find_attempts(const run_history *run, run_account *out)
{
    for (size_t i = 0; i < run->workers.count; i++) {
        if (run->workers.items[i].slices.count > 0 &&
            !array_push(&out->stepped, &run->workers.items[i])) {
            return false;
        }
    }
    const run_worker **workers = out->stepped.items;
    if (out->stepped.count > 1) {
        qsort(workers, out->stepped.count, sizeof(const run_worker *), by_first_step);
    }
    for (size_t first = 0, end = 0; first < out->stepped.count; first = end) {
        attempt found = {stepping_of(workers[first]), first};
        /* Ranks that do not wait for one another may step by turns, but they live at once. */
        for (end = first + 1; end < out->stepped.count &&
                              (stepping_of(workers[end]).start_ns < found.stepping.end_ns ||
                               workers[end]->facts.start_ns < found.stepping.start_ns);
             end++) {
            found.stepping.end_ns = MAX_OF(found.stepping.end_ns, stepping_of(workers[end]).end_ns);
        }
        found.count = end - first;
        qsort(workers + first, found.count, sizeof(const run_worker *), by_rank);
        found.lead = workers[first];
        found.total = run_worker_total(found.lead);
        if (!array_push(&out->attempts, found)) {
            return false;
        }
    }
    return true;
}

/* A worker that was killed takes its peers down, and those may raise errors of their own. */
static bool failed_first(const run_worker *one, const run_worker *other)
{
    const worker_facts *a = &one->facts;
    if (a->end <= END_LEFT || other == NULL) {
        return a->end > END_LEFT;
    }
    const worker_facts *b = &other->facts;
    bool is_victim = a->end == END_LOST_PEER;
    return is_victim != (b->end == END_LOST_PEER) ? !is_victim : a->failed_ns < b->failed_ns;
}

static void find_failures(const run_history *run, run_account *out)
{
    int64_t last_step_ns = 0;
    for (size_t i = 0; i < out->attempts.count; i++) {
        attempt *one = &out->attempts.items[i];
        for (size_t j = one->first; j < one->first + one->count; j++) {
            const run_worker *worker = out->stepped.items[j];
            one->failed = failed_first(worker, one->failed) ? worker : one->failed;
        }
        out->failed = one->failed;
        last_step_ns = one->stepping.end_ns;
    }
    /* One that never stepped counts only if no other tells more: it may be a launcher or a helper.
     */
    const run_worker *early = NULL;
    for (size_t i = 0; i < run->workers.count; i++) {
        const run_worker *worker = &run->workers.items[i];
        if (worker->slices.count == 0 && worker->facts.start_ns > last_step_ns &&
            failed_first(worker, early)) {
            early = worker;
        }
    }
    out->failed = out->failed == NULL ? early : out->failed;
}

static double later_pace_ns(const run_worker *worker, size_t first)
{
    enum { STEPS = 20 };
    double steps = 0;
    double time_ns = 0;
    for (size_t i = first; i < worker->slices.count && steps < STEPS; i++) {
        steps += (double)worker->slices.items[i].steps;
        time_ns += (double)run_slice_training_ns(&worker->slices.items[i]);
    }
    return steps < MOST_WARM_UP_STEPS ? 0 : time_ns / steps;
}

size_t run_warm_up_slices(const run_worker *worker)
{
    size_t count = 0;
    for (size_t i = 0, seen = 0; i < worker->slices.count && seen < MOST_WARM_UP_STEPS; i++) {
        const run_slice *slice = &worker->slices.items[i];
        seen += (size_t)slice->steps;
        if (slice->steps != 1) {
            continue;
        }
        double pace_ns = later_pace_ns(worker, i + 1);
        int64_t own_ns = run_slice_stepping_ns(slice) + slice->part_ns[PART_COMPILE];
        if (pace_ns == 0 || (double)own_ns < WARM_UP_FACTOR * pace_ns) {
            break;
        }
        count = i + 1;
    }
    return count;
}

int64_t run_step_at(const run_worker *worker, int64_t time_ns)
{
    int64_t number = RUN_NO_STEP;
    for (size_t i = 0; i < worker->slices.count && worker->slices.items[i].time.start_ns <= time_ns;
         i++) {
        const run_slice *slice = &worker->slices.items[i];
        if (slice->steps == 0) {
            continue;
        }
        number = slice->last_step;
        double numbers = (double)slice->last_step - (double)slice->first_step;
        if (time_ns < slice->time.end_ns && numbers > 0 && numbers < 1e15) {
            double share =
                (double)(time_ns - slice->time.start_ns) / (double)stretch_ns(slice->time);
            number = slice->first_step + (int64_t)(share * (numbers + 1));
        }
    }
    return number;
}

static int64_t steps_since_checkpoint(const run_worker *worker)
{
    int64_t steps = 0;
    for (size_t i = worker->slices.count; i > 0; i--) {
        const run_slice *slice = &worker->slices.items[i - 1];
        if (slice->part_ns[PART_CHECKPOINT] > 0) {
            /* Before a step's marker, it saved the step before. */
            bool came_first = slice->steps == 1 && stretch_ns(slice->time) - slice->marked_ns >=
                                                       slice->part_ns[PART_CHECKPOINT];
            return steps + came_first;
        }
        steps += slice->steps;
    }
    return -1;
}

/* Numbers that go on from a checkpoint say it exactly. Those that start again may only count the
 * process's own steps, and then the last checkpoint that was seen has to do. */
static int64_t count_repeats(const attempt *first, const attempt *one, const attempt *next)
{
    if (one->total.steps == 0 || next->total.steps == 0) {
        return 0;
    }
    double count = (double)one->total.last_step - (double)next->total.first_step + 1;
    if (next->total.first_step <= MIN_OF(first->total.first_step, 1)) {
        int64_t unsaved = steps_since_checkpoint(one->lead);
        bool is_finished = one->failed == NULL && one->lead->facts.end == END_LEFT;
        count = is_finished ? 0 : unsaved >= 0 ? (double)unsaved : (double)one->total.steps;
    }
    return (int64_t)MIN_OF(MAX_OF(count, 0), (double)one->total.steps);
}

static int64_t training_ns_of_last(const run_worker *worker, int64_t steps)
{
    double time_ns = 0;
    for (size_t i = worker->slices.count; i > 0 && steps > 0; i--) {
        const run_slice *slice = &worker->slices.items[i - 1];
        int64_t taken = MIN_OF(steps, slice->steps);
        time_ns +=
            (double)run_slice_training_ns(slice) * (double)taken / (double)MAX_OF(slice->steps, 1);
        steps -= taken;
    }
    return (int64_t)time_ns;
}

static void move_time(int64_t *used_ns, time_use from, time_use to, int64_t time_ns)
{
    time_ns = MIN_OF(MAX_OF(time_ns, 0), used_ns[from]);
    used_ns[from] -= time_ns;
    used_ns[to] += time_ns;
}

/* Takes from USE_OTHER, which begins with all the time. */
static void account_for_steps(const run_worker *lead, time_use warm_up_use, int64_t *used_ns)
{
    size_t warm_up = run_warm_up_slices(lead);
    int64_t pace_ns = (int64_t)later_pace_ns(lead, warm_up);
    for (size_t i = 0; i < lead->slices.count; i++) {
        const run_slice *slice = &lead->slices.items[i];
        int64_t training_ns = run_slice_training_ns(slice);
        int64_t warming_ns = i < warm_up ? MAX_OF(training_ns - pace_ns, 0) : 0;
        move_time(used_ns, USE_OTHER, USE_TRAIN, training_ns - warming_ns);
        move_time(used_ns, USE_OTHER, warm_up_use, warming_ns);
        move_time(used_ns, USE_OTHER, USE_EVAL, slice->eval_ns);
        move_time(used_ns, USE_OTHER, USE_CHECKPOINT, slice->part_ns[PART_CHECKPOINT]);
        move_time(used_ns, USE_OTHER, USE_COMPILE, slice->part_ns[PART_COMPILE]);
        move_time(used_ns, USE_OTHER, USE_STALLED, slice->stalled_ns);
    }
}

/* From the last step until its process ended, if the agent took that for a hang. */
static int64_t hung_ns(const run_history *run, const attempt *one)
{
    const worker_facts *lead = &one->lead->facts;
    for (size_t i = 0; i < run->events.count; i++) {
        const run_event *event = &run->events.items[i];
        if (strcmp(event->kind, "hang") == 0 && event->time_ns > one->total.time.end_ns &&
            event->time_ns <= lead->seen_ns + NS_PER_SECOND) {
            return MAX_OF(lead->seen_ns - one->total.time.end_ns, 0);
        }
    }
    return 0;
}

static void account_for_attempt(const run_history *run, size_t index, run_account *out)
{
    attempt *one = &out->attempts.items[index];
    int64_t *used_ns = out->used_ns;
    int64_t stalled_ns = hung_ns(run, one);
    account_for_steps(one->lead, index == 0 ? USE_STARTUP : USE_RESTART, used_ns);
    move_time(used_ns, USE_OTHER, USE_STALLED, stalled_ns);
    if (index + 1 < out->attempts.count) {
        int64_t gap_ns = one[1].total.time.start_ns - one->total.time.end_ns - stalled_ns;
        one->repeated_steps = count_repeats(out->attempts.items, one, one + 1);
        int64_t repeated_ns = training_ns_of_last(one->lead, one->repeated_steps);
        move_time(used_ns, USE_OTHER, USE_RESTART, gap_ns);
        move_time(used_ns, USE_TRAIN, USE_RESTART, repeated_ns);
        one->lost_ns = MAX_OF(gap_ns, 0) + repeated_ns;
    }
    out->steps = MIN_OF(out->steps + one->total.steps - one->repeated_steps, INT64_MAX / 2);
    out->repeated_steps = MIN_OF(out->repeated_steps + one->repeated_steps, INT64_MAX / 2);
}

static run_stretch whole_time(const run_history *run)
{
    run_stretch time = {run->start_ns != 0 ? run->start_ns : INT64_MAX, 0};
    for (size_t i = 0; i < run->workers.count; i++) {
        const run_worker *worker = &run->workers.items[i];
        run_stretch steps = worker->slices.count > 0 ? stepping_of(worker) : time;
        /* Under a launcher, a process that is older than the run only has a wrong clock. */
        if (run->start_ns == 0 && worker->facts.start_ns != 0) {
            time.start_ns = MIN_OF(time.start_ns, worker->facts.start_ns);
        }
        time.start_ns = MIN_OF(time.start_ns, steps.start_ns);
        time.end_ns = MAX_OF(time.end_ns, MAX_OF(worker->facts.seen_ns, steps.end_ns));
    }
    time.start_ns = MIN_OF(time.start_ns, time.end_ns);
    return time;
}

bool run_account_make(const run_history *run, run_account *out)
{
    *out = (run_account){whole_time(run)};
    if (!find_attempts(run, out)) {
        return false;
    }
    find_failures(run, out);
    out->used_ns[USE_OTHER] = stretch_ns(out->time);
    if (out->attempts.count > 0) {
        move_time(out->used_ns, USE_OTHER, USE_STARTUP,
                  out->attempts.items[0].total.time.start_ns - out->time.start_ns);
    }
    for (size_t i = 0; i < out->attempts.count; i++) {
        account_for_attempt(run, i, out);
    }
    return true;
}

void run_account_release(run_account *account)
{
    free(account->stepped.items);
    free(account->attempts.items);
    *account = (run_account){0};
}
