#include "agent/process/ending.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#include <signal.h>
#include <stdio.h>

/* Shells, and handlers that clean up first, exit with this plus the signal's number. */
enum { SIGNAL_EXIT_BASE = 128 };

last_words last_words_read(const last_words *earlier, const control_message *message)
{
    span kind = span_of(control_get(message, "kind", ""));
    bool is_lost_peer = span_is(kind, "lost_peer");
    last_words words = {.kind = span_is(kind, "exit")        ? WORDS_EXIT
                                : span_is(kind, "interrupt") ? WORDS_INTERRUPT
                                                             : WORDS_EXCEPTION};
    if (earlier->kind > WORDS_EXIT && (words.kind == WORDS_EXIT || is_lost_peer)) {
        return *earlier;
    }
    worker_failure *failure = &words.failure;
    int64_t now_ns = clock_unix_ns();
    failure->kind = is_lost_peer ? FAILURE_LOST_PEER : FAILURE_OWN;
    failure->unix_ns = MIN_OF(MAX_OF(control_get_int(message, "time_ns", now_ns), 0), now_ns);
    snprintf(failure->text, sizeof failure->text, "%s%s", words.kind == WORDS_EXIT ? "" : "raised ",
             control_get(message, "text", ""));
    failure_site *where = &failure->where;
    where->line = control_get_int(message, "line", 0);
    text_copy(where->function, sizeof where->function,
              span_of(control_get(message, "function", "")));
    text_copy(where->file, sizeof where->file, span_of(control_get(message, "file", "")));
    /* An exception is told of at each stage of its way out, and a launcher repeats an exit. */
    bool is_repeat = earlier->kind == words.kind &&
                     (words.kind == WORDS_EXIT ? where->line == 0
                                               : strcmp(earlier->failure.text, failure->text) == 0);
    return is_repeat ? *earlier : words;
}

static bool is_sent_to_end_a_job(int number)
{
    return number == SIGTERM || number == SIGKILL || number == SIGHUP;
}

worker_failure ending_judge(process_end end, const last_words *words, int64_t unix_ns)
{
    int signal_number = end.fate == PROCESS_SIGNALLED ? end.number : end.number - SIGNAL_EXIT_BASE;
    if (end.fate == PROCESS_EXITED && end.number == 0) {
        return (worker_failure){FAILURE_LEFT, unix_ns, "exited with status 0"};
    }
    if (words->kind == WORDS_EXCEPTION) {
        return words->failure;
    }
    if (words->kind == WORDS_INTERRUPT || signal_number == SIGINT) {
        return (worker_failure){FAILURE_LEFT, unix_ns, "was interrupted"};
    }
    worker_failure failure = {
        is_sent_to_end_a_job(signal_number) ? FAILURE_TERMINATED : FAILURE_OWN, unix_ns};
    if (end.fate == PROCESS_SIGNALLED) {
        snprintf(failure.text, sizeof failure.text, "died of signal %d (%s)%s", end.number,
                 strsignal(end.number),
                 end.number == SIGKILL ? ", perhaps for want of memory" : "");
    } else if (end.fate == PROCESS_EXITED) {
        snprintf(failure.text, sizeof failure.text, "exited with status %d%s%s", end.number,
                 words->failure.text[0] != '\0' ? ": " : "", words->failure.text);
    } else {
        snprintf(failure.text, sizeof failure.text, "ended abruptly");
    }
    if (words->kind == WORDS_EXIT) {
        failure.unix_ns = words->failure.unix_ns;
        failure.where = words->failure.where;
    }
    return failure;
}
