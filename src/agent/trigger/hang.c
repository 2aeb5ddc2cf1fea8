#include "agent/trigger/hang.h"

#include "agent/process/scopes.h"
#include "agent/trigger/recurrence.h"
#include "model/collectives.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    USUAL_GAPS = 3,       /* A hang is this many times the usual gap between two steps' ends. */
    AFTER_LOOP_HANGS = 5, /* After the loop, it is this many times as long, and idle. */
    SETUP_HANGS = 5,      /* And so it is before the loop. */
    ANSWER_TIMEOUT_MS = 2000,
    CPU_PERIOD_MS = 500,
};

#define EXPECTED_PAUSE_FACTOR 1.5
#define BUSY_SHARE_OF_A_CORE 0.05

typedef enum loop_position {
    POSITION_UNKNOWN,
    POSITION_IN_LOOP,
    POSITION_AFTER_LOOP
} loop_position;

/* What is known of the present quiet. A step clears it. */
typedef struct quiet_spell {
    bool is_hung;
    double fired_ms; /* How long it had lasted when the trigger last fired. */
    double asked_ms; /* And when Python was last asked where it is; 0 if never. */
    loop_position position;
    double cpu_first_read_ms;
    double cpu_read_ms;
    int64_t cpu_ns;
    double busy_ms; /* And when it last used the CPU. */
} quiet_spell;

typedef struct hang_watch {
    trainer *trainer;
    trigger_captures *captures;
    step_series gaps;
    recurrence pauses;
    quiet_spell quiet;
    trainer_question question;
} hang_watch;

static const trainer_observer OBSERVER;

static double hang_after_ms(const hang_watch *self)
{
    return (double)self->captures->settings.hang_ns / NS_PER_MS;
}

static uint64_t quiet_since(const trainer *watched)
{
    return MAX_OF(watched->history.latest_end_ticks, watched->resumed_ticks);
}

static job_moment moment_of_last_step(const trainer *watched)
{
    uint64_t ticks = watched->history.latest_end_ticks - watched->joined_ticks;
    return (job_moment){watched->history.count, trainer_ms(watched, (double)(int64_t)ticks)};
}

static void on_step(void *context, history_step *step, step_series *series)
{
    (void)series;
    hang_watch *self = context;
    const trainer *watched = self->trainer;
    if (watched->history.count > 0 && step->record.end > quiet_since(watched)) {
        uint64_t gap = step->record.end - quiet_since(watched);
        self->gaps.recent[self->gaps.count++ % SERIES_RECENT] = gap;
        if (trainer_ms(watched, (double)gap) > hang_after_ms(self) / 2) {
            recurrence_note(&self->pauses, trainer_ms(watched, (double)gap),
                            moment_of_last_step(watched));
        }
    }
    self->quiet = (quiet_spell){0};
    trainer_forget_question(&self->question);
}

static double allowed_ms(const hang_watch *self)
{
    const trainer *watched = self->trainer;
    /* One pause among the first few gaps must not be taken for the usual one. */
    uint64_t gap_ticks = step_series_percentile(&self->gaps, self->gaps.count < 16 ? 50 : 90);
    double gap_ms = trainer_ms(watched, (double)gap_ticks);
    double step_ms = (double)trainer_usual_step_ns(watched) / NS_PER_MS;
    double pause_ms = recurrence_expected_ms(&self->pauses, moment_of_last_step(watched));
    return MAX_OF(USUAL_GAPS * MAX_OF(gap_ms, step_ms), EXPECTED_PAUSE_FACTOR * pause_ms);
}

static void note_cpu(hang_watch *self, double quiet_ms)
{
    quiet_spell *quiet = &self->quiet;
    double period_ms = quiet_ms - quiet->cpu_read_ms;
    if (quiet->cpu_ns != 0 && period_ms < MIN_OF(CPU_PERIOD_MS, hang_after_ms(self) / 4)) {
        return;
    }
    int64_t cpu_ns = process_cpu_ns(self->trainer->pid);
    if (quiet->cpu_ns == 0) {
        quiet->cpu_first_read_ms = quiet_ms;
    } else if ((double)(cpu_ns - quiet->cpu_ns) / NS_PER_MS > BUSY_SHARE_OF_A_CORE * period_ms) {
        quiet->busy_ms = quiet_ms;
    }
    quiet->cpu_ns = cpu_ns;
    quiet->cpu_read_ms = quiet_ms;
}

static void hear_position(void *context, const control_message *message)
{
    hang_watch *self = context;
    int64_t in_loop = message == NULL ? -1 : control_get_int(message, "in_loop", -1);
    self->quiet.position = in_loop < 0    ? POSITION_UNKNOWN
                           : in_loop == 0 ? POSITION_AFTER_LOOP
                                          : POSITION_IN_LOOP;
    trainer_forget_question(&self->question);
}

/* False while Python's first answer is awaited. A thread that holds its lock gives none. */
static bool learn_position(hang_watch *self, double quiet_ms)
{
    quiet_spell *quiet = &self->quiet;
    if (self->trainer->is_python && quiet->asked_ms == 0) {
        control_message message;
        trainer_begin_question(self->trainer, &self->question, "position", &message);
        (void)trainer_send(self->trainer, &message);
        quiet->asked_ms = quiet_ms;
    }
    return self->question.id == 0 || quiet_ms - quiet->asked_ms > ANSWER_TIMEOUT_MS;
}

