#include "history/telling.h"

#include "history/as_profile.h"
#include "history/events.h"
#include "history/functions.h"
#include "history/pace_change.h"
#include "render/digest.h"

#include <stdlib.h>

enum { SHOWN_FUNCTIONS = 10 };

#define ALL_OF_TIME ((run_stretch){0, INT64_MAX})

stepscope_status judged_run_finish(judged_run *self, stepscope_error *error)
{
    TRY(run_as_profile(&self->review, (step_range){0}, &self->as_profile, error));
    return digest_make(&self->as_profile, &(tool_options){0}, &self->report, error);
}

void judged_run_release(judged_run *self)
{
    digest_release(&self->report);
    profile_release(&self->as_profile);
    run_review_release(&self->review);
}

static double in_seconds(int64_t time_ns)
{
    return round((double)time_ns / NS_PER_US) / 1e6;
}

static double in_milliseconds(double time_ns)
{
    return round(time_ns / NS_PER_US) / 1e3;
}

static cell_value cell_of_step(int64_t number)
{
    return number == RUN_NO_STEP ? CELL_NONE : CELL(number);
}

static double goodput_percent(const run_account *account)
{
    return 100 * ratio_of((double)account->used_ns[USE_TRAIN], (double)stretch_ns(account->time));
}

static double step_ms(const run_account *account)
{
    return in_milliseconds(ratio_of((double)account->used_ns[USE_TRAIN], (double)account->steps));
}

static void add_seconds(const run_account *account, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"use", UNIT_TEXT}, {"seconds", UNIT_NUMBER}, {"percent", UNIT_PERCENT}, {NULL}};
    table *rows = table_set_add(out, "uses", "Where the time went", COLUMNS);
    for (size_t use = 0; use < USE_COUNT; use++) {
        if (account->used_ns[use] > 0) {
            table_add(rows, CELL_TEXT(TIME_USE_NAMES[use]), CELL(in_seconds(account->used_ns[use])),
                      CELL_PERCENT(account->used_ns[use], stretch_ns(account->time)));
        }
    }
}

static const char *state_of(const run_review *review, const run_worker *worker)
{
    if (worker->facts.end != END_NONE) {
        return worker->facts.end == END_LEFT ? "exited" : "died";
    }
    return run_worker_is_silent(review, worker) ? "silent"
           : review->state != RUN_RUNNING       ? "exited"
           : worker->slices.count == 0          ? "starting"
                                                : "running";
}

/* For a step. A part that no scope has marked is not measured. */
static cell_value cell_of_part(const run_slice *sum, step_part part)
{
    return sum->part_ns[part] == 0
               ? CELL_NONE
               : CELL(in_milliseconds(ratio_of((double)sum->part_ns[part], (double)sum->steps)));
}

static void add_worker(table *rows, const run_review *review, const run_worker *worker)
{
    size_t warm_up = run_warm_up_slices(worker);
    run_slice total = run_worker_total(worker);
    run_slice later = pace_sum(
        worker,
        (run_stretch){warm_up == 0 ? 0 : worker->slices.items[warm_up - 1].time.end_ns, INT64_MAX});
    double steps = (double)later.steps;
    const worker_facts *facts = &worker->facts;
    table_add(rows, CELL_TEXT(facts->name), CELL_TEXT(facts->host),
              CELL_TEXT(state_of(review, worker)), CELL(total.steps),
              cell_of_step(total.steps == 0 ? RUN_NO_STEP : total.last_step),
              CELL(in_milliseconds(pace_of(&later, PACE_WHOLE))),
              CELL(in_milliseconds(pace_of(&later, PACE_OWN))), cell_of_part(&later, PART_INPUT),
              cell_of_part(&later, PART_COMPUTE), cell_of_part(&later, PART_COMMUNICATION),
              CELL(steps == 0 ? NAN : in_milliseconds((double)later.most_ns)),
              CELL(total.time.end_ns == 0
                       ? NAN
                       : in_seconds(total.time.end_ns - review->account.time.start_ns)),
              CELL_TEXT(facts->end > END_LEFT ? facts->message : ""));
}

/* Those of the last attempt, and any that have started since. */
static void add_workers(const run_review *review, table_set *out)
{
    static const table_column COLUMNS[] = {
        {"worker", UNIT_TEXT},   {"host", UNIT_TEXT},
        {"state", UNIT_TEXT},    {"steps", UNIT_COUNT},
        {"last_step", UNIT_ID},  {"step_ms", UNIT_MS},
        {"own_ms", UNIT_MS},     {"input_ms", UNIT_MS},
        {"compute_ms", UNIT_MS}, {"communication_ms", UNIT_MS},
        {"longest_ms", UNIT_MS}, {"stepped_at_seconds", UNIT_NUMBER},
        {"message", UNIT_TEXT},  {NULL}};
    table *rows = table_set_add(out, "workers", "Workers, the slowest first", COLUMNS);
    const run_account *account = &review->account;
    attempt last = account->attempts.count == 0
                       ? (attempt){0}
                       : account->attempts.items[account->attempts.count - 1];
    for (size_t i = last.first; i < last.first + last.count; i++) {
        add_worker(rows, review, account->stepped.items[i]);
    }
    for (size_t i = 0; i < review->run.workers.count; i++) {
        const run_worker *worker = &review->run.workers.items[i];
        if (worker->slices.count == 0 && worker->facts.start_ns > last.stepping.end_ns) {
            add_worker(rows, review, worker);
        }
    }
    table_sort(rows, "own_ms", true);
}

