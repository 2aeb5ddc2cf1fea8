#include "agent/sources/python_stacks.h"

#include <stdlib.h>

/* A long capture outlasts the sampler's history, so it takes the samples as they come. */
#define COPY_INTERVAL_NS NS_PER_SECOND

/* An idle thread's sample from this long before a window still says where it is. */
#define LEAD_NS NS_PER_SECOND

enum { MAX_WINDOW_BYTES = 64 << 20 };

typedef struct stack_watch {
    sampler *sampler; /* NULL unless the trainer is sampled. */
    bool is_turned_off;
} stack_watch;

typedef struct stack_window {
    sampler *sampler;
    uint64_t cursor;
    int64_t copied_ns;
} stack_window;

static void *attach(trainer *watched)
{
    stack_watch *self = calloc(1, sizeof *self);
    int rate_hz = sampler_rate(NULL);
    if (self == NULL || (trainer_has_rings(watched) && !watched->is_python)) {
        return self;
    }
    self->is_turned_off = rate_hz == 0;
    if (rate_hz > 0 &&
        (self->sampler = sampler_start(watched->pid, watched->clock.source, rate_hz)) == NULL) {
        free(self);
        return NULL;
    }
    return self;
}

sampler *python_stacks_sampler(const void *watching)
{
    return watching == NULL ? NULL : ((const stack_watch *)watching)->sampler;
}

static void follow_steps(void *watching, trainer *watched)
{
    const stack_watch *self = watching;
    if (self->sampler != NULL) {
        sampler_follow_thread(self->sampler, trainer_step_thread(watched));
    }
}

/* Its process id may soon be another's. */
static void stop(void *watching)
{
    const stack_watch *self = watching;
    if (self->sampler != NULL) {
        sampler_stop(self->sampler);
    }
}

static void detach(void *watching)
{
    sampler_free(((stack_watch *)watching)->sampler);
    free(watching);
}

static void copy_samples(window *capture, stack_window *self)
{
    stack_log *log = &capture->stacks.log;
    uint64_t lead_ticks = (uint64_t)((double)LEAD_NS / capture->clock.ns_per_tick);
    self->copied_ns = clock_monotonic_ns();
    if (stack_log_bytes(log) < MAX_WINDOW_BYTES) {
        sampler_copy(self->sampler, &self->cursor,
                     capture->start_ticks - MIN_OF(lead_ticks, capture->start_ticks), log);
    }
}

static void begin(window *capture, void *own, void *watching)
{
    stack_window *self = own;
    const stack_watch *watch = watching;
    window_stacks *stacks = &capture->stacks;
    if (watch->is_turned_off) {
        error_write(&stacks->facts.failure, STEPSCOPE_UNAVAILABLE, "STEPSCOPE_SAMPLE_HZ is 0");
    } else if ((self->sampler = watch->sampler) != NULL) {
        stacks->pid = capture->trainer->pid;
        copy_samples(capture, self);
    }
}

static bool advance(window *capture, void *own)
{
    stack_window *self = own;
    if (self->sampler != NULL && clock_monotonic_ns() - self->copied_ns > COPY_INTERVAL_NS) {
        copy_samples(capture, self);
    }
    return true;
}

static void close_window(window *capture, void *own, void *watching)
{
    (void)watching;
    stack_window *self = own;
    window_stacks *stacks = &capture->stacks;
    if (self->sampler == NULL) {
        return;
    }
    if (stack_log_bytes(&stacks->log) >= MAX_WINDOW_BYTES || stacks->log.failed) {
        window_note(capture, "its Python stacks end early, at the limit of their memory");
    }
    copy_samples(capture, self);
    stacks->facts = sampler_get_facts(self->sampler);
    const python_plugin *recorder = trainer_recorder(capture->trainer);
    text_copy(stacks->framework, sizeof stacks->framework,
              span_of(recorder == NULL ? "" : recorder->name));
    capture->has_data |= stacks->log.samples.count > 0;
}

static void order_samples(window *capture, void *own)
{
    (void)own;
    window_stacks_order(&capture->stacks);
    capture->xspace.stacks = &capture->stacks;
}

static void release(window *capture, void *own)
{
    (void)own;
    stack_log_release(&capture->stacks.log);
}

const source PYTHON_STACKS_SOURCE = {.attach = attach,
                                     .poll = follow_steps,
                                     .stop = stop,
                                     .detach = detach,
                                     .window_bytes = sizeof(stack_window),
                                     .begin = begin,
                                     .advance = advance,
                                     .close = close_window,
                                     .write = order_samples,
                                     .release = release};
