/* The tracer's thread, which makes every call of CUPTI, since one may block for any time. */
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "cupti/buffers.h"
#include "cupti/collector.h"
#include "cupti/library.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define COLLECT_PERIOD_NS (100 * NS_PER_MS)
#define ANSWER_TIMEOUT_NS (2 * NS_PER_SECOND)

static const int KINDS[] = {CUPTI_API_KERNEL, CUPTI_API_COPY, CUPTI_API_PEER_COPY, CUPTI_API_FILL};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic pid_t pid; /* That has the thread. */
    bool should_trace;
    bool is_tracing;
    bool is_switching;
    bool is_exiting;
    stepscope_status failure;

    /* The thread's own. */
    cupti_api api;
    collector records;
} tracer = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* With the lock. False once the time is up. */
static bool wait_for_change(int64_t deadline_unix_ns)
{
    struct timespec deadline = {deadline_unix_ns / NS_PER_SECOND, deadline_unix_ns % NS_PER_SECOND};
    return pthread_cond_timedwait(&tracer.changed, &tracer.lock, &deadline) == 0;
}

static bool is_settled(void)
{
    return !tracer.is_switching && tracer.is_tracing == tracer.should_trace;
}

static stepscope_status switch_and_wait(bool should_trace, stepscope_error *error)
{
    int64_t deadline_ns = clock_unix_ns() + ANSWER_TIMEOUT_NS;
    pthread_mutex_lock(&tracer.lock);
    tracer.should_trace = should_trace && tracer.failure == STEPSCOPE_OK && !tracer.is_exiting;
    pthread_cond_broadcast(&tracer.changed);
    while (!is_settled() && wait_for_change(deadline_ns)) {
    }
    bool has_answered = is_settled();
    pthread_mutex_unlock(&tracer.lock);
    return has_answered ? STEPSCOPE_OK
                        : error_set(error, STEPSCOPE_TIMED_OUT, "CUPTI does not answer");
}

static void stop_at_exit(void)
{
    if (tracer.pid == getpid()) {
        pthread_mutex_lock(&tracer.lock);
        tracer.is_exiting = true;
        pthread_mutex_unlock(&tracer.lock);
        (void)switch_and_wait(false, NULL);
    }
}

static uint64_t read_time_of_day(void)
{
    return (uint64_t)clock_unix_ns();
}

static stepscope_status attach(stepscope_error *error)
{
    const cupti_api *api = &tracer.api;
    bool is_first = tracer.records.api == NULL;
    if (is_first) {
        TRY(cupti_load(&tracer.api, error));
        tracer.records.api = api;
    } else {
        /* PyTorch's profiler leaves CUPTI counting the processor's cycles. */
        TRY(cupti_check(api, api->set_clock(read_time_of_day), "change its clock", error));
    }
    buffers_set_open(true);
    TRY(cupti_check(api, api->set_callbacks(buffers_lend, buffers_take_back), "start", error));
    for (size_t i = 0; i < ARRAY_COUNT(KINDS); i++) {
        TRY(cupti_check(api, api->enable(KINDS[i]), "start", error));
    }
    /* Only now, so that it runs before CUPTI's own. */
    if (is_first && atexit(stop_at_exit) != 0) {
        return error_no_memory(error);
    }
    collector_begin(&tracer.records);
    tracer.records.output->set_tracing(true);
    return STEPSCOPE_OK;
}

static void detach(void)
{
    if (tracer.records.api == NULL) {
        return;
    }
    (void)collector_collect(&tracer.records, false, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(KINDS); i++) {
        tracer.api.disable(KINDS[i]);
    }
    (void)collector_collect(&tracer.records, true, NULL);
    buffers_set_open(false);
    tracer.records.output->set_tracing(false);
}

/* Returns whether it traces afterwards. */
static bool do_round(bool was_tracing, bool should_trace, stepscope_error *failure)
{
    stepscope_status status = !should_trace  ? STEPSCOPE_OK
                              : !was_tracing ? attach(failure)
                                             : collector_collect(&tracer.records, false, failure);
    if (status != STEPSCOPE_OK) {
        log_line("%s; training goes on, and the GPU's kernels are not recorded", failure->message);
    }
    if (status != STEPSCOPE_OK || !should_trace) {
        detach();
    }
    return status == STEPSCOPE_OK && should_trace;
}

static void *run(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "stepscope cupti");
    pthread_mutex_lock(&tracer.lock);
    while (tracer.failure == STEPSCOPE_OK) {
        while (!tracer.should_trace && !tracer.is_tracing) {
            pthread_cond_wait(&tracer.changed, &tracer.lock);
        }
        int64_t due_ns = clock_unix_ns() + COLLECT_PERIOD_NS;
        while (is_settled() && wait_for_change(due_ns)) {
        }
        bool should_trace = tracer.should_trace;
        tracer.is_switching = should_trace != tracer.is_tracing;
        pthread_mutex_unlock(&tracer.lock);
        stepscope_error failure = {0};
        bool is_tracing = do_round(tracer.is_tracing, should_trace, &failure);
        pthread_mutex_lock(&tracer.lock);
        tracer.is_tracing = is_tracing;
        tracer.is_switching = false;
        tracer.failure = failure.status;
        tracer.should_trace &= failure.status == STEPSCOPE_OK;
        pthread_cond_broadcast(&tracer.changed);
    }
    pthread_mutex_unlock(&tracer.lock);
    return NULL;
}

/* The program's signal handlers must not run on it. */
static stepscope_status start_thread(stepscope_error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, NULL);
    bool has_started = errno == 0;
    stepscope_status status =
        has_started ? STEPSCOPE_OK : error_from_errno(error, "cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started) {
        pthread_detach(thread);
        tracer.pid = getpid();
    }
    return status;
}

STEPSCOPE_API tracer_function stepscope_cupti_trace;

stepscope_status stepscope_cupti_trace(const tracer_output *output, bool should_trace,
                                       stepscope_error *error)
{
    if (tracer.pid == 0) {
        tracer.records.output = output;
        TRY(start_thread(error));
    }
    return switch_and_wait(should_trace, error);
}
