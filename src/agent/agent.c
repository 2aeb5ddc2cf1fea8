#include "agent/agent.h"

#include "agent/api/capture_routes.h"
#include "agent/api/control_server.h"
#include "agent/api/ports.h"
#include "agent/api/profiler_service.h"
#include "agent/api/python_routes.h"
#include "agent/api/status_routes.h"
#include "agent/job/in_process_capture.h"
#include "agent/job/planned_capture.h"
#include "agent/journal/journal.h"
#include "agent/sources/sources.h"
#include "agent/trigger/death.h"
#include "agent/trigger/hang.h"
#include "agent/trigger/idle.h"
#include "agent/trigger/slow_step.h"
#include "base/log.h"
#include "base/temporary.h"
#include "cluster/group.h"
#include "store/store.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define TICK_NS (100 * NS_PER_MS)
#define FIRST_TRAINER_TIMEOUT_NS (15 * NS_PER_SECOND)
#define STDERR_KEPT_NS (10 * NS_PER_SECOND)

/* When one worker dies its peers often fail at once; their past must still be there to save. */
#define CLUSTER_LINGER_NS NS_PER_SECOND

/* A tick this late means that the job was frozen, which unlike SIGSTOP is not followed by SIGCONT.
 */
#define FROZEN_NS (3 * NS_PER_SECOND)

typedef struct agent {
    agent_core core;
    trainer_list trainers;
    node_captures node;
    membership members;
    saver saver;
    job_captures job;
    planned_capture planned;
    trigger_captures triggers;
    journal journal;
    agent_api api;
    control_server *control;
    net_timer tick;
    int64_t tick_ns;
    int64_t idle_since_ns;
} agent;

static const http_route ROUTES[] = {
    {"/profile/capture_profile", route_capture},
    {"/profile/stop_capture", route_stop_capture},
    {"/profile/download", route_download},
    {"/profile/status", route_status},
    {"/metrics", route_metrics},
    {NULL, route_to_python},
};

static volatile sig_atomic_t was_continued;

static void on_continue(int number)
{
    (void)number;
    was_continued = true;
}

/* The first trainer's choice stands. It shares our working folder, since it started us. */
static stepscope_status take_logdir(cluster *place, const char *logdir, stepscope_error *error)
{
    stepscope_error refusal;
    if (logdir[0] == '\0') {
        return STEPSCOPE_OK;
    }
    if (store_check_path(logdir, &refusal) != STEPSCOPE_OK) {
        log_line("%s, so captures go to %s", refusal.message, place->logdir);
        return STEPSCOPE_OK;
    }
    char *whole = cluster_whole_logdir(logdir);
    if (whole == NULL) {
        return error_no_memory(error);
    }
    free(place->logdir);
    place->logdir = whole;
    return STEPSCOPE_OK;
}

/* Also again, when the node's place has changed. */
static stepscope_status open_ports(agent *self, stepscope_error *error)
{
    TRY(ports_open_profiler(&self->api, PROFILER_METHODS, error));
    if (!self->core.place.is_chief) {
        ports_stop_http(&self->api);
        return STEPSCOPE_OK;
    }
    if (self->api.http == NULL) {
        saver_start(&self->saver);
    }
    ports_open_http(&self->api, ROUTES);
    return STEPSCOPE_OK;
}

/* Returns whether the message's process group has changed the node's place. */
static bool join_group(agent_core *core, const control_message *message)
{
    cluster_group group = {control_get_int(message, "rank", 0),
                           control_get_int(message, "world", 0),
                           control_get(message, "coordinator", "")};
    bool has_moved = cluster_join_group((const char *const *)environ, group, &core->place);
    if (has_moved && core->place.problems.size > 0) {
        core_add_notice(core, "%s", buffer_text(&core->place.problems));
    }
    return has_moved;
}

static void on_trainer_message(void *context, const control_message *message)
{
    agent *self = context;
    if (!control_is(message, "rank") || !join_group(&self->core, message)) {
        return;
    }
    stepscope_error error;
    if (open_ports(self, &error) != STEPSCOPE_OK) {
        core_add_notice(&self->core, "%s", error.message);
    }
    self->members.next_registration_ns = 0;
    if (self->core.notice.size > 0) {
        log_line("%s", buffer_text(&self->core.notice));
        buffer_release(&self->core.notice);
    }
}

