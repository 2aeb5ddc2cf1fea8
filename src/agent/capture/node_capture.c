#include "agent/capture/node_capture.h"

#include "agent/capture/worker_capture.h"

#include <stdlib.h>

/* A thread that does nothing but record fills a default ring in about 4 ms. */
#define CALM_DRAIN_NS (3 * NS_PER_MS)
#define BUSY_DRAIN_NS (500 * NS_PER_US)
#define RINGLESS_DRAIN_NS (200 * NS_PER_MS)
#define BUSY_FULLNESS 0.02

struct node_capture {
    agent_core *core;
    node_capture_plan plan;
    profile_call call;
    bool should_stop;
    net_timer drain;
    net_work encode;
    spool reply;
    LIST_ENTRY(node_capture) siblings;
    size_t worker_count;
    worker_capture workers[];
};

static void encode(void *context)
{
    node_capture *self = context;
    reply_form form = self->call.wants_xspace   ? REPLY_XSPACE
                      : self->worker_count == 1 ? REPLY_ONE_WORKER
                                                : REPLY_MANY_WORKERS;
    bool has_data = false;
    for (size_t i = 0; i < self->worker_count; i++) {
        has_data |= worker_capture_write(&self->workers[i], form, &self->reply);
        spool_flush(&self->reply);
    }
    profile_reply_end(&self->reply.tail, !has_data);
    spool_finish(&self->reply);
}

static void finish(void *context)
{
    node_capture *self = context;
    LIST_REMOVE(self, siblings);
    self->plan.done(&self->reply, self->plan.context);
    for (size_t i = 0; i < self->worker_count; i++) {
        worker_capture_release(&self->workers[i]);
    }
    net_timer_release(&self->drain);
    self->core->holds--;
    free(self);
}

static void advance(void *context)
{
    node_capture *self = context;
    window_phase earliest = WINDOW_CLOSED;
    bool is_busy = false;
    bool has_rings = false;
    for (size_t i = 0; i < self->worker_count; i++) {
        worker_capture_advance(&self->workers[i], self->should_stop);
        is_busy |= self->workers[i].window.fullness > BUSY_FULLNESS;
        has_rings |= trainer_has_rings(self->workers[i].window.trainer);
        earliest = MIN_OF(earliest, self->workers[i].window.phase);
    }
    if (earliest > WINDOW_STARTING && self->plan.has_started != NULL) {
        self->plan.has_started(self->plan.context);
        self->plan.has_started = NULL;
    }
    if (earliest == WINDOW_CLOSED) {
        self->encode = (net_work){.run = encode, .done = finish, .context = self};
        net_loop_submit(self->core->loop, &self->encode);
    } else {
        net_timer_set(&self->drain, is_busy     ? BUSY_DRAIN_NS
                                    : has_rings ? CALM_DRAIN_NS
                                                : RINGLESS_DRAIN_NS);
    }
}

static bool is_wanted(const node_capture_plan *plan, const trainer *candidate)
{
    const capture_request *request = &plan->call->request;
    bool was_there = candidate->state == TRAINER_RUNNING ||
                     clock_monotonic_ns() - candidate->departed_ns < request->last_ms * NS_PER_MS;
    return was_there && (plan->only != NULL ? plan->only == candidate
                                            : !trainer_is_launcher(candidate) &&
                                                  capture_request_wants(request, candidate->name));
}

stepscope_status node_capture_start(node_captures *all, const node_capture_plan *plan,
                                    node_capture **out, stepscope_error *error)
{
    size_t wanted = 0;
    size_t busy = 0;
    FOR_EACH_TRAINER (each, all->trainers) {
        wanted += is_wanted(plan, each);
        busy += is_wanted(plan, each) && each->is_recording && plan->call->request.last_ms == 0;
    }
    if (busy > 0 && busy == wanted) {
        return error_set(error, STEPSCOPE_BUSY, PROFILER_BUSY_MESSAGE);
    }
    agent_core *core = all->trainers->core;
    node_capture *self = calloc(1, sizeof *self + wanted * sizeof(worker_capture));
    if (self == NULL || !net_timer_init(&self->drain, core->loop, advance, self)) {
        free(self);
        return error_no_memory(error);
    }
    self->core = core;
    self->plan = *plan;
    self->call = *plan->call;
    const capture_request *request = &self->call.request;
    int64_t now_ns = clock_unix_ns();
    int64_t start_ns = request->last_ms > 0 ? now_ns : MAX_OF(self->call.start_unix_ns, now_ns);
    /* Of two with one name, the first to be saved keeps it, and that must be the present one. */
    for (int takes_superseded = 0; takes_superseded <= 1; takes_superseded++) {
        FOR_EACH_TRAINER (each, all->trainers) {
            if (is_wanted(plan, each) && trainer_is_superseded(each) == takes_superseded &&
                self->worker_count < wanted) {
                worker_capture_begin(&self->workers[self->worker_count++], each, request, start_ns,
                                     wanted);
            }
        }
    }
    LIST_INSERT_HEAD(&all->items, self, siblings);
    core->holds++;
    net_timer_set(&self->drain, 0);
    if (out != NULL) {
        *out = self;
    }
    return STEPSCOPE_OK;
}

void node_capture_stop(node_capture *self)
{
    self->should_stop = true;
}

void node_captures_stop(node_captures *all, const char *session_id)
{
    node_capture *each = NULL;
    LIST_FOREACH (each, &all->items, siblings) {
        if (each->plan.only == NULL && strcmp(session_id, each->call.session_id) == 0) {
            node_capture_stop(each);
        }
    }
}
