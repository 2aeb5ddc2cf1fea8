#include "agent/journal/sample_notes.h"

#include "agent/sources/python_stacks.h"
#include "agent/sources/sources.h"
#include "history/compact.h"

#include <stdlib.h>

enum { MAX_SCOPES = 1 << 15, LONGEST_WAIT_MS = 60000 };

static sampler *sampler_of(const trainer *watched)
{
    return python_stacks_sampler(sources_watching(watched, &PYTHON_STACKS_SOURCE));
}

bool sample_notes_has_accelerator(const trainer *watched)
{
    sampler *source_of_samples = sampler_of(watched);
    return source_of_samples != NULL && sampler_get_facts(source_of_samples).has_accelerator;
}

void sample_notes_add_scope(sample_notes *self, const ring_record *scope, unsigned part)
{
    if (!self->is_unsampled && self->scopes.count < MAX_SCOPES &&
        (self->thread == 0 || label_tid(scope->label) == self->thread)) {
        (void)array_push(&self->scopes, (noted_scope){scope->start, record_end(scope), part});
    }
}

void sample_notes_add_step(sample_notes *self, const ring_record *step, bool is_evaluation)
{
    self->thread = label_tid(step->label);
    if (is_evaluation) {
        ring_record with_its_gap = *step;
        with_its_gap.start = self->last_step_end != 0 ? self->last_step_end : step->start;
        sample_notes_add_scope(self, &with_its_gap, RUN_PART_EVAL);
    }
    self->last_step_end = record_end(step);
    self->first_step_end = self->first_step_end != 0 ? self->first_step_end : self->last_step_end;
}

static size_t first_sample_from(const stack_log *log, uint64_t ticks)
{
    size_t low = 0;
    for (size_t high = log->samples.count; low < high;) {
        size_t middle = (low + high) / 2;
        bool is_earlier = log->samples.items[middle].ticks < ticks;
        low = is_earlier ? middle + 1 : low;
        high = is_earlier ? high : middle;
    }
    return low;
}

/* As in the split of a step: the innermost scope counts, but evaluation takes what trains. */
static void find_parts(const sample_notes *self, uint8_t *parts, size_t count)
{
    const stack_log *log = &self->waiting;
    memset(parts, PART_OTHER, count);
    for (size_t each = 0; each < self->scopes.count; each++) {
        const noted_scope *scope = &self->scopes.items[each];
        for (size_t i = first_sample_from(log, scope->start);
             i < count && log->samples.items[i].ticks < scope->end; i++) {
            bool is_pause = parts[i] == PART_CHECKPOINT || parts[i] == PART_COMPILE;
            if (parts[i] == PART_OTHER || (scope->part == RUN_PART_EVAL && !is_pause)) {
                parts[i] = (uint8_t)scope->part;
            }
        }
    }
}

/* Of other threads, only what may hold the training up: a loader's work, or the GIL. */
static thread_role role_of(const trainer *watched, const stack_sample *sample, int step_thread)
{
    if (sample->pid != watched->pid) {
        return sample->thread == sample->pid ? THREAD_OF_CHILD : THREAD_ROLE_COUNT;
    }
    return sample->thread == step_thread      ? THREAD_TRAINING
           : thread_state_runs(sample->state) ? THREAD_BESIDE
                                              : THREAD_ROLE_COUNT;
}

static void add_window(sample_notes *self, const trainer *watched, size_t count, run_stretch time,
                       run_history *news, run_worker *worker)
{
    uint8_t *parts = malloc(count);
    uint32_t *copies = run_new_copies(&self->waiting);
    size_t first = worker->stacks.count;
    bool has_room =
        parts != NULL && copies != NULL && array_reserve(&worker->stacks, first + count);
    if (has_room) {
        find_parts(self, parts, count);
    }
    int step_thread = trainer_step_thread(watched);
    for (size_t i = 0; i < count && has_room; i++) {
        const stack_sample *sample = &self->waiting.samples.items[i];
        thread_role role = role_of(watched, sample, step_thread);
        uint32_t frame = role == THREAD_ROLE_COUNT || sample->node == NO_INDEX
                             ? NO_INDEX
                             : run_copy_frame(&news->frames, &self->waiting, sample->node, copies);
        bool is_outside =
            self->first_step_end == 0 || sample->ticks < self->first_step_end ||
            (watched->state != TRAINER_RUNNING && sample->ticks > self->last_step_end);
        int part = is_outside ? PART_IDLE : role == THREAD_TRAINING ? parts[i] : PART_OTHER;
        if (frame != NO_INDEX) {
            worker->stacks.items[worker->stacks.count++] = (run_stack){
                time, frame, role, sample->state, part, 1, sample->interval_ms * NS_PER_MS};
        }
    }
    run_close_window(worker, worker->stacks.count - first, &news->frames);
    free(copies);
    free(parts);
}

static void forget_until(sample_notes *self, size_t count, uint64_t ticks)
{
    stack_log rest = {0};
    stack_log_append(&rest, &self->waiting, count, 0);
    stack_log_release(&self->waiting);
    self->waiting = rest;
    size_t kept = 0;
    for (size_t i = 0; i < self->scopes.count; i++) {
        if (self->scopes.items[i].end > ticks) {
            self->scopes.items[kept++] = self->scopes.items[i];
        }
    }
    self->scopes.count = kept;
}

void sample_notes_collect(sample_notes *self, const trainer *watched, run_history *news,
                          run_worker *worker)
{
    sampler *source_of_samples = sampler_of(watched);
    self->is_unsampled = source_of_samples == NULL;
    if (self->is_unsampled) {
        return;
    }
    sampler_copy(source_of_samples, &self->cursor, 0, &self->waiting);
    uint64_t now = watched->clock.latest.ticks;
    uint64_t longest_wait = (uint64_t)(LONGEST_WAIT_MS / trainer_ms(watched, 1));
    uint64_t until =
        watched->state != TRAINER_RUNNING || self->last_step_end == 0
            ? now
            : MAX_OF(MIN_OF(self->last_step_end, now), now - MIN_OF(longest_wait, now));
    size_t count = first_sample_from(&self->waiting, until);
    run_stretch time = {MAX_OF(self->window_start_ns, worker->facts.start_ns),
                        tick_clock_unix_ns(&watched->clock, until)};
    if (count > 0 && time.end_ns > time.start_ns) {
        add_window(self, watched, count, time, news, worker);
        self->window_start_ns = time.end_ns;
    }
    forget_until(self, count, until);
}

void sample_notes_release(sample_notes *self)
{
    stack_log_release(&self->waiting);
    free(self->scopes.items);
}
