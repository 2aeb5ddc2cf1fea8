#include "agent/journal/notes.h"

#include "agent/journal/sample_notes.h"
#include "agent/process/scopes.h"
#include "agent/sources/gpu_samples.h"
#include "agent/sources/host_samples.h"
#include "agent/sources/sources.h"
#include "agent/trigger/idle.h"
#include "base/file.h"
#include "base/memory_room.h"
#include "base/random.h"
#include "history/slicer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define POINT_NS (250 * NS_PER_MS)
#define ROOM_PERIOD_NS (10 * NS_PER_SECOND)

typedef enum milestone { NOT_YET_SEEN, JOINED, STEPPED, ENDED } milestone;

typedef struct notes {
    trainer *trainer;
    run_history *news;
    worker_facts facts;
    milestone collected;
    step_slicer slicer;
    ring_record counted; /* The latest step of training. */
    uint32_t named;      /* The latest step's name, */
    bool is_evaluation;  /* and what that says. */
    sample_notes samples;
    uint64_t host_sample_count;
    int64_t room_read_ns;
    bool has_told_of_nan;
} notes;

static int64_t unix_ns_of(const notes *self, uint64_t ticks)
{
    return tick_clock_unix_ns(&self->trainer->clock,
                              MIN_OF(ticks, ticks_read(self->trainer->clock.source)));
}

static int64_t ns_of(const notes *self, double ticks)
{
    return (int64_t)MIN_OF(ticks * self->trainer->clock.ns_per_tick, 1e18);
}

static void add_step(notes *self, const timed_step *step)
{
    run_worker *worker = run_worker_of(self->news, self->facts.id);
    self->news->failed |= worker != NULL && !step_slicer_add(&self->slicer, step, worker);
}

/* A step of another name that holds the last one, or has its number, is no further step. */
static timed_kind kind_of(notes *self, const ring_record *step)
{
    uint32_t name = label_name(step->label);
    if (name != self->named || self->slicer.end_ns == 0) {
        self->named = name;
        self->is_evaluation = scope_name_is_evaluation(self->trainer, name) &&
                              !step_name_is_inference(self->trainer, name);
    }
    if (self->is_evaluation) {
        return TIMED_EVALUATION;
    }
    const ring_record *last = &self->counted;
    bool is_same_step = last->end != 0 && name != label_name(last->label) &&
                        (step->start < last->end || step->value == last->value);
    self->counted = is_same_step ? *last : *step;
    return is_same_step ? TIMED_REMAINDER : TIMED_TRAINING;
}

/* What the host does while the device still works on the step before costs nothing. */
static void hide_behind_queue(const notes *self, const history_step *step, timed_step *timed)
{
    if (step->paced_start <= step->record.start) {
        return;
    }
    int64_t queued_ns = ns_of(self, (double)(step->paced_start - step->record.start));
    int64_t input_ns = ns_of(self, step->part_ticks[PART_INPUT]);
    timed->part_ns[PART_INPUT] = MAX_OF(input_ns - queued_ns, 0);
    timed->part_ns[PART_COMPUTE] = MAX_OF(timed->part_ns[PART_COMPUTE], queued_ns);
}

static void on_step(void *context, history_step *step, step_series *series)
{
    (void)series;
    notes *self = context;
    const ring_record *record = &step->record;
    ring_record paced = step_paced_record(step);
    timed_step timed = {
        .kind = kind_of(self, record),
        .time = {unix_ns_of(self, paced.start), unix_ns_of(self, record_end(&paced))},
        .number = (int64_t)record->value,
        .is_disturbed = step->is_disturbed};
    /* What came before the first step is start-up. */
    double before = self->slicer.end_ns != 0;
    for (size_t part = 0; part < HISTORY_PARTS; part++) {
        timed.part_ns[part] =
            ns_of(self, step->part_ticks[part] + before * step->before_ticks[part]);
    }
    double evaluation_before = step->pause_before_ticks - step->before_ticks[PART_CHECKPOINT] -
                               step->before_ticks[PART_COMPILE];
    timed.eval_ns = ns_of(self, step->evaluation_ticks + before * evaluation_before);
    hide_behind_queue(self, step, &timed);
    add_step(self, &timed);
    sample_notes_add_step(&self->samples, record, timed.kind == TIMED_EVALUATION);
}