static void add_functions(const run_review *review, const run_worker *lead, table_set *out)
{
    static const table_column COLUMNS[] = {{"function", UNIT_TEXT},
                                           {"percent", UNIT_PERCENT},
                                           {"file", UNIT_TEXT},
                                           {"line", UNIT_ID},
                                           {NULL}};
    table *rows = table_set_add(out, "functions",
                                "Your functions, with the libraries that they call", COLUMNS);
    function_shares all = run_functions(&review->run, lead, ALL_OF_TIME);
    for (size_t i = 0; i < MIN_OF(all.count, SHOWN_FUNCTIONS); i++) {
        const function_share *one = &all.items[i];
        table_add(rows, CELL_SPAN(one->function), CELL(100 * one->share), CELL_SPAN(one->file),
                  CELL(one->line));
    }
    free(all.items);
}

static void add_counters(const run_worker *lead, table_set *out)
{
    static const table_column COLUMNS[] = {{"counter", UNIT_TEXT},
                                           {"first", UNIT_NUMBER},
                                           {"last", UNIT_NUMBER},
                                           {"mean", UNIT_NUMBER},
                                           {"least", UNIT_NUMBER},
                                           {"most", UNIT_NUMBER},
                                           {NULL}};
    table *rows = table_set_add(out, "counters", "Counters", COLUMNS);
    for (size_t each = 0; each < lead->counters.count; each++) {
        const run_counter *series = &lead->counters.items[each];
        run_point sum = {0};
        for (size_t i = 0; i < series->points.count; i++) {
            run_point_add(&sum, &series->points.items[i]);
        }
        if (sum.count > 0) {
            table_add(rows, CELL_TEXT(series->name), CELL(series->points.items[0].mean),
                      CELL(series->points.items[series->points.count - 1].mean), CELL(sum.mean),
                      CELL(sum.least), CELL(sum.most));
        }
    }
}

static void add_events(const run_review *review, table_set *out)
{
    static const table_column COLUMNS[] = {{"kind", UNIT_TEXT},
                                           {"step", UNIT_ID},
                                           {"at_seconds", UNIT_NUMBER},
                                           {"worker", UNIT_TEXT},
                                           {"capture", UNIT_TEXT},
                                           {"summary", UNIT_TEXT},
                                           {NULL}};
    table *rows = table_set_add(out, "events", "Events", COLUMNS);
    for (size_t i = 0; i < review->events.count; i++) {
        const run_event *event = &review->events.items[i];
        table_add(rows, CELL_TEXT(event->kind), cell_of_step(event->step),
                  CELL(in_seconds(event->time_ns - review->account.time.start_ns)),
                  CELL_TEXT(event->worker), CELL_TEXT(event->capture), CELL_TEXT(event->summary));
    }
}

void run_add_tables(const run_review *review, table_set *out)
{
    const run_account *account = &review->account;
    const run_worker *lead = account->attempts.count == 0
                                 ? &(run_worker){0}
                                 : account->attempts.items[account->attempts.count - 1].lead;
    add_seconds(account, out);
    add_workers(review, out);
    add_functions(review, lead, out);
    add_counters(lead, out);
    add_events(review, out);
}

void run_add_step_table(const run_review *review, table_set *out)
{
    static const table_column COLUMNS[] = {{"worker", UNIT_TEXT},
                                           {"attempt", UNIT_ID},
                                           {"at_seconds", UNIT_NUMBER},
                                           {"steps", UNIT_COUNT},
                                           {"first_step", UNIT_ID},
                                           {"last_step", UNIT_ID},
                                           {"total_ms", UNIT_MS},
                                           {"least_ms", UNIT_MS},
                                           {"most_ms", UNIT_MS},
                                           {"input_ms", UNIT_MS},
                                           {"compute_ms", UNIT_MS},
                                           {"communication_ms", UNIT_MS},
                                           {"compile_ms", UNIT_MS},
                                           {"checkpoint_ms", UNIT_MS},
                                           {"eval_ms", UNIT_MS},
                                           {"stalled_ms", UNIT_MS},
                                           {NULL}};
    table *rows = table_set_add(out, "steps", "Steps", COLUMNS);
    const run_account *account = &review->account;
    for (size_t each = 0, turn = 0; each < account->stepped.count; each++) {
        const run_worker *worker = account->stepped.items[each];
        turn += turn < account->attempts.count && account->attempts.items[turn].first == each;
        for (size_t i = 0; i < worker->slices.count; i++) {
            const run_slice *slice = &worker->slices.items[i];
#define CELL_MS(time_ns) CELL(in_milliseconds((double)(time_ns)))
#define IF_STEPPED(cell) (slice->steps == 0 ? CELL_NONE : (cell))
            table_add(
                rows, CELL_TEXT(worker->facts.name), CELL(turn),
                CELL(in_seconds(slice->time.start_ns - account->time.start_ns)), CELL(slice->steps),
                IF_STEPPED(CELL(slice->first_step)), IF_STEPPED(CELL(slice->last_step)),
                CELL_MS(stretch_ns(slice->time)), IF_STEPPED(CELL_MS(slice->least_ns)),
                IF_STEPPED(CELL_MS(slice->most_ns)), CELL_MS(slice->part_ns[PART_INPUT]),
                CELL_MS(slice->part_ns[PART_COMPUTE]), CELL_MS(slice->part_ns[PART_COMMUNICATION]),
                CELL_MS(slice->part_ns[PART_COMPILE]), CELL_MS(slice->part_ns[PART_CHECKPOINT]),
                CELL_MS(slice->eval_ns), CELL_MS(slice->stalled_ns));
        }
    }
}

