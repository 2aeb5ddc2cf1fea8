#include "agent/recording.h"

#include "agent/take_files.h"

#include <stdlib.h>

/* A thread that does nothing but record fills a default ring in about 4 ms. */
#define CALM_DRAIN_NS (3 * NS_PER_MS)
#define BUSY_DRAIN_NS (500 * NS_PER_US)
#define BUSY_FULLNESS 0.02

struct recording {
    agent *agent;
    recording_plan plan;
    profile_call call;
    bool should_stop;
    net_timer drain;
    net_work encode;
    buffer reply;
    LIST_ENTRY(recording) siblings;
    size_t take_count;
    take takes[];
};

static void encode(void *context)
{
    recording *self = context;
    reply_form form = self->call.wants_xspace ? REPLY_XSPACE
                      : self->take_count == 1 ? REPLY_ONE_WORKER
                                              : REPLY_MANY_WORKERS;
    bool has_data = false;
    for (size_t i = 0; i < self->take_count; i++) {
        has_data |= take_add_to_reply(&self->takes[i], form, &self->reply);
    }
    profile_reply_end(&self->reply, !has_data);
}

static void finish(void *context)
{
    recording *self = context;
    LIST_REMOVE(self, siblings);
    self->plan.done(&self->reply, self->plan.context);
    for (size_t i = 0; i < self->take_count; i++) {
        take_release(&self->takes[i]);
    }
    net_timer_release(&self->drain);
    self->agent->holds--;
    free(self);
}

static void advance(void *context)
{
    recording *self = context;
    take_phase earliest = TAKE_CLOSED;
    bool is_busy = false;
    for (size_t i = 0; i < self->take_count; i++) {
        is_busy |= take_advance(&self->takes[i], self->should_stop) > BUSY_FULLNESS;
        earliest = MIN_OF(earliest, self->takes[i].phase);
    }
    if (earliest > TAKE_WAITING && self->plan.has_started != NULL) {
        self->plan.has_started(self->plan.context);
        self->plan.has_started = NULL;
    }
    if (earliest == TAKE_CLOSED) {
        self->encode = (net_work){.run = encode, .done = finish, .context = self};
        net_loop_submit(self->agent->loop, &self->encode);
    } else {
        net_timer_set(&self->drain, is_busy ? BUSY_DRAIN_NS : CALM_DRAIN_NS);
    }
}

static bool is_wanted(const recording_plan *plan, const trainer *candidate)
{
    const capture_request *request = &plan->call->request;
    bool was_there = candidate->state == TRAINER_RUNNING ||
                     clock_monotonic_ns() - candidate->departed_ns < request->last_ms * NS_PER_MS;
    return was_there && (plan->only != NULL ? plan->only == candidate
                                            : capture_request_wants(request, candidate->name));
}

stepscope_status recording_start(agent *owner, const recording_plan *plan, recording **out,
                                 stepscope_error *error)
{
    size_t wanted = 0;
    size_t busy = 0;
    trainer *each = NULL;
    TAILQ_FOREACH (each, &owner->trainers, siblings) {
        wanted += is_wanted(plan, each);
        busy += is_wanted(plan, each) && each->is_recording && plan->call->request.last_ms == 0;
    }
    if (busy > 0 && busy == wanted) {
        return error_set(error, STEPSCOPE_BUSY, PROFILER_BUSY_MESSAGE);
    }
    recording *self = calloc(1, sizeof *self + wanted * sizeof(take));
    if (self == NULL || !net_timer_init(&self->drain, owner->loop, advance, self)) {
        free(self);
        return error_no_memory(error);
    }
    self->agent = owner;
    self->plan = *plan;
    self->call = *plan->call;
    const capture_request *request = &self->call.request;
    int64_t now_ns = clock_unix_ns();
    int64_t start_ns = request->last_ms > 0 ? now_ns : MAX_OF(self->call.start_unix_ns, now_ns);
    TAILQ_FOREACH (each, &owner->trainers, siblings) {
        if (is_wanted(plan, each) && self->take_count < wanted) {
            take_begin(&self->takes[self->take_count++], each, request, start_ns);
            if (request->trigger == TRIGGER_DEATH) {
                each->saved_for_a_death_ns = clock_monotonic_ns();
            }
        }
    }
    LIST_INSERT_HEAD(&owner->recordings, self, siblings);
    owner->holds++;
    net_timer_set(&self->drain, 0);
    if (out != NULL) {
        *out = self;
    }
    return STEPSCOPE_OK;
}

void recording_stop(recording *self)
{
    self->should_stop = true;
}

void recordings_stop(agent *owner, const char *session_id)
{
    recording *each = NULL;
    LIST_FOREACH (each, &owner->recordings, siblings) {
        if (session_id == NULL ||
            (each->plan.only == NULL && strcmp(session_id, each->call.session_id) == 0)) {
            recording_stop(each);
        }
    }
}