static void add_value(notes *self, span name, int64_t unix_ns, double value)
{
    run_worker *worker = isfinite(value) ? run_worker_of(self->news, self->facts.id) : NULL;
    run_counter *series = worker == NULL ? NULL : run_counter_of(worker, name);
    if (series == NULL) {
        return;
    }
    run_point point = {{unix_ns, unix_ns + 1}, 1, value, value, value};
    size_t count = series->points.count;
    if (count > 0 && unix_ns - series->points.items[count - 1].time.start_ns < POINT_NS) {
        run_point_add(&series->points.items[count - 1], &point);
    } else {
        self->news->failed |= !array_push(&series->points, point);
    }
}

static void tell_of_nan(notes *self, span name, const ring_record *record)
{
    run_event event = {unix_ns_of(self, record->start), "not_finite",
                       .step = self->counted.end == 0 ? RUN_NO_STEP : (int64_t)self->counted.value};
    text_copy(event.worker, sizeof event.worker, span_of(self->trainer->name));
    snprintf(event.summary, sizeof event.summary, "The counter \"%.*s\" on %s became %s.",
             (int)MIN_OF(name.size, 80), name.data, event.worker,
             isnan(record_double(record->value)) ? "NaN" : "infinite");
    self->has_told_of_nan = array_push(&self->news->events, event);
}

static void on_record(void *context, const ring_record *record, unsigned part)
{
    notes *self = context;
    if (label_kind(record->label) != RECORD_COUNTER) {
        sample_notes_add_scope(&self->samples, record, part < PART_OTHER ? part : RUN_PART_EVAL);
        return;
    }
    span name = segment_view_name(&self->trainer->view, label_name(record->label));
    add_value(self, name, unix_ns_of(self, record->start), record_double(record->value));
    if (!isfinite(record_double(record->value)) && !self->has_told_of_nan) {
        tell_of_nan(self, name, record);
    }
}

static void add_host_counters(notes *self)
{
    const trainer *watched = self->trainer;
    const host_samples *samples = sources_watching(watched, &HOST_SOURCE);
    uint64_t oldest = samples->count - MIN_OF(samples->count, HOST_SAMPLES_KEPT);
    for (uint64_t i = MAX_OF(self->host_sample_count, oldest); i < samples->count; i++) {
        const host_sample *sample = &samples->kept[i % HOST_SAMPLES_KEPT];
        for (size_t each = 0; each < HOST_COUNTER_COUNT && sample->values[HOST_RESIDENT] != 0;
             each++) {
            add_value(self, span_of(HOST_COUNTER_NAMES[each]), unix_ns_of(self, sample->ticks),
                      sample->values[each]);
        }
    }
    self->host_sample_count = samples->count;
    int64_t now_ns = clock_unix_ns();
    if (watched->state == TRAINER_RUNNING && now_ns - self->room_read_ns > ROOM_PERIOD_NS) {
        uint64_t room = memory_room_of("", watched->pid);
        self->room_read_ns = now_ns;
        add_value(self, SPAN(RUN_HOST_ROOM), now_ns, room == 0 ? NAN : (double)room);
    }
}

/* A reading of its first card, since a rank has one. */
static void add_gpu_counters(notes *self)
{
    static const gpu_counter KEPT[] = {GPU_UTILIZATION, GPU_SM,    GPU_TENSOR,     GPU_MEMORY_USED,
                                       GPU_POWER,       GPU_CLOCK, GPU_TEMPERATURE};
    gpu_reading cards[GPU_MAX_CARDS];
    if (self->trainer->state != TRAINER_RUNNING || gpu_latest(self->trainer, cards) == 0) {
        return;
    }
    const float *values = cards[0].values;
    int64_t now_ns = clock_unix_ns();
    for (size_t i = 0; i < ARRAY_COUNT(KEPT); i++) {
        char name[64];
        snprintf(name, sizeof name, "gpu.%s", GPU_COUNTERS[KEPT[i]].key);
        add_value(self, span_of(name), now_ns, values[KEPT[i]]);
    }
    add_value(self, SPAN(RUN_DEVICE_ROOM), now_ns,
              values[GPU_MEMORY_TOTAL] - values[GPU_MEMORY_USED]);
}

