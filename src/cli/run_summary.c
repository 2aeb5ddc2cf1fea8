#include "cli/run_summary.h"

#include "agent/job/planned_capture.h"
#include "analysis/verdict/verdict.h"
#include "base/log.h"
#include "history/telling.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHOWN_EVENTS = 3, TIMEOUT_SECONDS = 10 };

static void print_verdict(const digest *report)
{
    const table *causes = report->verdict.tables.items[0];
    span cause = table_text(causes, 0, VERDICT_CAUSE);
    buffer line = {0};
    buffer_append_text(&line, "Verdict: ");
    if (!span_is(cause, "none")) {
        buffer_printf(&line, "%s. ", cause.data);
    }
    buffer_append_text(&line, table_text(causes, 0, VERDICT_SUMMARY).data);
    span file = span_after_last(table_text(causes, 0, VERDICT_FILE), '/');
    if (file.size > 0 && !span_contains(buffer_span(&line), file.data) &&
        !isnan(table_number(causes, 0, VERDICT_LINE))) {
        buffer_printf(&line, " See %s, %s:%.0f.", table_text(causes, 0, VERDICT_FUNCTION).data,
                      file.data, table_number(causes, 0, VERDICT_LINE));
    }
    log_line("%s", buffer_text(&line));
    buffer_release(&line);
}

/* The agent has told of the others as they came. */
static void print_trends(const run_events *events)
{
    size_t shown = 0;
    for (size_t i = 0; i < events->count && shown < SHOWN_EVENTS; i++) {
        if (span_list_has(SPAN("slowdown,straggler,memory,not_finite"), ',',
                          events->items[i].kind)) {
            buffer line = {0};
            run_tell_event(&line, &events->items[i]);
            log_line("%s", buffer_text(&line));
            buffer_release(&line);
            shown++;
        }
    }
}

static void print_missed_capture(const run_review *review)
{
    const char *steps = text_from_environment(PLANNED_STEPS_VARIABLE);
    const run_account *account = &review->account;
    int64_t first = 0;
    int64_t last = 0;
    const run_slice *total = &account->attempts.items[account->attempts.count - 1].total;
    int64_t first_step = account->attempts.items[0].total.first_step;
    if (steps != NULL && planned_steps_parse(steps, &first, &last) &&
        (total->last_step < first || first_step > last)) {
        log_line("--capture-steps %s saved nothing, since the steps went from %lld to %lld", steps,
                 (long long)first_step, (long long)total->last_step);
    }
}

static const char *shortest_form(const char *path)
{
    char *here = getcwd(NULL, 0);
    size_t size = here == NULL ? 0 : strlen(here);
    bool is_below = size > 0 && strncmp(path, here, size) == 0 && path[size] == '/' &&
                    path[size + 1] != '\0' && path[size + 1] != '-';
    free(here);
    return is_below ? path + size + 1 : path;
}

static void print_run(const judged_run *run, const char *logdir)
{
    print_missed_capture(&run->review);
    buffer lines = {0};
    run_tell_headline(&lines, &run->review);
    for (span rest = buffer_span(&lines); rest.size > 0;) {
        span line = span_take_until(&rest, '\n');
        log_line("%.*s", SPAN_PRINT(line));
    }
    buffer_release(&lines);
    print_trends(&run->review.events);
    print_verdict(&run->report);
    log_line("For more: `stepscope history %s`, or `stepscope serve %s`", shortest_form(logdir),
             shortest_form(logdir));
}

static void print_summary(const char *logdir)
{
    run_identity identity = run_identity_read();
    identity.resumes_job = false;
    run_folders folders;
    const run_folder *folder = run_folders_of_logdir(logdir, &folders, NULL) == STEPSCOPE_OK
                                   ? run_folders_find(&folders, &identity)
                                   : NULL;
    judged_run run = {0};
    if (folder != NULL && run_review_read(folder, &run.review, NULL) == STEPSCOPE_OK &&
        run.review.account.attempts.count > 0 && judged_run_finish(&run, NULL) == STEPSCOPE_OK) {
        print_run(&run, logdir);
    }
    judged_run_release(&run);
    run_folders_release(&folders);
}

/* In a child, so that nothing in the logdir can hold up the job's end or change its status. */
void run_summary_print(const char *logdir)
{
    static const int WAKING[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    pid_t child = fork();
    if (child == 0) {
        setenv("STEPSCOPE_RETRY_FOR", "0", true);
        print_summary(logdir);
        _exit(EXIT_SUCCESS);
    }
    sigset_t waking;
    sigemptyset(&waking);
    for (size_t i = 0; i < ARRAY_COUNT(WAKING); i++) {
        sigaddset(&waking, WAKING[i]);
    }
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        if (sigtimedwait(&waking, NULL, &(struct timespec){TIMEOUT_SECONDS, 0}) != SIGCHLD) {
            kill(child, SIGKILL);
            return;
        }
    }
}