static void write_facts(json_writer *json, const run_history *run)
{
    json_begin_object(json, "facts");
    for (size_t i = 0; i < run->facts.count; i++) {
        const run_fact *each = &run->facts.items[i];
        if (run_fact_value(run, each->key) == each->value) {
            json_write_text(json, each->key, each->value);
        }
    }
    json_end_object(json);
}

void run_tell_json(json_writer *json, const judged_run *self)
{
    const run_review *review = &self->review;
    const run_account *account = &review->account;
    json_write_text(json, "run", review->name);
    json_write_text(json, "path", review->path);
    json_write_text(json, "name", run_fact_value(&review->run, "name"));
    json_write_text(json, "state", run_state_name(review->state));
    json_write_int(json, "start_unix_ms", account->time.start_ns / NS_PER_MS);
    json_write_double(json, "total_seconds", in_seconds(stretch_ns(account->time)));
    json_write_int(json, "steps", account->steps);
    json_write_int(json, "repeated_steps", account->repeated_steps);
    json_write_int(json, "restarts", (int64_t)MAX_OF(account->attempts.count, 1) - 1);
    json_write_double(json, "step_ms", step_ms(account));
    json_write_double(json, "goodput_percent", goodput_percent(account));
    json_begin_object(json, "seconds");
    for (size_t use = 0; use < USE_COUNT; use++) {
        json_write_double(json, TIME_USE_NAMES[use], in_seconds(account->used_ns[use]));
    }
    json_end_object(json);
    table_set tables = {0};
    run_add_tables(review, &tables);
    for (size_t i = 1; i < tables.tables.count; i++) {
        render_rows_json(json, tables.tables.items[i]->name, tables.tables.items[i]);
    }
    json->out->failed |= tables.failed;
    table_set_release(&tables);
    render_verdict_json(json, &self->report);
    write_facts(json, &review->run);
    json_begin_array(json, "warnings");
    if (review->problems.size > 0) {
        json_write_span(json, NULL, buffer_span(&review->problems));
    }
    json_end_array(json);
}

static void tell_uses(buffer *out, const run_account *account)
{
    static const char *const WORDS[USE_COUNT] = {"start-up",    "training", "evaluation",
                                                 "checkpoints", "compiles", "stalls",
                                                 "restarts",    "other"};
    buffer_printf(out, "Goodput %.0f%%", goodput_percent(account));
    const char *separator = ". The rest: ";
    for (size_t use = 0; use < USE_COUNT; use++) {
        if (use != USE_TRAIN && account->used_ns[use] > stretch_ns(account->time) / 200) {
            buffer_printf(out, "%s%s ", separator, WORDS[use]);
            events_say_duration(out, account->used_ns[use]);
            separator = ", ";
        }
    }
    buffer_append_text(out, ".\n");
}

void run_tell_headline(buffer *out, const run_review *review)
{
    const run_account *account = &review->account;
    render_quantity(out, (double)account->steps, UNIT_COUNT);
    buffer_append_text(out, account->steps == 1 ? " step in " : " steps in ");
    events_say_duration(out, stretch_ns(account->time));
    if (account->steps > 0) {
        buffer_append_text(out, ", at ");
        render_quantity(out, step_ms(account), UNIT_MS);
        buffer_append_text(out, " a step");
    }
    size_t attempts = account->attempts.count;
    if (attempts > 0 && account->attempts.items[attempts - 1].count > 1) {
        buffer_printf(out, ", on %zu workers", account->attempts.items[attempts - 1].count);
    }
    if (attempts > 1) {
        buffer_printf(out, ", with %zu restart%s", attempts - 1, attempts == 2 ? "" : "s");
    }
    buffer_append_text(out, ".\n");
    if (account->steps > 0) {
        tell_uses(out, account);
    }
}

void run_tell_event(buffer *out, const run_event *event)
{
    if (event->step != RUN_NO_STEP) {
        buffer_printf(out, "Step %lld: ", (long long)event->step);
    }
    buffer_append_text(out, event->summary);
}