static void note_end(notes *self)
{
    static const worker_end ENDS[FAILURE_KIND_COUNT] = {[FAILURE_NONE] = END_LEFT,
                                                        [FAILURE_OWN] = END_FAILED,
                                                        [FAILURE_TERMINATED] = END_TERMINATED,
                                                        [FAILURE_LOST_PEER] = END_LOST_PEER,
                                                        [FAILURE_LEFT] = END_LEFT};
    const trainer *watched = self->trainer;
    const worker_failure *failure = &watched->failure;
    worker_facts *facts = &self->facts;
    facts->seen_ns = watched->departed_ns + watched->clock.unix_minus_monotonic_ns;
    facts->end = ENDS[failure->kind];
    facts->failed_ns = facts->end == END_LEFT ? 0 : failure->unix_ns;
    facts->line = failure->where.line;
    text_copy(facts->message, sizeof facts->message, span_of(failure->text));
    text_copy(facts->function, sizeof facts->function, span_of(failure->where.function));
    text_copy(facts->file, sizeof facts->file, span_of(failure->where.file));

    int64_t from_ns = self->slicer.end_ns;
    int64_t saving_ns = from_ns == 0 ? 0 : scopes_checkpoint_ns(watched, from_ns, facts->seen_ns);
    if (saving_ns > 0) {
        add_step(self, &(timed_step){TIMED_REMAINDER,
                                     {from_ns, from_ns + saving_ns},
                                     .part_ns[PART_CHECKPOINT] = saving_ns});
    }
}

static void update_facts(notes *self)
{
    const trainer *watched = self->trainer;
    const python_plugin *recorder = trainer_recorder(watched);
    worker_facts *facts = &self->facts;
    text_copy(facts->name, sizeof facts->name, span_of(watched->name));
    text_copy(facts->framework, sizeof facts->framework,
              span_of(recorder == NULL ? "" : recorder->name));
    if (self->slicer.end_ns != 0) {
        uint32_t name = self->counted.end != 0 ? label_name(self->counted.label) : self->named;
        text_copy(facts->step_name, sizeof facts->step_name,
                  segment_view_name(&watched->view, name));
    }
    facts->has_accelerator = sample_notes_has_accelerator(watched);
    facts->seen_ns = clock_unix_ns();
    self->slicer.may_queue = facts->has_accelerator != 0 || strcmp(facts->framework, "jax") == 0;
}

/* Importing a framework takes seconds, which pass before a trainer joins. */
static int64_t start_of_process_ns(int pid)
{
    enum { START_FIELD = 22 };
    buffer text = {0};
    span rest = span_of(strrchr(file_read_text(&text, "/proc/%d/stat", pid), ')'));
    for (int field = 2; field < START_FIELD; field++) {
        span_take_until(&rest, ' ');
    }
    int64_t ticks = 0;
    bool is_known = text_to_int(span_take_until(&rest, ' '), &ticks) && ticks > 0;
    buffer_release(&text);
    int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    return clock_unix_ns() - (is_known && age_ns > 0 ? age_ns : 0);
}

static void release(void *context)
{
    sample_notes_release(&((notes *)context)->samples);
    free(context);
}

static const trainer_observer OBSERVER = {.on_paced_step = on_step, .release = release};

bool notes_attach(trainer *watched, run_history *news)
{
    notes *self = calloc(1, sizeof *self);
    if (self == NULL || !trainer_observe(watched, &OBSERVER, self)) {
        return false;
    }
    self->trainer = watched;
    self->news = news;
    self->facts = (worker_facts){.id = (int64_t)(random_unique_number() >> 12),
                                 .pid = watched->pid,
                                 .start_ns = start_of_process_ns(watched->pid)};
    gethostname(self->facts.host, sizeof self->facts.host - 1);
    watched->history.listener = (record_listener){on_record, self};
    return true;
}

static milestone milestone_of(const notes *self)
{
    return self->trainer->state > TRAINER_EXITING ? ENDED
           : self->slicer.end_ns != 0             ? STEPPED
                                                  : JOINED;
}

bool notes_are_urgent(const trainer *watched)
{
    const notes *self = trainer_context_of(watched, &OBSERVER);
    return self != NULL && milestone_of(self) != self->collected;
}

bool notes_collect(trainer *watched)
{
    notes *self = trainer_context_of(watched, &OBSERVER);
    if (self == NULL || self->collected == ENDED) {
        return false;
    }
    self->collected = milestone_of(self);
    update_facts(self);
    add_host_counters(self);
    add_gpu_counters(self);
    if (self->collected == ENDED) {
        note_end(self);
    }
    run_worker *worker = run_worker_of(self->news, self->facts.id);
    if (worker != NULL) {
        worker->facts = self->facts;
        sample_notes_collect(&self->samples, watched, self->news, worker);
    }
    return true;
}
