#include "cli/supervisor.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/signal_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a failed child stays a zombie, so that its agent can read how it ended. */
#define ZOMBIE_NS (20 * NS_PER_MS)

/* A signal this soon after the job's end is the one that ended it, and its death is being saved. */
#define SAME_ENDING_NS NS_PER_SECOND

enum { SIGNAL_EXIT_BASE = 128 };

void supervisor_init(supervisor *self)
{
    *self = (supervisor){0};
    sigset_t all;
    sigfillset(&all);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &self->original_child_action);
    sigprocmask(SIG_BLOCK, &all, &self->original_mask);
    /* The agents are orphans from birth, and this makes them ours to wait for. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static _Noreturn void become(const supervisor *self, pid_t parent, char *const *command, int report)
{
    /* SIGKILL is the one signal that we cannot pass on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigaction(SIGCHLD, &self->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &self->original_mask, NULL);
    if (getppid() == parent) {
        /* Unlike posix_spawnp(), this gives a script that has no "#!" to the shell. */
        execvp(command[0], command);
    }
    int cause = errno;
    _exit(write(report, &cause, sizeof cause) == sizeof cause ? 0 : 1);
}

stepscope_status supervisor_start(supervisor *self, char *const *command, stepscope_error *error)
{
    int report[2];
    if (!array_reserve(&self->children, self->children.count + 1) ||
        pipe2(report, O_CLOEXEC) != 0) {
        return error_from_errno(error, "cannot run '%s'", command[0]);
    }
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        become(self, parent, command, report[1]);
    }
    int cause = child < 0 ? errno : 0;
    close(report[1]);
    bool has_failed = child < 0 || read(report[0], &cause, sizeof cause) > 0;
    close(report[0]);
    if (has_failed) {
        bool is_script =
            span_ends_with(span_of(command[0]), ".py") && access(command[0], F_OK) == 0;
        errno = cause;
        return error_from_errno(error, "cannot run '%s'%s", command[0],
                                is_script ? " without `python` before it" : "");
    }
    self->children.items[self->children.count++] = child;
    self->running++;
    return STEPSCOPE_OK;
}

void supervisor_signal(const supervisor *self, int number)
{
    for (size_t i = 0; i < self->children.count; i++) {
        if (self->children.items[i] != 0) {
            kill(self->children.items[i], number);
        }
    }
}

/* Returns the count of children for any other process. */
static size_t find_child(const supervisor *self, pid_t pid)
{
    size_t replica = 0;
    while (replica < self->children.count && (pid == 0 || self->children.items[replica] != pid)) {
        replica++;
    }
    return replica;
}

static void note_end(supervisor *self, const siginfo_t *end)
{
    size_t replica = find_child(self, end->si_pid);
    if (replica == self->children.count) {
        return;
    }
    bool has_exited = end->si_code == CLD_EXITED;
    int status = has_exited ? end->si_status : SIGNAL_EXIT_BASE + end->si_status;
    if (status != 0) {
        clock_sleep_ns(ZOMBIE_NS / (int64_t)self->running);
    }
    self->children.items[replica] = 0;
    self->running--;
    self->exit_status = self->exit_status == 0 ? status : self->exit_status;
    if (status != 0 && status != SIGNAL_EXIT_BASE + SIGINT && self->running > 0) {
        log_line("replica %zu ended with status %d; the others run on", replica, status);
    }
}

static void reap(supervisor *self, signal_relay *relay)
{
    siginfo_t end = {0};
    while (waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0) {
        note_end(self, &end);
        relay->witness = end.si_pid == relay->witness ? 0 : relay->witness;
        waitpid(end.si_pid, NULL, 0);
        end.si_pid = 0;
    }
}

/* Also wakes any that was stopped, so that it can finish. */
static bool has_agents(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    buffer children = {0};
    buffer command = {0};
    (void)file_read(path, 1 << 20, &children, NULL);
    bool has_any = false;
    for (span rest = buffer_span(&children); rest.size > 0;) {
        int64_t pid = 0;
        if (!text_to_int(span_take_until(&rest, ' '), &pid)) {
            continue;
        }
        snprintf(path, sizeof path, "/proc/%d/cmdline", (int)pid);
        command.size = 0;
        (void)file_read(path, 1 << 16, &command, NULL);
        span arguments = buffer_span(&command);
        /* One that is exiting has no arguments left, and is waited for too. */
        if (arguments.size == 0 ||
            (span_ends_with(span_take_until(&arguments, '\0'), "stepscope") &&
             span_is(span_take_until(&arguments, '\0'), "agent"))) {
            siginfo_t stop = {0};
            if (waitid(P_PID, (id_t)pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid != 0) {
                kill(stop.si_pid, SIGCONT);
            }
            has_any = true;
        }
    }
    buffer_release(&children);
    buffer_release(&command);
    return has_any;
}

static void hear(supervisor *self, signal_relay *relay, const struct signalfd_siginfo *facts)
{
    int number = (int)facts->ssi_signo;
    pid_t sender = (pid_t)facts->ssi_pid;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT) {
        self->stop_signal = number == SIGCONT ? 0 : number;
    }
    /* What the job sends to its parent is not meant for itself. */
    if (number != SIGCHLD && sender != getpid() &&
        find_child(self, sender) == self->children.count) {
        signal_relay_add(relay, facts);
    }
}

/* A shell gets its terminal back only when we stop too. A job that someone else has stopped is
 * left alone, since they would not know to wake us. */
static void stop_with_the_job(supervisor *self)
{
    size_t stopped = 0;
    for (size_t i = 0; self->stop_signal != 0 && i < self->children.count; i++) {
        siginfo_t stop = {0};
        id_t child = (id_t)self->children.items[i];
        stopped += child != 0 && waitid(P_PID, child, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
                   stop.si_pid != 0;
    }
    if (stopped > 0 && stopped == self->running) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, self->stop_signal);
        raise(self->stop_signal);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        sigprocmask(SIG_BLOCK, &only, NULL);
        self->stop_signal = 0;
    }
}

static void wait_for_job(supervisor *self, signal_relay *relay)
{
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    for (int timeout_ms = -1; self->running > 0;) {
        struct pollfd ready[] = {{signals, POLLIN}, {relay->reports, POLLIN}};
        poll(ready, ARRAY_COUNT(ready), signals < 0 ? 100 : timeout_ms);
        struct signalfd_siginfo facts;
        while (read(signals, &facts, sizeof facts) == sizeof facts) {
            hear(self, relay, &facts);
        }
        timeout_ms = signal_relay_flush(relay, self->children.items, self->children.count);
        reap(self, relay);
        stop_with_the_job(self);
    }
    close(signals);
}

int supervisor_wait(supervisor *self, char *const *command, int64_t agent_timeout_ns)
{
    signal_relay relay;
    signal_relay_start(&relay, command);
    wait_for_job(self, &relay);
    signal_relay_stop(&relay);

    static const int WAKING[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t waking;
    sigemptyset(&waking);
    for (size_t i = 0; i < ARRAY_COUNT(WAKING); i++) {
        sigaddset(&waking, WAKING[i]);
    }
    int64_t ended_ns = clock_monotonic_ns();
    while (has_agents() && clock_monotonic_ns() - ended_ns < agent_timeout_ns) {
        int number = sigtimedwait(&waking, NULL, &(struct timespec){0, 100 * NS_PER_MS});
        if (number > 0 && number != SIGCHLD && clock_monotonic_ns() - ended_ns > SAME_ENDING_NS) {
            break;
        }
        reap(self, &relay);
    }
    free(self->children.items);
    return self->exit_status;
}
