#include "agent/agent.h"

#include "agent/control_server.h"
#include "agent/delivery.h"
#include "agent/membership.h"
#include "agent/recording.h"
#include "agent/scratch.h"
#include "agent/trainer.h"
#include "agent/triggers.h"
#include "base/log.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TICK_NS (100 * NS_PER_MS)
#define FIRST_TRAINER_PATIENCE_NS (15 * NS_PER_SECOND)
#define STDERR_KEPT_NS (10 * NS_PER_SECOND)
#define DEPARTED_KEPT_NS (10 * NS_PER_SECOND)

/* When one worker dies its peers often fail at once; their past must still be there to save. */
#define CLUSTER_LINGER_NS NS_PER_SECOND

/* A scheduler signals the trainers too, and their deaths are worth the wait. */
#define TERMINATION_GRACE_NS NS_PER_SECOND

void agent_add_notice(agent *self, const char *format, ...)
{
    buffer_list_add(&self->notice, "; ", SPAN(""));
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&self->notice, format, arguments);
    va_end(arguments);
}

char *agent_make_scratch(agent *self, stepscope_error *error)
{
    if (self->scratch == NULL) {
        self->scratch = scratch_make(NULL, error);
    }
    return self->scratch == NULL ? NULL : scratch_make(self->scratch, error);
}

/* Returns whether any is still running. */
static bool tend_trainers(agent *self, int64_t now_ns)
{
    bool any_runs = false;
    for (trainer *each = TAILQ_FIRST(&self->trainers), *next = NULL; each != NULL; each = next) {
        next = TAILQ_NEXT(each, siblings);
        if (each->state == TRAINER_RUNNING) {
            any_runs = true;
            trainer_update(each);
            triggers_check_hang(each);
        } else if (now_ns - each->departed_ns > DEPARTED_KEPT_NS && each->references == 1) {
            TAILQ_REMOVE(&self->trainers, each, siblings);
            trainer_release(each);
        }
    }
    return any_runs;
}

static int64_t linger_ns(const agent *self)
{
    if (!control_server_has_been_greeted(self->control)) {
        return FIRST_TRAINER_PATIENCE_NS;
    }
    bool has_peers = self->place.peers.count + self->registered.count + self->place.chief.port > 0;
    return has_peers ? CLUSTER_LINGER_NS : 0;
}

static bool may_exit(agent *self, bool any_runs, int64_t now_ns)
{
    if (any_runs) {
        self->idle_since_ns = now_ns;
    }
    bool is_terminated =
        self->terminated_ns != 0 && now_ns - self->terminated_ns > TERMINATION_GRACE_NS;
    if (is_terminated) {
        recordings_stop(self, NULL);
    }
    return (is_terminated || now_ns - self->idle_since_ns > linger_ns(self)) && self->holds == 0 &&
           (self->http == NULL || !http_server_is_sending(self->http));
}

/* Whoever reads the job's output waits for the last writer, and must not wait for an upload. */
static void release_stderr(void)
{
    static bool is_released;
    int nothing = is_released ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nothing >= 0) {
        log_line("the job has ended, and its agent is still saving or uploading a capture");
        dup2(nothing, STDERR_FILENO);
        close(nothing);
        is_released = true;
    }
}

static void on_tick(void *context)
{
    agent *self = context;
    int64_t now_ns = clock_monotonic_ns();
    bool any_runs = tend_trainers(self, now_ns);
    if (any_runs) {
        membership_tick(self, now_ns);
        delivery_retry_uploads(self, now_ns);
    }
    if (may_exit(self, any_runs, now_ns)) {
        net_loop_stop(self->loop);
    } else if (self->holds > 0 && now_ns - self->idle_since_ns > STDERR_KEPT_NS) {
        release_stderr();
    }
    net_timer_set(&self->tick, TICK_NS);
}

static void on_terminate(evutil_socket_t number, short what, void *context)
{
    (void)number;
    (void)what;
    agent *self = context;
    self->terminated_ns = self->terminated_ns == 0 ? clock_monotonic_ns() : self->terminated_ns;
}

static stepscope_status serve(agent *self, int listener, stepscope_error *error)
{
    TRY(cluster_read((const char *const *)environ, &self->place, error));
    if (self->place.problems.size > 0) {
        agent_add_notice(self, "%s", buffer_text(&self->place.problems));
    }
    trigger_settings_read(&self->triggers, &self->notice);
    TRY(net_loop_new(&self->loop, error));
    TRY(control_server_new(self, listener, &self->control, error));
    struct event *terminate = evsignal_new(net_loop_base(self->loop), SIGTERM, on_terminate, self);
    if (terminate == NULL) {
        return error_no_memory(error);
    }
    bool is_ready =
        event_add(terminate, NULL) == 0 && net_timer_init(&self->tick, self->loop, on_tick, self);
    if (is_ready) {
        self->idle_since_ns = clock_monotonic_ns();
        net_timer_set(&self->tick, TICK_NS);
        net_loop_run(self->loop);
    }
    event_free(terminate);
    return is_ready ? STEPSCOPE_OK : error_no_memory(error);
}

stepscope_status agent_run(int listener, stepscope_error *error)
{
    agent self = {0};
    TAILQ_INIT(&self.trainers);
    stepscope_status status = serve(&self, listener, error);

    /* The ports go first, so that a successor which finds the control socket free finds them free.
     */
    grpc_server_free(self.grpc);
    http_server_free(self.http);
    control_server_free(self.control);
    for (trainer *each = NULL; (each = TAILQ_FIRST(&self.trainers)) != NULL;) {
        TAILQ_REMOVE(&self.trainers, each, siblings);
        trainer_release(each);
    }
    scratch_remove(self.scratch);
    net_timer_release(&self.tick);
    net_loop_free(self.loop);
    free(self.registered.items);
    buffer_release(&self.notice);
    cluster_release(&self.place);
    return status;
}
