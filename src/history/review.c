#include "history/review.h"

#include "history/events.h"
#include "history/trends.h"

#include <stdlib.h>

enum { MAX_STALLS = 50 };

/* A capture of a stall or a death is dated within this of it. */
#define SAME_INCIDENT_NS (30 * NS_PER_SECOND)

const char *run_state_name(run_state state)
{
    static const char *const NAMES[] = {"running", "finished", "failed", "silent"};
    return NAMES[state];
}

bool run_worker_is_silent(const run_review *review, const run_worker *worker)
{
    int64_t now_ns = review->state == RUN_FINISHED || review->state == RUN_FAILED
                         ? review->account.time.end_ns
                         : clock_unix_ns();
    return worker->facts.end == END_NONE && now_ns - worker->facts.seen_ns > RUN_SILENCE_NS;
}

/* A node that ends after its chief cannot say so, and is taken to have ended with the others. */
static run_state state_of(const run_review *review)
{
    const run_account *account = &review->account;
    bool has_ended = false;
    for (size_t i = 0; i < review->run.workers.count; i++) {
        const worker_facts *facts = &review->run.workers.items[i].facts;
        if (facts->end == END_NONE && clock_unix_ns() - facts->seen_ns <= RUN_SILENCE_NS) {
            return RUN_RUNNING;
        }
        has_ended |=
            facts->end != END_NONE && account->time.end_ns - facts->seen_ns <= RUN_SILENCE_NS;
    }
    const run_worker *lead = account->attempts.count == 0
                                 ? NULL
                                 : account->attempts.items[account->attempts.count - 1].lead;
    return account->failed != NULL                                      ? RUN_FAILED
           : has_ended && (lead == NULL || lead->facts.end != END_NONE) ? RUN_FINISHED
                                                                        : RUN_SILENT;
}

static int longest_stall_first(const void *left, const void *right)
{
    int64_t a = (*(const run_slice *const *)left)->stalled_ns;
    int64_t b = (*(const run_slice *const *)right)->stalled_ns;
    return (a < b) - (a > b);
}

static bool add_stalls(const run_worker *lead, run_events *out)
{
    ARRAY_OF(const run_slice *) stalls = {0};
    bool done = true;
    for (size_t i = 0; i < lead->slices.count; i++) {
        done &=
            lead->slices.items[i].stalled_ns == 0 || array_push(&stalls, &lead->slices.items[i]);
    }
    if (stalls.count > 1) {
        qsort(stalls.items, stalls.count, sizeof(const run_slice *), longest_stall_first);
    }
    for (size_t i = 0; i < MIN_OF(stalls.count, MAX_STALLS) && done; i++) {
        const run_slice *slice = stalls.items[i];
        buffer text = {0};
        buffer_append_text(&text, "Training stalled for ");
        events_say_duration(&text, slice->stalled_ns);
        for (step_part part = 0; part <= PART_COMMUNICATION && slice->steps == 1; part++) {
            if (slice->part_ns[part] > stretch_ns(slice->time) / 2) {
                buffer_printf(&text, ", in %s", step_part_name(part));
            }
        }
        buffer_append_text(&text, slice->steps == 1 ? "." : ", in all, around this step.");
        if ((done = events_add(out, "stall", lead, slice->time.end_ns, &text))) {
            out->items[out->count - 1].step = slice->most_step;
        }
    }
    free(stalls.items);
    return done;
}

static bool add_death(const run_worker *failed, run_events *out)
{
    buffer text = {0};
    const worker_facts *facts = &failed->facts;
    buffer_printf(&text, "%s %s", facts->name, facts->message);
    if (facts->line > 0) {
        buffer_printf(&text, " (%s, %.*s:%lld)", facts->function,
                      SPAN_PRINT(span_after_last(span_of(facts->file), '/')),
                      (long long)facts->line);
    }
    return events_add(out, "death", failed,
                      facts->failed_ns != 0 ? facts->failed_ns : facts->seen_ns, &text);
}

static bool add_restart(const attempt *before, run_events *out)
{
    buffer text = {0};
    buffer_append_text(&text, "The job was started again, which cost ");
    events_say_duration(&text, before->lost_ns);
    if (before->repeated_steps > 0) {
        buffer_printf(&text, ", with %lld step%s done twice", (long long)before->repeated_steps,
                      before->repeated_steps == 1 ? "" : "s");
    }
    buffer_append_char(&text, '.');
    return events_add(out, "restart", before[1].lead, before[1].total.time.start_ns, &text);
}