static stepscope_status admit(trainer *arrival, const control_message *hello, void *context,
                              stepscope_error *error)
{
    agent *self = context;
    static const trainer_observer OBSERVER = {.on_message = on_trainer_message};
    bool is_first = self->api.grpc == NULL && self->api.http == NULL;
    if (is_first) {
        TRY(take_logdir(&self->core.place, control_get(hello, "logdir", ""), error));
    }
    if (join_group(&self->core, hello) || is_first) {
        TRY(open_ports(self, error));
    }
    self->members.next_registration_ns = 0;
    bool is_attached = trainer_observe(arrival, &OBSERVER, self) && sources_attach(arrival) &&
                       in_process_captures_attach(arrival, &self->node, &self->saver) &&
                       slow_steps_attach(arrival, &self->triggers) && idle_watch_attach(arrival) &&
                       hang_watch_attach(arrival, &self->triggers) &&
                       death_watch_attach(arrival, &self->triggers) &&
                       planned_capture_attach(arrival, &self->planned) &&
                       journal_attach(&self->journal, arrival);
    return is_attached ? STEPSCOPE_OK : error_no_memory(error);
}

static bool may_exit(agent *self)
{
    const cluster *place = &self->core.place;
    bool has_peers = place->peers.count + self->members.registered.count + place->chief.port > 0;
    int64_t linger_ns = !control_server_has_been_greeted(self->control) ? FIRST_TRAINER_TIMEOUT_NS
                        : has_peers                                     ? CLUSTER_LINGER_NS
                                                                        : 0;
    return self->tick_ns - self->idle_since_ns > linger_ns && self->core.holds == 0 &&
           (self->api.http == NULL || !http_server_is_sending(self->api.http)) &&
           !journal_holds_agent(&self->journal, self->tick_ns);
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
    if (was_continued || now_ns - self->tick_ns > FROZEN_NS) {
        was_continued = false;
        trainer_list_note_resumed(&self->trainers);
    }
    self->tick_ns = now_ns;
    bool has_trainers = trainer_list_poll(&self->trainers);
    journal_poll(&self->journal, has_trainers, now_ns);
    if (has_trainers) {
        self->idle_since_ns = now_ns;
        membership_poll(&self->members, now_ns);
        saver_poll(&self->saver, now_ns);
    }
    if (may_exit(self)) {
        net_loop_stop(self->core.loop);
    } else if (self->core.holds > 0 && now_ns - self->idle_since_ns > STDERR_KEPT_NS) {
        release_stderr();
    }
    net_timer_set(&self->tick, TICK_NS);
}

static void wire(agent *self)
{
    trainer_list_init(&self->trainers, &self->core);
    self->node = (node_captures){&self->trainers};
    self->members = (membership){&self->trainers};
    self->saver = (saver){&self->core};
    self->job = (job_captures){&self->members, &self->saver};
    self->triggers =
        (trigger_captures){.trainers = &self->trainers, .node = &self->node, .job = &self->job};
    self->planned = (planned_capture){&self->job};
    self->journal = (journal){&self->trainers, &self->saver};
    self->api = (agent_api){&self->core, &self->trainers, &self->node,
                            &self->job,  &self->triggers, &self->journal};
}

static stepscope_status serve(agent *self, int listener, stepscope_error *error)
{
    TRY(core_init(&self->core, (const char *const *)environ, error));
    trigger_settings_read(&self->triggers.settings, &self->core.notice);
    (void)sampler_rate(&self->core.notice);
    self->saver.retained_bytes = self->triggers.settings.retained_bytes;
    TRY(control_server_new(&self->trainers, listener, admit, self, &self->control, error));
    if (!net_timer_init(&self->tick, self->core.loop, on_tick, self)) {
        return error_no_memory(error);
    }
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART},
              NULL);
    self->idle_since_ns = self->tick_ns = clock_monotonic_ns();
    net_timer_set(&self->tick, TICK_NS);
    net_loop_run(self->core.loop);
    return STEPSCOPE_OK;
}

stepscope_status agent_run(int listener, stepscope_error *error)
{
    agent self = {0};
    wire(&self);
    stepscope_status status = serve(&self, listener, error);

    /* The ports go first, so that a successor which finds the control socket free finds them free.
     */
    ports_close(&self.api);
    control_server_free(self.control);
    if (self.journal.is_busy) {
        /* Its thread waits for a logdir that may never answer. */
        temporary_folder_remove(self.core.folder);
        _exit(EXIT_SUCCESS);
    }
    trainer_list_release(&self.trainers);
    journal_release(&self.journal);
    membership_release(&self.members);
    net_timer_release(&self.tick);
    core_release(&self.core);
    return status;
}
