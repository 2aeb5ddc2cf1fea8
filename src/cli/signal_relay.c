#include "cli/signal_relay.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A sender that goes through a list of processes takes less than this from us to the witness. */
#define SAME_SENDING_NS (200 * NS_PER_MS)

#define WITNESS_NAME "signal-witness"

/* `pkill -f train.py` finds us and the job, and must find the witness. `pkill stepscope` finds
 * only us, and must not. */
static void look_like_the_job(char *const *command)
{
    size_t size = (size_t)(command[0] - program_invocation_name);
    snprintf(program_invocation_name, size, "%-*s", (int)size, WITNESS_NAME);
    prctl(PR_SET_NAME, WITNESS_NAME);
}

static _Noreturn void be_the_witness(pid_t parent, int reports, char *const *command)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    look_like_the_job(command);
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, 0);
    struct signalfd_siginfo facts;
    while (getppid() == parent && read(signals, &facts, sizeof facts) == sizeof facts &&
           write(reports, &facts, sizeof facts) == sizeof facts) {
    }
    _exit(0);
}

void signal_relay_start(signal_relay *self, char *const *command)
{
    *self = (signal_relay){.reports = -1};
    int ends[2];
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return;
    }
    pid_t witness = fork();
    if (witness == 0) {
        be_the_witness(parent, ends[1], command);
    }
    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    self->witness = MAX_OF(witness, 0);
    self->reports = ends[0];
}

void signal_relay_stop(signal_relay *self)
{
    if (self->witness != 0) {
        kill(self->witness, SIGKILL);
        waitpid(self->witness, NULL, 0);
    }
    if (self->reports >= 0) {
        close(self->reports);
    }
    free(self->own.items);
    free(self->witnessed.items);
    *self = (signal_relay){.reports = -1};
}

void signal_relay_add(signal_relay *self, const struct signalfd_siginfo *facts)
{
    (void)array_push(&self->own, (heard_signal){*facts, clock_monotonic_ns()});
}

static void remove_at(heard_signals *list, size_t index)
{
    list->count--;
    memmove(list->items + index, list->items + index + 1,
            (list->count - index) * sizeof *list->items);
}

static void read_reports(signal_relay *self, int64_t now_ns)
{
    heard_signal report = {.heard_ns = now_ns};
    ssize_t size = -1;
    while (self->reports >= 0 && (size = read(self->reports, &report.facts, sizeof report.facts)) ==
                                     sizeof report.facts) {
        (void)array_push(&self->witnessed, report);
    }
    if (size == 0) {
        close(self->reports);
        self->reports = -1;
    }
}

static bool take_report_of(signal_relay *self, const heard_signal *own)
{
    for (size_t i = 0; i < self->witnessed.count; i++) {
        const heard_signal *report = &self->witnessed.items[i];
        if (report->facts.ssi_signo == own->facts.ssi_signo &&
            report->facts.ssi_pid == own->facts.ssi_pid &&
            own->heard_ns - report->heard_ns <= SAME_SENDING_NS) {
            remove_at(&self->witnessed, i);
            return true;
        }
    }
    return false;
}

static void pass_on(const struct signalfd_siginfo *facts, pid_t child)
{
    if (facts->ssi_code == SI_QUEUE) {
        sigqueue(child, (int)facts->ssi_signo, (union sigval){.sival_int = facts->ssi_int});
    } else {
        kill(child, (int)facts->ssi_signo);
    }
}

int signal_relay_flush(signal_relay *self, const pid_t *children, size_t count)
{
    int64_t now_ns = clock_monotonic_ns();
    read_reports(self, now_ns);
    while (self->own.count > 0) {
        const heard_signal *own = &self->own.items[0];
        bool is_witnessed = take_report_of(self, own);
        int64_t left_ns = own->heard_ns + SAME_SENDING_NS - now_ns;
        if (!is_witnessed && self->reports >= 0 && left_ns > 0) {
            return (int)(left_ns / NS_PER_MS) + 1;
        }
        for (size_t i = 0; i < count; i++) {
            /* One that has left our group, as `timeout` does, may have missed it. */
            if (children[i] != 0 && (!is_witnessed || getpgid(children[i]) != getpgrp())) {
                pass_on(&own->facts, children[i]);
            }
        }
        remove_at(&self->own, 0);
    }
    while (self->witnessed.count > 0 &&
           now_ns - self->witnessed.items[0].heard_ns > SAME_SENDING_NS) {
        remove_at(&self->witnessed, 0);
    }
    return -1;
}