/* The event that a trigger's capture is of, among the first `count`; or NULL. */
static run_event *subject_of(const run_event *saved, run_events *events, size_t count)
{
    const char *kind = strcmp(saved->kind, "slow_step") == 0 ? "stall" : saved->kind;
    bool is_slowdown = strcmp(kind, "slowdown") == 0;
    int64_t nearest_ns = is_slowdown                  ? INT64_MAX
                         : strcmp(kind, "stall") == 0 ? NS_PER_SECOND
                                                      : SAME_INCIDENT_NS;
    run_event *nearest = NULL;
    for (run_event *each = events->items; each != NULL && each < events->items + count; each++) {
        int64_t distance_ns = llabs(saved->time_ns - each->time_ns);
        if (strcmp(each->kind, kind) == 0 && each->capture[0] == '\0' && distance_ns < nearest_ns &&
            (!is_slowdown || each->time_ns < saved->time_ns)) {
            nearest = each;
            nearest_ns = distance_ns;
        }
    }
    return nearest;
}

static bool add_saved_events(run_review *review)
{
    const run_account *account = &review->account;
    for (size_t i = 0, found = review->events.count; i < review->run.events.count; i++) {
        run_event saved = review->run.events.items[i];
        run_event *subject = subject_of(&saved, &review->events, found);
        if (subject != NULL) {
            memcpy(subject->capture, saved.capture, sizeof saved.capture);
            continue;
        }
        for (size_t j = account->attempts.count; j > 0 && saved.step == RUN_NO_STEP; j--) {
            saved.step = run_step_at(account->attempts.items[j - 1].lead, saved.time_ns - 1);
        }
        if (!array_push(&review->events, saved)) {
            return false;
        }
    }
    return true;
}

static int earliest_first(const void *left, const void *right)
{
    const run_event *a = left;
    const run_event *b = right;
    return a->time_ns != b->time_ns ? (a->time_ns > b->time_ns ? 1 : -1) : strcmp(a->kind, b->kind);
}

stepscope_status run_review_finish(run_review *review, stepscope_error *error)
{
    run_account *account = &review->account;
    run_events *events = &review->events;
    bool done = run_account_make(&review->run, account);
    const run_worker *told = NULL;
    for (size_t i = 0; i < account->attempts.count && done; i++) {
        const attempt *one = &account->attempts.items[i];
        told = one->failed;
        done = add_stalls(one->lead, events) && trends_find(&review->run, account, one, events) &&
               (told == NULL || add_death(told, events)) &&
               (i + 1 == account->attempts.count || add_restart(one, events));
    }
    done = done &&
           (account->failed == NULL || account->failed == told ||
            add_death(account->failed, events)) &&
           add_saved_events(review);
    if (events->count > 1) {
        qsort(events->items, events->count, sizeof *events->items, earliest_first);
    }
    review->state = state_of(review);
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

stepscope_status run_review_read(const run_folder *folder, run_review *out, stepscope_error *error)
{
    span name = span_after_last(span_without_end_slashes(span_of(folder->path)), '/');
    *out = (run_review){strndup(name.data, name.size), strdup(folder->path)};
    if (out->name == NULL || out->path == NULL) {
        return error_no_memory(error);
    }
    TRY(run_folder_read(folder, &out->run, &out->problems, error));
    return run_review_finish(out, error);
}

stepscope_status run_review_open(const char *path, run_review *out, size_t *choices,
                                 stepscope_error *error)
{
    *out = (run_review){0};
    run_folders folders;
    stepscope_status status = run_folders_list(path, &folders, error);
    *choices = folders.count;
    if (status == STEPSCOPE_OK) {
        status = folders.count > 0
                     ? run_review_read(&folders.items[0], out, error)
                     : error_set(error, STEPSCOPE_NOT_FOUND,
                                 "%s: no run's history in or below it; `stepscope run` writes one",
                                 path);
    }
    run_folders_release(&folders);
    return status;
}

void run_review_release(run_review *review)
{
    free(review->name);
    free(review->path);
    run_account_release(&review->account);
    run_release(&review->run);
    free(review->events.items);
    buffer_release(&review->problems);
    *review = (run_review){0};
}
