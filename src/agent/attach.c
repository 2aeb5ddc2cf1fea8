#include "agent/attach.h"

#include "agent/capture/node_capture.h"
#include "agent/job/saver.h"
#include "agent/sources/sources.h"
#include "sampler/runtime.h"

#include <signal.h>
#include <unistd.h>

#define TICK_NS (250 * NS_PER_MS)

typedef struct attachment {
    const attach_plan *plan;
    buffer *reply;
    agent_core core;
    trainer_list trainers;
    node_captures node;
    saver saver;
    profile_call call;
    node_capture *recording; /* NULL unless it is under way. */
    net_timer tick;
} attachment;

static void on_saved(const capture_result *result, upload_state upload, const char *upload_message,
                     void *context)
{
    capture_result_write_reply(result, upload, upload_message, ((attachment *)context)->reply);
}

static void on_recorded(spool *reply, void *context)
{
    attachment *self = context;
    self->recording = NULL;
    saver_save_reply(&self->saver, reply, &self->call,
                     &(save_plan){self->plan->logdir, on_saved, self});
}

static void on_tick(void *context)
{
    attachment *self = context;
    (void)trainer_list_poll(&self->trainers);
    if (self->recording != NULL && *self->plan->should_stop) {
        node_capture_stop(self->recording);
    }
    if (self->core.holds == 0) {
        net_loop_stop(self->core.loop);
    }
    net_timer_set(&self->tick, TICK_NS);
}

stepscope_status attach_check(int pid, stepscope_error *error)
{
    if (kill(pid, 0) != 0 && errno == ESRCH) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "there is no process %d", pid);
    }
    remote_process memory = remote_process_of(pid);
    stepscope_status status = python_runtime_find(&(python_runtime){0}, &memory, error);
    remote_process_release(&memory);
    return status == STEPSCOPE_OK ? status
                                  : error_prefix(error, status, "cannot attach to process %d", pid);
}

static stepscope_status begin(attachment *self, trainer *watched, stepscope_error *error)
{
    static control_message hello;
    control_begin(&hello, "hello");
    if (watched == NULL || !sources_attach(watched) ||
        !net_timer_init(&self->tick, self->core.loop, on_tick, self)) {
        return error_no_memory(error);
    }
    TRY(trainer_list_add(&self->trainers, watched, &hello, error));
    self->call = (profile_call){.request = capture_request_defaults()};
    self->call.request.duration_ms = self->plan->duration_ms;
    self->call.start_unix_ns = clock_unix_ns();
    net_timer_set(&self->tick, 0);
    node_capture_plan plan = {&self->call, watched, NULL, on_recorded, self};
    return node_capture_start(&self->node, &plan, &self->recording, error);
}

stepscope_status attach_capture(const attach_plan *plan, buffer *reply, stepscope_error *error)
{
    attachment self = {plan, reply};
    trainer_list_init(&self.trainers, &self.core);
    self.node = (node_captures){&self.trainers};
    self.saver = (saver){&self.core};
    stepscope_status status = core_init(&self.core, (const char *const *)environ, error);
    if (status == STEPSCOPE_OK) {
        trainer *watched = trainer_watch(&self.core, plan->pid);
        status = begin(&self, watched, error);
        trainer_release(watched);
    }
    if (status == STEPSCOPE_OK) {
        net_loop_run(self.core.loop);
    }
    trainer_list_release(&self.trainers);
    net_timer_release(&self.tick);
    core_release(&self.core);
    return status == STEPSCOPE_OK ? buffer_status(reply, error) : status;
}
