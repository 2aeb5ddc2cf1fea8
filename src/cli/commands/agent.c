#include "agent/agent.h"
#include "base/array.h"
#include "cli/command.h"

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* The trainer's files and sockets must not outlive it in us. */
static void close_inherited(void)
{
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(listing)) {
            close(descriptor);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

/* Only stderr stays the job's, for news of captures that nobody asked for. Returns the listener. */
static int detach_streams(void)
{
    close_inherited();
    int listener = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0) {
        dup2(nothing, STDERR_FILENO);
    }
    if (nothing > STDERR_FILENO) {
        close(nothing);
    }
    return listener;
}

/* A scheduler signals every process of a job, and the trainers may train on. We leave after them.
 */
static void ignore_signals(void)
{
    static const int KEPT[] = {SIGCHLD, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t kept;
    sigemptyset(&kept);
    for (size_t i = 0; i < ARRAY_COUNT(KEPT); i++) {
        sigaddset(&kept, KEPT[i]);
    }
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (!sigismember(&kept, number)) {
            signal(number, SIG_IGN);
        }
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static int run(const cli_call *call)
{
    int is_listening = 0;
    if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &is_listening,
                   &(socklen_t){sizeof is_listening}) != 0 ||
        !is_listening) {
        return cli_usage_error(call, "the agent is started by stepscope_init(), not by hand");
    }
    /* In a session of its own it survives what kills the trainer's process group. */
    setsid();
    pid_t child = fork();
    if (child != 0) {
        _exit(child < 0 ? EXIT_FAILED : EXIT_DONE);
    }
    int listener = detach_streams();
    ignore_signals();
    /* Large blocks then go back to the system after each capture, and threads share one heap. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_ARENA_MAX, 2);
    stepscope_error error;
    return agent_run(listener, &error) == STEPSCOPE_OK ? EXIT_DONE : cli_fail(&error);
}

const cli_command agent_command = {
    .name = "agent",
    .group = CLI_HIDDEN,
    .summary = "Serve the trainers of this host",
    .usage = "",
    .description = "stepscope_init() starts this, with its listening socket as standard input.",
    .example = "pgrep -af 'stepscope agent'",
    .run = run,
};