static bool has_reason(hang_watch *self, double quiet_ms)
{
    const quiet_spell *quiet = &self->quiet;
    double idle_ms = quiet_ms - quiet->busy_ms;
    open_scopes open = scopes_read_open(self->trainer);
    /* With no word from Python, work outside any step may be what follows the loop. */
    bool may_be_after_loop = quiet->position == POSITION_UNKNOWN && !open.has_step &&
                             quiet->busy_ms > 0 && idle_ms < hang_after_ms(self);
    return ((open.has_slow_work || may_be_after_loop) &&
            quiet_ms < SLOW_WORK_HANGS * hang_after_ms(self)) ||
           (quiet->position == POSITION_AFTER_LOOP &&
            idle_ms < AFTER_LOOP_HANGS * hang_after_ms(self));
}

/* The capture of a peer's hang or death has this one's wait in it. */
static bool is_saved(const trainer *watched)
{
    const saved_mark *hang = &watched->saved[TRIGGER_HANG];
    const saved_mark *death = &watched->saved[TRIGGER_DEATH];
    return (hang->monotonic_ns != 0 && hang->step_count == watched->history.count) ||
           (death->monotonic_ns != 0 && death->step_count + 1 >= watched->history.count);
}

/* When the oldest collective that it is still in began, or 0. */
static uint64_t waiting_since(trainer *watched)
{
    uint64_t since = 0;
    uint32_t ring_count = trainer_has_rings(watched) ? segment_view_count_rings(&watched->view) : 0;
    for (uint32_t ring = 0; ring < ring_count; ring++) {
        ring_record open[RING_OPEN_SLOTS];
        size_t count = ring_read_open(&watched->view, ring, open);
        for (size_t i = 0; i < count; i++) {
            span name = segment_view_name(&watched->view, label_name(open[i].label));
            if (collective_event_named(name).kind != COLLECTIVE_KIND_COUNT) {
                since = since == 0 ? open[i].start : MIN_OF(since, open[i].start);
            }
        }
    }
    return since;
}

static double ms_since(const trainer *watched, uint64_t ticks)
{
    return trainer_ms(watched, (double)(int64_t)(watched->clock.latest.ticks - ticks));
}

/* In the first steps a peer may be compiling or preparing data, and no earlier step says how long
 * that takes. So it has far longer, unless the whole job is on this node and seen to be idle. */
static double first_wait_allowed_ms(const hang_watch *self)
{
    int idle_count = 0;
    bool has_begun = false;
    FOR_EACH_TRAINER (each, self->captures->trainers) {
        const hang_watch *peer = trainer_context_of(each, &OBSERVER);
        if (each->state == TRAINER_RUNNING && peer != NULL && !trainer_is_launcher(each)) {
            const quiet_spell *quiet = &peer->quiet;
            double idle_ms = quiet->cpu_read_ms - MAX_OF(quiet->busy_ms, quiet->cpu_first_read_ms);
            idle_count += waiting_since(each) != 0 || idle_ms >= hang_after_ms(self) / 4;
            has_begun |= each->history.count > 0 || scopes_read_open(each).has_step;
        }
    }
    int hangs = idle_count < self->trainer->world_size ? SLOW_WORK_HANGS
                : has_begun                            ? 1
                                                       : SETUP_HANGS;
    return hangs * hang_after_ms(self);
}

/* Before the second step only a wait for another rank tells a hang from a compilation. */
static bool waits_too_long(hang_watch *self)
{
    uint64_t since = waiting_since(self->trainer);
    double waited_ms =
        since == 0 ? 0 : ms_since(self->trainer, MAX_OF(since, self->trainer->resumed_ticks));
    return waited_ms > hang_after_ms(self) && waited_ms > first_wait_allowed_ms(self);
}

static void on_poll(void *context)
{
    hang_watch *self = context;
    trainer *watched = self->trainer;
    double quiet_ms = ms_since(watched, MAX_OF(quiet_since(watched), watched->joined_ticks));
    bool is_early = watched->history.count < 2;
    self->quiet.is_hung = false;
    if ((is_early && watched->world_size < 2) || quiet_ms < hang_after_ms(self) / 2) {
        self->quiet.cpu_ns = 0;
        return;
    }
    note_cpu(self, quiet_ms);
    if (is_early ? !waits_too_long(self)
                 : quiet_ms <= hang_after_ms(self) || quiet_ms <= allowed_ms(self) ||
                       !learn_position(self, quiet_ms) || has_reason(self, quiet_ms)) {
        return;
    }
    capture_request request = trigger_request(watched, TRIGGER_HANG, quiet_ms + TRIGGER_CONTEXT_MS);
    request.stall_ms = (int64_t)MIN_OF(quiet_ms, CAPTURE_MAX_LAST_MS);
    request.stall_end_unix_ns = clock_unix_ns();
    snprintf(request.reason, sizeof request.reason, "no step has finished on %s for %.0f s",
             watched->name, quiet_ms / 1000);
    self->quiet.is_hung = !trigger_is_peers_checkpoint(self->captures, &request);
    /* One that was held back tries again, as the worse stall that it has become. */
    if (self->quiet.is_hung && !is_saved(watched) &&
        quiet_ms > TRIGGER_WORSE_FACTOR * self->quiet.fired_ms &&
        trigger_fire(self->captures, watched, &request)) {
        self->quiet.fired_ms = quiet_ms;
    }
}

static void release(void *context)
{
    trainer_forget_question(&((hang_watch *)context)->question);
    free(context);
}

static const trainer_observer OBSERVER = {
    .on_poll = on_poll, .on_step = on_step, .release = release};

bool hang_watch_attach(trainer *watched, trigger_captures *captures)
{
    hang_watch *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return false;
    }
    self->trainer = watched;
    self->captures = captures;
    self->question = (trainer_question){.hear = hear_position, .context = self};
    return trainer_observe(watched, &OBSERVER, self);
}

bool hang_is_seen(const trainer *watched)
{
    const hang_watch *self = trainer_context_of(watched, &OBSERVER);
    return self != NULL && self->quiet.is_hung;
}
