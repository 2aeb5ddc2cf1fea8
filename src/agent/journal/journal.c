#include "agent/journal/journal.h"

#include "agent/journal/notes.h"
#include "agent/journal/setting_facts.h"
#include "base/log.h"
#include "history/compact.h"
#include "history/database.h"
#include "net/grpc_client.h"
#include "store/store.h"

#include <stdio.h>
#include <stdlib.h>

#define PERIOD_NS (2 * NS_PER_SECOND)
#define BUCKET_PERIOD_NS (5 * NS_PER_SECOND)
#define SEND_TIMEOUT_NS (3 * NS_PER_SECOND)
#define LONGEST_HOLD_NS (10 * NS_PER_SECOND)

/* Nodes start one after another, and the chief may be the last. */
#define CHIEF_AWAITED_NS (60 * NS_PER_SECOND)

enum { MAX_INBOX_BYTES = 64 << 20 };

static void on_capture_saved(void *context, const capture_result *result)
{
    journal *self = context;
    const capture_request *request = &result->request;
    bool is_asked = request->trigger == TRIGGER_REQUEST;
    run_event event = {clock_unix_ns(), .step = RUN_NO_STEP};
    event.time_ns = is_asked                                ? result->start_unix_ns
                    : request->trigger == TRIGGER_SLOW_STEP ? request->stall_end_unix_ns
                                                            : event.time_ns;
    snprintf(event.kind, sizeof event.kind, "%s",
             is_asked ? "capture" : trigger_kind_name(request->trigger));
    text_copy(event.worker, sizeof event.worker, span_of(request->trigger_worker));
    text_copy(event.summary, sizeof event.summary,
              span_of(is_asked ? "A capture was taken." : request->reason));
    text_copy(event.capture, sizeof event.capture, span_of(result->session));
    (void)array_push(&self->news.events, event);
}

static void start(journal *self)
{
    self->start_ns = clock_monotonic_ns();
    self->is_on = !span_is(span_of(text_from_environment("STEPSCOPE_HISTORY")), "0");
    self->batch.writer.logdir = self->trainers->core->place.logdir;
    self->batch.writer.identity = run_identity_read();
    if (self->is_on) {
        self->saver->listener = (save_listener){on_capture_saved, self};
    }
}

bool journal_attach(journal *self, trainer *arrival)
{
    if (self->start_ns == 0) {
        start(self);
    }
    return !self->is_on || notes_attach(arrival, &self->news);
}

static void release_inbox(journal_inbox *inbox)
{
    for (size_t i = 0; i < inbox->messages.count; i++) {
        buffer_release(&inbox->messages.items[i]);
    }
    free(inbox->messages.items);
    *inbox = (journal_inbox){0};
}

/* The saver has its own words for a logdir that cannot be written. */
static void warn(journal *self, const char *why)
{
    if (!self->has_warned && !self->saver->is_logdir_refused) {
        log_line("the run's history is not being saved: %s", why);
    }
    self->has_warned = true;
}

static void submit(journal *self, net_callback *run, net_callback *done)
{
    self->work = (net_work){.run = run, .done = done, .context = self};
    net_loop_submit(self->trainers->core->loop, &self->work);
}

static void describe(journal_batch *batch)
{
    if (batch->described_pid != 0) {
        setting_facts_add(&batch->news, batch->described_pid);
    }
    batch->described_pid = 0;
}

static void write_batch(void *context)
{
    journal_batch *batch = &((journal *)context)->batch;
    describe(batch);
    for (size_t i = 0; i < batch->inbox.messages.count; i++) {
        run_history sent;
        if (run_decode(buffer_span(&batch->inbox.messages.items[i]), &sent, &(int64_t){0}, NULL) ==
            STEPSCOPE_OK) {
            run_merge(&batch->news, &sent);
        }
        run_release(&sent);
    }
    release_inbox(&batch->inbox);
    run_writer_add(&batch->writer, &batch->news);
    batch->failure.status = run_writer_write(&batch->writer, batch->is_last, &batch->failure);
}

static void finish_batch(journal *self)
{
    run_release(&self->batch.news);
    self->is_busy = false;
}

static void on_written(void *context)
{
    journal *self = context;
    self->is_failing = self->batch.failure.status != STEPSCOPE_OK;
    if (self->is_failing) {
        warn(self, self->batch.failure.message);
    }
    text_copy(self->run_name, sizeof self->run_name, span_of(self->batch.writer.name));
    finish_batch(self);
}

static void on_refused(journal *self)
{
    journal_batch *batch = &self->batch;
    if (self->run_name[0] == '\0' && !batch->is_last &&
        clock_monotonic_ns() - self->start_ns < CHIEF_AWAITED_NS) {
        run_merge(&self->news, &batch->news);
        self->has_kept_back = true;
        finish_batch(self);
        return;
    }
    if (batch->writer.name[0] == '\0') {
        text_copy(batch->writer.name, sizeof batch->writer.name, span_of(self->run_name));
    }
    submit(self, write_batch, on_written);
}

