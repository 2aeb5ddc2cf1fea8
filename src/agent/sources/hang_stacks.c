#include "agent/sources/hang_stacks.h"

#include "base/text.h"

#include <inttypes.h>

#define TIMEOUT_NS (2 * NS_PER_SECOND)

typedef struct hang_stacks {
    bool is_wanted;
    trainer_question question;
    int64_t asked_ns;
    buffer python;
} hang_stacks;

static void hear(void *context, const control_message *message)
{
    hang_stacks *self = context;
    buffer_append_text(&self->python, message == NULL ? "" : control_get(message, "text", ""));
    trainer_forget_question(&self->question);
}

static void begin(window *capture, void *own, void *watching)
{
    (void)watching;
    hang_stacks *self = own;
    trainer *watched = capture->trainer;
    bool is_running = watched->state == TRAINER_RUNNING;
    self->is_wanted =
        window_is_past(capture) &&
        (capture->request->trigger == TRIGGER_HANG ||
         (is_running && trainer_quiet_ns(watched) > window_answer_timeout_ns(capture)));
    /* Python can answer only if it gets the GIL, so it is asked only where we cannot look. */
    if (self->is_wanted && watched->is_python && is_running &&
        capture->stacks.log.samples.count == 0) {
        control_message message;
        self->question = (trainer_question){.hear = hear, .context = self};
        trainer_begin_question(watched, &self->question, "stacks", &message);
        (void)trainer_send(watched, &message);
        self->asked_ns = clock_monotonic_ns();
    }
}

static bool advance(window *capture, void *own)
{
    hang_stacks *self = own;
    if (self->question.id != 0 && clock_monotonic_ns() - self->asked_ns > TIMEOUT_NS) {
        window_note(capture, "Python gave no stacks, since something holds its interpreter lock");
        trainer_forget_question(&self->question);
    }
    return self->question.id == 0;
}

/* The events are in the order of their starts by now, so a scope follows the one it lies in. */
static void describe_open_scopes(const window *capture, const record_list *events, buffer *out)
{
    const ring_snapshot *snapshot = &capture->snapshot;
    bool has_heading = false;
    for (size_t i = 0; i < events->count; i++) {
        const ring_record *scope = &events->items[i];
        if (record_end(scope) != END_UNKNOWN || scope->start > capture->end_ticks) {
            continue;
        }
        if (!has_heading) {
            buffer_printf(out, "\nThread %u, ", label_tid(scope->label));
            text_append_printable(out,
                                  ring_snapshot_thread_name(snapshot, label_tid(scope->label)));
            buffer_append_text(out, ":\n");
            has_heading = true;
        }
        buffer_append_text(out, "  ");
        text_append_printable(out, ring_snapshot_name(snapshot, label_name(scope->label)));
        if (label_kind(scope->label) == RECORD_STEP) {
            buffer_printf(out, " %" PRId64, (int64_t)scope->value);
        }
        buffer_printf(out, ", for %.1f s\n",
                      (double)(capture->end_ticks - scope->start) * capture->clock.ns_per_tick /
                          NS_PER_SECOND);
    }
}

/* Each thread's last sample, as a traceback has it. A thread with none in the last `ended_ticks`
 * has ended. */
static void describe_last_samples(const window_stacks *stacks, uint64_t ended_ticks, buffer *out)
{
    const stack_log *log = &stacks->log;
    uint64_t latest_ticks = 0;
    for (size_t i = 0; i < log->samples.count; i++) {
        latest_ticks = MAX_OF(latest_ticks, log->samples.items[i].ticks);
    }
    for (size_t i = 0; i < log->samples.count; i++) {
        const stack_sample *sample = &log->samples.items[i];
        if ((i + 1 < log->samples.count && sample[1].thread == sample->thread) ||
            sample->ticks + ended_ticks < latest_ticks) {
            continue;
        }
        window_stacks_name_thread(stacks, sample, out);
        buffer_printf(out, " %s, outermost first:\n", thread_state_name(sample->state));
        uint32_t nodes[WALK_MAX_DEPTH];
        size_t count = stack_log_list_nodes(log, sample->node, nodes);
        frame_name frame;
        for (size_t depth = 0; depth < count; depth++) {
            if (frame_name_parse(names_get(&log->names, log->nodes.items[nodes[depth]].name),
                                 &frame)) {
                buffer_printf(out, "  File \"%.*s\", line %u, in %.*s\n", SPAN_PRINT(frame.file),
                              frame.line, SPAN_PRINT(frame.function));
            }
        }
        buffer_append_char(out, '\n');
    }
}

static void write_file(window *capture, void *own)
{
    hang_stacks *self = own;
    if (!self->is_wanted) {
        return;
    }
    reply_file marks = window_begin_file(capture, WORKER_STACKS);
    buffer *out = &capture->reply->tail;
    buffer_printf(out, "Scopes open in %s (process %d), outermost first\n", capture->report.name,
                  capture->trainer->pid);
    for (size_t ring = 0; ring < capture->snapshot.rings.count; ring++) {
        describe_open_scopes(capture, &capture->snapshot.rings.items[ring].events, out);
    }
    if (self->python.size == 0) {
        describe_last_samples(&capture->stacks, (uint64_t)(TIMEOUT_NS / capture->clock.ns_per_tick),
                              &self->python);
    }
    if (self->python.size > 0) {
        buffer_append_text(out, "\nPython stacks\n\n");
    }
    for (span rest = buffer_span(&self->python); rest.size > 0;) {
        text_append_printable(out, span_take_until(&rest, '\n'));
        buffer_append_char(out, '\n');
    }
    profile_reply_end_file(capture->reply, marks);
    capture->has_data = true;
}

static void release(window *capture, void *own)
{
    (void)capture;
    hang_stacks *self = own;
    trainer_forget_question(&self->question);
    buffer_release(&self->python);
}

const source HANG_STACKS_SOURCE = {.needs_rings = true,
                                   .window_bytes = sizeof(hang_stacks),
                                   .begin = begin,
                                   .advance = advance,
                                   .write = write_file,
                                   .release = release};
