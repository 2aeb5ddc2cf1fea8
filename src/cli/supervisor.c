#include "cli/supervisor.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a killed child stays a zombie, so that its agent can read what killed it. */
#define INQUEST_NS (20 * NS_PER_MS)

enum { SIGNAL_EXIT_BASE = 128 };

void supervisor_init(supervisor *self)
{
    static const int HANDLED[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    *self = (supervisor){0};
    sigemptyset(&self->handled);
    for (size_t i = 0; i < ARRAY_COUNT(HANDLED); i++) {
        sigaddset(&self->handled, HANDLED[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &self->handled, &self->original_mask);
    /* The agents are orphans from birth, and this makes them ours to wait for. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

stepscope_status supervisor_start(supervisor *self, char *const *command, stepscope_error *error)
{
    if (!array_reserve(&self->children, self->children.count + 1)) {
        return error_no_memory(error);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &self->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t *child = &self->children.items[self->children.count];
    int failure = posix_spawnp(child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure != 0) {
        errno = failure;
        return error_from_errno(error, "cannot run '%s'", command[0]);
    }
    self->children.count++;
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

static void note_end(supervisor *self, const siginfo_t *end)
{
    size_t replica = 0;
    while (replica < self->children.count && self->children.items[replica] != end->si_pid) {
        replica++;
    }
    if (replica == self->children.count) {
        return;
    }
    bool has_exited = end->si_code == CLD_EXITED;
    int status = has_exited ? end->si_status : SIGNAL_EXIT_BASE + end->si_status;
    if (!has_exited) {
        clock_sleep_ns(INQUEST_NS / (int64_t)self->running);
    }
    self->children.items[replica] = 0;
    self->running--;
    self->exit_status = self->exit_status == 0 ? status : self->exit_status;
    if (status != 0 && status != SIGNAL_EXIT_BASE + SIGINT && self->running > 0) {
        log_line("replica %zu ended with status %d; the others run on", replica, status);
    }
}

static void reap(supervisor *self)
{
    siginfo_t end = {0};
    while (waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0) {
        note_end(self, &end);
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

int supervisor_wait(supervisor *self, int64_t agent_patience_ns)
{
    siginfo_t arrival;
    while (self->running > 0) {
        int number = sigwaitinfo(&self->handled, &arrival);
        /* A terminal's Ctrl-C has reached the children already. */
        bool is_from_keyboard = arrival.si_code == SI_KERNEL && number != SIGHUP;
        if (number > 0 && number != SIGCHLD && !is_from_keyboard) {
            supervisor_signal(self, number);
        }
        reap(self);
    }
    int64_t deadline_ns = clock_monotonic_ns() + agent_patience_ns;
    while (has_agents() && clock_monotonic_ns() < deadline_ns) {
        int number = sigtimedwait(&self->handled, &arrival, &(struct timespec){0, 100 * NS_PER_MS});
        deadline_ns = number > 0 && number != SIGCHLD ? 0 : deadline_ns;
        reap(self);
    }
    free(self->children.items);
    return self->exit_status;
}
