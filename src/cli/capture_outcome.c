#include "cli/capture_outcome.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/result.h"

#include <inttypes.h>
#include <signal.h>

static atomic_bool is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

bool cli_ms(const cli_call *call, const char *name, int64_t least_ms, int64_t most_ms,
            int64_t *out_ms)
{
    int64_t duration_ns = *out_ms * NS_PER_MS;
    if (!cli_duration_ns(call, name, &duration_ns)) {
        return false;
    }
    *out_ms = duration_ns / NS_PER_MS;
    if (cli_has(call, name) && (*out_ms < least_ms || *out_ms > most_ms)) {
        cli_usage_error(
            call, "--%s must be from %" PRId64 " ms to the limit of %" PRId64 " minutes, not %s",
            name, least_ms, most_ms / 60000, cli_value(call, name, ""));
        return false;
    }
    return true;
}

const atomic_bool *capture_watch_interrupts(void)
{
    struct sigaction once = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    signal(SIGXFSZ, SIG_IGN);
    return &is_interrupted;
}

static void describe_data(buffer *out, const worker_report *worker, const capture_request *request)
{
    if (!worker->has_counts) {
        buffer_append_text(out, "from the framework's own server");
        return;
    }
    if (worker->events + worker->steps == 0) {
        buffer_printf(out, "%.1f s, with no marked step or scope",
                      (double)worker->window_ms / 1000);
        return;
    }
    buffer_printf(out, "%" PRId64 " step%s in %.1f s", worker->steps, worker->steps == 1 ? "" : "s",
                  (double)worker->window_ms / 1000);
    if (request->last_ms > 0) {
        buffer_printf(out, "; the history reached back %.1f s", (double)worker->window_ms / 1000);
    }
    if (worker->detail_ms + 1 < worker->window_ms) {
        buffer_printf(out, ", with every scope for the last %.1f s",
                      (double)worker->detail_ms / 1000);
    }
    if (worker->lost_events > 0) {
        buffer_printf(out, "; %" PRId64 " events were lost (raise STEPSCOPE_RING_BYTES)",
                      worker->lost_events);
    }
}

static void describe(buffer *out, const char *path, const capture_result *result)
{
    buffer_append_text(out, "Saved ");
    text_append_printable(out, span_of(path));
    buffer_append_char(out, '\n');
    int width = 0;
    for (size_t i = 0; i < result->workers.count; i++) {
        width = MAX_OF(width, (int)strlen(result->workers.items[i].name));
    }
    for (size_t i = 0; i < result->workers.count; i++) {
        const worker_report *worker = &result->workers.items[i];
        buffer line = {0};
        buffer_printf(&line, "  %-*s  %s  ", width, worker->name,
                      worker->status == WORKER_OK && worker->has_lost_ops
                          ? "ops lost"
                          : worker_status_name(worker->status));
        if (worker->status == WORKER_OK) {
            describe_data(&line, worker, &result->request);
        }
        buffer_printf(&line, "%s%s",
                      worker->status == WORKER_OK && worker->message[0] != '\0' ? "; " : "",
                      worker->message);
        text_append_printable(out, buffer_span(&line));
        buffer_append_char(out, '\n');
        buffer_release(&line);
    }
}

/* Returns the exit status. */
static int warn_of_faults(const json_t *reply, const capture_result *result)
{
    const char *failure = json_member_text(reply, "error");
    int status = failure[0] != '\0' ? EXIT_FAILED : EXIT_DONE;
    for (size_t i = 0; i < result->workers.count; i++) {
        const worker_report *worker = &result->workers.items[i];
        if (worker->status > WORKER_EMPTY ||
            (worker->status == WORKER_EMPTY && status == EXIT_FAILED)) {
            log_line("%s%s%s: %s: %s", worker->name, worker->address.text[0] != '\0' ? " at " : "",
                     worker->address.text, worker_status_name(worker->status), worker->message);
            status = status == EXIT_DONE ? EXIT_PARTIAL : status;
        }
    }
    if (status == EXIT_FAILED) {
        log_line("nothing was saved: %s", span_starts_with(span_of(failure), "no worker gave data")
                                              ? "no worker gave data"
                                              : failure);
    }
    const json_t *upload = json_object_get(reply, "upload");
    span upload_status = span_of(json_member_text(upload, "status"));
    if (span_is(upload_status, "failed")) {
        log_line("the capture is kept on local disk, but its upload failed: %s",
                 json_member_text(upload, "message"));
        return EXIT_PARTIAL;
    }
    if (upload_status.size > 0) {
        log_line("upload: %.*s", SPAN_PRINT(upload_status));
    }
    return status;
}

int capture_show_outcome(const cli_call *call, const capture_request *request,
                         const buffer *reply_text)
{
    json_t *reply = json_from_span(buffer_span(reply_text));
    capture_result result = {.request = *request};
    buffer out = {0};
    out.failed = reply == NULL || capture_result_read(reply, &result, NULL) != STEPSCOPE_OK;
    int status = warn_of_faults(reply, &result);
    if (cli_wants_json(call)) {
        json_append_to(&out, reply);
        buffer_append_char(&out, '\n');
    } else if (status != EXIT_FAILED) {
        describe(&out, json_member_text(reply, "path"), &result);
    }
    capture_result_release(&result);
    json_decref(reply);
    return cli_print(&out, status);
}