static void on_sent(grpc_outcome *outcome, void *context)
{
    journal *self = context;
    span name = span_of(buffer_text(&outcome->reply));
    if (outcome->code != GRPC_OK) {
        on_refused(self);
        return;
    }
    /* It becomes part of a path. */
    if (name.size > 0 && strspn(name.data, "0123456789abcdef_-") == name.size) {
        text_copy(self->run_name, sizeof self->run_name, name);
    }
    finish_batch(self);
}

static void encode_batch(void *context)
{
    journal_batch *batch = &((journal *)context)->batch;
    describe(batch);
    run_compact(&batch->news);
    batch->failure.status = run_encode(&batch->news, 0, &batch->message, &batch->failure);
}

static void on_encoded(void *context)
{
    journal *self = context;
    const agent_core *core = self->trainers->core;
    grpc_request request = {.address = core->place.chief,
                            .path = RPC_HISTORY,
                            .token = core->place.token,
                            .message = buffer_span(&self->batch.message),
                            .timeout_ns = SEND_TIMEOUT_NS,
                            .done = on_sent,
                            .context = self};
    bool is_sent = self->batch.failure.status == STEPSCOPE_OK &&
                   grpc_client_call(core->loop, &request, NULL) == STEPSCOPE_OK;
    buffer_release(&self->batch.message);
    if (!is_sent) {
        on_refused(self);
    }
}

/* The first to step, since a launcher may have joined before it. Until then, the latest to join. */
static void choose_described(journal *self, const trainer *candidate)
{
    if (!self->has_described_steps && notes_are_urgent(candidate) &&
        candidate->state == TRAINER_RUNNING) {
        self->batch.described_pid = candidate->pid;
        self->has_described_steps = candidate->history.count > 0;
    }
}

static void begin_batch(journal *self, bool is_last, int64_t now_ns)
{
    journal_batch *batch = &self->batch;
    FOR_EACH_TRAINER (each, self->trainers) {
        choose_described(self, each);
        notes_collect(each);
    }
    batch->news = self->news;
    batch->news.start_ns = batch->writer.identity.start_ns;
    batch->inbox = self->inbox;
    batch->is_last = is_last;
    self->news = (run_history){0};
    self->inbox = (journal_inbox){0};
    self->batch_ns = now_ns;
    self->is_busy = true;
    self->has_kept_back = false;
    if (self->trainers->core->place.chief.port != 0) {
        submit(self, encode_batch, on_encoded);
    } else {
        submit(self, write_batch, on_written);
    }
}

static bool is_urgent(const journal *self)
{
    FOR_EACH_TRAINER (each, self->trainers) {
        if (notes_are_urgent(each)) {
            return true;
        }
    }
    return self->news.events.count > 0 && !self->has_kept_back;
}

void journal_poll(journal *self, bool has_trainers, int64_t now_ns)
{
    if (!self->is_on || self->saver->is_probing) {
        return;
    }
    /* While a disk hangs, steps go on piling up, and a trainer that ends is soon forgotten. */
    if (self->is_busy && now_ns - self->batch_ns > PERIOD_NS) {
        FOR_EACH_TRAINER (each, self->trainers) {
            self->has_kept_back |= each->state > TRAINER_EXITING && notes_collect(each);
        }
        run_compact(&self->news);
    }
    if (self->is_busy) {
        return;
    }
    bool is_bucket = store_is_remote(self->trainers->core->place.logdir);
    bool is_due = has_trainers
                      ? now_ns - self->batch_ns >= (is_bucket ? BUCKET_PERIOD_NS : PERIOD_NS)
                      : self->has_kept_back || self->inbox.messages.count > 0;
    if (is_due || is_urgent(self)) {
        begin_batch(self, !has_trainers, now_ns);
    }
}

bool journal_holds_agent(journal *self, int64_t now_ns)
{
    if (self->is_busy && now_ns - self->batch_ns > LONGEST_HOLD_NS) {
        warn(self, "the logdir does not answer");
        return false;
    }
    return self->is_busy || is_urgent(self) || self->has_kept_back ||
           self->inbox.messages.count > 0;
}

void journal_serve(journal *self, grpc_call *call)
{
    span sent = grpc_call_request(call);
    buffer copy = {0};
    if (self->is_on && self->trainers->core->place.is_chief && !self->is_failing &&
        self->inbox.bytes + sent.size <= MAX_INBOX_BYTES) {
        buffer_append(&copy, sent.data, sent.size);
    }
    if (copy.size == 0 || !array_push(&self->inbox.messages, copy)) {
        buffer_release(&copy);
        grpc_call_fail(call, GRPC_RESOURCE_EXHAUSTED, "this agent cannot save a history now");
        return;
    }
    self->inbox.bytes += sent.size;
    buffer reply = {0};
    buffer_append_text(&reply, self->run_name);
    grpc_call_reply(call, &reply);
}

void journal_release(journal *self)
{
    run_release(&self->news);
    release_inbox(&self->inbox);
    run_writer_release(&self->batch.writer);
}
